"""Derivations as tensors. They have no derivatives, so they do not go through the operator."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _native
from .._kernel import Derived, Kernel
from .._operator.slots import INPUT, LENGTHS, OUTPUT, PARAMETER, Values, input_shapes, select
from .._values import Array
from ._execute import as_array, device, precision


def native_call(kernel: Kernel, how: Derived, operands: Values) -> tuple[_native.Call, list[Array]]:
    kernel.signature.check_shapes(input_shapes(operands))
    lengths = {size: x.tolist() for (_, size), x in select(operands, LENGTHS).items()}
    parameter = operands[PARAMETER].item() if PARAMETER in operands else None
    double = precision(kernel, operands) is torch.float64
    native = kernel.derived(how).native
    call = _native.Call(native, double, lengths, parameter, torch.get_num_threads())
    inputs = select(operands, INPUT).values()
    return call, [as_array(x.detach().resolve_neg()) for x in inputs]


@torch.compiler.disable  # type: ignore[untyped-decorator]
def derivations(
    kernel: Kernel, operands: Values, wrt: Sequence[str], count: int, seed: int | None
) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    """Scores, how many were found, and indicators: of samples given a seed, and else of the best.

    The derivations lie along the first axis, before the batch.
    """
    call, inputs = native_call(kernel, "best" if seed is None else "samples", operands)
    scores, found, indicators = _native.derivations(call, inputs, wrt, count, seed)
    batch = kernel.signature.batch(input_shapes(operands))
    target = device(operands, (OUTPUT, "value"))

    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(array).movedim(len(batch), 0).to(target)

    return (
        tensor(scores.reshape(*batch, count)),
        torch.tensor(found, dtype=torch.int64, device=target).reshape(batch),
        {name: tensor(array) for name, array in indicators.items()},
    )


@torch.compiler.disable  # type: ignore[untyped-decorator]
def best_cells(kernel: Kernel, operands: Values) -> tuple[Tensor, dict[str, Tensor]]:
    """Whether each item has a derivation, and the indices of the cells that its best one uses."""
    found, cells = _native.best_cells(*native_call(kernel, "best", operands))
    batch = kernel.signature.batch(input_shapes(operands))
    target = device(operands, (OUTPUT, "value"))
    indices = {
        name: torch.from_numpy(array if batch else array[0]).to(target)
        for name, array in cells.items()
    }
    return torch.tensor(found, dtype=torch.bool, device=target).reshape(batch), indices
