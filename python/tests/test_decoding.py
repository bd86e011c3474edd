"""Decoding and the exact semantics, in each framework."""

import math
import pickle

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

import ltlc
import ltlc.jax
import ltlc.torch

SOURCE = "atoms cup, pour; scores softmax; rule first: BD(pour, cup); rule both: F cup & F pour"


def test_a_batch_has_a_result_for_each_item() -> None:
    logits = np.array([[[0, 3, 0], [1, 0, 2]], [[5, 0, 0], [0, 0, 0]], [[0, 0, 0], [4, 2, 0]]])
    decoded = ltlc.Rules.from_source(SOURCE).decode(logits, [3, 1, 2])
    assert decoded.labels.tolist() == [[0, 0, 1], [-1, -1, -1], [0, 1, -1]]
    assert decoded.status == ["optimal", "impossible", "optimal"]
    assert decoded.conflict == [[], ["both"], []]
    assert_allclose(decoded.total[1:], [-np.inf, -np.logaddexp(0, 4) - np.logaddexp(0, -2)])


def test_a_broken_rule_is_named_and_paid_for() -> None:
    decoded = ltlc.Rules.from_source(SOURCE).decode([[9, 9], [0, 0]], rule_cost=1, time_limit=600)
    assert (decoded.labels.tolist(), decoded.broken) == ([0, 0], ["both"])
    assert_allclose(decoded.total, -1 - 2 * np.logaddexp(0, -9))


def test_under_scores_logits_each_atom_has_a_row() -> None:
    rules = ltlc.Rules.from_source("atoms a, b; G(a -> b)")
    decoded = rules.decode({"a": [3, -3, 1], "b": [-1, -3, -5]})
    assert decoded.labels.tolist() == [[1, 0, 0], [1, 0, 0]]


def test_with_a_crfs_transitions_and_no_rule_it_is_the_crfs_own_path() -> None:
    crf = ltlc.torch.CRF(4, batch_first=True)
    torch.nn.init.normal_(crf.transitions)
    torch.nn.init.zeros_(crf.start_transitions)
    torch.nn.init.zeros_(crf.end_transitions)
    emissions = torch.randn(3, 9, 4, requires_grad=True)
    rules = ltlc.torch.Rules.from_source("atoms a, b, c, d; scores softmax; true")
    decoded = rules.decode(emissions.mT, transitions=crf.transitions)
    assert decoded.labels.tolist() == crf.decode(emissions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"switch_penalty": -1}, "must be finite and not negative"),
        ({"rule_cost": math.nan}, "must be a number"),
        ({"time_limit": 0}, "must be above 0"),
        ({"transitions": [0, 0, 0, 0]}, r"has shape \[4\], not \[2, 2\]"),
        ({"lengths": 4}, "not from 1 to 3"),
    ],
)
def test_bad_settings_say_why(options: dict, message: str) -> None:
    with pytest.raises(ltlc.ArgumentError, match=message):
        ltlc.Rules.from_source(SOURCE).decode([[0, 3, 0], [1, 0, 2]], **options)


def test_the_joint_loss_gives_the_posterior_in_every_framework_and_after_a_pickle() -> None:
    rules = ltlc.torch.Rules.from_source(SOURCE, semantics="joint")
    rules.decode(torch.zeros(2, 2))
    rules = pickle.loads(pickle.dumps(rules))
    assert rules.rules == ["joint"]
    assert [broken.rule for broken in rules.verify_labels([1, 0])] == ["first"]
    # Of two frames, only cup and then pour obeys.
    logits = torch.randn(2, 2, dtype=torch.float64, requires_grad=True)
    rules(logits).mean_loss.backward()
    assert_close(logits.softmax(0) - logits.grad, torch.eye(2, dtype=torch.float64))
    in_jax = ltlc.jax.Rules.from_source(SOURCE, semantics="joint")
    gradient = jax.grad(lambda x: in_jax(x).mean_loss)(logits.detach().float().numpy())
    assert_allclose(gradient, logits.grad, atol=1e-5)
