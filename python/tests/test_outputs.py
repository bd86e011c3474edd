"""Outputs besides the value, and a temperature or gamma that learns, in every framework."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.test_util import check_grads
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import ltlc
import ltlc.jax
from ltlc.torch import Layer, Rules

PREFIXES = """
dp prefixes(x: [N]) {
  table top[2 * N + 1] = 0
  for i in 0..N { top[2 * i + 2] = max(top[2 * i], x[i]) }
  output top
  output lambda = top[2 * N] - x[0]
  return top[2 * N]
}
"""
RAMP = """
dp ramp(x: real, n: int) { table v[n] = -1; for i in 0..n { v[i] = i * x }; output v; return x }
"""
LENGTHS = {"N": [3, 1]}


def leaf(*shape: int) -> torch.Tensor:
    return torch.rand(shape, dtype=torch.float64).add(0.5).requires_grad_()


def test_outputs_have_two_derivatives_by_inputs_and_temperature():
    layer = Layer.from_source(PREFIXES)

    def outputs(x, tau):
        return tuple(layer(x, lengths=LENGTHS, temperature=tau))

    point = leaf(2, 3), leaf()
    assert gradcheck(outputs, point, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(outputs, point, check_fwd_over_rev=True)


def test_gamma_learns():
    rules = Rules.from_source("atoms a, b; rule G(a -> F[0, 2] b); rule a U b")
    assert gradcheck(lambda x, gamma: tuple(rules(x, gamma=gamma)), (leaf(2, 2, 5), leaf()))
    gamma = torch.nn.Parameter(torch.tensor([2.0]))
    rules(torch.randn(2, 5), gamma=gamma).loss.backward()
    assert gamma.grad is not None and gamma.grad.shape == (1,) and gamma.grad.item() != 0


def test_outputs_are_a_named_tuple_that_transforms_and_pickles_keep():
    layer = Layer.from_source(PREFIXES)
    x = leaf(2, 3)
    tau = leaf()
    outputs = layer(x, temperature=tau)
    assert outputs.top.shape == (2, 7)
    assert_close(getattr(outputs, "lambda"), outputs.value - x[:, 0])
    assert_close(pickle.loads(pickle.dumps(layer(x.detach()))).top, layer(x).top)
    assert_close(torch.vmap(lambda row: layer(row, temperature=tau).top)(x), outputs.top)

    def loss(x, tau):
        return layer(x, temperature=tau).top.square().sum()

    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_close(*[torch.autograd.grad(each(x, tau), (x, tau)) for each in (compiled, loss)])


def test_an_output_keeps_its_name_or_is_refused():
    source = "dp f(x: real) { output lambda = 2 * x; output %s = 3 * x; return x }"
    outputs = Layer.from_source(source % "_a")(torch.tensor(1.0))
    assert outputs._a == 3
    assert outputs._asdict() == {"value": 1, "lambda": 2, "_a": 3}
    assert "lambda=tensor(2.), _a=tensor(3.)" in repr(outputs)
    for name in "_1", "_fields":
        with pytest.raises(ltlc.CompileError, match=f"need the name `{name}`"):
            Layer.from_source(source % name)


def test_numpy_and_jax_agree_with_pytorch():
    x = leaf(2, 3)
    weights = torch.rand(2, 7, dtype=torch.float64)
    top = Layer.from_source(PREFIXES)(x, lengths=LENGTHS).top
    (expected,) = torch.autograd.grad(top, x, weights)
    array = x.detach().numpy()
    result = ltlc.Layer.from_source(PREFIXES).gradient(
        array, of="top", cotangent=weights.numpy(), lengths=LENGTHS
    )
    np.testing.assert_allclose(result.outputs.top, top.detach())
    np.testing.assert_allclose(result.gradients["x"], expected)

    layer = ltlc.jax.Layer.from_source(PREFIXES)
    traced = jax.jit(lambda x, tau: layer(x, lengths=LENGTHS, temperature=tau).top)
    np.testing.assert_allclose(traced(array, 1.0), top.detach(), rtol=1e-5)
    check_grads(traced, (jnp.asarray(array), jnp.asarray(0.7)), 2, eps=1e-2, atol=2e-2, rtol=2e-2)


@pytest.mark.parametrize("engine", ["jit", "cuda-host"])
def test_a_shape_that_follows_a_scalar(engine, monkeypatch):
    monkeypatch.setenv("LTLC_ENGINE", engine)
    ramp = Layer.from_source(RAMP)
    assert ramp(torch.tensor([1.0, 2.0]), [1, 3]).v.tolist() == [[0, -1, -1], [0, 2, 4]]


def test_jax_cannot_trace_a_shape_that_follows_a_scalar():
    with pytest.raises(ltlc.ArgumentError, match="`v` depends on the value of `n`"):
        ltlc.jax.Layer.from_source(RAMP)(1.0, 3)
