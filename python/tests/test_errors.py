"""Each mistake raises its own kind of exception, which names the cause."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
import torch

import ltlc
import ltlc.torch
from ltlc import ArgumentError, CheckError, CompileError

LOGP, TARGET = torch.zeros(2, 5, 3), torch.ones(2, 2, dtype=torch.int64)
TWO = "dp f(x: real) { return x }\ndp g(x: real) { return -x }"
BOTH = "atoms a; rule F a; dp f(x: real) { return x }"
Mistake = tuple[Callable[[Any], object], type[Exception], str]

MAKING: list[Mistake] = [
    (lambda m: m.Rules.from_source("atoms pour\nrule F puor"), CompileError, r"(?s):2:8.*`pour`"),
    (lambda m: m.Rules.from_source("rule F a"), CompileError, "without their atoms"),
    (lambda m: m.Rules("absent.ltl"), OSError, "cannot read absent.ltl"),
    (lambda m: m.Rules.example("dtw"), CompileError, "no kernel `rules`"),
    (lambda m: m.Rules.example("coffee", rules=[]), ArgumentError, "`rules`: it names no rule"),
    (lambda m: m.Rules.example("coffee", gamma="1"), ArgumentError, "the option `gamma`"),
    (lambda m: m.Rules.from_source("F a", atoms={"a", "b"}), ArgumentError, "the option `atoms`"),
    (lambda m: m.Layer.example("coffee"), CompileError, "use `Rules`"),
    (lambda m: m.Layer.example("coffee", kernel="rules"), ArgumentError, "use `Rules`"),
    (lambda m: m.Layer.example("dwt"), ArgumentError, "no example is named `dwt`"),
    (lambda m: m.Layer.example("dtw", gamma=0.1), CompileError, "`temperature`, not a `gamma`"),
    (lambda m: m.Layer.from_source(BOTH, gamma=2), CompileError, "has a `temperature`"),
    (lambda m: m.Rules.from_source(BOTH, temperature=2), CompileError, "rules have a `gamma`"),
    (lambda m: m.Layer.example("dtw", smoothing="l2"), ArgumentError, "`l2`.*`sparse`"),
    (lambda m: m.Layer.example("dtw", tau=1), TypeError, "no option `tau`"),
    (lambda m: m.Layer.example("dtw", max_memory=1e9), ArgumentError, "`max_memory` is a whole"),
    (lambda m: m.Layer.from_source(TWO), ArgumentError, "`f`, `g`: choose one with `kernel=`"),
    (lambda m: m.Layer.example("dtw", max_memory=99)(torch.ones(99, 99)), MemoryError, "99 bytes"),
    (lambda m: m.Rules.example("coffee")(LOGP[:, :1]), ArgumentError, "`logits` has shape"),
    (lambda m: m.Rules.example("coffee").verify_labels([0, 99]), ArgumentError, "frame 1"),
    (lambda m: m.Rules.example("coffee").verify_labels([-100]), ArgumentError, "integers from 0"),
    (lambda m: m.Rules.example("coffee").verify_logits(LOGP), ArgumentError, "`logits` has shape"),
]

CALLING: list[Mistake] = [
    (lambda ctc: ctc(LOGP), ArgumentError, "takes `logp`, `target`, but was given 1 by position"),
    (lambda ctc: ctc({"logp": LOGP, "tags": TARGET}), ArgumentError, "given `logp`, `tags`"),
    (lambda ctc: ctc(LOGP, logp=LOGP), ArgumentError, "given 1 by position and `logp`"),
    (lambda ctc: ctc(LOGP, TARGET, gamma=1), ArgumentError, "given 2 by position and `gamma`"),
    (lambda ctc: ctc(LOGP[0, 0], TARGET), ArgumentError, r"`logp` has shape \[3\].*\[T, C\]"),
    (lambda ctc: ctc(LOGP, TARGET[:1]), ArgumentError, "`target` has a batch of 1"),
    (lambda ctc: ctc(LOGP, TARGET.float()), ArgumentError, "`target` takes integers"),
    (lambda ctc: ctc(LOGP, (-TARGET).to(torch.uint64)), ArgumentError, "signed 64-bit integers"),
    (lambda ctc: ctc(LOGP * 1j, TARGET), ArgumentError, "`logp` takes reals"),
    (lambda ctc: ctc(None, TARGET), ArgumentError, "`logp` takes reals"),
    (lambda ctc: ctc(LOGP, TARGET, lengths=[5, 5]), ArgumentError, "must name the sizes"),
    (lambda ctc: ctc(LOGP, TARGET, lengths={"L": [5, 5]}), ArgumentError, "no size `L`"),
    (lambda ctc: ctc(LOGP, TARGET, lengths={"T": [5, 6]}), ArgumentError, "`T` for item 1 is 6"),
    (lambda ctc: ctc(LOGP, TARGET, lengths={"T": [5, -1]}), ArgumentError, "lengths of `T`"),
    (lambda ctc: ctc(LOGP, TARGET, lengths={"T": [5, 2.5]}), ArgumentError, "lengths of `T`"),
    (lambda ctc: ctc(LOGP, TARGET, temperature=0), ArgumentError, "temperature must be above 0"),
    (lambda ctc: ctc.path(LOGP, TARGET, wrt="target"), ArgumentError, "no real input `target`"),
    (lambda ctc: ctc(LOGP, TARGET * torch.tensor([[1], [3]])), CheckError, "item 1"),
]

both_faces = pytest.mark.parametrize("face", [ltlc, ltlc.torch], ids=["numpy", "torch"])


@both_faces
@pytest.mark.parametrize("mistake", MAKING, ids=lambda mistake: mistake[2])
def test_making(face: ModuleType, mistake: Mistake) -> None:
    act, kind, message = mistake
    with pytest.raises(kind, match=message):
        act(face)


@both_faces
@pytest.mark.parametrize("mistake", CALLING, ids=lambda mistake: mistake[2])
def test_calling(face: ModuleType, mistake: Mistake) -> None:
    act, kind, message = mistake
    ctc = face.Layer.example("ctc")
    with pytest.raises(kind, match=message):
        act(ctc)


@both_faces
def test_a_shape_error_shows_the_signature_and_a_transpose(face: ModuleType) -> None:
    crf = face.Layer.example("crf")
    weights = torch.zeros(3, 3), torch.zeros(3), torch.zeros(3)
    with pytest.raises(ArgumentError) as caught:
        crf(LOGP.mT, *weights)
    assert str(caught.value).splitlines()[1:] == [
        "    declared              given",
        "    emit: [T, S]          [2, 3, 5]",
        "    shared trans: [S, S]  [3, 3]",
        "    shared first: [S]     [3]",
        "    shared last: [S]      [3]",
        "  = hint: `emit` would fit transposed to [2, 5, 3]: pass `emit.swapaxes(1, 2)`",
    ]
    with pytest.raises(ArgumentError, match="declared") as caught:
        crf(torch.zeros(2, 5, 4), *weights)
    assert "transposed" not in str(caught.value)


@both_faces
def test_inputs_by_keyword(face: ModuleType) -> None:
    layer = face.Layer.from_source("dp f(x: real, y: real) { return x - 2 * y }")
    assert layer(y=1, x=5).value == layer(5, y=1).value == 3
    assert layer.path(y=1, x=5, wrt="y") == -2


def test_ctrl_c_ends_a_long_call() -> None:
    """One item of this call would take hours."""
    script = """
