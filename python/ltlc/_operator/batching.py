"""The operator over one more axis, as `vmap` needs it."""

from collections.abc import Sequence

from .._kernel import Kernel
from .._signature import Signature
from .slots import (
    GRADIENT,
    HVP,
    INPUT,
    LENGTHS,
    PARAMETER,
    Framework,
    Slot,
    Value,
    Values,
    port,
    result_shape,
)


def vmap(
    framework: Framework, kernel: Kernel, operands: Values, mapped: Values, wanted: Sequence[Slot]
) -> Sequence[Value]:
    """The results for each entry along the first axis of `mapped`, which replaces some operands.

    That axis joins the kernel's batch, so that one call does all the work. But a call has only one
    of whatever serves its whole batch, so if that differs between entries, each gets a call.
    """
    signature = kernel.signature
    arrays = framework.arrays
    entries = next(iter(mapped.values())).shape[0]
    entry = {
        slot: mapped[slot].shape[1:] if slot in mapped else x.shape for slot, x in operands.items()
    }
    shapes = [entry[INPUT, name] for name in signature.inputs]
    signature.check_shapes(shapes)
    if any(serves_whole_batch(signature, slot) for slot in [*mapped, *wanted]):
        return framework.loop(lambda one: framework.run(kernel, operands | one, wanted), mapped)

    batch = signature.batch(shapes)
    items = batch[0] if batch else 1

    def folded(slot: Slot) -> Value:
        if serves_whole_batch(signature, slot):
            return operands[slot]
        shape = entry[slot]
        rank = 0 if slot[0] == LENGTHS else len(port(signature, slot).axes)
        item = shape[len(shape) - rank :]
        x = mapped[slot] if slot in mapped else operands[slot][None]
        # A scalar without a batch axis serves every item.
        count = shape[0] if len(shape) > rank else items
        x = x if len(shape) > rank else x[:, None]
        return arrays.broadcast_to(x, (entries, count, *item)).reshape(entries * count, *item)

    def unfolded(slot: Slot, x: Value) -> Value:
        if slot[0] not in (GRADIENT, HVP):
            return x.reshape(entries, *batch, *x.shape[1:])
        shape = result_shape(signature, shapes, slot)
        if batch and not shape:
            return x.reshape(entries, items).sum(1)
        return x.reshape(entries, *shape)

    results = framework.run(kernel, {slot: folded(slot) for slot in entry}, wanted)
    return [unfolded(slot, x) for slot, x in zip(wanted, results, strict=True)]


def serves_whole_batch(signature: Signature, slot: Slot) -> bool:
    return slot == PARAMETER or (slot[0] != LENGTHS and port(signature, slot).shared)
