import pysdtw
import pytest
import torch
from comparing import assert_same, gradient, leaf, real_steps
from torch.nn.utils.rnn import pack_padded_sequence
from torch.testing import assert_close
from tslearn.metrics import SoftDTWLossPyTorch

from ltlc.torch.functional import soft_dtw

# The costs of the second come from a matrix product.
FEATURES = pytest.mark.parametrize("features", [2, 40])


@pytest.mark.parametrize("steps", [(12, 7), (7, 12), (9, 9)])
@pytest.mark.parametrize("band", [None, 0, 2])
@pytest.mark.parametrize(("gamma", "normalize"), [(1.0, False), (0.25, True)])
def test_options_of_tslearn(steps, band, gamma, normalize):
    x = leaf(3, steps[0], 2)
    y = leaf(3, steps[1], 2)
    theirs = SoftDTWLossPyTorch(gamma, normalize, sakoe_chiba_radius=band)(x, y)
    assert_same(soft_dtw(x, y, gamma, band=band, normalize=normalize), theirs, x, y)


def test_packed_sequences_of_pysdtw():
    x = leaf(3, 8, 2, dtype=torch.float32)
    y = leaf(3, 6, 2, dtype=torch.float32)
    packed = [pack_padded_sequence(*each, True, False) for each in ((x, [3, 8, 5]), (y, [6, 2, 4]))]
    theirs = pysdtw.SoftDTW(0.5, use_cuda=False)(*packed)
    assert_same(soft_dtw(*packed, 0.5), theirs, x, y, tolerance=1e-4)


@FEATURES
@pytest.mark.parametrize("options", [{}, {"normalize": True}, {"band": 1}])
def test_padding_may_hold_anything(features, options):
    lengths = [8, 1, 5], torch.tensor([3, 6, 6])
    x = torch.randn(3, 8, features).where(real_steps(lengths[0], 8)[..., None], torch.nan)
    y = torch.randn(3, 6, features).where(real_steps(lengths[1], 6)[..., None], torch.inf)
    leaves = x.requires_grad_(), y.requires_grad_()
    alone = [
        soft_dtw(x[None, item, :n].double(), y[None, item, :m].double(), **options)
        for item, (n, m) in enumerate(zip(*lengths, strict=True))
    ]
    assert_same(
        soft_dtw(x, y, lengths=lengths, **options), torch.cat(alone), *leaves, tolerance=1e-4
    )


@FEATURES
@pytest.mark.parametrize(("offset", "drift"), [(1e3, 0), (1e6, 0), (0, 300)])
def test_series_far_from_zero(features, offset, drift):
    trend = offset + drift * torch.arange(20.0)[:, None]
    x = (torch.randn(2, 20, features) + trend).requires_grad_()
    y = torch.randn(2, 20, features) + trend
    ours = soft_dtw(x, y, 0.5)
    theirs = SoftDTWLossPyTorch(0.5)(x.double(), y.double())
    assert_close(ours, theirs.float(), rtol=1e-5, atol=0)
    assert_close(gradient(ours, x), gradient(theirs, x), rtol=1e-4, atol=1e-4)


@FEATURES
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.int64])
def test_other_types_are_summed_in_float32(features, dtype):
    x, y = (30 * torch.randn(2, 2, 50, features)).to(dtype)
    expected = SoftDTWLossPyTorch()(x.double(), y.double()).float()
    assert_close(soft_dtw(x, y), expected, rtol=1e-5, atol=0)


@FEATURES
def test_the_divergence_of_a_series_from_itself_is_zero(features):
    x = torch.randn(2, 9, features)
    assert not soft_dtw(x, x, normalize=True).any()


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"x": torch.zeros(4, 2)}, ValueError),
        ({"y": torch.zeros(3, 5, 2)}, AssertionError),
        ({"y": torch.zeros(2, 5, 3)}, AssertionError),
        ({"gamma": 0}, ValueError),
        ({"gamma": torch.nan}, ValueError),
        ({"band": -1}, ValueError),
        ({"band": 0.5}, ValueError),
        ({"lengths": ([4, 5], None)}, ValueError),
        ({"lengths": (None, [5, -1])}, ValueError),
        ({"lengths": [4, 3]}, ValueError),
        ({"lengths": torch.ones(2, 2, dtype=torch.int64)}, TypeError),
    ],
)
def test_bad_input(change, error):
    with pytest.raises(error, match=f"`{next(iter(change))}"):
        soft_dtw(**{"x": torch.zeros(2, 4, 2), "y": torch.zeros(2, 5, 2)} | change)
