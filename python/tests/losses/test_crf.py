import copy
import pickle

import pytest
import torch
import torchcrf
from comparing import assert_same, leaf, real_steps
from torch.testing import assert_close

from ltlc.torch import CRF

pytestmark = pytest.mark.filterwarnings("ignore:where received a uint8")


def pair(tags=5, batch_first=True):
    """Ours and the original, which share their parameters."""
    theirs = torchcrf.CRF(tags, batch_first).double()
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours = CRF(tags, batch_first)
    ours.load_state_dict(theirs.state_dict(keep_vars=True), assign=True)
    return ours, theirs


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("mask_type", [None, torch.bool, torch.uint8])
def test_options(reduction, batch_first, mask_type):
    ours, theirs = pair(batch_first=batch_first)
    mask = real_steps([9, 1, 4, 7, 9], 9)
    mask = mask if batch_first else mask.T
    emissions = leaf(*mask.shape, 5)
    tags = torch.randint(5, mask.shape)
    mask = mask_type and mask.to(mask_type)
    both = (crf(emissions, tags, mask, reduction) for crf in (ours, theirs))
    assert_same(*both, emissions, *ours.parameters())
    assert ours.decode(emissions, mask) == theirs.decode(emissions, mask)


def test_it_starts_saves_and_prints_as_the_original():
    made = []
    for kind in CRF, torchcrf.CRF:
        torch.manual_seed(1)
        made.append(kind(4))
    ours, theirs = made
    assert repr(ours) == repr(theirs) and list(ours.state_dict()) == list(theirs.state_dict())
    for each in ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)):
        assert_close(each.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("mask_type", [torch.bool, torch.int64, torch.bfloat16])
def test_a_sequence_is_the_tokens_that_its_mask_keeps(batch_first, mask_type):
    ours, theirs = pair()
    ours.batch_first = batch_first
    kept = torch.rand(6, 40) < 0.6
    kept[0, :5] = kept[5] = False
    emissions = torch.randn(6, 40, 5).double().where(kept[..., None], torch.nan).requires_grad_()
    tags = torch.randint(5, (6, 40)).where(kept, -100)
    given = [x if batch_first else x.transpose(0, 1) for x in (emissions, tags, kept.to(mask_type))]
    alone = [(emissions[None, item, kept[item]], tags[None, item, kept[item]]) for item in range(5)]
    expected = torch.stack([*(theirs(*item) for item in alone), torch.tensor(0)])
    assert_same(ours(*given, "none"), expected, emissions, *ours.parameters())
    assert_close(ours(*given, "token_mean"), expected.sum() / kept.sum())
    assert ours.decode(given[0], given[2]) == [*(theirs.decode(x)[0] for x, _ in alone), []]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_confident_model_keeps_its_small_loss(dtype):
    ours, theirs = pair(3)
    ours = copy.deepcopy(ours).to(dtype)
    theirs.load_state_dict(ours.state_dict())
    tags = torch.randint(3, (4, 300))
    emissions = (torch.randn(4, 300, 3) + 12 * torch.eye(3)[tags]).to(dtype)
    expected = theirs(emissions.double(), tags, reduction="none").float()
    assert_close(ours(emissions, tags, reduction="none"), expected, rtol=0, atol=1e-5)


def test_barred_transitions():
    ours, theirs = pair(3)
    emissions = leaf(2, 8, 3)
    tags = torch.randint(2, (2, 8))
    theirs = copy.deepcopy(theirs)
    ours.transitions.data[:, 2] = -torch.inf
    theirs.transitions.data[:, 2] = -1e4
    assert_same(ours(emissions, tags), theirs(emissions, tags), emissions)
    assert ours.decode(emissions) == theirs.decode(emissions)


def test_ties_and_an_empty_batch():
    ours, theirs = pair(3)
    for parameter in ours.parameters():
        torch.nn.init.zeros_(parameter)
    for emissions in torch.randint(2, (4, 6, 3)).double(), torch.zeros(0, 6, 3):
        assert ours.decode(emissions) == theirs.decode(emissions)


@pytest.mark.parametrize("score", [torch.nan, torch.inf, -torch.inf])
def test_no_tag_is_made_up(score):
    crf = CRF(3, batch_first=True)
    emissions = torch.randn(2, 4, 3)
    emissions[1, 2] = score
    with pytest.raises(ValueError, match=r"`emissions`.* item 1"):
        crf.decode(emissions)
    crf.transitions.data[:] = score
    with pytest.raises(ValueError, match="transitions"):
        crf.decode(emissions[:1])


@pytest.mark.parametrize(
    "change",
    [
        {"reduction": "average"},
        {"emissions": torch.zeros(4, 5)},
        {"emissions": torch.zeros(2, 4, 3)},
        {"tags": torch.zeros(4, 2, dtype=torch.int64)},
        {"tags": torch.zeros(2, 4)},
        {"tags": torch.full((2, 4), 5)},
        {"tags": torch.full((2, 4), -100)},
        {"mask": torch.ones(2, 3, dtype=torch.bool)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_bad_input_raises_what_the_original_raises(change):
    ours, theirs = pair()
    arguments = {"emissions": torch.zeros(2, 4, 5), "tags": torch.zeros(2, 4).long()} | change
    with pytest.raises((ValueError, IndexError)) as expected:
        theirs(**arguments)
    with pytest.raises(expected.type, match=f"`{next(iter(change))}"):
        ours(**arguments)


def test_a_crf_needs_a_tag():
    with pytest.raises(ValueError, match="`num_tags`"):
        CRF(0)
