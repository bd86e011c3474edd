"""The operator on a GPU: on the tensors' own device and stream, in memory from PyTorch's allocator.

Under the engine `cuda-host`, the CPU's tensors take this path too, which is how it is tested.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .. import _native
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


@dataclass(frozen=True)
class DeviceTape:
    """What a forward pass leaves for its backward pass."""

    memory: Tensor
    settings: _native.Call
    # The inputs that can steer an address, as that pass read them.
    copies: Values
    # What else the tape's layout depends on.
    made_for: object


def chosen_device(kernel: Kernel, operands: Values) -> torch.device | None:
    """The first input's that the kernel's engine runs on, if it has one."""
    if kernel.device_type is None:
        return None
    inputs = select(operands, INPUT).values()
    return next((x.device for x in inputs if x.device.type == kernel.device_type), None)


def call(
    kernel: Kernel,
    device: torch.device,
    dtype: torch.dtype,
    operands: Values,
    wanted: Sequence[Slot],
    tape: object,
    records: bool,
) -> tuple[Values, DeviceTape | None]:
    """The wanted results, from the cheapest steps that give them, and a tape if it `records`."""
    shapes = input_shapes(operands)
    made_for = (kernel.encoded, device, dtype, shapes)
    roles = {role for role, _ in wanted}
    if not (isinstance(tape, DeviceTape) and tape.made_for == made_for and roles == {GRADIENT}):
        tape = None
    if tape is None:
        lengths = {size: x.tolist() for (_, size), x in select(operands, LENGTHS).items()}
        parameter = operands[PARAMETER].item() if PARAMETER in operands else None
        settings = _native.Call(kernel.native, dtype is torch.float64, lengths, parameter, 0)
        steering = [(INPUT, name) for name in kernel.native.steering()]
        copies = {slot: operands[slot].clone() for slot in steering}
    else:
        settings = tape.settings
        copies = tape.copies

    arrays: Values = {}
    scalars = []
    for slot, x in (operands | copies).items():
        role, name = slot
        port = kernel.signature.inputs[name] if role == INPUT else None
        if port is not None and port.integers and not port.axes:
            scalars.append((name, x.shape, x.reshape(-1).tolist()))
        elif role in (INPUT, COTANGENT, DIRECTION):
            # The kernel would read past the end of a tensor of a narrower type.
            its_type = torch.int64 if port is not None and port.integers else dtype
            arrays[slot] = moved(x, device, its_type)
    for slot in wanted:
        shape = written_shape(kernel, shapes, slot, {name: each for name, _, each in scalars})
        arrays[slot] = torch.empty(shape, dtype=dtype, device=device)
    described = [(*slot, x.data_ptr(), x.shape, x.stride()) for slot, x in arrays.items()]
    native = _native.DeviceCall(settings, device.index, described, scalars)

    if tape is not None:
        steps = ["backward"]
    elif TANGENT in roles or HVP in roles:
        steps = ["second_order"]
    elif GRADIENT in roles:
        steps = ["forward", "backward"]
    else:
        steps = ["forward" if records else "value"]
    tape_bytes, scratch_bytes = native.needs(steps[0])
    memory = allocate(tape_bytes, device) if tape is None else tape.memory
    scratch = allocate(scratch_bytes, device)
    stream = torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0
    for step in steps:
        native.run(step, region(memory), region(scratch), stream)

    # A scalar that served every item got a derivative from each.
    results = {
        slot: arrays[slot].sum_to_size(result_shape(kernel.signature, shapes, slot))
        if arrays[slot].ndim == 1 and slot[0] in (GRADIENT, HVP)
        else arrays[slot]
        for slot in wanted
    }
    return results, DeviceTape(memory, settings, copies, made_for) if steps == ["forward"] else None


def moved(tensor: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    """A copy from the host need not wait, unless its source is pinned and so is read later."""
    if tensor.device == device and tensor.dtype == dtype:
        return tensor
    return tensor.to(device, dtype, non_blocking=tensor.is_cpu and not tensor.is_pinned())


def written_shape(
    kernel: Kernel, shapes: Sequence[Sequence[int]], slot: Slot, scalars: dict[str, list[int]]
) -> Sequence[int]:
    """That of the result, with a batch axis even for a scalar input that came without one."""
    role, name = slot
    signature = kernel.signature
    if role in (OUTPUT, TANGENT):
        count = max(map(len, scalars.values()), default=1) if signature.formulas else 0
        # One value may serve every item.
        items = [
            {scalar: each[item % len(each)] for scalar, each in scalars.items() if each}
            for item in range(count)
        ]
        return signature.output_shape(name, shapes, items)
    port = signature.inputs[name]
    if not port.axes and not port.shared:
        return signature.batch(shapes)
    return result_shape(signature, shapes, slot)


def allocate(size: int, device: torch.device) -> Tensor:
    return torch.empty(size, dtype=torch.uint8, device=device)


def region(memory: Tensor) -> tuple[int, int]:
    return memory.data_ptr(), memory.numel()
