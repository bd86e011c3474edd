"""A kernel as autograd functions on CPU tensors. Each is the backward pass of the one before."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import Function

from .. import _native
from .._kernel import Kernel
from .._values import Array

Slots = tuple[Tensor | None, ...]
# PyTorch has no type for a context that carries attributes.
Context = Any


@dataclass(frozen=True, slots=True)
class Settings:
    """All that a call needs but its tensors."""

    kernel: Kernel
    call: _native.Call


def arrays(tensors: Iterable[Tensor]) -> list[Array]:
    return [tensor.numpy(force=True) for tensor in tensors]


def named(names: Sequence[str], slots: Iterable[Tensor | None]) -> dict[str, Array]:
    pairs = zip(names, slots, strict=True)
    return {name: tensor.numpy(force=True) for name, tensor in pairs if tensor is not None}


def slots(names: Sequence[str], results: dict[str, Array]) -> Slots:
    return tuple([torch.from_numpy(results[name]) if name in results else None for name in names])


def wanted(names: Sequence[str], flags: Sequence[bool]) -> list[str]:
    return [name for name, flag in zip(names, flags, strict=False) if flag]


class Value(Function):
    """Inputs to outputs."""

    @staticmethod
    def forward(ctx: Context, settings: Settings, *inputs: Tensor) -> Slots:
        ctx.settings, ctx.wrt = settings, wanted(settings.kernel.inputs, ctx.needs_input_grad[1:])
        outputs, ctx.tape = _native.Tape.record(settings.call, arrays(inputs), ctx.wrt)
        ctx.save_for_backward(*inputs)
        ctx.set_materialize_grads(False)
        return slots(settings.kernel.outputs, outputs)

    @staticmethod
    def backward(ctx: Context, *cotangents: Tensor | None) -> Slots:
        # Unpacking the inputs makes PyTorch check that they have not changed.
        kernel, inputs = ctx.settings.kernel, ctx.saved_tensors
        # The context lives as long as any loss that is kept, so the first pass frees the tape.
        tape, ctx.tape = ctx.tape, None
        if tape is None or torch.is_grad_enabled():
            return None, *Gradient.apply(ctx.settings, ctx.wrt, *inputs, *cotangents)
        gradients = tape.backward(arrays(inputs), named(kernel.outputs, cotangents))
        return None, *slots(kernel.inputs, gradients)


class Gradient(Function):
    """Inputs, then a cotangent or None for each output, to a gradient or None for each input."""

    @staticmethod
    def forward(ctx: Context, settings: Settings, wrt: list[str], *tensors: Tensor) -> Slots:
        kernel, count = settings.kernel, len(settings.kernel.inputs)
        ctx.settings = settings
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        inputs, cotangents = arrays(tensors[:count]), named(kernel.outputs, tensors[count:])
        _, gradients = settings.call.gradient(inputs, wrt, cotangents)
        return slots(kernel.inputs, gradients)

    @staticmethod
    def backward(ctx: Context, *directions: Tensor | None) -> Slots:
        needs = ctx.needs_input_grad[2:]
        return None, None, *SecondOrder.apply(ctx.settings, needs, *ctx.saved_tensors, *directions)


class SecondOrder(Function):
    """Inputs, cotangents and directions to the derivatives that `needs` asks for.

    Those for the inputs are Hessian-vector products, and those for the cotangents are tangents.
    """

    @staticmethod
    def forward(ctx: Context, settings: Settings, needs: Sequence[bool], *tensors: Tensor) -> Slots:
        kernel, count = settings.kernel, len(settings.kernel.inputs)
        inputs, cotangents, directions = tensors[:count], tensors[count:-count], tensors[-count:]
        _, _, tangents, hvps = settings.call.second_order(
            arrays(inputs),
            wanted(kernel.inputs, needs),
            named(kernel.outputs, cotangents),
            named(kernel.inputs, directions),
        )
        tangents = {name: tangents[name] for name in wanted(kernel.outputs, needs[count:])}
        return *slots(kernel.inputs, hvps), *slots(kernel.outputs, tangents)

    @staticmethod
    def backward(ctx: Context, *_: Tensor | None) -> NoReturn:
        raise RuntimeError("ltlc's kernels are differentiable twice, and a path once")
