"""The NumPy face of the package, against closed forms."""

import math
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import ltlc

LOGSUMEXP = ltlc.Layer.from_source("dp f(x: [N], k: real) { return k * max(x[i] for i in 0..N) }")
X = np.random.default_rng(0).normal(size=(2, 4))
SOFTMAX = np.exp(X) / np.exp(X).sum(1, keepdims=True)
ATOMS = ["cup", "pour", "stir"]


def test_value_gradient_and_second_order() -> None:
    weights, direction = np.array([2.0, -1.0]), np.arange(8.0).reshape(2, 4)
    result = LOGSUMEXP.second_order(X, 3, direction=direction, cotangent=weights)
    value, slope = np.log(np.exp(X).sum(1)), (SOFTMAX * direction).sum(1)
    assert_allclose(result.outputs.value, 3 * value)
    assert_allclose(result.gradients["x"], 3 * weights[:, None] * SOFTMAX)
    assert_allclose(result.gradients["k"], weights @ value)
    assert_allclose(result.tangents.value, 3 * slope)
    assert_allclose(result.hvps["x"], 3 * weights[:, None] * SOFTMAX * (direction - slope[:, None]))
    assert_allclose(result.hvps["k"], weights @ slope)
    assert_allclose(LOGSUMEXP.gradient(X, 3, cotangent=weights).gradients["k"], weights @ value)


def test_inputs_by_name_lengths_and_temperature() -> None:
    value = LOGSUMEXP({"k": 1, "x": X}, lengths={"N": np.array([1, 2])}, temperature=2).value
    assert_allclose(value, [X[0, 0], 2 * np.logaddexp(*X[1, :2] / 2)])
    assert_allclose(LOGSUMEXP(X[0], 1, lengths={"N": 1}).value, X[0, 0])
    assert_allclose(LOGSUMEXP.path(X, 1), SOFTMAX)
    assert_allclose(LOGSUMEXP.path(X, [1, 1], wrt="k"), np.log(np.exp(X).sum(1)))


def test_an_input_may_be_named_like_an_option() -> None:
    layer = ltlc.Layer.from_source("dp f(lengths: real, wrt: real) { return lengths - wrt }")
    assert layer({"wrt": 1, "lengths": 3}).value == 2


def test_precision_follows_the_arrays() -> None:
    single = X.astype(np.float32)
    assert LOGSUMEXP(single, 1.0).value.dtype == LOGSUMEXP(X.astype("f2"), 1).value.dtype == "f4"
    assert LOGSUMEXP(single, np.ones(2)).value.dtype == LOGSUMEXP(X.tolist(), 1).value.dtype == "f8"


def test_any_layout() -> None:
    packed = np.zeros(X.shape, "i1, f8")["f1"]
    packed[:] = X
    read_only = np.broadcast_to(X, X.shape)
    for x in np.asfortranarray(X), X[::-1].copy()[::-1], X.astype(">f8"), packed, read_only:
        assert_allclose(LOGSUMEXP.path(x, 1), SOFTMAX)


def test_empty_batches_and_lists() -> None:
    assert LOGSUMEXP.path(np.zeros((0, 4)), 1).shape == (0, 4)
    assert_allclose(ltlc.Layer.example("ctc")(X, []).value, -X[:, 0].sum())


def test_rules() -> None:
    rules = ltlc.Rules.from_source("rule some: F a; rule G b", atoms=["a", "b"])
    some, every = np.log(np.exp(X[0]).sum()), -np.log(np.exp(-X[1]).sum())
    assert (rules.atoms, rules.rules) == (["a", "b"], ["some", "G b"])
    assert_allclose(rules(X).rules, [some, every])
    assert_allclose(rules(X).score, -np.logaddexp(-some, -every))
    assert_allclose(rules(X[None], [1]).mean_loss, [np.logaddexp(0, -X[:, 0]).mean()])
    first = rules.gradient(X, of="rules", cotangent=[1, 0])
    assert_allclose(first.gradients["logits"], [SOFTMAX[0], np.zeros(4)])
    assert_allclose(rules.second_order(X, direction=1, of="score").tangents.score, 1)


def test_options_override_the_file(tmp_path: Path) -> None:
    source, atoms = tmp_path / "rules.ltl", tmp_path / "mapping.txt"
    source.write_bytes(b"\xef\xbb\xbfatoms a, b\r\nrule some: F a\r\nrule G b\r\n")
    atoms.write_text("1 a\n0 b\n")
    rules = ltlc.Rules(source, atoms=atoms, gamma=math.inf, rules=["some"], compat=None)
    assert rules.atoms == ltlc.read_atoms(atoms) == ["b", "a"]
    assert_allclose(rules(X).rules, [X[1].max()])
    assert ltlc.mine(str(atoms), [[0, 1]]) == ltlc.mine(["b", "a"], [[0, 1]])


def test_mining_and_verifying() -> None:
    videos = [np.array([0, 0, 1, 2]), np.array([0, 1, 1], np.uint8), np.array([1, 0])]
    strict = ltlc.Rules.from_source(ltlc.mine(ATOMS, videos, kinds=["BD"]))
    assert strict.rules == ["BD(stir, cup)", "BD(stir, pour)"]
    source = ltlc.mine(ATOMS, iter(videos), kinds=["BD"], min_support=2, tolerance=0.4)
    tolerant = ltlc.Rules.from_source(source)
    early = [ltlc.Violation(rule="BD(pour, cup)", frame=0)]
    assert [tolerant.verify_labels(video) for video in videos] == [[], [], early]
    assert tolerant.verify_logits([[-1, 1], [1, -1], [-1, -1]]) == early


def test_the_gil_is_released() -> None:
    dtw, cost = ltlc.Layer.example("dtw"), np.broadcast_to(np.float32(1), (1000, 1000))
    finished = threading.Event()

    def work() -> None:
        dtw(cost)
        finished.set()

    # With no forced switch, `start` returns before the end of `work` only if the call lets go.
    interval, worker = sys.getswitchinterval(), threading.Thread(target=work)
    sys.setswitchinterval(1000)
    worker.start()
    overlapped = not finished.is_set()
    sys.setswitchinterval(interval)
    worker.join()
    assert overlapped and finished.is_set()


def test_integers_that_another_thread_overwrites_during_a_call() -> None:
    layer = ltlc.Layer.from_source("dp f(x: [M], k: int[N]) { return sum(x[k[i]] for i in 0..N) }")
    indices, stop = np.zeros(1_000_000, np.int64), threading.Event()

    def overwrite() -> None:
        while not stop.wait(1e-4):
            indices[0] = 2**40 - indices[0]

    writer = threading.Thread(target=overwrite)
    writer.start()
    try:
        gradients = []
        while len(gradients) < 20:
            with suppress(ltlc.CheckError):
                gradients.append(layer.path(np.ones(1), indices))
    finally:
        stop.set()
        writer.join()
    assert_allclose(gradients, len(indices))


def test_a_process_that_can_start_no_thread() -> None:
    script = "import ltlc; print(ltlc.Layer.example('dtw').path([[[1]]] * 64).sum())"
    impossible_stacks = os.environ | {"RUST_MIN_STACK": str(2**60)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=impossible_stacks)
    assert float(printed) == 64


def test_it_does_not_import_torch() -> None:
    script = "import sys, ltlc; ltlc.Layer.example('dtw')([[1]]); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
