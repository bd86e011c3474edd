"""`Rules` and `Layer`, and how their arguments become the primitive's operands."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike
from numpy.typing import ArrayLike

from .. import _signals, _values
from .._base import LayerBase, RulesBase, frame_counts
from .._errors import ArgumentError
from .._kernel import Kernel
from .._operator.slots import COTANGENT, GRADIENT, INPUT, LENGTHS, OUTPUT, PARAMETER, Values
from .._results import LayerOutputs, RuleOutputs
from .._values import Lengths
from ._primitive import run

_Input = ArrayLike | Mapping[str, ArrayLike]
Parameter = float | Array | None


class Rules(RulesBase):
    """Temporal rules over logits of shape `[N, L]` or `[B, N, L]`: a row for each atom.

    The rows may also come as signals by name, by keyword or in one dict.

    >>> rules = Rules.from_source("atoms pour; rule F pour")
    >>> jax.grad(lambda logits: rules(logits, lengths=2).score)(jax.numpy.zeros((1, 4))).tolist()
    [[0.5, 0.5, 0.0, 0.0]]
    """

    def __call__(
        self,
        /,
        logits: _Input | None = None,
        lengths: ArrayLike | None = None,
        *,
        gamma: Parameter = None,
        **signals: ArrayLike,
    ) -> RuleOutputs[Array]:
        """The scores and losses. `lengths` has each item's number of frames."""
        atoms = self._kernel.signature.atoms
        if (rows := _signals.rows(atoms, logits, signals)) is not None:
            logits = stacked(atoms, rows)
        given = operands(self._kernel, [logits], frame_counts(lengths), gamma)
        return RuleOutputs(*outputs(self._kernel, given))


class Layer(LayerBase):
    """A dynamic program or a graph. Its inputs go by position, by keyword or in one dict.

    >>> choice = Layer.from_source("dp f(x: [N]) { return max(x[i] for i in 0..N) }")
    >>> jax.grad(lambda x: choice.path(x)[0])(jax.numpy.zeros(2)).tolist()
    [0.25, -0.25]
    """

    def __call__(
        self,
        /,
        *inputs: _Input,
        lengths: Lengths | None = None,
        temperature: Parameter = None,
        **named: ArrayLike,
    ) -> LayerOutputs[Array]:
        """The value. `lengths` has each item's extent along a size."""
        ordered = self._kernel.signature.ordered(inputs, named)
        given = operands(self._kernel, ordered, lengths, temperature)
        return self._kernel.layer_outputs(*outputs(self._kernel, given))

    def path(
        self,
        /,
        *inputs: _Input,
        wrt: str | None = None,
        lengths: Lengths | None = None,
        temperature: Parameter = None,
        **named: ArrayLike,
    ) -> Array:
        """The smoothed best path: the value's gradient for `wrt`, or else the first real input."""
        signature = self._kernel.signature
        ordered = signature.ordered(inputs, named)
        wrt = signature.real_input(wrt)
        given = operands(self._kernel, ordered, lengths, temperature)
        given[COTANGENT, "value"] = jnp.ones((), given[INPUT, wrt].dtype)
        (gradient,) = run(self._kernel, given, [(GRADIENT, wrt)])
        like = ordered[list(signature.inputs).index(wrt)]
        if isinstance(like, Array) and jnp.issubdtype(like.dtype, jnp.floating):
            return gradient.astype(like.dtype)
        return gradient


def outputs(kernel: Kernel, given: Values) -> Sequence[Array]:
    return run(kernel, given, [(OUTPUT, name) for name in kernel.signature.outputs])


def operands(
    kernel: Kernel, inputs: Sequence[Any], lengths: Lengths | None, parameter: Parameter
) -> Values:
    signature = kernel.signature
    given: Values = {
        (INPUT, name): as_array(value, port.integers, f"input `{name}`")
        for (name, port), value in zip(signature.inputs.items(), inputs, strict=True)
    }
    # By JAX's promotion, a Python number takes the precision of the arrays.
    widest = jnp.result_type(float, *[given[INPUT, name] for name in signature.reals])
    real = widest if signature.reals and widest == jnp.float64 else jnp.float32
    for name in signature.reals:
        given[INPUT, name] = given[INPUT, name].astype(real)
    if lengths is not None:
        signature.check_sizes(lengths)
        for size, each in lengths.items():
            what = f"the lengths of `{size}`"
            given[LENGTHS, size] = jnp.atleast_1d(as_array(each, True, what))
            if given[LENGTHS, size].ndim > 1:
                raise ArgumentError(f"{what} must be a sequence of integers, one for each item")
    if parameter is not None:
        array = as_array(parameter, False, "`gamma` or `temperature`")
        if array.size != 1:
            raise ArgumentError(_values.not_one_parameter(array.shape))
        given[PARAMETER] = array.reshape(()).astype(float)
    return given


def stacked(atoms: Sequence[str], rows: Sequence[Any]) -> Array:
    """Signals as the rows of one array."""
    arrays = [
        as_array(row, False, f"input `{atom}`") for atom, row in zip(atoms, rows, strict=True)
    ]
    _signals.check_shapes(atoms, [array.shape for array in arrays])
    return jnp.stack(arrays, -2)


def as_array(value: Any, integers: bool, what: str) -> Array:  # noqa: ANN401
    """Integers come out in JAX's widest type, and reals in their own."""
    widest: DTypeLike = jax.dtypes.canonicalize_dtype(np.int64)
    if not any(isinstance(leaf, Array) for leaf in jax.tree.leaves(value)):
        host = np.asarray(value)
        if host.dtype.kind in "OSU":
            raise _values.wrong_type(what, integers, host.dtype)
        # JAX would wrap what does not fit.
        if integers and host.dtype.kind in "iu" and (host.astype(widest) != host).any():
            raise ArgumentError(f"{what} has an integer that does not fit JAX's {widest}")
        value = value if type(value) in (int, float) else host
    array = jnp.asarray(value)
    refused = jnp.inexact if integers and array.size > 0 else jnp.complexfloating
    if jnp.issubdtype(array.dtype, refused):
        raise _values.wrong_type(what, integers, array.dtype)
    return array.astype(widest) if integers else array
