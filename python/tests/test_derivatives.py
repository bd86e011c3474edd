"""Autograd's first and second derivatives against finite differences."""

from collections.abc import Callable
from typing import Literal

import pytest
import torch
from torch import Tensor
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.testing import assert_close

from ltlc.torch import Layer, Rules

Smoothing = Literal["soft", "sparse", "hard"]
SMOOTHINGS = ["soft", "sparse", "hard"]
SOURCE = "atoms a, b, c; rule BD(a, b); rule G(a -> F[0, 2] c); rule b U c"


def leaves(*shapes: tuple[int, ...]) -> tuple[Tensor, ...]:
    return tuple(torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes)


def check_twice(
    function: Callable[..., Tensor | tuple[Tensor, ...]], inputs: tuple[Tensor, ...]
) -> None:
    assert gradcheck(function, inputs)
    assert gradgradcheck(function, inputs)


@pytest.mark.parametrize("scores", ["logits", "softmax"])
def test_every_output_of_rules(scores: Literal["logits", "softmax"]) -> None:
    rules = Rules.from_source(SOURCE, scores=scores)

    def outputs(logits: Tensor) -> tuple[Tensor, ...]:
        result = rules(logits, [5, 1, 3], gamma=1.5)
        finite = result.rules.where(result.rules.isfinite(), 0)
        return finite, result.score, result.loss, result.mean_loss

    check_twice(outputs, leaves((3, 3, 5)))


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_value_of_a_ragged_batch(smoothing: Smoothing) -> None:
    dtw, lengths = Layer.example("dtw", smoothing=smoothing), {"N": [3, 1, 2], "M": [4, 3, 2]}
    check_twice(lambda cost: dtw(cost, lengths=lengths, temperature=0.7).value, leaves((3, 3, 4)))


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_value_with_shared_inputs(smoothing: Smoothing) -> None:
    crf = Layer.example("crf", smoothing=smoothing)
    inputs = leaves((3, 4, 3), (3, 3), (3,), (3,))
    check_twice(lambda *given: crf(*given, lengths={"T": [4, 1, 2]}).value, inputs)


@pytest.mark.parametrize("wrt", ["emit", "trans"])
@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_path_with_shared_inputs(smoothing: Smoothing, wrt: str) -> None:
    crf = Layer.example("crf", smoothing=smoothing)
    inputs = leaves((3, 4, 3), (3, 3), (3,), (3,))
    assert gradcheck(lambda *given: crf.path(*given, wrt=wrt, lengths={"T": [4, 1, 2]}), inputs)


def test_path_through_an_input_that_is_frozen() -> None:
    attention, scores = Layer.example("structured_attention"), torch.randn(2, 4).double()
    assert gradcheck(lambda pair: attention.path(scores, pair), leaves((2, 2)))


def test_integer_inputs() -> None:
    ctc, target = Layer.example("ctc"), torch.tensor([[1, 1], [2, 1]], dtype=torch.int32)
    check_twice(lambda logp: ctc(logp, target, lengths={"U": [2, 1]}).value, leaves((2, 4, 3)))


@pytest.mark.parametrize("scale", [(), (2,)])
def test_scalar_for_each_item_or_for_all(scale: tuple[int, ...]) -> None:
    layer = Layer.from_source("dp f(x: [N], k: real) { return max(k * x[i] for i in 0..N) }")
    check_twice(lambda x, k: layer(x, k).value, leaves((2, 3), scale))


def test_path_is_the_gradient_of_the_value() -> None:
    route, (theta,) = Layer.example("route"), leaves((2, 8))
    assert_close(route.path(theta), grad(route(theta).value.sum(), theta)[0])


def test_a_third_derivative_is_an_error() -> None:
    (cost,) = leaves((3, 3))
    (second,) = grad(Layer.example("dtw").path(cost)[1, 1], cost, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiable twice"):
        grad(second[1, 1] + cost.sum(), cost)


def test_vhp_gives_the_hessian_vector_product() -> None:
    layer = Layer.from_source("dp f(x: [N]) { return sum(x[i]^3 for i in 0..N) }")
    x, direction = leaves((4,), (4,))
    _, product = torch.autograd.functional.vhp(lambda x: layer(x).value, x, direction)
    assert_close(product, 6 * x * direction)