import signal, threading, ltlc
signal.signal(signal.SIGINT, signal.default_int_handler)
source = "dp f(x: real, n: int) { return sum(exp(x / (i + j + 1)) for i in 0..n for j in 0..n) }"
layer = ltlc.Layer.from_source(source)
layer(0.0, 2)
threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
try:
    layer(1.0, 10**6)
except KeyboardInterrupt:
    print(layer(0.0, 3).value)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], timeout=120)) == 9


def test_a_diagnostic_names_the_file(tmp_path: Path) -> None:
    (tmp_path / "bad.ltl").write_text("dp f(x: real) {\n  return y\n}")
    with pytest.raises(ltlc.Error, match=r"(?s)bad\.ltl:2:10.*return y"):
        ltlc.Layer(tmp_path / "bad.ltl")


def test_the_compilers_warnings_are_pythons(tmp_path: Path) -> None:
    (path := tmp_path / "twice.ltl").write_text("atoms a; rule F a; rule F a")
    with pytest.warns(UserWarning, match="twice") as caught:
        ltlc.Rules(path), ltlc.torch.Rules.from_source(path.read_text())
    assert [warning.filename for warning in caught] == [__file__, __file__]


def test_a_count_is_not_negative() -> None:
    with pytest.raises(ArgumentError, match="`threads` is a whole number from 0, not -1"):
        ltlc.Layer.example("dtw")([[1]], threads=-1)
    with pytest.raises(ArgumentError, match="`min_support` is a whole number"):
        ltlc.mine(["a"], [[0]], min_support=-1)
