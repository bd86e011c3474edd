"""Checks of arguments. The caller chooses the exception: the one that its original raises."""

from collections.abc import Sequence

import torch
from torch import Tensor

Counts = Tensor | Sequence[int] | int
Fault = type[Exception]


def check_axes(name: str, value: object, axes: Sequence[str], fault: Fault) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"`{name}` must be a tensor, but is a {type(value).__name__}")
    if value.ndim != len(axes):
        raise fault(f"`{name}` must be [{', '.join(axes)}], but is {list(value.shape)}")


def check_shape(name: str, value: Tensor, shape: Sequence[int], source: str, fault: Fault) -> None:
    if value.shape != shape:
        raise fault(f"`{name}` must be {list(shape)} to fit `{source}`, but is {list(value.shape)}")


def check_reals(name: str, value: Tensor, fault: Fault) -> None:
    if not value.is_floating_point():
        raise fault(f"`{name}` must hold reals, but is {value.dtype}")


def check_integers(name: str, value: Tensor, fault: Fault) -> None:
    # An empty list becomes a tensor of reals.
    if (value.is_floating_point() or value.is_complex()) and value.numel() > 0:
        raise fault(f"`{name}` must hold integers, but is {value.dtype}")


def check_reduction(reduction: str, choices: Sequence[str]) -> None:
    if reduction not in choices:
        raise ValueError(f"`reduction` must be one of {list(choices)}, but is {reduction!r}")


def check_blank(blank: int, lowest: int, classes: int) -> None:
    if not hasattr(blank, "__index__"):
        raise TypeError(f"`blank` must be an integer, but is {blank!r}")
    if not lowest <= blank < classes:
        raise RuntimeError(f"`blank` must be one of the {classes} classes, but is {blank}")


def as_lengths(name: str, given: Counts, items: int, fault: Fault) -> Tensor:
    """One integer for each item, in a type that arithmetic on it cannot overflow."""
    if isinstance(given, Tensor):
        lengths = given
        check_integers(name, lengths, fault)
    else:
        try:
            lengths = torch.tensor(given, device="cpu")
        except (TypeError, ValueError, RuntimeError):
            raise TypeError(f"`{name}` must hold integers, but is {given!r}") from None
        check_integers(name, lengths, TypeError)
    if lengths.numel() != items:
        raise fault(f"`{name}` must have {items} entries, one an item, but has {lengths.numel()}")
    return (lengths if lengths.ndim == 1 else lengths.flatten()).long()


def as_integer(number: int) -> Tensor:
    """A kernel's scalar input. Unlike `torch.tensor`, this lets every tracer follow a size."""
    return torch.full((), number, dtype=torch.int64, device="cpu")


def within(lengths: Tensor, extent: int) -> Tensor:
    """`[item, extent]`, true before each item's length."""
    return torch.arange(extent, device=lengths.device) < lengths[:, None]


def first_true(flags: Tensor) -> list[int] | None:
    """The index of the first true entry, if there is one."""
    found: list[list[int]] = flags.nonzero()[:1].tolist()
    return found[0] if found else None


def check_lengths(name: str, lengths: Tensor, extent: int, fault: Fault) -> None:
    for item, length in enumerate(lengths.tolist()):
        if not 0 <= length <= extent:
            raise fault(f"`{name}[{item}]` must be from 0 to {extent}, but is {length}") from None


def check_labels(
    targets: Tensor, lengths: Tensor | None, classes: int, blank: int, fault: Fault
) -> None:
    labels = targets.cpu().long()
    wrong = (labels < 0) | (labels >= classes) | (labels == blank)
    if lengths is not None:
        wrong &= within(lengths.cpu(), labels.shape[1])
    if place := first_true(wrong):
        item, position = place
        label = int(labels[item, position])
        problem = "is the blank" if label == blank else f"is not one of the {classes} classes"
        raise fault(
            f"`targets` has {label} at position {position} of item {item}, which {problem}"
        ) from None
