"""Tensors that stay on their device. `.ci/gpu` runs this on a GPU, and all else on `cuda-host`."""

import os
import shutil

import pytest
import torch
from torch.testing import assert_close

import ltlc
from ltlc.torch import Layer, Rules, _device

DEVICE = os.environ.get("LTLC_TEST_DEVICE", "cpu")
ENGINE = "cuda-host" if DEVICE == "cpu" else "cuda"

pytestmark = pytest.mark.skipif(
    DEVICE == "cpu" and not shutil.which("c++") and not os.environ.get("CI"),
    reason="there is no C++ compiler",
)

SOURCE = """dp f(x: [T, S], shared w: [S, S], cost: real, tags: int[T], skip: int) {
  table v[T + 1, S] = 0
  for t in 0..T, s in 0..S {
    v[t + 1, s] = x[t, s] + max(v[t, p] + w[p, s] for p in 0..S if p != skip) + cost * x[t, tags[t]]
  }
  return max(v[T, s] for s in 0..S)
}"""
RULES = "atoms a, b, c; scores logits; rule G(a -> F[0, 3] b); rule BD(a, c)"
LENGTHS = {"T": [5, 0, 3]}


def both(kind, source, **options):
    """The module on the engine under test, and on the JIT.

    The dispatcher finds a kernel by its text, so each gets a comment of its own.
    """
    modules = []
    for engine in ENGINE, "jit":
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LTLC_ENGINE", engine)
            modules.append(kind.from_source(f"{source} # {engine}", **options))
    return modules


@pytest.fixture(scope="module")
def layers():
    return both(Layer, SOURCE)


@pytest.fixture(scope="module")
def rules():
    return both(Rules, RULES)


@pytest.fixture
def steps(monkeypatch):
    """The steps that have been put on the device."""
    done = []

    class Recorded:
        def __init__(self, *arguments, make=_device._native.DeviceCall):
            self.call = make(*arguments)
            self.needs = self.call.needs

        def run(self, step, *memory):
            done.append(step)
            self.call.run(step, *memory)

    monkeypatch.setattr(_device._native, "DeviceCall", Recorded)
    return done


def inputs(device):
    """With strides, a scalar that serves every item, and integers on the host and the device."""
    generator = torch.Generator().manual_seed(1)
    x, w, cost = (torch.randn(shape, generator=generator) for shape in [(5, 3, 7), (7, 7), ()])
    reals = [it.to(device).requires_grad_() for it in (x.transpose(0, 1), w, cost)]
    tags = torch.randint(7, (3, 5), generator=generator)
    return *reals, tags.to(device), torch.tensor([1, 9, 4])


def assert_agree(ours, theirs):
    assert {x.device.type for x in ours} == {DEVICE}
    assert_close(ours, theirs, check_device=False, rtol=1e-4, atol=1e-4)


def test_value_gradient_and_second_order(layers, steps):
    def everything(layer, device):
        given = inputs(device)
        value = layer(*given, lengths=LENGTHS, temperature=0.5).value
        weights = torch.tensor([1.0, 2.0, -3.0], device=device)
        gradients = torch.autograd.grad(value, given[:3], weights, create_graph=True)
        squares = sum(x.square().sum() for x in gradients)
        return [value, *gradients, *torch.autograd.grad(squares, given[:3])]

    assert_agree(everything(layers[0], DEVICE), everything(layers[1], "cpu"))
    assert steps == ["forward", "backward", "second_order"]


def test_a_backward_pass_without_its_tape_records_another(layers, steps):
    def gradient(layer, device):
        given = inputs(device)
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda x: x):
            value = layer(*given).value
        return torch.autograd.grad(value.sum(), given[1])

    assert_agree(gradient(layers[0], DEVICE), gradient(layers[1], "cpu"))
    assert steps == ["forward", "forward", "backward"]


def test_an_index_that_changes_after_its_check_is_not_read(layers):
    def gradient(layer, device):
        given = inputs(device)
        value = layer(*given).value
        given[3].data.fill_(1 << 40)
        return torch.autograd.grad(value.sum(), given[0])

    assert_agree(gradient(layers[0], DEVICE), gradient(layers[1], "cpu"))


def test_errors_name_the_item_and_the_source(layers):
    x, w, cost, tags, skip = inputs(DEVICE)
    tags[2, 1] = 7
    with pytest.raises(ltlc.CheckError, match=r"(?s)x\[1, 7\].*line 4.*in item 2"):
        layers[0](x, w, cost, tags, skip)
    with pytest.raises(ltlc.ArgumentError, match="for item 1 is 6"):
        layers[0](x, w, cost, tags, skip, lengths={"T": [1, 6, 1]})
    with pytest.raises(ltlc.ArgumentError, match="`S` is 6 here"):
        layers[0](x, w[1:, 1:], cost, tags, skip)
    small, _ = both(Layer, SOURCE, max_memory=100)
    with pytest.raises(MemoryError, match="over the limit of 100"):
        small(x, w, cost, tags, skip)


def test_an_empty_batch_gives_a_shared_input_no_gradient(layers):
    x, w, cost, tags, _ = inputs(DEVICE)
    value = layers[0](x[:0], w, cost, tags[:0], 1).value
    assert value.shape == (0,)
    assert not torch.autograd.grad(value.sum(), w)[0].any()


def losses_and_gradient(module, logits):
    logits = logits.detach().requires_grad_()
    outputs = module(logits, lengths=[150, 9, 150])
    return [*outputs, *torch.autograd.grad(outputs.mean_loss.sum(), logits)]


def test_an_item_that_fails_a_guard_runs_again_beside_the_others(rules):
    logits = torch.randn(3, 3, 150)
    logits[2] *= 1e8
    assert_agree(
        losses_and_gradient(rules[0], logits.to(DEVICE)), losses_and_gradient(rules[1], logits)
    )


@pytest.mark.skipif(DEVICE == "cpu", reason="`.ci/gpu` runs it on a GPU")
def test_a_call_with_no_checks_left_keeps_to_its_stream_and_never_waits(rules):
    logits = torch.randn(3, 3, 150)
    expected = losses_and_gradient(rules[1], logits)
    source = logits.to(DEVICE)
    late = torch.full_like(source, torch.nan)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        losses_and_gradient(rules[0], source)
        stream.synchronize()
        torch.cuda._sleep(2_000_000_000)
        results = losses_and_gradient(rules[0], late.copy_(source))
        assert not stream.query()
    stream.synchronize()
    assert_agree(results, expected)


@pytest.mark.skipif("LTLC_TEST_DEVICE" not in os.environ, reason="`.ci/gpu` runs it")
def test_a_compiled_model_keeps_its_tensors_on_the_device(rules, steps):
    logits = torch.randn(3, 3, 150)
    compiled = torch.compile(rules[0], backend="aot_eager", fullgraph=True)
    assert_agree(
        losses_and_gradient(compiled, logits.to(DEVICE)), losses_and_gradient(rules[1], logits)
    )
    assert steps == ["forward", "backward"]
