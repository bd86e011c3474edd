"""What PyTorch can do with any operator, it can do with the four losses."""

import pytest
import torch
from comparing import assert_same, gradient, leaf
from torch.testing import assert_close

import ltlc
from ltlc.torch import CRF, functional
from ltlc.torch._losses import cookbook

TARGETS = torch.tensor([[1, 2], [2, -100]])
FRAMES = torch.tensor([5, 3])
LABELS = torch.tensor([2, 1])
TAGS = torch.tensor([[-100, 1, 2, -100, 0], [2, 2, 1, 0, -100]])
CHAIN = CRF(3, batch_first=True).requires_grad_(False)


def ctc(x):
    return functional.ctc_loss(x.log_softmax(-1), TARGETS, FRAMES, LABELS, zero_infinity=True)


def rnnt(x):
    return functional.rnnt_loss(x, TARGETS, FRAMES, LABELS, blank=0, reduction="none")


def soft_dtw(x):
    return functional.soft_dtw(x, x.flip(1).cos(), 0.5, lengths=(FRAMES, LABELS), normalize=True)


def crf(x):
    return CHAIN(x, TAGS, TAGS != -100, "token_mean")


LOSSES = pytest.mark.parametrize(
    ("loss", "shape"),
    [
        (ctc, (5, 2, 3)),
        (rnnt, (2, 5, 3, 3)),
        (soft_dtw, (2, 5, 2)),
        (soft_dtw, (2, 5, 17)),
        (crf, (2, 5, 3)),
    ],
)


@LOSSES
def test_second_order(loss, shape):
    assert torch.autograd.gradgradcheck(loss, leaf(*shape), fast_mode=True)


@LOSSES
def test_one_graph(loss, shape):
    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, dynamic=True, backend="aot_eager")
    x = leaf(*shape, dtype=torch.float32)
    assert_close(*[(value, gradient(value, x)) for value in (compiled(x), loss(x))])


@LOSSES
def test_autocast_leaves_the_sums_in_float32(loss, shape):
    x = leaf(*shape, dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(x)
    assert value.dtype == torch.float32
    assert_same(value, loss(x), x, tolerance=1e-6)


@LOSSES
def test_gradients_of_each_sample(loss, shape):
    xs = leaf(2, *shape)
    expected = gradient(loss(xs[0]) + loss(xs[1]), xs)
    assert_close(torch.vmap(torch.func.grad(lambda x: loss(x).sum()))(xs), expected)


@pytest.mark.oldest
def test_layers_are_first_made_inside_one_graph(monkeypatch):
    def both(x):
        return ctc(x.transpose(0, 1)) + crf(x) + soft_dtw(x)

    monkeypatch.setattr(cookbook, "MADE", cookbook.Made())
    x = torch.randn(2, 5, 3)
    assert_close(torch.compile(both, fullgraph=True, backend="eager")(x), both(x))
    assert set(vars(cookbook.MADE)) == {"ctc_any_blank", "crf_likelihood", "series_dtw"}


def test_the_default_device_is_not_the_losses():
    def results(x):
        return (
            functional.ctc_loss(x.transpose(0, 1), TARGETS, [5, 3], [2, 1]),
            functional.forced_align(x, TARGETS, [5, 3], [2, 1]),
            functional.soft_dtw(x[..., :2], x[..., 2:4], lengths=([5, 3], None)),
        )

    x = torch.randn(2, 5, 80)
    with torch.device("meta"):
        found = results(x)
    assert_close(found, results(x))


def test_a_compiled_loss_refuses_a_wrong_label():
    compiled = torch.compile(functional.ctc_loss, fullgraph=True, backend="aot_eager")
    with pytest.raises(ltlc.CheckError, match="blank"):
        compiled(torch.zeros(5, 2, 3), TARGETS, FRAMES, LABELS, blank=1)


def test_paths_under_compile_and_inference_mode():
    def paths(x):
        aligned = functional.forced_align(x, TARGETS, FRAMES, LABELS)
        return aligned, functional.maximum_path(x, torch.ones_like(x)), CHAIN.decode(x, TAGS >= 0)

    x = torch.randn(2, 5, 3)
    expected = paths(x)
    assert_close(torch.compile(paths, backend="eager")(x), expected)
    with torch.inference_mode():
        assert_close(paths(x.clone()), expected)
