"""The RNN-T loss.

Of the V classes at each point of the lattice, an alignment can emit only two: the blank and the
next label. PyTorch works out those two log probabilities on the device of the logits, a few frames
at a time, and the kernel runs on a lattice of two classes. So nothing as large as the logits is
made, kept or moved, except for their gradient.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..._errors import Error
from . import arguments, cookbook
from .arguments import Counts

# Logits in one chunk: few enough for a CPU's cache, and enough to keep an accelerator busy.
CPU_CHUNK = 2**18
ACCELERATOR_CHUNK = 2**22


def rnnt_loss(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Counts,
    target_lengths: Counts,
    blank: int = -1,
    clamp: float = -1,
    reduction: str = "mean",
    fused_log_softmax: bool = True,
) -> Tensor:
    """The RNN-T loss, in place of `torchaudio.functional.rnnt_loss`.

    Args:
        logits: `[batch, frame, label + 1, class]`, from the joiner.
        targets: `[batch, label]`. The padding may hold anything.
        logit_lengths: Each item's number of frames.
        target_lengths: Each item's number of labels.
        blank: The blank's class. A negative one counts from the end.
        clamp: If above 0, the bound on each entry of the gradient of an item's loss.
        reduction: "none", or the "mean" or "sum" over the batch.
        fused_log_softmax: False if `logits` are log probabilities already.
    """
    arguments.check_reduction(reduction, ("none", "mean", "sum"))
    arguments.check_axes("logits", logits, ("batch", "frame", "label + 1", "class"), RuntimeError)
    arguments.check_reals("logits", logits, RuntimeError)
    items, frames, columns, classes = logits.shape
    arguments.check_axes("targets", targets, ("batch", "label"), RuntimeError)
    arguments.check_shape("targets", targets, (items, columns - 1), "logits", RuntimeError)
    arguments.check_integers("targets", targets, RuntimeError)
    arguments.check_blank(blank, -classes, classes)
    blank = blank % classes
    logit_lengths = arguments.as_lengths("logit_lengths", logit_lengths, items, RuntimeError)
    target_lengths = arguments.as_lengths("target_lengths", target_lengths, items, RuntimeError)

    device = logits.device
    targets = targets.to(device, torch.int64)
    labels = targets.clamp(0, classes - 1)
    choices = labels.new_full((items, columns, 2), blank)
    choices[:, :-1, 1] = labels
    lengths = {"T": logit_lengths, "U": target_lengths}
    on_device = (each.to(device) for each in lengths.values())
    steps = Steps.apply(logits, choices, *on_device, fused_log_softmax, clamp)
    # Each label is class 1 of the lattice. A wrong one becomes the blank, which the kernel refuses.
    lattice_targets = ((labels == targets) & (labels != blank)).long()
    try:
        losses = cookbook.layer("rnnt")(steps, lattice_targets, lengths=lengths).value
    except Error:
        arguments.check_lengths("logit_lengths", logit_lengths, frames, RuntimeError)
        arguments.check_lengths("target_lengths", target_lengths, columns - 1, RuntimeError)
        arguments.check_labels(targets, target_lengths, classes, blank, RuntimeError)
        raise
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()


def chunks(logits: Tensor) -> Iterator[tuple[slice, slice]]:
    """Ranges of items and frames that cover the logits."""
    items, frames, columns, classes = logits.shape
    # The compiler fuses the steps, and would unroll the loop.
    if torch.compiler.is_compiling():
        yield slice(None), slice(None)
        return
    size = CPU_CHUNK if logits.is_cpu else ACCELERATOR_CHUNK
    frame_step = max(1, size // (columns * classes))
    item_step = max(1, frame_step // max(1, frames))
    for item in range(0, items, item_step):
        for frame in range(0, frames, frame_step):
            yield slice(item, item + item_step), slice(frame, frame + frame_step)


class Steps(torch.autograd.Function):
    """Logits to the log probabilities of each point's two `choices`, in float32 or float64."""

    generate_vmap_rule = True

    @staticmethod
    def forward(
        logits: Tensor,
        choices: Tensor,
        logit_lengths: Tensor,
        target_lengths: Tensor,
        normalise: bool,
        clamp: float,
    ) -> Tensor:
        dtype = torch.promote_types(logits.dtype, torch.float32)
        steps = logits.new_empty((*logits.shape[:3], 2), dtype=dtype)
        index = choices[:, None].expand_as(steps)
        for chunk in chunks(logits):
            scores = logits[chunk].log_softmax(-1, dtype=dtype) if normalise else logits[chunk]
            steps[chunk] = scores.gather(-1, index[chunk])
        return steps

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:  # noqa: ANN401
        *tensors, ctx.normalise, ctx.clamp = inputs
        ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        logits, choices, logit_lengths, target_lengths = ctx.saved_tensors
        _, frames, columns, _ = logits.shape
        index = choices[:, None].expand_as(cotangent)
        occupancy = -cotangent.sum(-1, keepdim=True)
        real_frames = arguments.within(logit_lengths, frames)[:, :, None, None]
        real_columns = arguments.within(target_lengths + 1, columns)[:, None, :, None]
        real = real_frames & real_columns
        # Made from the cotangent, since under `jacrev` that alone has the mapped axis.
        gradient = cotangent.new_empty(logits.shape, dtype=logits.dtype)
        for chunk in chunks(logits):
            if ctx.normalise:
                # NaN in the padding would survive the product with 0.
                scores = logits[chunk].where(real[chunk], 0)
                part = scores.softmax(-1, dtype=cotangent.dtype) * occupancy[chunk]
            else:
                part = cotangent.new_zeros(logits[chunk].shape)
            part.scatter_add_(-1, index[chunk], cotangent[chunk])
            if ctx.clamp > 0:
                # The bound holds before an item's gradient is scaled by its loss's cotangent. Every
                # alignment starts at the first point, so the occupancy there is that cotangent.
                bound = ctx.clamp * occupancy[chunk[0], :1, :1].abs()
                part = part.clamp(-bound, bound)
            gradient[chunk] = part
        return gradient, None, None, None, None, None
