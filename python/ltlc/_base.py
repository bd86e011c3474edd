"""What `Rules` and `Layer` are in every framework: how they are made, verifying and decoding."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypedDict, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _native, _signals
from ._errors import ArgumentError
from ._kernel import RULES, Kernel, Source, Text
from ._mining import Atoms
from ._results import ArrayT, Decoded, RuleOutputs, Violation
from ._values import Array, Lengths, convert, each_length, plain

Input = ArrayLike | Mapping[str, ArrayLike]
P = ParamSpec("P")
CompiledT = TypeVar("CompiledT")


class RulesOptions(TypedDict, total=False):
    atoms: Atoms | None
    gamma: float | None
    scores: Literal["logits", "softmax"] | None
    compat: Literal["none", "dtl"] | None
    semantics: Literal["smooth", "probability", "joint"] | None
    rules: Sequence[str] | None
    max_memory: int | None


class LayerOptions(TypedDict, total=False):
    kernel: str | None
    smoothing: Literal["soft", "sparse", "hard"] | None
    temperature: float | None
    max_memory: int | None


def frame_counts(lengths: ArrayLike | None) -> Lengths | None:
    return None if lengths is None else {"L": lengths}


class Compiled:
    """Each other way to make one is typed with the options of the subclass's constructor."""

    _kernel: Kernel

    @classmethod
    def from_source(
        cls: Callable[Concatenate[Source, P], CompiledT],
        text: str,
        /,
        *args: P.args,
        **options: P.kwargs,
    ) -> CompiledT:
        """Compiles source text, with the options of the constructor.

        A path in it is relative to the working directory.
        """
        return cls(Text(text), *args, **options)

    @classmethod
    def example(
        cls: Callable[Concatenate[Source, P], CompiledT],
        name: str,
        /,
        *args: P.args,
        **options: P.kwargs,
    ) -> CompiledT:
        """Compiles a program that `ltlc example` lists, with the options of the constructor."""
        return cls(Text(_native.example(name)), *args, **options)


