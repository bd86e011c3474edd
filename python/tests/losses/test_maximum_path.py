import pytest
import torch
from comparing import real_steps
from monotonic_alignment_search import maximum_path as original
from torch.testing import assert_close

from ltlc.torch.functional import maximum_path

MASK = real_steps([9, 1, 5, 7, 3], 9)[:, :, None] & real_steps([30, 4, 5, 22, 17], 30)[:, None]


@pytest.mark.parametrize("mask_type", [torch.float32, torch.bool, torch.int64])
@pytest.mark.parametrize("scale", [0, 1], ids=["ties", "random"])
def test_both_layouts(mask_type, scale):
    value = (scale * torch.randn(MASK.shape)).requires_grad_()
    mask = MASK.to(mask_type)
    expected = original(value, mask)
    glow = maximum_path(value, mask)
    vits = maximum_path(value.mT.contiguous(), mask.mT.contiguous())
    assert_close((glow, vits), (expected, expected.mT))
    for alone, path in (value[:1], glow[:1]), (value[:1].mT, vits[:1]):
        assert_close(maximum_path(alone, torch.ones_like(alone, dtype=mask_type)), path)
    assert glow.is_contiguous() and vits.is_contiguous() and not glow.requires_grad


def test_padding_may_hold_anything():
    value = torch.randn(MASK.shape)
    assert_close(maximum_path(value.where(MASK, torch.nan), MASK), original(value, MASK))


def test_scores_below_the_originals_sentinel():
    value = torch.randn(MASK.shape, dtype=torch.float64)
    assert_close(maximum_path(value - 1e9, MASK), original(value, MASK))


def test_bfloat16_masks_are_counted_exactly():
    value = torch.randn(1, 20, 301).bfloat16()
    expected = original(value.float(), torch.ones(value.shape)).bfloat16()
    assert_close(maximum_path(value, torch.ones_like(value)), expected)


def test_left_padding_holes_and_an_empty_item():
    tokens = torch.tensor([[0, 1, 1, 0, 1], [1, 1, 0, 0, 0], [0] * 5]).bool()
    frames = torch.tensor([[0, 0, 1, 1, 1, 0, 1, 1], [1, 0, 1, 1, 1, 1, 0, 0], [0] * 8]).bool()
    mask = tokens[:, :, None] & frames[:, None]
    value = torch.randn(mask.shape).where(mask, torch.nan)
    path = maximum_path(value, mask)
    for item in 0, 1:
        kept = value[item][tokens[item]][None, :, frames[item]]
        assert_close(path[item][mask[item]], original(kept, torch.ones_like(kept)).flatten())
    assert not path[~mask].any()


def test_a_masked_cell_is_barred():
    value = torch.tensor([[[0.0, 9.0, 0.0], [0.0, -1.0, 0.0]]])
    assert maximum_path(value, value != 9).tolist() == [[[1, 0, 0], [0, 1, 1]]]


@pytest.mark.parametrize("score", [torch.nan, torch.inf, -torch.inf])
def test_no_path_is_made_up(score):
    value = torch.randn(MASK.shape)
    value[3, 2] = score
    with pytest.raises(ValueError, match=r"`value`.* item 3"):
        maximum_path(value, MASK)


def test_bad_input():
    mask = MASK.clone()
    mask[3, :, 6:] = False
    with pytest.raises(ValueError, match="`mask` gives item 3 more tokens than frames"):
        maximum_path(torch.randn(MASK.shape), mask)
    with pytest.raises(RuntimeError, match="`mask`"):
        maximum_path(torch.randn(MASK.shape), MASK[:, 1:])
    with pytest.raises(ValueError, match="`value`"):
        maximum_path(torch.randn(4, 5), torch.ones(4, 5))
