"""The operator's derivatives, in forward and in reverse mode.

G is linear in c, T in d, and H in each of c and d. Every other rule is the chain rule:

    result   along x     along c    along d
    F        T(x, ·)
    G        H(x, c, ·)  G(x, ·)
    T        curvature              T(x, ·)
    H        third       third      H(x, c, ·)

A derivative by gamma or the temperature is one by an input, of a kernel that has it as an input.
"""

from collections.abc import Sequence
from math import prod

from .._kernel import Kernel
from .batching import vmap
from .slots import (
    COTANGENT,
    DIRECTION,
    GRADIENT,
    HVP,
    INPUT,
    LENGTHS,
    OUTPUT,
    PARAMETER,
    TANGENT,
    Framework,
    Slot,
    Value,
    Values,
    input_shapes,
    select,
)

THIRD_ORDER = "ltlc's kernels are differentiable twice, and a path once"


class Terms:
    """A sum for each of some slots. Each term is a call of the operator at the same inputs."""

    def __init__(
        self, framework: Framework, kernel: Kernel, operands: Values, slots: Sequence[Slot]
    ) -> None:
        self.framework = framework
        self.kernel = kernel
        self.point = {s: x for s, x in operands.items() if s[0] not in (COTANGENT, DIRECTION)}
        self.slots = slots
        self.sums: Values = {}

    def add(self, slot: Slot, term: Value) -> None:
        self.sums[slot] = self.sums[slot] + term if slot in self.sums else term

    def add_call(self, operands: Values, roles: dict[str, str]) -> None:
        """`roles` has, for the role of a sum, that of the result which is added to it."""
        if slots := [slot for slot in self.slots if slot[0] in roles]:
            wanted = [(roles[role], name) for role, name in slots]
            results = self.framework.run(self.kernel, self.point | operands, wanted)
            for slot, term in zip(slots, results, strict=True):
                self.add(slot, term)


def as_learnable(
    framework: Framework, kernel: Kernel, operands: Values
) -> tuple[Kernel, Values, Slot]:
    """The kernel whose last input is the parameter, its operands, and the slot of that input."""
    learnable = kernel.derived("learnable")
    slot = (INPUT, learnable.signature.reals[-1])
    reals = kernel.signature.reals
    dtype = operands[INPUT, reals[0]].dtype if reals else framework.arrays.float32
    inputs = select(operands, INPUT) | {slot: framework.cast(operands[PARAMETER], dtype)}
    others = {s: x for s, x in operands.items() if s[0] in (LENGTHS, COTANGENT, DIRECTION)}
    return learnable, inputs | others, slot


def vjp(
    framework: Framework, kernel: Kernel, operands: Values, weights: Values, needed: Sequence[Slot]
) -> Values:
    """The gradient of the weighted sum of results, for those `needed` operands that it depends on.

    An operand in which the results are linear may be absent, so this is also the transpose.
    """
    if PARAMETER in needed:
        learnable, given, slot = as_learnable(framework, kernel, operands)
        needed = [slot if each == PARAMETER else each for each in needed]
        sums = vjp(framework, learnable, given, weights, needed)
        if slot in sums:
            sums[PARAMETER] = framework.cast(sums.pop(slot), operands[PARAMETER].dtype)
        return sums
    terms = Terms(framework, kernel, operands, needed)
    if c := select(weights, OUTPUT, COTANGENT):
        terms.add_call(c, {INPUT: GRADIENT})
    if d := select(weights, GRADIENT, DIRECTION):
        terms.add_call(select(operands, COTANGENT) | d, {INPUT: HVP, COTANGENT: TANGENT})
    if c := select(weights, TANGENT, COTANGENT):
        terms.add_call(c | select(operands, DIRECTION), {INPUT: HVP, DIRECTION: GRADIENT})
    if d := select(weights, HVP, DIRECTION):
        if any(role != DIRECTION for role, _ in needed):
            raise NotImplementedError(THIRD_ORDER)
        terms.add_call(select(operands, COTANGENT) | d, {DIRECTION: HVP})
    return terms.sums


def jvp(
    framework: Framework, kernel: Kernel, operands: Values, tangents: Values, wanted: Sequence[Slot]
) -> Values:
    """The tangents of those `wanted` results that move as the operands follow their tangents."""
    if PARAMETER in tangents:
        learnable, given, slot = as_learnable(framework, kernel, operands)
        moving = {s: x for s, x in tangents.items() if s != PARAMETER}
        moving[slot] = framework.cast(tangents[PARAMETER], given[slot].dtype)
        return jvp(framework, learnable, given, moving, wanted)
    if any(role == HVP for role, _ in wanted) and any(role != DIRECTION for role, _ in tangents):
        raise NotImplementedError(THIRD_ORDER)
    terms = Terms(framework, kernel, operands, wanted)
    cotangents = select(operands, COTANGENT)
    if d := select(tangents, INPUT, DIRECTION):
        terms.add_call(cotangents | d, {OUTPUT: TANGENT, GRADIENT: HVP})
        for role, name in wanted:
            if role == TANGENT:
                directions = select(operands, DIRECTION, HVP)
                terms.add(
                    (role, name), curvature(framework, kernel, terms.point | d, directions, name)
                )
    if c := select(tangents, COTANGENT):
        terms.add_call(c, {GRADIENT: GRADIENT})
    if d := select(tangents, DIRECTION):
        terms.add_call(cotangents | d, {TANGENT: TANGENT, HVP: HVP})
    return terms.sums


def curvature(
    framework: Framework, kernel: Kernel, operands: Values, weights: Values, output: str
) -> Value:
    """For each entry of an output, its Hessian-vector products summed with `weights`.

    A kernel only gives the products of a sum of entries, so each entry needs a cotangent of its
    own. Items whose products are separate can share one.
    """
    signature = kernel.signature
    arrays = framework.arrays
    shapes = input_shapes(operands)
    shape = signature.output_shape(output, shapes)
    separate = all(x.ndim > len(signature.inputs[name].axes) for (_, name), x in weights.items())
    batch = signature.batch(shapes) if separate else ()
    entries = shape[len(batch) :]
    count = prod(entries)
    basis = framework.identity(count, next(iter(weights.values())))
    basis = basis.reshape(count, *[1] * len(batch), *entries)
    cotangents = {(COTANGENT, output): arrays.broadcast_to(basis, (count, *shape))}
    products = vmap(framework, kernel, operands | cotangents, cotangents, list(weights))
    total = sum(
        (product * weight).reshape(count, *batch, prod(weight.shape[len(batch) :])).sum(-1)
        for product, weight in zip(products, weights.values(), strict=True)
    )
    return arrays.moveaxis(total, 0, -1).reshape(shape)
