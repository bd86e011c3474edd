"""A path program at some inputs, as a distribution over its derivations."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from .._errors import ArgumentError, CompileError
from .._kernel import Derived, Kernel
from .._operator.slots import (
    COTANGENT,
    GRADIENT,
    INPUT,
    LENGTHS,
    OUTPUT,
    PARAMETER,
    Values,
    input_shapes,
    select,
)
from .._signature import listed
from . import _walks
from ._execute import precision
from ._operator import run

# A tensor if the program has one real input or `wrt` names one, and else a dict of them by name.
ByInput = Any


class TopK(NamedTuple):
    """The k likeliest derivations of each item, along the first axis."""

    values: Tensor
    """The value of each, and NaN past `found`."""
    indicators: ByInput
    """The indicator of each, and 0 past `found`."""
    found: Tensor
    """For each item, how many of the k exist."""


class Argmax(NamedTuple):
    """The likeliest derivation of each item."""

    indices: ByInput
    """`[cell, axis]` for each item: where its indicator is not 0, in order, then rows of -1."""
    found: Tensor
    """For each item, whether it has a derivation. One that it has may use no cell."""


class Distribution:
    """What `Layer.distribution` returns. A derivation stands for itself by its indicator.

    That is a tensor shaped like the real input, or a dict of them if there are several. Each item
    has its own, even of a `shared` input.

    >>> choice = Layer.from_source("dp f(x: [N]) { return max(x[i] for i in 0..N) }")
    >>> choice.distribution(torch.tensor([1.0, 3.0, 2.0])).topk(2).indicators
    tensor([[0., 1., 0.],
            [0., 0., 1.]])
    """

    def __init__(self, kernel: Kernel, operands: Values) -> None:
        """Only `Layer.distribution` makes one."""
        require_paths(kernel)
        self._kernel = kernel
        self._operands = operands
        # By the first tensor of what `sample` and `topk` have returned, for `log_prob`.
        self._scores: WeakIdKeyDictionary | None = None

    @property
    def batch_shape(self) -> torch.Size:
        """The batch axis of the inputs, or no axis."""
        return torch.Size(self._kernel.signature.batch(input_shapes(self._operands)))

    @property
    def value(self) -> Tensor:
        """The program's value."""
        return run(self._kernel, self._operands, [(OUTPUT, "value")])[0]

    @property
    def marginals(self) -> ByInput:
        """The mean indicator. It is differentiable once."""
        kernel = self._kernel
        signature = kernel.signature
        operands = dict(self._operands)
        for name in signature.reals:
            port = signature.inputs[name]
            x = operands[INPUT, name]
            if x.ndim == len(port.axes):
                operands[INPUT, name] = x.expand((*self.batch_shape, *x.shape))
            if port.shared and self.batch_shape:
                kernel = derived(self._kernel, "unshared")
        dtype = precision(kernel, operands)
        operands[COTANGENT, "value"] = torch.ones((), dtype=dtype, device="cpu")
        gradients = run(kernel, operands, [(GRADIENT, name) for name in signature.reals])
        return one_or_all(dict(zip(signature.reals, gradients, strict=True)))

    @property
    def argmax(self) -> Argmax:
        """The likeliest derivation, as indices."""
        found, indices = _walks.best_cells(self._kernel, self._operands)
        return Argmax(one_or_all(indices), found)

    def entropy(self) -> Tensor:
        """In nats, and 0 for an item with no path. It is differentiable twice."""
        return run(derived(self._kernel, "entropy"), self._operands, [(OUTPUT, "entropy")])[0]

    def cross_entropy(self, other: "Distribution") -> Tensor:
        """The mean of -`other.log_prob`, which must have the same program, integers and lengths."""
        return self._against(other, "cross_entropy")

    def kl(self, other: "Distribution") -> Tensor:
        """The divergence KL(self ‖ other), which is `cross_entropy` less `entropy`."""
        return self._against(other, "kl")

    def sample(
        self,
        sample_shape: Sequence[int] = (),
        *,
        wrt: str | None = None,
        generator: torch.Generator | None = None,
    ) -> ByInput:
        """Exact, independent draws, along leading axes. An item with no path gets zeros.

        `wrt` asks for one input's indicators alone. The seed comes from the CPU's `generator`.
        """
        seed = int(torch.randint(2**63 - 1, (), generator=generator, device="cpu"))
        if any(extent < 0 for extent in sample_shape):
            raise ArgumentError(f"`sample_shape` has a negative extent: {list(sample_shape)}")
        scores, _, indicators = self._derivations(wrt, prod(sample_shape), seed)
        shaped = {name: x.reshape((*sample_shape, *x.shape[1:])) for name, x in indicators.items()}
        return self._remembered(shaped, scores.reshape((*sample_shape, *self.batch_shape)), True)

    def topk(self, k: int, *, wrt: str | None = None) -> TopK:
        """The k likeliest derivations. `wrt` asks for one input's indicators alone."""
        values, found, indicators = self._derivations(wrt, k, None)
        return TopK(values, self._remembered(indicators, values, False), found)

    def log_prob(self, value: Tensor | Mapping[str, Tensor]) -> Tensor:
        """The log probability of the derivations with these indicators, which may have more axes.

        If the program adds constants or functions of its inputs, an indicator does not tell a
        derivation's value. Then `value` must be what `sample` or `topk` returned.
        """
        indicators = self._indicators(value)
        density = self._kernel.density
        if density.refusal is not None:
            raise CompileError(density.refusal)
        if density.sign is None:
            return self._plain_log_prob(indicators)
        whole = self.value
        tau = self._temperature() if density.has_temperature else whole.new_ones(())
        inputs = [self._operands[INPUT, name] for name in indicators]
        if density.is_linear:
            own = self._products(indicators, inputs)
        else:
            own, are_samples = self._recalled(indicators)
            if are_samples:
                own = whole.detach() + density.sign * tau.detach() * own.double()
            moves = [FirstOrderMove.apply(x) for x in inputs]
            own = own + self._products(indicators, moves)
        if (remembered := self._lookup(indicators)) is not None:
            # Rows past `found` are zeros, as is the indicator of a derivation that uses no cell.
            own = own.where(~remembered[0].isnan(), -torch.inf)
        # An infinite value would make NaN of the temperature's gradient.
        is_possible = whole.isfinite() & ~own.isinf()
        log_prob = density.sign * (own - whole).where(is_possible, 0) / tau
        impossible = whole.detach().where(whole.isnan(), -torch.inf)
        return log_prob.to(whole.dtype).where(is_possible, impossible)

    def _derivations(
        self, wrt: str | None, count: int, seed: int | None
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        signature = self._kernel.signature
        names = signature.reals if wrt is None else [signature.real_input(wrt)]
        return _walks.derivations(self._kernel, self._operands, names, count, seed)  # type: ignore[no-any-return]

    def _remembered(
        self, indicators: dict[str, Tensor], scores: Tensor, are_samples: bool
    ) -> ByInput:
        if self._scores is None:
            self._scores = WeakIdKeyDictionary()
        for first in list(indicators.values())[:1]:
            self._scores[first] = scores, are_samples
        return one_or_all(indicators)

    def _lookup(self, indicators: dict[str, Tensor]) -> tuple[Tensor, bool] | None:
        first = next(iter(indicators.values()))
        return None if self._scores is None else self._scores.get(first)

    def _recalled(self, indicators: dict[str, Tensor]) -> tuple[Tensor, bool]:
        if (remembered := self._lookup(indicators)) is None:
            raise ArgumentError(
                f"an indicator does not tell the probability of a derivation of `{self._kernel}`, "
                "so `log_prob` takes only what this distribution's `sample` or `topk` returned"
            )
        return remembered

    def _plain_log_prob(self, indicators: dict[str, Tensor]) -> Tensor:
        scores, are_samples = self._recalled(indicators)
        learns = any(x.requires_grad for x in self._operands.values())
        if not are_samples or (learns and torch.is_grad_enabled()):
            raise ArgumentError(
                f"`{self._kernel}` mixes `max`, `min` or `logsumexp`, so `log_prob` takes only "
                "samples and has no gradient: call it under `torch.no_grad()`"
            )
        return scores

    def _indicators(self, value: Tensor | Mapping[str, Tensor]) -> dict[str, Tensor]:
        signature = self._kernel.signature
        given = value if isinstance(value, Mapping) else {signature.real_input(None): value}
        if not given or set(given) != set(signature.reals):
            raise ArgumentError(
                f"`log_prob` takes an indicator for each of {listed(signature.reals)}"
            )
        for name, indicator in given.items():
            rank = len(signature.inputs[name].axes)
            x = self._operands[INPUT, name]
            shape = (*self.batch_shape, *x.shape[x.ndim - rank :])
            if indicator.shape[max(0, indicator.ndim - len(shape)) :] != shape:
                raise ArgumentError(
                    f"the indicator of `{name}` has shape {list(indicator.shape)}, "
                    f"but must end in {list(shape)}"
                )
        return {name: given[name] for name in signature.reals}

    def _products(self, indicators: dict[str, Tensor], inputs: Sequence[Tensor]) -> Tensor:
        """Cells that a derivation does not use may hold anything."""
        terms = []
        for (name, indicator), x in zip(indicators.items(), inputs, strict=True):
            rank = len(self._kernel.signature.inputs[name].axes)
            products = (indicator * x.where(indicator != 0, 0)).unsqueeze(-1)
            terms.append(products.sum(tuple(range(-rank - 1, 0)), dtype=torch.float64))
        return sum(terms[1:], terms[0])

    def _temperature(self) -> Tensor:
        if PARAMETER in self._operands:
            return self._operands[PARAMETER]  # type: ignore[no-any-return]
        return torch.tensor(self._kernel.signature.parameter, dtype=torch.float64, device="cpu")

    def _against(self, other: "Distribution", how: Derived) -> Tensor:
        kernel = derived(self._kernel, how)
        self._check_support(other)
        # That the other is soft too.
        derived(other._kernel, how)
        reals = self._kernel.signature.reals
        theirs = {(INPUT, f"{name}'"): other._operands[INPUT, name] for name in reals}
        theirs[INPUT, "temperature'"] = other._temperature()
        dtype = precision(self._kernel, self._operands)
        inputs = select(self._operands, INPUT) | {slot: x.to(dtype) for slot, x in theirs.items()}
        return run(kernel, inputs | self._operands, [(OUTPUT, how)])[0]

    def _check_support(self, other: "Distribution") -> None:
        def steering(of: Distribution) -> Values:
            reals = [(INPUT, name) for name in of._kernel.signature.reals]
            given = select(of._operands, INPUT) | select(of._operands, LENGTHS)
            sizes = of._kernel.signature.padded_sizes(input_shapes(of._operands))
            full = [
                slot
                for slot, x in given.items()
                if slot[0] == LENGTHS and (x == sizes[slot[1]]).all()
            ]
            return {slot: x for slot, x in given.items() if slot not in reals + full}

        ours = steering(self)
        theirs = steering(other)
        if not (
            self._kernel.definition[:3] == other._kernel.definition[:3]
            and set(ours) == set(theirs)
            and all(
                torch.equal(x.cpu().long(), theirs[slot].cpu().long()) for slot, x in ours.items()
            )
        ):
            raise ArgumentError(
                "two distributions must have the same program, `int` inputs and lengths"
            )


class FirstOrderMove(torch.autograd.Function):
    """`x - x.detach()`, even where x is infinite, for a term whose curvature is not known."""

    @staticmethod
    def forward(ctx: object, x: Tensor) -> Tensor:
        return torch.zeros_like(x)

    @staticmethod
    def backward(ctx: object, gradient: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            raise NotImplementedError("this program's `log_prob` is differentiable once")
        return gradient


def one_or_all(by_input: dict[str, Tensor]) -> ByInput:
    return next(iter(by_input.values())) if len(by_input) == 1 else by_input


def derived(kernel: Kernel, how: Derived) -> Kernel:
    derive(kernel, how)
    made: Kernel = getattr(kernel, how)
    return made


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def derive(kernel: Kernel, how: Derived) -> None:
    """`torch.compile` calls this as it traces, and leaves it out of the graph."""
    kernel.derived(how)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def require_paths(kernel: Kernel) -> None:
    _ = kernel.density
