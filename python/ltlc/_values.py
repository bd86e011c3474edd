"""What callers pass, as the types that the extension takes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import ArgumentError

Array = NDArray[Any]


def plain(value: Any) -> Any:  # noqa: ANN401
    """An array or a tensor, on any device, as Python's own lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def convert(array: Array, dtype: DTypeLike, what: str) -> Array:
    """An aligned array of this type, which is a copy only if it must be."""
    if array.dtype == dtype and array.flags.aligned:
        return array
    integers = dtype == np.int64
    # An empty list comes as reals, whatever it is meant to hold.
    if array.size > 0 and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise wrong_type(what, integers, array.dtype)
    if integers and array.dtype.kind == "u" and (largest := int(array.max(initial=0))) >= 2**63:
        raise ArgumentError(f"{what} takes signed 64-bit integers, but was given {largest}")
    return array.astype(dtype)


def wrong_type(what: str, integers: bool, given: object) -> ArgumentError:
    wanted = "integers" if integers else "reals"
    return ArgumentError(f"{what} takes {wanted}, but was given {given}")
