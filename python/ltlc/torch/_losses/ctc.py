"""The CTC loss, and its best alignment: one program, under soft and hard smoothing."""

import torch
from torch import Tensor

from ..._errors import Error
from . import arguments, cookbook, masks
from .arguments import Counts


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Counts,
    target_lengths: Counts,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """The CTC loss, in place of `torch.nn.functional.ctc_loss`.

    Args:
        log_probs: `[frame, batch, class]`, or `[frame, class]` for one item.
        targets: `[batch, label]`, with anything in the padding, or all the targets end to end.
        input_lengths: Each item's number of frames.
        target_lengths: Each item's number of labels.
        blank: The blank's class.
        reduction: "none", "sum", or the "mean" of each loss over its number of labels.
        zero_infinity: Whether a target that no alignment fits has the loss 0, and not infinity.
    """
    arguments.check_reduction(reduction, ("none", "mean", "sum", "elementwise_mean"))
    single = isinstance(log_probs, Tensor) and log_probs.ndim == 2
    if single:
        log_probs = log_probs[:, None]
    arguments.check_axes("log_probs", log_probs, ("frame", "batch", "class"), RuntimeError)
    arguments.check_reals("log_probs", log_probs, NotImplementedError)
    if log_probs.numel() == 0:
        raise RuntimeError(f"`log_probs` must not be empty, but is {list(log_probs.shape)}")
    frames, items, classes = log_probs.shape
    arguments.check_blank(blank, 0, classes)
    input_lengths = arguments.as_lengths("input_lengths", input_lengths, items, RuntimeError)
    target_lengths = arguments.as_lengths("target_lengths", target_lengths, items, RuntimeError)
    if isinstance(targets, Tensor) and targets.ndim == 1:
        targets = padded(targets, target_lengths)
    check_targets(targets, items)
    if targets.is_floating_point():
        targets = targets.long()

    lengths = {"T": input_lengths, "U": target_lengths}
    ctc = cookbook.layer("ctc_any_blank")
    try:
        losses = ctc(
            log_probs.transpose(0, 1), targets, arguments.as_integer(blank), lengths=lengths
        ).value
    except Error:
        arguments.check_lengths("input_lengths", input_lengths, frames, RuntimeError)
        arguments.check_lengths("target_lengths", target_lengths, targets.shape[1], RuntimeError)
        arguments.check_labels(targets, target_lengths, classes, blank, RuntimeError)
        raise
    if zero_infinity:
        losses = losses.masked_fill(losses == torch.inf, 0)
    if reduction == "none":
        return losses[0] if single else losses
    if reduction == "sum":
        return losses.sum()
    return (losses / target_lengths.to(losses.device).clamp(min=1)).mean()


def check_targets(targets: Tensor, items: int) -> None:
    arguments.check_axes("targets", targets, ("batch", "label"), RuntimeError)
    arguments.check_shape("targets", targets, (items, targets.shape[1]), "log_probs", RuntimeError)


def padded(targets: Tensor, lengths: Tensor) -> Tensor:
    """Targets that lie end to end, as `[item, label]`."""
    total = len(targets)
    counts = lengths.tolist()
    if sum(counts) != total or min(counts) < 0:
        raise RuntimeError(f"`target_lengths` must divide the {total} `targets`, but is {counts}")
    if len(counts) == 1:
        return targets[None]
    real = arguments.within(lengths.to(targets.device), max(counts))
    return targets.new_zeros(real.shape).masked_scatter_(real, targets)


def forced_align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Counts | None = None,
    target_lengths: Counts | None = None,
    blank: int = 0,
) -> tuple[Tensor, Tensor]:
    """The best CTC alignment, in place of `torchaudio.functional.forced_align`, for any batch.

    Args:
        log_probs: `[batch, frame, class]`.
        targets: `[batch, label]`. The padding may hold anything.
        input_lengths: Each item's number of frames, if they differ.
        target_lengths: Each item's number of labels, if they differ.
        blank: The blank's class.

    Returns:
        The class of each frame and its log probability, both `[batch, frame]`. In the padding they
        are the blank and 0.
    """
    arguments.check_axes("log_probs", log_probs, ("batch", "frame", "class"), RuntimeError)
    arguments.check_reals("log_probs", log_probs, RuntimeError)
    items, frames, classes = log_probs.shape
    check_targets(targets, items)
    arguments.check_integers("targets", targets, RuntimeError)
    arguments.check_blank(blank, 0, classes)
    lengths = {}
    if input_lengths is not None:
        lengths["T"] = arguments.as_lengths("input_lengths", input_lengths, items, RuntimeError)
        arguments.check_lengths("input_lengths", lengths["T"], frames, RuntimeError)
    if target_lengths is not None:
        lengths["U"] = arguments.as_lengths("target_lengths", target_lengths, items, RuntimeError)
        arguments.check_lengths("target_lengths", lengths["U"], targets.shape[1], RuntimeError)

    # The path is as large as the scores, so a large vocabulary is first cut to the classes in use.
    if classes > 2 * targets.numel() + 64:
        arguments.check_labels(targets, lengths.get("U"), classes, blank, ValueError)
        labels = torch.cat([torch.tensor([blank], device="cpu"), targets.cpu().flatten()]).clamp(
            0, classes - 1
        )
        used, renumbered = labels.to(log_probs.device).unique(return_inverse=True)
        scores = log_probs.detach().gather(2, used.expand(items, frames, -1))
        best = used[best_classes(scores, renumbered[1:].view_as(targets), renumbered[0], lengths)]
    else:
        best = best_classes(log_probs.detach(), targets, arguments.as_integer(blank), lengths)
    chosen = log_probs.gather(2, best[..., None])[..., 0]
    if "T" in lengths:
        real = arguments.within(lengths["T"].to(best.device), frames)
        best = best.where(real, blank)
        chosen = chosen.where(real, 0)
    return best.to(torch.int32) if targets.dtype is torch.int32 else best, chosen


def best_classes(
    log_probs: Tensor, targets: Tensor, blank: Tensor, lengths: dict[str, Tensor]
) -> Tensor:
    """The class that each frame emits on the best path."""
    items, frames, classes = log_probs.shape
    masks.check_scores("log_probs", log_probs, lengths.get("T"))
    viterbi = cookbook.layer("ctc_any_blank", hard=True)
    try:
        emitted, best = viterbi.path(log_probs, targets, blank, lengths=lengths).min(-1)
    except Error:
        arguments.check_labels(targets, lengths.get("U"), classes, int(blank), ValueError)
        raise
    frame_counts = lengths["T"].tolist() if "T" in lengths else [frames] * items
    label_counts = lengths["U"].tolist() if "U" in lengths else [targets.shape[1]] * items
    for item, found in enumerate(emitted.count_nonzero(1).tolist()):
        if found < max(frame_counts[item], label_counts[item]):
            labels = targets[item, : label_counts[item]]
            needed = len(labels) + int((labels[1:] == labels[:-1]).sum())
            if needed > frame_counts[item]:
                raise RuntimeError(
                    f"`targets` of item {item} need {needed} frames, with a blank between "
                    f"repeats, but `log_probs` has {frame_counts[item]}"
                )
            raise RuntimeError(f"`log_probs` of item {item} are -inf on every alignment")
    return best
