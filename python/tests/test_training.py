"""Modules in the places where trainers put them."""

import copy
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

from ltlc import ArgumentError
from ltlc.torch import Layer, Rules

DTW = Layer.example("dtw")


def costs() -> Tensor:
    return torch.rand(3, 5, 6, requires_grad=True)


def test_no_grad_and_inference_mode() -> None:
    cost = costs()
    expected = DTW(cost).value, DTW.path(cost)
    for mode in torch.no_grad(), torch.inference_mode():
        with mode:
            results = DTW(cost * 1).value, DTW.path(cost * 1)
        assert not any(result.requires_grad for result in results)
        assert_close(results, expected)


def test_any_strides() -> None:
    base = torch.rand(6, 10, 3)
    for cost in base.permute(2, 1, 0)[:, ::2], base[:, 0].T[:, None].expand(3, 5, 6):
        cost.requires_grad_()
        DTW(cost).value.sum().backward()
        assert_close(cost.grad, DTW.path(cost.contiguous()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_comes_back_as_it_came(dtype: torch.dtype) -> None:
    cost = torch.rand(3, 5, 6, dtype=dtype, requires_grad=True)
    value = DTW(cost).value
    value.sum().backward()
    assert_close(value, DTW(cost.float()).value)
    assert_close([cost.grad, DTW.path(cost)], 2 * [DTW.path(cost.float()).to(dtype)])


def test_autocast() -> None:
    x, weight = torch.rand(3, 5, 4), torch.rand(4, 6, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        value = DTW(x @ weight).value
    value.sum().backward()
    assert value.dtype == torch.float32
    assert_close(weight.grad, (x.mT @ DTW.path(x @ weight)).sum(0), rtol=0.03, atol=0)


def test_mixed_precision_is_float64_and_numbers_keep_their_digits() -> None:
    layer = Layer.from_source("dp f(x: real, y: real, z: real) { return x + y + z }")
    assert layer(torch.ones(()), torch.ones(()).double(), 0.1).value.item() == 2.1
    assert layer(torch.ones(()), np.ones(()), 0.1).value.item() == 2.1


def test_torch_compile() -> None:
    rules = Rules.from_source("atoms a, b, c, d, e; rule G(a -> F b)")

    def loss(x: Tensor) -> Tensor:
        return DTW(2 * x).value.sum() + DTW.path(x.exp()).square().sum() + rules(x).loss.sum()

    cost = costs()
    values = loss(cost), torch.compile(loss, backend="aot_eager")(cost)
    assert_close(*((value, torch.autograd.grad(value, cost)) for value in values))


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(reentrant: bool) -> None:
    cost = costs()
    checkpoint(lambda x: DTW(x + 0).value.sum(), cost, use_reentrant=reentrant).backward()
    assert_close(cost.grad, DTW.path(cost))


def test_backward_twice() -> None:
    cost = costs()
    total = DTW(cost).value.sum()
    total.backward(retain_graph=True)
    total.backward()
    assert_close(cost.grad, 2 * DTW.path(cost))
    with pytest.raises(RuntimeError, match="backward through the graph a second time"):
        total.backward()


def test_a_kept_loss_does_not_keep_the_inputs() -> None:
    cost = costs() * 1
    total, storage = DTW(cost).value.sum(), weakref.ref(cost.untyped_storage())
    del cost
    total.backward()
    assert storage() is None


def test_an_input_changed_in_place() -> None:
    cost = costs() * 1
    results = DTW(cost).value, DTW.path(cost)
    cost.add_(1)
    for result in results:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            result.sum().backward()


def test_an_input_changed_in_place_after_a_hook_has_copied_it() -> None:
    rules = Rules.from_source("atoms a, b, c, d, e; rule G(a -> F b)")
    logits = costs()
    expected = torch.autograd.grad(rules(logits).loss.sum(), logits)
    changed = logits * 1
    with saved_tensors_hooks(torch.clone, lambda saved: saved):
        total = rules(changed).loss.sum()
    changed.mul_(10)
    assert_close(torch.autograd.grad(total, logits), expected)


@pytest.mark.parametrize(
    "learnable",
    [
        torch.nn.Parameter(torch.ones(())),
        torch.nn.Parameter(torch.ones(()), requires_grad=False),
        torch.zeros((), requires_grad=True).exp(),
    ],
)
def test_a_temperature_that_would_not_learn_is_refused(learnable: Tensor) -> None:
    with pytest.raises(ArgumentError, match="`temperature` is a constant"):
        Layer.example("dtw", temperature=learnable)
    with pytest.raises(ArgumentError, match="`gamma` is a constant"):
        Rules.example("coffee", gamma=learnable)


def test_a_temperature_that_changes_before_the_backward_pass() -> None:
    cost = costs()
    temperature = torch.tensor(0.5)
    total = DTW.path(cost, temperature=temperature).square().sum()
    temperature.mul_(10)
    expected = torch.autograd.grad(DTW.path(cost, temperature=0.5).square().sum(), cost)
    assert_close(torch.autograd.grad(total, cost), expected)


def test_lengths_and_targets_that_a_loader_overwrites() -> None:
    ctc, logp = Layer.example("ctc"), torch.randn(2, 6, 3, requires_grad=True)
    target, lengths = torch.tensor([[1, 2], [2, 2]]).numpy(), torch.tensor([6, 4])
    expected = ctc.path(logp, target, lengths={"T": lengths})
    total = ctc(logp, torch.from_numpy(target), lengths={"T": lengths}).value.sum()
    target[:], lengths[:] = 10**9, 1
    total.backward()
    assert_close(logp.grad, expected)


def test_reals_that_steer_an_index_and_change_unseen() -> None:
    source = "dp f(x: [N], y: [M], k: int[N]) { return sum(y[k[i]] for i in 0..N if x[i] > 0) }"
    x, y = torch.tensor([1.0, -1.0]), torch.ones(2, requires_grad=True)
    value = Layer.from_source(source)(x, y, torch.tensor([0, 2**40])).value
    x.data.fill_(1)
    value.backward()
    assert_close(y.grad, torch.tensor([1.0, 0.0]))


@pytest.mark.parametrize("items", [1, 5])
def test_logits_that_change_unseen_keep_rules_in_range(items: int) -> None:
    rules = Rules.from_source("atoms a, b; rule a W b; rule b S a; rule G(a W b) | F(b S a)")
    lengths = torch.randint(200, 301, (items,))
    for garbage in -1e30, 1e30, torch.nan:
        logits = (torch.randn(items, 2, 300) - 2.5).requires_grad_()
        total = rules(logits, lengths).mean_loss.sum()
        logits.data.fill_(garbage)
        (gradient,) = torch.autograd.grad(total, logits)
        assert not gradient.transpose(1, 2)[torch.arange(300) >= lengths[:, None]].any()


@pytest.mark.parametrize("items", [1, 5])
@pytest.mark.parametrize("smoothing", ["soft", "sparse", "hard"])
def test_scores_that_change_unseen_keep_maxima_in_range(smoothing: str, items: int) -> None:
    crf, lengths = Layer.example("crf", smoothing=smoothing), torch.randint(1, 9, (items,))
    for garbage in -1e30, 1e30, torch.nan:
        emit, *weights = (torch.randn(*shape) for shape in [(items, 9, 20), (20, 20), [20], [20]])
        total = crf(emit.requires_grad_(), *weights, lengths={"T": lengths}).value.sum()
        for scores in emit, *weights:
            scores.data.masked_fill_(torch.rand_like(scores) < 0.5, garbage)
        (gradient,) = torch.autograd.grad(total, emit)
        assert not gradient[torch.arange(9) >= lengths[:, None]].any()


def test_an_input_whose_memory_moves_before_the_backward_pass() -> None:
    squares = Layer.from_source("dp f(x: [N]) { return sum(x[i]^2 for i in 0..N) }")
    x = torch.ones(100_000, requires_grad=True)
    value = squares(x).value
    x.share_memory_()  # as when it is put in a queue
    reused = torch.zeros_like(x)
    value.backward()
    assert_close(x.grad, reused + 2)


def test_results_outlive_later_calls_and_their_module() -> None:
    layer, cost = Layer.example("dtw"), costs()
    first = layer.path(cost)
    expected = first.clone()
    layer.path(costs())
    del layer
    assert_close(first, expected)


def test_pickle_and_deepcopy_need_no_file(tmp_path: Path) -> None:
    files = {
        "both.ltl": 'import "lib.ltl"\natoms from "atoms.txt"\nreply\ngraph g from "edges.txt"',
        "lib.ltl": "def reply = G(a -> F b)",
        "atoms.txt": "1 a\n0 b\n",
        "edges.txt": "s m\nm t\ns t\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    model = Rules(tmp_path / "both.ltl", gamma=3), Layer(tmp_path / "both.ltl", smoothing="sparse")
    for name in files:
        (tmp_path / name).unlink()
    logits, theta = torch.randn(2, 7), torch.randn(3)
    for rules, graph in (
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model)))),
    ):
        assert_close(rules(logits).loss, model[0](logits).loss)
        assert_close(graph(theta).value, model[1](theta).value)
        assert rules.state_dict() == graph.state_dict() == {}


