"""The manual's snippets run, and its recipes match the libraries that they replace."""

from pathlib import Path
from typing import Any

import pages
import pytest
import torch
from torch import Tensor
from torch.testing import assert_close
from torch_struct import TreeCRF

from ltlc.torch import Layer

Recipes = dict[str, Any]


@pytest.fixture(scope="module")
def recipes() -> Recipes:
    return pages.run(pages.ROOT / "docs" / "python.md")


def leaf(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def assert_same(ours: Tensor, theirs: Tensor, *leaves: Tensor) -> None:
    """In value and in gradient."""
    weights = torch.rand_like(ours) + 0.5
    both = [(value, torch.autograd.grad(value, leaves, weights)) for value in (ours, theirs)]
    assert_close(*both, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    "page",
    [page for page in pages.MANUAL if "```python" in page.read_text("utf-8")],
    ids=lambda p: p.name,
)
def test_snippets_run(page: Path) -> None:
    assert len(pages.run(page)) > len(["__name__", "__builtins__"])


@pytest.mark.filterwarnings("ignore:.*arg_constraints")
def test_torch_struct_cky(recipes: Recipes) -> None:
    spans, lengths = leaf(3, 7, 7, 3), torch.tensor([7, 2, 5])
    assert_same(recipes["tree_partition"](spans, lengths), TreeCRF(spans, lengths).partition, spans)
    assert_close(
        recipes["cky"].path(spans, lengths={"N": lengths}), TreeCRF(spans, lengths).marginals
    )
    best = Layer.example("cky", smoothing="hard").path(spans, lengths={"N": lengths})
    assert_close(best, TreeCRF(spans, lengths).argmax)


def test_rules_put_the_stages_of_a_segmenter_in_order(recipes: Recipes) -> None:
    rules, mask = recipes["mined"], (torch.arange(12) < 9).float().expand(1, 3, 12)
    labels = torch.tensor([1, 0, 0, 1, 1, 1, 2, 2, 2, 0, 0, 0])
    predictions = (torch.eye(3)[labels].T * 2).repeat(2, 1, 1, 1).requires_grad_()
    assert rules.verify_logits(predictions[-1, 0, :, :9])
    optimiser = torch.optim.Adam([predictions], lr=0.1)
    for _ in range(50):
        optimiser.zero_grad()
        recipes["rule_loss"](rules, predictions, mask).backward()
        optimiser.step()
    assert [rules.verify_logits(stage[0, :, :9]) for stage in predictions] == [[], []]
    assert predictions.grad is not None and not predictions.grad[..., 9:].any()
