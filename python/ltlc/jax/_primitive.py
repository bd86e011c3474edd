"""The operator as a JAX primitive, which lowers to a call of the extension's XLA handler."""

import ctypes
import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import _native
from .._kernel import Kernel
from .._operator import derivatives
from .._operator.batching import vmap
from .._operator.slots import (
    INPUT,
    Framework,
    Slot,
    Values,
    input_shapes,
    result_shape,
    spelled,
)
from ._sharding import gathered, result_type, varying_alike

Slots = tuple[Slot, ...]

TARGET = "ltlc"
PRIMITIVE = Primitive("ltlc")
PRIMITIVE.multiple_results = True


def run(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> Sequence[Array]:
    arrays = varying_alike(map(gathered, operands.values()))
    results: Sequence[Array] = PRIMITIVE.bind(
        *arrays,
        kernel=kernel,
        given=tuple(operands),
        wanted=tuple(wanted),
    )
    return results


JAX = Framework(
    arrays=jnp,
    run=run,
    loop=jax.lax.map,
    identity=lambda size, like: jnp.eye(size, dtype=like.dtype),
    cast=jnp.astype,
)


def abstract(
    *arrays: ShapedArray, kernel: Kernel, given: Slots, wanted: Slots
) -> list[ShapedArray]:
    operands = dict(zip(given, arrays, strict=True))
    signature = kernel.signature
    shapes = input_shapes(operands)
    signature.check_shapes(shapes)
    dtype = operands[INPUT, signature.reals[0]].dtype if signature.reals else jnp.float32
    return [result_type(arrays[0], result_shape(signature, shapes, slot), dtype) for slot in wanted]


def call_handler(*arrays: Any, kernel: Kernel, given: Slots, wanted: Slots) -> Sequence[Array]:  # noqa: ANN401
    results = abstract(*[x.aval for x in arrays], kernel=kernel, given=given, wanted=wanted)
    dtype = results[0].dtype
    # The key follows from the definition, so that JAX's persistent cache stays right.
    key = f"{kernel.signature.name}:{dtype}:{hashlib.sha256(kernel.encoded.encode()).hexdigest()}"
    _native.xla_register(key, kernel.native, dtype == jnp.float64)
    call = jax.ffi.ffi_call(TARGET, results)
    return call(*arrays, kernel=key, given=spelled(given), wanted=spelled(wanted))


@partial(jax.jit, static_argnames=("kernel", "given", "wanted"))
def eager(*arrays: Array, kernel: Kernel, given: Slots, wanted: Slots) -> Sequence[Array]:
    return run(kernel, dict(zip(given, arrays, strict=True)), wanted)


def evaluate(*arrays: Array, **attributes: object) -> Sequence[Array]:
    # There is no kernel without XLA, so this compiles even under `jax.disable_jit`.
    with jax.disable_jit(False):
        results: Sequence[Array] = eager(*arrays, **attributes)
    return results


def jvp(
    arrays: Sequence[Array], tangents: Sequence[Any], *, kernel: Kernel, given: Slots, wanted: Slots
) -> tuple[Sequence[Array], list[Any]]:
    operands = dict(zip(given, arrays, strict=True))
    results = run(kernel, operands, wanted)
    moved = derivatives.jvp(JAX, kernel, operands, nonzero(given, tangents), wanted)
    zeros = [ad.Zero(result.aval) for result in results]
    return results, list(map(moved.get, wanted, zeros))


def transpose(
    cotangents: Sequence[Any], *arrays: object, kernel: Kernel, given: Slots, wanted: Slots
) -> list[Array | None]:
    known = {
        slot: x for slot, x in zip(given, arrays, strict=True) if not ad.is_undefined_primal(x)
    }
    linear = [slot for slot in given if slot not in known]
    gradients = derivatives.vjp(JAX, kernel, known, nonzero(wanted, cotangents), linear)
    return list(map(gradients.get, given))


def nonzero(slots: Slots, derivatives: Sequence[Any]) -> Values:
    pairs = zip(slots, derivatives, strict=True)
    return {s: x for s, x in pairs if not isinstance(x, ad.Zero) and x.dtype != jax.dtypes.float0}


def batched(
    arrays: Sequence[Array],
    axes: Sequence[int | None],
    *,
    kernel: Kernel,
    given: Slots,
    wanted: Slots,
) -> tuple[Sequence[Array], list[int]]:
    operands = dict(zip(given, arrays, strict=True))
    mapped = {
        slot: jnp.moveaxis(operands[slot], axis, 0)
        for slot, axis in zip(given, axes, strict=True)
        if axis is not None
    }
    return vmap(JAX, kernel, operands, mapped, wanted), [0] * len(wanted)


HANDLER = jax.ffi.pycapsule(ctypes.c_void_p(_native.xla_handler()))
jax.ffi.register_ffi_target(TARGET, HANDLER, platform="cpu")
PRIMITIVE.def_impl(evaluate)
PRIMITIVE.def_abstract_eval(abstract)
mlir.register_lowering(PRIMITIVE, mlir.lower_fun(call_handler), platform="cpu")
ad.primitive_jvps[PRIMITIVE] = jvp
ad.primitive_transposes[PRIMITIVE] = transpose
batching.primitive_batchers[PRIMITIVE] = batched
