"""Rules that take their signals by name and give their scores by name, in every framework."""

import math
from types import ModuleType

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import ltlc
import ltlc.jax
import ltlc.torch

SOURCE = "atoms speed, limit; rule legal: G speed <= limit; rule moves: F speed > 2 * limit - 3"
SPEED = np.array([[1.0, 2.5, 2.0], [0.0, 1.0, 4.0]], "f4")
LIMIT = np.array([[3.0, 3.0, 2.75], [2.0, 3.0, 3.0]], "f4")
STACKED = np.stack([SPEED, LIMIT], 1)
FRAMEWORKS = pytest.mark.parametrize("module", [ltlc, ltlc.torch, ltlc.jax])


@FRAMEWORKS
def test_names_go_in_and_come_out(module: ModuleType) -> None:
    rules = module.Rules.from_source(SOURCE, gamma=math.inf)
    for outputs in rules(limit=LIMIT, speed=SPEED), rules({"limit": LIMIT, "speed": SPEED}):
        scores = rules.by_name(outputs)
        assert {name: score.tolist() for name, score in scores.items()} == {
            "legal": [0.5, -1.0],
            "moves": [-0.5, 1.0],
        }
    assert rules.by_name(rules(speed=SPEED[1], limit=LIMIT[1], lengths=2))["legal"] == 2
    faults = rules.verify_logits(speed=SPEED[1], limit=LIMIT[1])
    assert faults == [ltlc.Violation(rule="legal", frame=2)]


@FRAMEWORKS
@pytest.mark.parametrize(
    ("signals", "words"),
    [
        ({}, "a signal for each of `speed`, `limit`"),
        ({"speed": SPEED}, "there is none for `limit`"),
        ({"speed": SPEED, "limits": LIMIT}, "no atom `limits`; they have `speed`, `limit`"),
        ({"logits": STACKED, "gama": 2}, "both `logits` and `gama`"),
        ({"speed": SPEED, "limit": LIMIT[0]}, r"`limit` has shape \[3\], but `speed` has \[2, 3\]"),
        ({"speed": 1.0, "limit": 2.0}, r"`speed` has shape \[\], not \[L\] or \[batch, L\]"),
    ],
)
def test_a_wrong_signal_is_named(module: ModuleType, signals: dict, words: str) -> None:
    with pytest.raises(ltlc.ArgumentError, match=words):
        module.Rules.from_source(SOURCE)(**signals)


def test_an_atom_may_be_named_like_an_option() -> None:
    rules = ltlc.Rules.from_source('atoms lengths, "gamma"; rule lengths > "gamma"')
    assert rules({"gamma": [1.0], "lengths": [3.0]}).score == 2


def test_the_outputs_of_other_rules_get_no_names() -> None:
    outputs = ltlc.Rules.from_source(SOURCE)(STACKED)
    with pytest.raises(ltlc.ArgumentError, match="the outputs of 2 rules, not 1"):
        ltlc.Rules.from_source(SOURCE, rules=["moves"]).by_name(outputs)


def test_two_rules_of_one_name_are_not_merged() -> None:
    rules = ltlc.Rules.from_source("atoms a, b; rule a: b; rule a")
    with pytest.raises(ltlc.ArgumentError, match="two rules are called `a`"):
        rules.by_name(rules(a=[2.0], b=[-3.0]))


def test_numpy_gives_derivatives_by_name() -> None:
    rules = ltlc.Rules.from_source(SOURCE)
    whole = rules.second_order(STACKED, direction=STACKED * [[0], [1]])
    named = rules.second_order(speed=SPEED, limit=LIMIT, direction={"limit": LIMIT})
    first = rules.gradient({"speed": SPEED, "limit": LIMIT})
    for row, atom in enumerate(rules.atoms):
        assert_allclose(first.gradients[atom], whole.gradients["logits"][:, row], rtol=1e-5)
        assert_allclose(named.gradients[atom], whole.gradients["logits"][:, row])
        assert_allclose(named.hvps[atom], whole.hvps["logits"][:, row])


def expected_gradient() -> np.ndarray:
    """Of the score of `moves`, along the speed."""
    rules = ltlc.Rules.from_source(SOURCE, rules=["moves"])
    return rules.gradient(STACKED, of="score").gradients["logits"][:, 0]


@pytest.mark.oldest
def test_torch_compiles_and_differentiates_by_name() -> None:
    rules = ltlc.torch.Rules.from_source(SOURCE)

    def moves(speed: torch.Tensor, limit: torch.Tensor) -> torch.Tensor:
        return rules.by_name(rules(speed=speed, limit=limit))["moves"].sum()

    for function in moves, torch.compile(moves, fullgraph=True, backend="aot_eager"):
        speed = torch.tensor(SPEED, requires_grad=True)
        function(speed, torch.tensor(LIMIT)).backward()
        assert_allclose(speed.grad, expected_gradient(), rtol=1e-5)


def test_jax_compiles_and_differentiates_by_name() -> None:
    rules = ltlc.jax.Rules.from_source(SOURCE)
    slopes = jax.jit(jax.grad(lambda signals: rules.by_name(rules(signals))["moves"].sum()))
    assert_allclose(slopes({"speed": SPEED, "limit": LIMIT})["speed"], expected_gradient(), 1e-5)


def test_durations_are_mined() -> None:
    source = ltlc.mine(["a", "b"], [[0, 0, 1], [0, 0, 0, 1]], kinds=["MinDuration", "OnlyAfter"])
    assert ltlc.Rules.from_source(source).rules == ["OnlyAfter(b, a)", "MinDuration(a, 2)"]
