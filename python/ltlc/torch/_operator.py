"""The operator `ltlc::run`, and its kernel for each of the dispatcher's keys that needs one.

`torch.library.register_autograd` has no forward mode and is refused by `torch.func`. So the
`Autograd` kernel here does what a built-in operator's does: it calls the keys below it, and then
records one level of history. That takes a few of PyTorch's private names, which are all in this
file.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet, _functorch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .._kernel import Kernel, decode
from .._native import Tape
from .._operator import batching, derivatives
from .._operator.slots import (
    HVP,
    OUTPUT,
    PARAMETER,
    Framework,
    Slot,
    Values,
    parsed,
    spelled,
)
from ._execute import TAPE, backpropagate, carried, carrier, execute, imitate

Implementation = Callable[[Kernel, Values, Sequence[Slot]], Sequence[Tensor]]
# PyTorch has no type for a context that carries attributes.
Context = Any

LIBRARY = torch.library.Library("ltlc", "DEF")
LIBRARY.define(
    "run(Tensor[] operands, str kernel, str given, str wanted) -> Tensor[]",
    tags=[torch.Tag.pt2_compliant_tag],
)
OPERATOR = torch.ops.ltlc.run.default


def run(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> Sequence[Tensor]:
    if torch.compiler.is_compiling():
        return dispatch(kernel, operands, wanted)
    return run_eagerly(kernel, operands, wanted)  # type: ignore[no-any-return]


def dispatch(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> Sequence[Tensor]:
    tensors = list(operands.values())
    return OPERATOR(tensors, kernel.encoded, spelled(operands), spelled(wanted))  # type: ignore[no-any-return]


@torch.compiler.disable  # type: ignore[untyped-decorator]
def run_eagerly(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> Sequence[Tensor]:
    """Skips the dispatcher, which costs more than a small kernel, where it would add nothing."""
    tensors = tuple(operands.values())
    if is_intercepted(tensors):
        return dispatch(kernel, operands, wanted)
    if records_history(tensors) or forward_ad._current_level >= 0:
        return differentiable(execute, kernel, operands, wanted)
    return execute(kernel, operands, wanted)


# The keys of an ordinary CPU tensor, and of a thread with no mode, transform or tracer.
PLAIN_KEYS = (
    DispatchKeySet(DispatchKey.CPU)
    | DispatchKeySet(DispatchKey.BackendSelect)
    | DispatchKeySet(DispatchKey.ADInplaceOrView)
    | DispatchKeySet(DispatchKey.AutogradCPU)
    | DispatchKeySet(DispatchKey.AutocastCPU)
)


def is_intercepted(tensors: tuple[Tensor, ...]) -> bool:
    if torch.overrides.has_torch_function(tensors):
        return True
    keys = PLAIN_KEYS | torch._C._dispatch_tls_local_include_set()
    for tensor in tensors:
        if not tensor.is_cpu:
            return True
        keys |= torch._C._dispatch_keys(tensor)
    return (keys - PLAIN_KEYS).highestPriorityTypeId() != DispatchKey.Undefined


def is_unobserved(tensors: tuple[Tensor, ...]) -> bool:
    """Whether nothing traces, transforms or differentiates what is done with these tensors."""
    return not (
        torch.compiler.is_compiling()
        or torch.is_grad_enabled()
        or forward_ad._current_level >= 0
        or is_intercepted(tensors)
    )


def records_history(tensors: Iterable[Tensor]) -> bool:
    return torch.is_grad_enabled() and any([tensor.requires_grad for tensor in tensors])


def differentiable(
    below: Implementation, kernel: Kernel, operands: Values, wanted: Sequence[Slot]
) -> Sequence[Tensor]:
    """The results of `below`, with their history."""
    tensors = operands.values()
    # Under `torch.func`, a backward pass is itself differentiated or mapped, and cannot use a tape.
    adds_tape = (
        wanted[0][0] == OUTPUT
        and TAPE not in wanted
        and records_history(tensors)
        and not torch._C._are_functorch_transforms_active()
    )
    computed = [*wanted, TAPE] if adds_tape else wanted
    results = dict(zip(computed, below(kernel, operands, computed), strict=True))
    return Run.apply((kernel, tuple(operands), wanted, results), *tensors)  # type: ignore[attr-defined,no-any-return]


class Run(_SingleLevelFunction):
    """Gives history to results that have been computed already."""

    @staticmethod
    def forward(
        ctx: Context,
        call: tuple[Kernel, Sequence[Slot], Sequence[Slot], Values],
        *tensors: Tensor,
    ) -> tuple[Tensor, ...]:
        ctx.kernel, ctx.given, ctx.wanted, results = call
        ctx.set_materialize_grads(False)
        ctx.save_for_forward(*tensors)
        ctx.save_for_backward(*tensors, results.get(TAPE))
        return tuple([results[slot] for slot in ctx.wanted])

    @staticmethod
    def backward(ctx: Context, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        # Unpacking the operands makes PyTorch check that they have not changed.
        *tensors, carrying = ctx.saved_tensors
        weights = {slot: x for slot, x in zip(ctx.wanted, cotangents, strict=True) if x is not None}
        needed = list(compress(ctx.given, ctx.needs_input_grad[1:]))
        # An ordinary backward pass goes straight to the tape, as a small kernel's time demands.
        ordinary = carrying is not None and is_unobserved((*tensors, *weights.values()))
        if ordinary and PARAMETER not in needed and isinstance(tape := carried(carrying), Tape):
            inputs = tensors[: len(ctx.kernel.signature.inputs)]
            return None, *map(backpropagate(tape, inputs, weights, needed).get, ctx.given)

        operands = dict(zip(ctx.given, tensors, strict=True))
        if carrying is not None:
            operands[TAPE] = carrying
        if any(role == HVP for role, _ in weights):
            needed = [
                slot for slot in needed if is_awaited(ctx.next_functions[ctx.given.index(slot)][0])
            ]
        gradients = derivatives.vjp(TORCH, ctx.kernel, operands, weights, needed)
        return None, *map(gradients.get, ctx.given)

    @staticmethod
    def jvp(ctx: Context, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        moving = {slot: x for slot, x in zip(ctx.given, tangents, strict=True) if x is not None}
        # PyTorch turns forward mode off here, which would drop the tangents of an outer `jvp`.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]
            operands = dict(zip(ctx.given, primals, strict=True))
            results = derivatives.jvp(TORCH, ctx.kernel, operands, moving, ctx.wanted)
        return tuple(map(results.get, ctx.wanted))


def is_awaited(node: torch.autograd.graph.Node) -> bool:
    """Whether this backward pass uses a gradient that reaches `node`.

    `torch.autograd.functional.hvp` differentiates a product for its direction alone, though its
    inputs require gradients too.
    """
    try:
        return torch._C._will_engine_execute_node(node)
    except RuntimeError:  # it is a leaf whose gradient `torch.autograd.grad` returns
        return True


def autograd_kernel(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> Sequence[Tensor]:
    with enable_single_level_autograd_function():
        return differentiable(below_autograd, kernel, operands, wanted)


def below_autograd(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> Sequence[Tensor]:
    with torch._C._AutoDispatchBelowAutograd():
        return dispatch(kernel, operands, wanted)


def vmap_kernel(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> Sequence[Tensor]:
    level = _functorch.current_level()
    unwrapped = {slot: _functorch._unwrap_batched(x, level) for slot, x in operands.items()}
    with torch._C._ExcludeDispatchKeyGuard(DispatchKeySet(DispatchKey.FuncTorchBatched)):
        mapped = {
            slot: x.movedim(dim, 0) for slot, (x, dim) in unwrapped.items() if dim is not None
        }
        if not mapped:
            return dispatch(kernel, operands, wanted)
        return over_axis(
            kernel, operands, mapped, wanted, lambda x: _functorch._add_batch_dim(x, 0, level)
        )


def vectorize_kernel(kernel: Kernel, operands: Values, wanted: Sequence[Slot]) -> Sequence[Tensor]:
    """For the older `vmap` that `torch.autograd` has behind `vectorize` and `is_grads_batched`."""
    torch._C._vmapmode_increment_nesting()
    level = torch._C._vmapmode_decrement_nesting() + 1
    mapped: Values = {}
    while not mapped:
        level -= 1
        # A tensor that is not mapped at this level gets an axis of the given size, 0.
        unwrapped = {slot: torch._remove_batch_dim(x, level, 0, 0) for slot, x in operands.items()}
        mapped = {slot: x for slot, x in unwrapped.items() if len(x) > 0 or level == 0}
    return over_axis(kernel, operands, mapped, wanted, lambda x: torch._add_batch_dim(x, 0, level))


def over_axis(
    kernel: Kernel,
    operands: Values,
    mapped: Values,
    wanted: Sequence[Slot],
    wrap: Callable[[Tensor], Tensor],
) -> list[Tensor]:
    """A tape belongs to a call with one batch, so this neither reads nor records one."""
    operands.pop(TAPE, None)
    mapped.pop(TAPE, None)
    slots = [slot for slot in wanted if slot != TAPE]
    results = dict(zip(slots, batching.vmap(TORCH, kernel, operands, mapped, slots), strict=True))
    return [carrier(None) if slot == TAPE else wrap(results[slot]) for slot in wanted]


def loop(function: Callable[[Values], Sequence[Tensor]], mapped: Values) -> Sequence[Tensor]:
    entries = zip(*(x.unbind() for x in mapped.values()), strict=True)
    results = [function(dict(zip(mapped, entry, strict=True))) for entry in entries]
    if not results:
        raise NotImplementedError("`vmap` of a shared input, or of its gradient, needs an entry")
    return [torch.stack(column) for column in zip(*results, strict=True)]


TORCH = Framework(
    arrays=torch,
    run=run,
    loop=loop,
    identity=lambda size, like: torch.eye(size, dtype=like.dtype, device=like.device),
    cast=lambda x, dtype: x.to(dtype),
)


def boxed(implementation: Implementation) -> Callable[..., list[Tensor]]:
    """The same, with the arguments of the operator's schema."""

    def unbox(operands: list[Tensor], kernel: str, given: str, wanted: str) -> list[Tensor]:
        by_slot = dict(zip(parsed(given), operands, strict=True))
        return list(implementation(decode(kernel), by_slot, parsed(wanted)))

    return unbox


LIBRARY.impl("run", boxed(execute), "CompositeExplicitAutograd")
LIBRARY.impl("run", boxed(autograd_kernel), "Autograd")
LIBRARY.impl("run", boxed(vmap_kernel), "FuncTorchBatched")
LIBRARY.impl("run", boxed(vectorize_kernel), "Batched")
torch.library.register_fake("ltlc::run", boxed(imitate), lib=LIBRARY)
