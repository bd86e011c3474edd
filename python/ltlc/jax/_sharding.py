"""The types of operands and results on a mesh of devices.

Inside `shard_map`, a type says along which axes of the mesh a value differs between devices, and
JAX sums the gradient of one that does not. So a call's operands and results must all differ along
the same axes. Along any other axis, each device runs the kernel on whole arrays.
"""

from collections.abc import Iterable
from typing import Any

import jax
from jax import Array
from jax.core import ShapedArray
from jax.sharding import NamedSharding, PartitionSpec
from jax.typing import DTypeLike

from .._signature import Shape


def varying_axes(kind: object) -> frozenset[Any]:
    """JAX has these from 0.6, as `vma` and later in `manual_axis_type`."""
    manual = getattr(kind, "manual_axis_type", None)
    return frozenset(getattr(kind, "vma", ()) if manual is None else manual.varying)


def gathered(x: Array) -> Array:
    """Whole along a mesh's explicit axes. Its gradient is split again."""
    sharding = getattr(getattr(x, "aval", None), "sharding", None)
    if sharding is None or all(axes is None for axes in sharding.spec):
        return x
    whole: Array = jax.sharding.reshard(x, NamedSharding(sharding.mesh, PartitionSpec()))
    return whole


def varying_alike(operands: Iterable[Array]) -> list[Array]:
    """The operands, each cast to vary along every axis that any does."""
    typed = [(x, varying_axes(getattr(x, "aval", None))) for x in operands]
    every = frozenset().union(*[axes for _, axes in typed])
    return [x if axes == every else vary(x, tuple(every - axes)) for x, axes in typed]


def vary(x: Array, axes: tuple[Any, ...]) -> Array:
    lax: Any = jax.lax
    cast: Array = lax.pcast(x, axes, to="varying") if hasattr(lax, "pcast") else lax.pvary(x, axes)
    return cast


def result_type(operand: ShapedArray, shape: Shape, dtype: DTypeLike) -> ShapedArray:
    """A type that varies as the operand does."""
    if not varying_axes(operand):
        return ShapedArray(shape, dtype)
    whole = NamedSharding(operand.sharding.mesh, PartitionSpec())
    kind: ShapedArray = operand.update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)
    return kind
