"""Any tensors in; through a kernel on the CPU; and results out, on the device of the inputs."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from .. import _values
from .._errors import ArgumentError
from .._kernel import Kernel, Lengths
from ._autograd import Gradient, Settings, Value, arrays

FunctionT = TypeVar("FunctionT", bound=Callable[..., object])
DOUBLES = {torch.float64, np.dtype(np.float64)}


def untraced(function: FunctionT) -> FunctionT:
    """`torch.compile` breaks its graph around the function, which keeps its type."""
    return cast(FunctionT, torch.compiler.disable(function))


@untraced
def outputs(
    kernel: Kernel, inputs: Sequence[Any], lengths: Lengths | None, parameter: float | None
) -> dict[str, Tensor]:
    given = kernel.ordered(inputs)
    settings, tensors = prepare(kernel, given, lengths, parameter)
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        results = Value.apply(settings, *tensors)
    else:
        results = map(torch.from_numpy, settings.call.value(arrays(tensors)).values())
    if devices := [x.device for x in given if isinstance(x, Tensor) and not x.is_cpu]:
        results = [result.to(devices[0]) for result in results]
    return dict(zip(kernel.outputs, results, strict=True))


@untraced
def path(
    kernel: Kernel,
    inputs: Sequence[Any],
    wrt: str | None,
    lengths: Lengths | None,
    parameter: float | None,
) -> Tensor:
    given, wrt = kernel.ordered(inputs), kernel.real_input(wrt)
    settings, tensors = prepare(kernel, given, lengths, parameter)
    index = kernel.inputs.index(wrt)
    gradient: Tensor = Gradient.apply(settings, [wrt], *tensors, tensors[index].new_ones(()))[index]
    like = given[index]
    return gradient.to(like) if isinstance(like, Tensor) and like.is_floating_point() else gradient


def prepare(
    kernel: Kernel, given: Sequence[Any], lengths: Lengths | None, parameter: float | None
) -> tuple[Settings, list[Tensor]]:
    if isinstance(parameter, Tensor) and parameter.requires_grad:
        raise ArgumentError("`gamma` and `temperature` get no gradient: pass a plain number")
    double = any(getattr(x, "dtype", None) in DOUBLES for x in given)
    real = torch.float64 if double else torch.float32
    tensors = [
        convert(value, torch.int64 if integers else real, name)
        for (name, integers), value in zip(kernel.holds_integers.items(), given, strict=True)
    ]
    # A call that needs no backward pass would drop a tangent in silence.
    if any(unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise NotImplementedError("ltlc's kernels do not support forward-mode AD")
    call = kernel.call(double, lengths, parameter, torch.get_num_threads())
    return Settings(kernel, call), tensors


def convert(value: object, dtype: torch.dtype, name: str) -> Tensor:
    """A CPU tensor of this type. Autograd takes its gradient back to where `value` is."""
    if isinstance(value, Tensor) and value.dtype is dtype and value.is_cpu:
        return value
    what, integers = f"input `{name}`", dtype is torch.int64
    if isinstance(value, Tensor) and value.dtype is torch.uint64:
        value = value.numpy(force=True)  # PyTorch would wrap what does not fit
    if not isinstance(value, Tensor):
        widest = _values.convert(np.asarray(value), np.int64 if integers else np.float64, what)
        value = torch.from_numpy(widest.copy())
    elif value.numel() > 0 and not torch.can_cast(value.dtype, dtype):
        raise _values.wrong_type(what, integers, value.dtype)
    return value.to("cpu", dtype)
