"""What calls return. Outputs are tuples, which is where frameworks look for tensors."""

from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from types import SimpleNamespace
from typing import Any, Generic, NamedTuple, TypeVar

from ._errors import CompileError
from ._values import Array

ArrayT = TypeVar("ArrayT")
OutputsT = TypeVar("OutputsT")
TupleT = TypeVar("TupleT", bound=type)


def plain_tuple(kind: TupleT) -> TupleT:
    """Makes a generic named tuple fit for PyTorch, and for the pickles of version 0.1.

    PyTorch 2.4 knows a named tuple by its having no other base. Those pickles make an object with
    no arguments and then set its attributes, which a tuple cannot do, so they get a namespace.
    """
    new = kind.__new__

    @wraps(new)
    def make(cls: type, *values: object, **named: object) -> Any:  # noqa: ANN401
        return new(cls, *values, **named) if values or named else SimpleNamespace()

    kind.__bases__ = (tuple,)
    kind.__new__ = staticmethod(make)  # type: ignore[assignment]
    return kind


@plain_tuple
class RuleOutputs(NamedTuple, Generic[ArrayT]):
    """The outputs of rules, each with the batch axis of the logits."""

    rules: ArrayT
    """Each rule's score, along the last axis."""
    score: ArrayT
    """The score of their conjunction."""
    loss: ArrayT
    """ln(1 + e^-score), which the worst rules dominate."""
    mean_loss: ArrayT
    """The mean of that loss over the rules, so that every violated rule pulls."""


@plain_tuple
class LayerOutputs(NamedTuple, Generic[ArrayT]):
    """The outputs of a dynamic program or a graph. Each `output` adds a field of its name."""

    value: ArrayT
    """What the program returns, for each item."""


@cache
def layer_outputs(names: tuple[str, ...]) -> Callable[..., LayerOutputs[Any]]:
    """The named tuple for these outputs. Python may not allow one's name, which `getattr` does."""
    if names == LayerOutputs._fields:
        return LayerOutputs
    make: Callable[..., Any] = namedtuple
    kind = make("LayerOutputs", names, rename=True, module="ltlc")
    for name, field in zip(names, kind._fields, strict=True):
        if name == field:
            continue
        if hasattr(kind, name) or name.startswith("__"):
            raise CompileError(f"Python's tuples need the name `{name}`: give the output another")
        setattr(kind, name, getattr(kind, field))
    if names != kind._fields:
        kind._asdict = lambda outputs: dict(zip(names, outputs, strict=True))
        fields = ", ".join(f"{name}={{!r}}" for name in names)
        kind.__repr__ = lambda outputs: f"LayerOutputs({fields})".format(*outputs)
    kind.__reduce__ = lambda outputs: (restore_outputs, (names, tuple(outputs)))
    return kind  # type: ignore[no-any-return]


def restore_outputs(names: tuple[str, ...], arrays: tuple[object, ...]) -> LayerOutputs[Any]:
    """Pickles name this function, so neither its place nor its arguments may change."""
    return layer_outputs(names)(*arrays)


@dataclass(frozen=True, kw_only=True, eq=False)
class FirstOrder(Generic[OutputsT]):
    """Outputs with their gradients."""

    outputs: OutputsT
    """What a plain call returns."""
    gradients: dict[str, Array]
    """By the name of each real input, and shaped like it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SecondOrder(FirstOrder[OutputsT]):
    """Outputs and gradients, and how they change along a direction."""

    tangents: OutputsT
    """Each output's derivative along the direction."""
    hvps: dict[str, Array]
    """Each gradient's derivative along the direction: the Hessian-vector product."""


@dataclass(frozen=True, kw_only=True)
class Violation:
    """A rule that a trace breaks."""

    rule: str
    """Its name, or else its formula."""
    frame: int | None
    """A frame that shows the fault, from 0. None where no one frame does."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Decoded:
    """What `Rules.decode` found. For a batch, each field has an entry for each item."""

    labels: Array
    """A class for each frame or, under `scores logits`, 0 or 1 for each atom and frame.

    Padding, and an item with no answer, have -1.
    """
    status: str | list[str]
    """Is "optimal", "feasible" (the search ended early), "impossible" or "unknown" (no answer)."""
    total: Array
    """The labelling's log-probability with its penalties, or -inf where there is none."""
    bound: Array
    """No labelling has a greater total."""
    broken: list[str] | list[list[str]]
    """The rules that the labelling breaks, at their cost."""
    conflict: list[str] | list[list[str]]
    """For an impossible item, a minimal set of rules that cannot all hold on it."""
