"""`Rules` and `Layer` as modules."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.utils import _pytree

from .. import _signals
from .._base import LayerBase, RulesBase, frame_counts
from .._results import LayerOutputs, RuleOutputs
from .._values import Array, Lengths
from . import _tensors
from ._distribution import Distribution
from ._tensors import Parameter

_Input = ArrayLike | Mapping[str, ArrayLike]

# `torch.export.save` stores the type of a result by this name.
for _kind in RuleOutputs, LayerOutputs:
    _pytree._register_namedtuple(_kind, serialized_type_name=f"ltlc.{_kind.__name__}")


class Rules(RulesBase, nn.Module):
    """Temporal rules over logits of shape `[N, L]` or `[B, N, L]`: a row for each atom.

    The rows may also come as signals by name, by keyword or in one dict.

    >>> rules = Rules.from_source("atoms pour; rule F pour")
    >>> logits = torch.zeros(1, 1, 4, requires_grad=True)
    >>> rules(logits, lengths=[2]).score.sum().backward()
    >>> logits.grad
    tensor([[[0.5000, 0.5000, 0.0000, 0.0000]]])
    """

    def forward(
        self,
        /,
        logits: Tensor | Mapping[str, Tensor] | None = None,
        lengths: ArrayLike | None = None,
        *,
        gamma: Parameter = None,
        **signals: Tensor,
    ) -> RuleOutputs[Tensor]:
        """The scores and losses. `lengths` has each item's number of frames."""
        atoms = self._kernel.signature.atoms
        if (rows := _signals.rows(atoms, logits, signals)) is not None:
            logits = _tensors.stacked(atoms, rows)
        return RuleOutputs(*_tensors.outputs(self._kernel, [logits], frame_counts(lengths), gamma))

    if TYPE_CHECKING:
        __call__ = forward

    def _as_array(self, logits: object) -> Array:
        return torch.as_tensor(logits, dtype=torch.float64, device="cpu").numpy(force=True)


class Layer(LayerBase, nn.Module):
    """A dynamic program or a graph. Its inputs go by position, by keyword or in one dict.

    >>> choice = Layer.from_source("dp f(x: [N]) { return max(x[i] for i in 0..N) }")
    >>> x = torch.zeros(2, requires_grad=True)
    >>> choice.path(x)[0].backward()
    >>> x.grad
    tensor([ 0.2500, -0.2500])
    """

    def forward(
        self,
        /,
        *inputs: _Input,
        lengths: Lengths | None = None,
        temperature: Parameter = None,
        **named: ArrayLike,
    ) -> LayerOutputs[Tensor]:
        """The value. `lengths` has each item's extent along a size."""
        ordered = self._kernel.signature.ordered(inputs, named)
        outputs = _tensors.outputs(self._kernel, ordered, lengths, temperature)
        return self._kernel.layer_outputs(*outputs)

    if TYPE_CHECKING:
        __call__ = forward

    def path(
        self,
        /,
        *inputs: _Input,
        wrt: str | None = None,
        lengths: Lengths | None = None,
        temperature: Parameter = None,
        **named: ArrayLike,
    ) -> Tensor:
        """The smoothed best path: the value's gradient for `wrt`, or else the first real input."""
        ordered = self._kernel.signature.ordered(inputs, named)
        return _tensors.path(self._kernel, ordered, wrt, lengths, temperature)

    def distribution(
        self,
        /,
        *inputs: _Input,
        lengths: Lengths | None = None,
        temperature: Parameter = None,
        **named: ArrayLike,
    ) -> Distribution:
        """The distribution over the derivations of a path program, for each item."""
        ordered = self._kernel.signature.ordered(inputs, named)
        operands = _tensors.operands(self._kernel, ordered, lengths, temperature)
        return Distribution(self._kernel, operands)
