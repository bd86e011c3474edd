"""`Rules` and `Layer` on NumPy arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Generic, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _native, _signals
from ._base import Input, LayerBase, RulesBase, frame_counts
from ._errors import ArgumentError
from ._kernel import Kernel
from ._results import FirstOrder, LayerOutputs, OutputsT, RuleOutputs, SecondOrder
from ._values import Array, Lengths, convert, each_length

RuleOutput = Literal["rules", "score", "loss", "mean_loss"]
ResultT = TypeVar("ResultT")


class Rules(RulesBase):
    """Temporal rules over logits of shape `[N, L]` or `[B, N, L]`: a row for each atom.

    The rows may also come as signals by name, by keyword or in one dict. Derivatives then do too.

    >>> rules = ltlc.Rules.from_source("atoms pour; rule F pour", gamma=float("inf"))
    >>> result = rules.gradient([[-3, 2, 1]], of="score")
    >>> float(result.outputs.score), result.gradients["logits"].tolist()
    (2.0, [[0.0, 1.0, 0.0]])
    """

    def __call__(
        self,
        /,
        logits: Input | None = None,
        lengths: ArrayLike | None = None,
        *,
        gamma: float | None = None,
        threads: int = 0,
        **signals: ArrayLike,
    ) -> RuleOutputs[Array]:
        """The scores and losses. `lengths` has each item's frames; 0 `threads` is every core."""
        return self._call(logits, signals, lengths, gamma, threads).value()

    def gradient(
        self,
        /,
        logits: Input | None = None,
        lengths: ArrayLike | None = None,
        *,
        of: RuleOutput = "loss",
        cotangent: ArrayLike = 1.0,
        gamma: float | None = None,
        threads: int = 0,
        **signals: ArrayLike,
    ) -> FirstOrder[RuleOutputs[Array]]:
        """The outputs, and the gradient of the sum of `cotangent` times the output `of`."""
        result = self._call(logits, signals, lengths, gamma, threads).gradient(of, cotangent)
        if not is_named(logits):
            return result
        return replace(result, gradients=self._split(result.gradients))

    def second_order(
        self,
        /,
        logits: Input | None = None,
        lengths: ArrayLike | None = None,
        *,
        direction: Input,
        of: RuleOutput = "loss",
        cotangent: ArrayLike = 1.0,
        gamma: float | None = None,
        threads: int = 0,
        **signals: ArrayLike,
    ) -> SecondOrder[RuleOutputs[Array]]:
        """What `gradient` gives, and how it changes as the logits move along `direction`.

        With signals by name that is a dict, and the signals that it leaves out stay still.
        """
        call = self._call(logits, signals, lengths, gamma, threads)
        if not is_named(logits):
            return call.second_order(of, cotangent, direction)
        if isinstance(direction, Mapping):
            _signals.check_names(self.atoms, direction)
            still = np.zeros_like(call.inputs[0][..., 0, :])
            direction = self._stacked([direction.get(atom, still) for atom in self.atoms])
        result = call.second_order(of, cotangent, direction)
        return replace(
            result, gradients=self._split(result.gradients), hvps=self._split(result.hvps)
        )

    def _split(self, derivatives: dict[str, Array]) -> dict[str, Array]:
        return dict(zip(self.atoms, np.moveaxis(derivatives["logits"], -2, 0), strict=True))

    def _call(
        self,
        logits: Input | None,
        signals: Mapping[str, ArrayLike],
        lengths: ArrayLike | None,
        gamma: float | None,
        threads: int,
    ) -> "Call[RuleOutputs[Array]]":
        array = self._as_logits(logits, signals)
        return Call(self._kernel, RuleOutputs, [array], frame_counts(lengths), gamma, threads)


def is_named(logits: Input | None) -> bool:
    return logits is None or isinstance(logits, Mapping)


