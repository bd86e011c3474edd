"""What calls return. None is a tuple, so that each can gain fields."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from ._values import Array

ArrayT = TypeVar("ArrayT")
OutputsT = TypeVar("OutputsT")


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleOutputs(Generic[ArrayT]):
    """The outputs of rules, each with the batch axis of the logits."""

    rules: ArrayT
    """Each rule's score, along the last axis."""
    score: ArrayT
    """The score of their conjunction."""
    loss: ArrayT
    """ln(1 + e^-score), which the worst rules dominate."""
    mean_loss: ArrayT
    """The mean of that loss over the rules, so that every violated rule pulls."""


@dataclass(frozen=True, kw_only=True, eq=False)
class LayerOutputs(Generic[ArrayT]):
    """The outputs of a dynamic program or a graph."""

    value: ArrayT
    """What the program returns, for each item."""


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
    """Its name, as in `Rules.rules`."""
    frame: int | None
    """A frame that shows the fault, from 0. None where no one frame does."""
