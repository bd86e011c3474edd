"""Soft dynamic time warping under the squared Euclidean distance."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from ..._errors import ArgumentError, Error
from . import arguments, cookbook, masks
from .arguments import Counts

# With more features than this, a matrix product makes the costs faster than the kernel does.
MAX_KERNEL_FEATURES = 16
# No size is larger.
MAX_BAND = 2**31


class MismatchError(ArgumentError, AssertionError):
    """The two series do not fit each other, which tslearn and pysdtw check with `assert`."""


def soft_dtw(
    x: Tensor | PackedSequence,
    y: Tensor | PackedSequence,
    gamma: float = 1.0,
    *,
    lengths: Sequence[Counts | None] | None = None,
    band: int | None = None,
    normalize: bool = False,
) -> Tensor:
    """Soft-DTW of each pair, in place of tslearn's `SoftDTWLossPyTorch` and pysdtw's `SoftDTW`.

    Args:
        x: `[batch, step, feature]`, or a packed sequence.
        y: The same, with any number of steps.
        gamma: The smoothing, above 0. The smaller it is, the nearer the result to plain DTW.
        lengths: A pair: the number of steps of each item of `x`, and of each item of `y`.
        band: The radius of a Sakoe-Chiba band, as tslearn's `sakoe_chiba_radius`.
        normalize: Whether to subtract the mean of each series' soft-DTW with itself.
    """
    if not 0 < gamma < math.inf:
        raise ArgumentError(f"`gamma` must be finite and above 0, but is {gamma}")
    if band is not None and not (band >= 0 and band % 1 == 0):
        raise ArgumentError(f"`band` must be a whole number from 0, or None, but is {band}")
    if lengths is None:
        lengths = None, None
    elif not isinstance(lengths, (tuple, list)) or len(lengths) != 2:
        raise TypeError("`lengths` must be a pair: the lengths of `x`, and those of `y`")
    x, x_lengths = series("x", x, "lengths[0]", lengths[0])
    y, y_lengths = series("y", y, "lengths[1]", lengths[1])
    arguments.check_shape("y", y, (x.shape[0], y.shape[1], x.shape[2]), "x", MismatchError)

    try:
        value = warp(x, y, x_lengths, y_lengths, gamma, band)
    except Error:
        if x_lengths is not None:
            arguments.check_lengths("lengths[0]", x_lengths, x.shape[1], ArgumentError)
        if y_lengths is not None:
            arguments.check_lengths("lengths[1]", y_lengths, y.shape[1], ArgumentError)
        raise
    if not normalize:
        return value
    x_alone = warp(x, x, x_lengths, x_lengths, gamma, band)
    y_alone = warp(y, y, y_lengths, y_lengths, gamma, band)
    return value - (x_alone + y_alone) / 2


def series(
    name: str, given: Tensor | PackedSequence, lengths_name: str, lengths: Counts | None
) -> tuple[Tensor, Tensor | None]:
    """The padded series, and their lengths if they differ."""
    if isinstance(given, PackedSequence):
        if lengths is not None:
            raise ArgumentError(f"`{name}` is packed, so `{lengths_name}` must be None")
        given, lengths = pad_packed_sequence(given, batch_first=True)
    arguments.check_axes(name, given, ("batch", "step", "feature"), ArgumentError)
    if lengths is None:
        return given, None
    return given, arguments.as_lengths(lengths_name, lengths, given.shape[0], ArgumentError)


def warp(
    x: Tensor,
    y: Tensor,
    x_lengths: Tensor | None,
    y_lengths: Tensor | None,
    gamma: float,
    band: int | None,
) -> Tensor:
    lengths = masks.by_size("NM", x_lengths, y_lengths)
    wide = x.shape[2] > MAX_KERNEL_FEATURES and x.shape[1] > 0
    # The product needs a type with more digits than the series have. Apple's GPUs lack float64.
    if wide and band is None and torch.float64 not in (x.dtype, y.dtype) and not x.is_mps:
        costs = squared_distances(unpadded(x, x_lengths), unpadded(y, y_lengths))
        return cookbook.layer("dtw")(costs, lengths=lengths, temperature=gamma).value
    # No wider than it must be, since Ctrl-C judges a call's length by its integers too.
    radius = arguments.as_integer(
        x.shape[1] + y.shape[1] if band is None else int(min(band, MAX_BAND))
    )
    return cookbook.layer("series_dtw")(x, y, radius, lengths=lengths, temperature=gamma).value


def unpadded(points: Tensor, lengths: Tensor | None) -> Tensor:
    """With 0 in the padding, since a product would spread NaN from there to every gradient."""
    if lengths is None:
        return points
    return points.where(arguments.within(lengths.to(points.device), points.shape[1])[..., None], 0)


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """|x|² + |y|² - 2 x·y, which cancels: so it is worked out in float64, about a point of `x`."""
    origin = x[:, :1].detach().double()
    x = x - origin
    y = y - origin
    norms = torch.linalg.vecdot(x, x)[:, :, None] + torch.linalg.vecdot(y, y)[:, None]
    return torch.baddbmm(norms, x, y.mT, alpha=-2).float()
