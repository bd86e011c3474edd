import pytest
import torch
from comparing import assert_same, gradient, leaf, real_steps
from torch.testing import assert_close
from torchaudio.functional import rnnt_loss as original

from ltlc.torch._losses import rnnt
from ltlc.torch.functional import rnnt_loss

TARGETS = torch.tensor([[1, 2, 2], [3, 1, 0], [0, 0, 0]], dtype=torch.int32)
FRAMES = torch.tensor([7, 1, 4], dtype=torch.int32)
LABELS = torch.tensor([3, 2, 0], dtype=torch.int32)
REST = TARGETS, FRAMES, LABELS


def raw_logits(dtype=torch.float32):
    return (2 * torch.randn(3, 7, 4, 6) + 5).to(dtype).requires_grad_()


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("blank", "clamp"), [(-1, -1), (0, 0), (-2, 0.1)])
def test_options(reduction, fused, blank, clamp):
    logits = raw_logits()
    arguments = logits if fused else logits.log_softmax(-1), *REST, blank, clamp, reduction, fused
    assert_same(rnnt_loss(*arguments), original(*arguments), logits, tolerance=1e-4)


@pytest.mark.parametrize("size", [1, 3 * 24, 2 * 7 * 24], ids=["a frame", "frames", "items"])
def test_any_chunks_cover_the_logits(monkeypatch, size):
    monkeypatch.setattr(rnnt, "CPU_CHUNK", size)
    logits = raw_logits()
    both = (f(logits, *REST, clamp=0.2, reduction="none") for f in (rnnt_loss, original))
    assert_same(*both, logits, tolerance=1e-4)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16])
def test_lengths_of_a_narrow_type(dtype):
    logits = leaf(1, 2, 256, 3)
    targets = torch.randint(2, (1, 255))
    found = rnnt_loss(logits, targets, *torch.tensor([[2], [255]], dtype=dtype))
    assert_same(found, rnnt_loss(logits, targets, [2], [255]), logits)


@pytest.mark.parametrize("fused", [True, False])
def test_the_jacobian_has_each_items_gradient(fused):
    def losses(logits):
        return rnnt_loss(logits, *REST, reduction="none", fused_log_softmax=fused)

    logits = raw_logits()
    assert_close(torch.func.jacrev(losses)(logits).sum(0), gradient(losses(logits), logits))


def test_padding_may_hold_anything():
    logits = raw_logits()
    real = real_steps(FRAMES, 7)[:, :, None] & real_steps(LABELS + 1, 4)[:, None]
    spoiled = logits.detach().where(real[..., None], torch.nan).requires_grad_()
    targets = TARGETS.long().where(real_steps(LABELS, 3), -100)
    ours = rnnt_loss(spoiled, targets, FRAMES.tolist(), LABELS.long())
    theirs = original(logits, *REST)
    assert_close(ours, theirs)
    assert_close(gradient(ours, spoiled), gradient(theirs, logits), atol=1e-5, rtol=1e-4)


def test_an_overflow_reaches_the_gradient():
    """`GradScaler` skips a step only if it does."""
    logits = raw_logits(torch.float16)
    logits.data[0, 2, 1, 4] = torch.inf
    losses = rnnt_loss(logits, *REST, reduction="none")
    assert losses.isfinite().tolist() == [False, True, True]
    assert gradient(losses, logits).flatten(1).isfinite().all(1).tolist() == [False, True, True]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_summed_in_float32(dtype):
    logits = raw_logits(dtype)
    ours = rnnt_loss(logits, *REST)
    theirs = original(logits.float(), *REST)
    assert_close(ours, theirs)
    assert_close(gradient(ours, logits), gradient(theirs, logits))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_nothing_as_large_as_the_logits_is_made_but_their_gradient(dtype):
    logits = leaf(2, 100, 11, 1024, dtype=dtype)
    with torch.profiler.profile(profile_memory=True) as profile:
        rnnt_loss(logits, torch.ones(2, 10, dtype=torch.int32), [100, 90], [10, 9]).backward()
    sizes = [event.self_cpu_memory_usage for event in profile.events()]
    assert [size for size in sizes if size > logits.nbytes / 2] == [logits.nbytes]


@pytest.mark.parametrize(
    "change",
    [
        {"reduction": "average"},
        {"blank": 6},
        {"blank": -7},
        {"logits": torch.zeros(7, 4, 6)},
        {"logits": torch.zeros(3, 7, 4, 6, dtype=torch.int32)},
        {"logits": torch.zeros(3, 7, 3, 6)},
        {"targets": TARGETS[:2]},
        {"targets": TARGETS.flatten()},
        {"targets": TARGETS.float()},
        {"logit_lengths": FRAMES + 1},
        {"logit_lengths": FRAMES[:2]},
        {"logit_lengths": FRAMES.float()},
        {"target_lengths": LABELS + 1},
        {"target_lengths": LABELS - 1},
    ],
    ids=lambda change: next(iter(change)),
)
def test_bad_input_raises_what_the_original_raises(change):
    names = "logits", "targets", "logit_lengths", "target_lengths"
    arguments = dict(zip(names, [raw_logits(), *REST], strict=True)) | change
    with pytest.raises((ValueError, RuntimeError)) as theirs:
        original(**arguments)
    with pytest.raises(theirs.type, match=f"`{next(iter(change))}"):
        rnnt_loss(**arguments)


@pytest.mark.parametrize("label", [5, 6, -1])
def test_a_wrong_label_is_refused(label):
    with pytest.raises(RuntimeError, match=f"`targets` has {label} at position 1 of item 0"):
        rnnt_loss(torch.zeros(1, 4, 3, 6), torch.tensor([[1, label]]), [4], [2])
