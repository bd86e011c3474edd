"""The manual's snippets run, and its recipes match the libraries that they replace."""

from pathlib import Path
from typing import Any

import pages
import pytest
import torch
from torch import Tensor
from torch.testing import assert_close
from torch_struct import TreeCRF
from torchcrf import CRF
from tslearn.metrics import SoftDTWLossPyTorch

from ltlc.torch import Layer

Recipes = dict[str, Any]


@pytest.fixture(scope="module")
def recipes() -> Recipes:
    return pages.run(pages.ROOT / "docs" / "python.md")


def leaf(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def assert_same(ours: Tensor, theirs: Tensor, *leaves: Tensor, tolerance: float = 1e-9) -> None:
    """In value and in gradient."""
    weights = torch.rand_like(ours) + 0.5
    both = [(value, torch.autograd.grad(value, leaves, weights)) for value in (ours, theirs)]
    assert_close(*both, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "page",
    [page for page in pages.MANUAL if "```python" in page.read_text("utf-8")],
    ids=lambda p: p.name,
)
def test_snippets_run(page: Path) -> None:
    assert len(pages.run(page)) > len(["__name__", "__builtins__"])


def test_ctc_loss(recipes: Recipes) -> None:
    logits = leaf(30, 5, 4)
    rest = (
        torch.randint(1, 4, (5, 8)),
        torch.tensor([30, 17, 5, 1, 22]),
        torch.tensor([8, 7, 0, 1, 3]),
    )
    ours = recipes["ctc_loss"](logits.log_softmax(-1), *rest)
    assert_same(ours, torch.nn.functional.ctc_loss(logits.log_softmax(-1), *rest), logits)


def test_pytorch_crf(recipes: Recipes) -> None:
    crf, emissions = CRF(5, batch_first=True).double(), leaf(4, 9, 5)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    tags, mask = torch.randint(5, (4, 9)), torch.arange(9) < torch.tensor([[9], [1], [4], [7]])
    ours = recipes["crf_log_likelihood"](crf, emissions, tags, mask)
    assert_same(ours, crf(emissions, tags, mask), emissions, *crf.parameters())
    assert recipes["crf_decode"](crf, emissions, mask) == crf.decode(emissions, mask)


@pytest.mark.parametrize("gamma", [0.25, 1.0])
def test_tslearn_soft_dtw(recipes: Recipes, gamma: float) -> None:
    x, y = leaf(3, 12, 2), leaf(3, 9, 2)
    theirs = SoftDTWLossPyTorch(gamma)(x, y)
    # tslearn passes its tables through float32.
    assert_same(recipes["soft_dtw"](x, y, gamma), theirs, x, y, tolerance=1e-4)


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
