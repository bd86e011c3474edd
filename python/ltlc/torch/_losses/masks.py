"""Masks as lengths. A kernel reads a prefix, so what a mask keeps is moved to the front."""

import torch
from torch import Tensor

from .arguments import first_true, within


def kept_first(kept: Tensor) -> Tensor:
    """For each row of a Boolean mask, the positions that it keeps, in order, and then the rest."""
    return kept.argsort(dim=1, descending=True, stable=True)


def reordered(tensor: Tensor, order: Tensor, axis: int) -> Tensor:
    """Each item with one axis in its own `order`."""
    shape = [1] * tensor.ndim
    shape[0], shape[axis] = order.shape
    return tensor.gather(axis, order.view(shape).expand_as(tensor))


def by_size(sizes: str, *lengths: Tensor | None) -> dict[str, Tensor]:
    """A layer's `lengths=`, from a letter for each size and its lengths, if they differ."""
    return {size: each for size, each in zip(sizes, lengths, strict=True) if each is not None}


def check_scores(name: str, scores: Tensor, lengths: Tensor | None) -> None:
    """Refuses NaN and +inf outside the padding of `[item, step, choice]`: no path would be best."""
    if scores.numel() == 0 or float(scores.amax()) < torch.inf:
        return
    wrong = ~(scores.amax(2) < torch.inf)
    if lengths is not None:
        wrong &= within(lengths.to(scores.device), scores.shape[1])
    if place := first_true(wrong):
        raise ValueError(f"`{name}` has NaN or +inf in item {place[0]}")
