"""Whatever a module is called with, as the operator's operands. `torch.compile` traces all this."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _signals, _values
from .._errors import ArgumentError
from .._kernel import Kernel
from .._operator.slots import COTANGENT, GRADIENT, INPUT, LENGTHS, OUTPUT, PARAMETER, Values
from .._values import Lengths
from ._operator import run

Parameter = float | Tensor | None


def outputs(
    kernel: Kernel, inputs: Sequence[Any], lengths: Lengths | None, parameter: Parameter
) -> Sequence[Tensor]:
    wanted = [(OUTPUT, name) for name in kernel.signature.outputs]
    return run(kernel, operands(kernel, inputs, lengths, parameter), wanted)


def path(
    kernel: Kernel,
    inputs: Sequence[Any],
    wrt: str | None,
    lengths: Lengths | None,
    parameter: Parameter,
) -> Tensor:
    wrt = kernel.signature.real_input(wrt)
    given = operands(kernel, inputs, lengths, parameter)
    given[COTANGENT, "value"] = torch.ones((), dtype=given[INPUT, wrt].dtype, device="cpu")
    (gradient,) = run(kernel, given, [(GRADIENT, wrt)])
    like = inputs[list(kernel.signature.inputs).index(wrt)]
    if isinstance(like, Tensor) and like.dtype != gradient.dtype and like.is_floating_point():
        return gradient.to(like.dtype)
    return gradient


def operands(
    kernel: Kernel, inputs: Sequence[Any], lengths: Lengths | None, parameter: Parameter
) -> Values:
    signature = kernel.signature
    real = real_type(inputs)
    given: Values = {}
    for index, port in enumerate(signature.inputs.values()):
        dtype = torch.int64 if port.integers else real
        given[INPUT, port.name] = as_input(inputs[index], dtype, port.name)
    if lengths is not None:
        signature.check_sizes(lengths)
        for size, each in lengths.items():
            given[LENGTHS, size] = as_lengths(each, size)
    if parameter is not None:
        given[PARAMETER] = as_parameter(parameter)
    return given


def stacked(atoms: Sequence[str], rows: Sequence[Any]) -> Tensor:
    """Signals as the rows of one tensor."""
    real = real_type(rows)
    tensors = [as_input(rows[index], real, atom) for index, atom in enumerate(atoms)]
    _signals.check_shapes(atoms, [tensor.shape for tensor in tensors])
    return torch.stack(tensors, -2)


def real_type(inputs: Sequence[Any]) -> torch.dtype:
    for value in inputs:
        if is_double(value):
            return torch.float64
    return torch.float32


def is_double(value: object) -> bool:
    if isinstance(value, Tensor):
        return value.dtype == torch.float64
    if torch.compiler.is_compiling():
        return isinstance(value, np.ndarray) and torch.as_tensor(value).dtype == torch.float64
    return isinstance(value, np.ndarray | np.generic) and value.dtype == np.float64


def as_input(value: Any, dtype: torch.dtype, name: str) -> Tensor:  # noqa: ANN401
    """A tensor of this type. Autograd takes its gradient back to the type of `value`."""
    if isinstance(value, Tensor) and value.dtype == dtype:
        return value
    what = f"input `{name}`"
    integers = dtype == torch.int64
    if isinstance(value, Tensor):
        tensor = value
    elif torch.compiler.is_compiling():
        tensor = torch.tensor(value, dtype=None if integers else dtype, device="cpu")
    else:
        widest = _values.convert(np.asarray(value), np.int64 if integers else np.float64, what)
        tensor = torch.from_numpy(widest.copy())
    if tensor.dtype.is_complex or (integers and tensor.is_floating_point() and tensor.numel() > 0):
        raise _values.wrong_type(what, integers, tensor.dtype)
    if integers and tensor.dtype == torch.uint64:  # PyTorch would wrap what does not fit
        return as_input(tensor.numpy(force=True), dtype, name)
    return tensor.to(dtype)


def as_lengths(lengths: Any, size: str) -> Tensor:  # noqa: ANN401
    """A copy, since a loader may write the next batch's lengths before the backward pass.

    Without a batch, a length may be a number.
    """
    if isinstance(lengths, Tensor):
        tensor = lengths.clone()
    elif torch.compiler.is_compiling():
        tensor = torch.tensor(lengths, device="cpu")
    else:
        try:
            tensor = torch.tensor(_values.each_length(lengths), device="cpu")
        except (TypeError, ValueError, RuntimeError) as why:
            raise ArgumentError(f"the lengths of `{size}` must be integers: {why}") from None
    return tensor if tensor.ndim else tensor[None]


def as_parameter(parameter: float | Tensor) -> Tensor:
    """An operand, not an attribute, so that one graph serves a whole annealing schedule."""
    if not isinstance(parameter, Tensor):
        return torch.tensor(parameter, dtype=torch.float64, device="cpu")
    if parameter.numel() != 1:
        raise ArgumentError(_values.not_one_parameter(parameter.shape))
    return parameter.reshape(()).clone()