class Layer(LayerBase):
    """A dynamic program or a graph. Its inputs go by position, by keyword or in one dict.

    >>> dtw = ltlc.Layer.example("dtw", smoothing="hard")
    >>> cost = [[0, 2], [1, 3], [2, 0]]
    >>> float(dtw(cost).value), dtw.path(cost).tolist()
    (1.0, [[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    """

    def __call__(
        self,
        /,
        *inputs: Input,
        lengths: Lengths | None = None,
        temperature: float | None = None,
        threads: int = 0,
        **named: ArrayLike,
    ) -> LayerOutputs[Array]:
        """The value. `lengths` has each item's extent along a size; 0 `threads` is every core."""
        return self._call(inputs, named, lengths, temperature, threads).value()

    def path(
        self,
        /,
        *inputs: Input,
        wrt: str | None = None,
        lengths: Lengths | None = None,
        temperature: float | None = None,
        threads: int = 0,
        **named: ArrayLike,
    ) -> Array:
        """The smoothed best path: the value's gradient for `wrt`, or else the first real input."""
        wrt = self._kernel.signature.real_input(wrt)
        call = self._call(inputs, named, lengths, temperature, threads, [wrt])
        return call.gradient("value", 1.0).gradients[wrt]

    def gradient(
        self,
        /,
        *inputs: Input,
        of: str = "value",
        cotangent: ArrayLike = 1.0,
        lengths: Lengths | None = None,
        temperature: float | None = None,
        threads: int = 0,
        **named: ArrayLike,
    ) -> FirstOrder[LayerOutputs[Array]]:
        """The outputs, and the gradient of the sum of `cotangent` times the output `of`."""
        call = self._call(inputs, named, lengths, temperature, threads)
        return call.gradient(of, cotangent)

    def second_order(
        self,
        /,
        *inputs: Input,
        direction: Input,
        of: str = "value",
        cotangent: ArrayLike = 1.0,
        lengths: Lengths | None = None,
        temperature: float | None = None,
        threads: int = 0,
        **named: ArrayLike,
    ) -> SecondOrder[LayerOutputs[Array]]:
        """What `gradient` gives, and how it changes as the inputs move along `direction`.

        That is an array for the first real input, or a dict. Other inputs stay still.
        """
        call = self._call(inputs, named, lengths, temperature, threads)
        return call.second_order(of, cotangent, direction)

    def _call(
        self,
        inputs: Sequence[Input],
        named: Mapping[str, ArrayLike],
        lengths: Lengths | None,
        temperature: float | None,
        threads: int,
        wrt: Sequence[str] | None = None,
    ) -> "Call[LayerOutputs[Array]]":
        ordered = self._kernel.signature.ordered(inputs, named)
        outputs = self._kernel.layer_outputs
        return Call(self._kernel, outputs, ordered, lengths, temperature, threads, wrt)


class Call(Generic[OutputsT]):
    """A kernel with its inputs, which are copied only where their type must change."""

    def __init__(
        self,
        kernel: Kernel,
        outputs: Callable[..., OutputsT],
        inputs: Sequence[Input],
        lengths: Lengths | None,
        parameter: float | None,
        threads: int,
        wrt: Sequence[str] | None = None,
    ) -> None:
        signature = kernel.signature
        given = dict(zip(signature.inputs, inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in given.items()}
        # As in NumPy's arithmetic, a Python number takes the precision of the arrays.
        widths = [arrays[n].itemsize for n in signature.reals if type(given[n]) not in (int, float)]
        double = max(widths, default=8) > 4
        self.signature = signature
        self.outputs = outputs
        self.real = np.float64 if double else np.float32
        self.inputs = [
            convert(arrays[name], np.int64 if port.integers else self.real, f"input `{name}`")
            for name, port in signature.inputs.items()
        ]
        self.wrt = signature.reals if wrt is None else wrt
        lengths = {} if lengths is None else lengths
        signature.check_sizes(lengths)
        by_size = {size: each_length(each) for size, each in lengths.items()}
        self.native = _native.Call(kernel.native, double, by_size, parameter, threads)

    def run(self, job: Callable[..., ResultT], *arguments: object) -> ResultT:
        try:
            return job(self.inputs, *arguments)
        except ArgumentError:
            self.signature.check_shapes([array.shape for array in self.inputs])
            raise

    def value(self) -> OutputsT:
        return self.outputs(*self.run(self.native.value).values())

    def gradient(self, of: str, cotangent: ArrayLike) -> FirstOrder[OutputsT]:
        cotangents = self.reals({of: cotangent}, "the cotangent")
        outputs, gradients = self.run(self.native.gradient, self.wrt, cotangents)
        return FirstOrder(outputs=self.outputs(*outputs.values()), gradients=gradients)

    def second_order(
        self, of: str, cotangent: ArrayLike, direction: Input
    ) -> SecondOrder[OutputsT]:
        if not isinstance(direction, Mapping):
            direction = {self.signature.real_input(None): direction}
        cotangents = self.reals({of: cotangent}, "the cotangent")
        outputs, gradients, tangents, hvps = self.run(
            self.native.second_order, self.wrt, cotangents, self.reals(direction, "the direction")
        )
        return SecondOrder(
            outputs=self.outputs(*outputs.values()),
            gradients=gradients,
            tangents=self.outputs(*tangents.values()),
            hvps=hvps,
        )

    def reals(self, values: Mapping[str, ArrayLike], what: str) -> dict[str, Array]:
        return {name: convert(np.asarray(value), self.real, what) for name, value in values.items()}
