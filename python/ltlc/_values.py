"""What callers pass, as the types that the extension takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._errors import ArgumentError

Array = NDArray[Any]
Lengths = Mapping[str, ArrayLike]


def plain(value: Any) -> Any:  # noqa: ANN401
    """An array or a tensor, on any device, as Python's own lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value


def each_length(lengths: object) -> list[Any]:
    """Without a batch, a length may be a number."""
    lengths = plain(lengths)
    return [*lengths] if isinstance(lengths, Iterable) else [lengths]


def check_constant(value: object, option: str) -> None:
    """An option is read once, so what training would change cannot be one."""
    is_parameter = any(kind.__name__ == "Parameter" for kind in type(value).__mro__)
    if is_parameter or getattr(value, "requires_grad", False):
        raise ArgumentError(
            f"the option `{option}` is a constant, so it would never learn: pass a plain number, "
            "and give a `gamma` or `temperature` that learns to each call"
        )


def not_one_parameter(shape: Sequence[int]) -> str:
    return f"`gamma` or `temperature` is one number for a call, but has shape {list(shape)}"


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