class RulesBase(Compiled):
    def __init__(self, path: Source, /, **options: Unpack[RulesOptions]) -> None:
        """Compiles the rules of an `.ltl` file. Each option overrides the file.

        Args:
            atoms: The name of each row of the logits, or the path of a file of them.
            gamma: The sharpness: above 0, or infinite for the exact min and max.
            scores: "softmax" for a network that chooses one class a frame.
            compat: "dtl" for the numbers of the evaluator published with the DTL paper.
            semantics: "probability" for each rule's exact log-odds, "joint" for those of all.
            rules: The names of the only rules to compile.
            max_memory: The most bytes of tables and scratch that a call may take: 8 GiB.
        """
        super().__init__()
        self._kernel = Kernel.compile(path, RULES, options)

    @property
    def atoms(self) -> list[str]:
        """The name of each row of the logits."""
        return list(self._kernel.signature.atoms)

    @property
    def rules(self) -> list[str]:
        """The name of each rule, in the order of the output `rules`."""
        return list(self._kernel.signature.rules)

    def by_name(self, outputs: RuleOutputs[ArrayT]) -> dict[str, ArrayT]:
        """Each rule's score in the outputs of a call, under the rule's name.

        >>> rules = ltlc.Rules.from_source("atoms v; rule slow: G v < 3", gamma=float("inf"))
        >>> float(rules.by_name(rules(v=[1, 2.5]))["slow"])
        0.5
        """
        names = self._kernel.signature.rules
        scores: Any = outputs.rules
        if scores.shape[-1] != len(names):
            raise ArgumentError(
                f"these are the outputs of {scores.shape[-1]} rules, not {len(names)}"
            )
        named = {name: scores[..., index] for index, name in enumerate(names)}
        if len(named) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            raise ArgumentError(f"two rules are called `{repeated}`; give each a name of its own")
        return named

    def verify_labels(self, labels: ArrayLike) -> list[Violation]:
        """The rules that one video breaks. It has an index into `atoms` for each frame."""
        return self._named(self._kernel.program.verify_labels(plain(labels)))

    def verify_logits(
        self, /, logits: Input | None = None, **signals: ArrayLike
    ) -> list[Violation]:
        """The rules that one item's `[N, L]` logits break, or its `[L]` signals by name.

        An atom holds where its logit is above 0 or, under `scores softmax`, is the frame's largest.
        """
        array = convert(self._as_logits(logits, signals), np.float64, "`logits`")
        return self._named(self._kernel.program.verify_logits(array))

    def decode(
        self,
        /,
        logits: Input,
        lengths: ArrayLike | None = None,
        *,
        switch_penalty: float = 0.0,
        transitions: ArrayLike | None = None,
        rule_cost: float | None = None,
        time_limit: float | None = None,
    ) -> Decoded:
        """The best labelling that obeys the rules, for `[N, L]` or `[B, N, L]` logits.

        Args:
            lengths: Each item's number of frames.
            switch_penalty: Is taken off for each change of label, or atom that turns on or off.
            transitions: `[N, N]`, whose entry `[a, b]` is added wherever label b follows label a.
            rule_cost: Lets rules be broken, and is taken off for each that is.
            time_limit: The seconds after which each item's search ends with its best answer so far.

        >>> rules = ltlc.Rules.from_source("atoms cup, pour; BD(pour, cup)", scores="softmax")
        >>> decoded = rules.decode([[0, 3, 0], [1, 0, 2]])
        >>> decoded.labels.tolist(), decoded.status
        ([0, 0, 1], 'optimal')
        """
        array = convert(self._as_logits(logits, {}), np.float64, "`logits`")
        entries = None
        if transitions is not None:
            matrix = convert(self._as_array(transitions), np.float64, "`transitions`")
            square = [len(self.atoms)] * 2
            if list(matrix.shape) != square:
                raise ArgumentError(f"`transitions` has shape {list(matrix.shape)}, not {square}")
            entries = matrix.ravel().tolist()
        labels, items = self._kernel.decoder.decode(
            array,
            None if lengths is None else each_length(lengths),
            (switch_penalty, entries, rule_cost, time_limit),
        )
        names = self._kernel.program.rule_names()

        def each(values: list[Any]) -> Any:  # noqa: ANN401
            return values if array.ndim == 3 else values[0]

        return Decoded(
            labels=labels,
            status=each([item[0] for item in items]),
            total=np.array(each([item[1] for item in items])),
            bound=np.array(each([item[2] for item in items])),
            broken=each([[names[rule] for rule in item[3]] for item in items]),
            conflict=each([[names[rule] for rule in item[4]] for item in items]),
        )

    def _as_logits(self, logits: Input | None, signals: Mapping[str, ArrayLike]) -> Array:
        rows = _signals.rows(self._kernel.signature.atoms, logits, signals)
        return self._as_array(logits) if rows is None else self._stacked(rows)

    def _as_array(self, logits: object) -> Array:
        return np.asarray(logits)

    def _stacked(self, rows: Sequence[object]) -> Array:
        arrays = [self._as_array(row) for row in rows]
        _signals.check_shapes(self._kernel.signature.atoms, [array.shape for array in arrays])
        return np.stack(arrays, -2)

    def _named(self, violations: list[tuple[int, int | None]]) -> list[Violation]:
        names = self._kernel.program.rule_names()
        return [Violation(rule=names[rule], frame=frame) for rule, frame in violations]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(atoms={len(self.atoms)}, rules={len(self.rules)})"


class LayerBase(Compiled):
    def __init__(self, path: Source, /, **options: Unpack[LayerOptions]) -> None:
        """Compiles a `dp` or `graph` of an `.ltl` file. Each option overrides the file.

        Args:
            kernel: Its name, where the file has several.
            smoothing: "soft", "sparse" or "hard".
            temperature: Finite and above 0.
            max_memory: The most bytes of tables and scratch that a call may take: 8 GiB.
        """
        super().__init__()
        if (name := options.pop("kernel", None)) == RULES:
            raise ArgumentError("a `Layer` is a `dp` or `graph`; for the rules, use `Rules`")
        self._kernel = Kernel.compile(path, name, options)

    @property
    def inputs(self) -> list[str]:
        """The name of each input, in the order in which they go by position."""
        return list(self._kernel.signature.inputs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._kernel.signature.name}({', '.join(self.inputs)}))"
