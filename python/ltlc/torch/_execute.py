"""The operator on tensors that hold numbers, and on those that hold only a shape."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from .. import _native
from .._errors import ArgumentError
from .._kernel import Kernel
from .._operator.slots import (
    COTANGENT,
    DIRECTION,
    GRADIENT,
    HVP,
    INPUT,
    LENGTHS,
    OUTPUT,
    PARAMETER,
    TANGENT,
    Slot,
    Values,
    input_shapes,
    result_shape,
    select,
)
from .._values import Array
from . import _device

# A graph can pass only tensors from a forward pass to its backward pass. So a tape travels as an
# attribute of the storage of a one-byte tensor, and is freed with it. If a copy of that tensor
# arrives instead, as when saved tensors are offloaded, the forward pass is computed again.
TAPE: Slot = ("tape", "")


class Exported:
    """A tensor for `np.from_dlpack`, without the checks that make its own protocol slow."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __dlpack__(self, **options: object) -> object:
        return to_dlpack(self.tensor)


def as_array(tensor: Tensor) -> Array:
    """`Tensor.numpy` would forbid its storage ever to be resized, which FSDP does to parameters.

    The dispatcher has already made plain numbers of ZeroTensors and lazily negated tensors.
    """
    return np.from_dlpack(Exported(tensor.cpu()))  # type: ignore[arg-type]


def execute(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> list[Tensor]:
    try:
        if (gpu := _device.chosen_device(kernel, operands)) is not None:
            return execute_on(gpu, kernel, operands, wanted)
        arrays, tape = call(kernel, operands, wanted)
    except ArgumentError:
        kernel.signature.check_shapes(input_shapes(operands))
        raise
    results = [
        carrier(tape) if slot == TAPE else torch.from_numpy(arrays[slot[0]][slot[1]])
        for slot in wanted
    ]
    for tensor in operands.values():
        if not tensor.is_cpu:
            return [x.to(device(operands, slot)) for slot, x in zip(wanted, results, strict=True)]
    return results


def execute_on(
    gpu: torch.device, kernel: Kernel, operands: Values, wanted: Sequence[Slot]
) -> list[Tensor]:
    slots = [slot for slot in wanted if slot != TAPE]
    given = carried(operands[TAPE]) if TAPE in operands else None
    dtype = precision(kernel, operands)
    results, tape = _device.call(kernel, gpu, dtype, operands, slots, given, TAPE in wanted)
    return [
        carrier(tape) if slot == TAPE else results[slot].to(device(operands, slot))
        for slot in wanted
    ]


def call(
    kernel: Kernel, operands: Values, wanted: Sequence[Slot]
) -> tuple[dict[str, dict[str, Array]], _native.Tape | None]:
    """Results by role and name, from the cheapest entry point that gives those wanted."""
    inputs: list[Array] = []
    lengths: dict[str, object] = {}
    seeds: dict[str, dict[str, Array]] = {COTANGENT: {}, DIRECTION: {}}
    parameter = tape = None
    for slot, tensor in operands.items():
        role, name = slot
        if role == INPUT:
            inputs.append(as_array(tensor))
        elif role == LENGTHS:
            lengths[name] = tensor.tolist()
        elif slot == PARAMETER:
            parameter = tensor.item()
        elif slot == TAPE:
            tape = carried(tensor)
        else:
            seeds[role][name] = as_array(tensor)
    roles = {role for role, _ in wanted}
    wrt = [name for role, name in wanted if role in (GRADIENT, HVP)]
    if isinstance(tape, _native.Tape) and roles == {GRADIENT}:
        return {GRADIENT: tape.backward(inputs, wrt, seeds[COTANGENT])}, None

    double = precision(kernel, operands) is torch.float64
    native = _native.Call(kernel.native, double, lengths, parameter, torch.get_num_threads())
    if TANGENT in roles or HVP in roles:
        results = native.second_order(inputs, wrt, seeds[COTANGENT], seeds[DIRECTION])
        return dict(zip((OUTPUT, GRADIENT, TANGENT, HVP), results, strict=True)), None
    if GRADIENT in roles:
        outputs, gradients = native.gradient(inputs, wrt, seeds[COTANGENT])
        return {OUTPUT: outputs, GRADIENT: gradients}, None
    if TAPE in wanted:
        outputs, tape = _native.Tape.record(native, inputs)
        return {OUTPUT: outputs}, tape
    return {OUTPUT: native.value(inputs)}, None


def carrier(tape: _native.Tape | _device.DeviceTape | None) -> Tensor:
    tensor = torch.zeros((), dtype=torch.uint8, device="cpu")
    tensor.untyped_storage().ltlc_tape = tape  # type: ignore[attr-defined]
    return tensor


def carried(tensor: Tensor) -> _native.Tape | _device.DeviceTape | None:
    return getattr(tensor.untyped_storage(), "ltlc_tape", None)


def backpropagate(
    tape: _native.Tape, inputs: Sequence[Tensor], weights: Values, needed: Sequence[Slot]
) -> Values:
    """The gradients of weighted outputs for some inputs, all on the CPU."""
    gradients = tape.backward(
        [as_array(tensor) for tensor in inputs],
        [name for _, name in needed],
        {name: as_array(weight) for (_, name), weight in weights.items()},
    )
    return {slot: torch.from_numpy(gradients[slot[1]]) for slot in needed}


def imitate(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> list[Tensor]:
    """Tensors like those that `execute` would give, with no numbers in them."""
    shapes = input_shapes(operands)
    kernel.signature.check_shapes(shapes)
    meta = any(tensor.is_meta for tensor in operands.values())

    def empty(slot: Slot) -> Tensor:
        shape = () if slot == TAPE else result_shape(kernel.signature, shapes, slot)
        dtype = torch.uint8 if slot == TAPE else precision(kernel, operands)
        return torch.empty(shape, dtype=dtype, device="meta" if meta else device(operands, slot))

    return [empty(slot) for slot in wanted]


def precision(kernel: Kernel, operands: Values) -> torch.dtype:
    reals = kernel.signature.reals
    dtype: torch.dtype = operands[INPUT, reals[0]].dtype if reals else torch.float32
    return dtype


def device(operands: Values, slot: Slot) -> torch.device:
    """A gradient goes where its input is, and an output to the first input's accelerator."""
    role, name = slot
    inputs = (
        [operands[INPUT, name]] if role in (GRADIENT, HVP) else select(operands, INPUT).values()
    )
    return next((x.device for x in inputs if not x.is_cpu and slot != TAPE), torch.device("cpu"))