def test_a_sum_of_sizes_follows_the_lengths_of_its_terms() -> None:
    layer = Layer.from_source("dp f(x: [N], y: [M], z: [N + M]) { return z[N + M - 1] }")
    z = torch.arange(10.0).reshape(2, 5)
    result = layer(torch.zeros(2, 3), torch.zeros(2, 2), z, lengths={"N": [1, 3]})
    assert result.value.tolist() == [2, 9]


def test_a_pickle_has_the_options_as_they_were_given() -> None:
    atoms = ["a", "b"]
    rules = Rules.from_source("rule F a", atoms=atoms)
    atoms.reverse()
    assert pickle.loads(pickle.dumps(rules)).atoms == ["a", "b"]


def test_forked_workers_after_the_parent_has_used_threads() -> None:
    batch = torch.rand(2, 32, 64, 64)
    expected = [DTW.path(cost) for cost in batch]

    def collate(items: list[tuple[Tensor]]) -> tuple[Tensor, Tensor]:
        torch.set_num_threads(2)
        return DTW.path(items[0][0]), Layer.example("dtw").path(items[0][0])

    loader = DataLoader(
        TensorDataset(batch),
        collate_fn=collate,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert_close([list(paths) for paths in loader], [[path, path] for path in expected])


def test_one_module_on_many_threads() -> None:
    batch = torch.rand(16, 4, 20, 20)
    with ThreadPoolExecutor(8) as pool:
        assert_close(list(pool.map(DTW.path, batch)), [DTW.path(cost) for cost in batch])


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="it counts threads in /proc")
def test_threads_follow_pytorch() -> None:
    script = """
import pathlib, time, torch, ltlc.torch
dtw, cost = ltlc.torch.Layer.example("dtw"), torch.rand(64, 100, 100)
for threads in 1, 3:
    torch.set_num_threads(threads)
    dtw(cost)
    time.sleep(1)  # a new thread names itself
    names = [name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")]
    print(names.count("ltlc\\n"))
"""
    helpers = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert helpers.split() == ["0", "2"]
