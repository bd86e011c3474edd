"""The operator's operands and results, and what a framework must supply to its rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any

from .._kernel import Kernel
from .._signature import Port, Shape, Signature

# The roles of operands. `LENGTHS` goes with the name of a size.
INPUT = "input"
LENGTHS = "lengths"
COTANGENT = "cotangent"
DIRECTION = "direction"
# The roles of results.
OUTPUT = "output"
GRADIENT = "gradient"
TANGENT = "tangent"
HVP = "hvp"

Slot = tuple[str, str]
# Gamma, or the temperature.
PARAMETER: Slot = ("parameter", "")

# A tensor of PyTorch's, or an array of JAX's.
Value = Any
Values = dict[Slot, Value]


@dataclass(frozen=True)
class Framework:
    arrays: ModuleType
    """Has `broadcast_to`, `float32`, `moveaxis` and `zeros_like`, as NumPy does."""
    run: Callable[[Kernel, Values, Sequence[Slot]], Sequence[Value]]
    """The operator. The inputs come first among its operands, in the signature's order."""
    loop: Callable[[Callable[[Values], Sequence[Value]], Values], Sequence[Value]]
    """Applies a function along the first axis of some operands, and stacks its results."""
    identity: Callable[[int, Value], Value]
    """The identity matrix of a size, in the type of an array."""
    cast: Callable[[Value, Any], Value]
    """An array in another type."""


def spelled(slots: Iterable[Slot]) -> str:
    """As a graph holds them: `input.cost lengths.N`."""
    return " ".join([f"{role}.{name}" for role, name in slots])


@lru_cache(maxsize=1024)
def parsed(text: str) -> tuple[Slot, ...]:
    return tuple((role, name) for role, name in (word.split(".") for word in text.split()))


def select(values: Mapping[Slot, Value], role: str, new_role: str | None = None) -> Values:
    """The values in one role, which may take another."""
    return {(new_role or role, name): x for (its, name), x in values.items() if its == role}


def port(signature: Signature, slot: Slot) -> Port:
    role, name = slot
    return (signature.outputs if role in (OUTPUT, COTANGENT, TANGENT) else signature.inputs)[name]


def input_shapes(operands: Values) -> list[Shape]:
    return [x.shape for (role, _), x in operands.items() if role == INPUT]


def result_shape(signature: Signature, shapes: Sequence[Shape], slot: Slot) -> Shape:
    """For inputs of these shapes."""
    role, name = slot
    if role in (GRADIENT, HVP):
        return tuple(shapes[list(signature.inputs).index(name)])
    return signature.output_shape(name, shapes)
