"""Monotonic alignment search."""

import torch
from torch import Tensor

from . import arguments, cookbook, masks


def maximum_path(value: Tensor, mask: Tensor) -> Tensor:
    """The best monotonic alignment, in place of the `maximum_path` of Glow-TTS and of VITS.

    Each token gets a run of one or more frames. So the longer axis of an item is its frames, which
    tells the two layouts apart.

    Args:
        value: The scores, as `[batch, token, frame]` or `[batch, frame, token]`.
        mask: Of the same shape: 1 where both the token and the frame are real, and else 0.

    Returns:
        1 on the path and 0 elsewhere, with the shape and type of `value`, and with no gradient.
    """
    arguments.check_axes("value", value, ("batch", "token", "frame"), ValueError)
    arguments.check_axes("mask", mask, ("batch", "token", "frame"), ValueError)
    arguments.check_shape("mask", mask, value.shape, "value", RuntimeError)
    value = value.detach()
    if value.numel() == 0:
        return torch.zeros_like(value)
    if len(mask) == 1 and float(mask.amin()) > 0:
        return search(value, None, None)
    # Half precision cannot count this far.
    in_row = mask.sum(2, dtype=torch.float32)
    in_column = mask.sum(1, dtype=torch.float32)
    rows = in_column[:, :1]
    columns = in_row[:, :1]
    if is_step(in_row, columns, rows) and is_step(in_column, rows, columns):
        return search(value, rows[:, 0].long(), columns[:, 0].long())

    # Rows and columns that the mask drops are left out, and any other cell of 0 is barred.
    row_order = masks.kept_first(in_row != 0)
    column_order = masks.kept_first(in_column != 0)
    scores = value.double().masked_fill(mask == 0, -torch.inf)
    scores = masks.reordered(masks.reordered(scores, row_order, 1), column_order, 2)
    path = search(scores, in_row.count_nonzero(1), in_column.count_nonzero(1)).to(value.dtype)
    return masks.reordered(masks.reordered(path, row_order.argsort(), 1), column_order.argsort(), 2)


def is_step(counts: Tensor, height: Tensor, length: Tensor) -> bool:
    """Whether each item's counts are `height` up to its `length`, and then 0."""
    return counts.equal(height * (torch.arange(counts.shape[1], device=counts.device) < length))


def search(scores: Tensor, rows: Tensor | None, columns: Tensor | None) -> Tensor:
    """The path through each item's first `rows` and `columns`, or else through the only item."""
    if rows is None or columns is None:
        sizes = [(scores.shape[1], scores.shape[2])]
    else:
        sizes = list(zip(rows.tolist(), columns.tolist(), strict=True))
    wide = [item for item, (height, width) in enumerate(sizes) if height < width]
    tall = [item for item, (height, width) in enumerate(sizes) if height > width]
    if wide and tall:
        item = min(wide, tall, key=len)[0]
        raise ValueError(f"`mask` gives item {item} more tokens than frames: {list(sizes[item])}")
    if not float(scores.amax()) < torch.inf:
        for item, (height, width) in enumerate(sizes):
            if not (scores[item, :height, :width] < torch.inf).all():
                raise ValueError(f"`value` has NaN or +inf in item {item}")
    # A program for each layout, since transposing the path would take as long as finding it.
    name, axes = ("mas", "NT") if wide else ("mas_transposed", "TN")
    path = cookbook.layer(name, hard=True).path(scores, lengths=masks.by_size(axes, rows, columns))
    for item, start in enumerate(path[:, 0, 0].tolist()):
        if start == 0 and sizes[item] != (0, 0):
            raise ValueError(f"`value` and `mask` leave item {item} no path that avoids -inf")
    return path.to(scores.dtype)
