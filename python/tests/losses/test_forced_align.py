import pytest
import torch
from comparing import gradient, real_steps
from torch.testing import assert_close
from torchaudio.functional import forced_align as original

from ltlc.torch.functional import forced_align

# The second is enough to be cut down to the classes in use.
VOCABULARIES = pytest.mark.parametrize("classes", [5, 300])


@VOCABULARIES
@pytest.mark.parametrize("blank", [0, 3])
@pytest.mark.parametrize("types", [(torch.float32, torch.int32), (torch.float64, torch.int64)])
def test_one_item(classes, blank, types):
    logp = torch.randn(1, 40, classes, dtype=types[0]).log_softmax(-1).requires_grad_()
    targets = torch.tensor([[1, 2, 2, 4, classes - 1, 1, 1]], dtype=types[1])
    ours = forced_align(logp, targets, blank=blank)
    theirs = original(logp, targets, blank=blank)
    assert_close(ours, theirs)
    assert_close(gradient(ours[1], logp), gradient(theirs[1], logp))


def test_ties_go_as_in_the_original():
    arguments = torch.zeros(1, 9, 4), torch.tensor([[1, 2, 2]])
    assert_close(forced_align(*arguments), original(*arguments))


@VOCABULARIES
def test_a_ragged_batch(classes):
    frames = torch.tensor([30, 3, 12, 7, 0, 20])
    labels = torch.tensor([6, 1, 4, 0, 0, 5])
    logp = torch.randn(6, 30, classes).where(real_steps(frames, 30)[..., None], torch.nan)
    targets = torch.randint(3, (6, 6)).where(real_steps(labels, 6), -100)
    best, scores = forced_align(logp, targets, frames, labels, blank=4)
    for item in 0, 1, 2, 5:
        alone = logp[None, item, : frames[item]], targets[None, item, : labels[item]]
        ours = best[None, item, : frames[item]], scores[None, item, : frames[item]]
        assert_close(ours, original(*alone, blank=4))
    padding = ~real_steps(frames, 30)
    assert (best[3] == 4).all() and (best[padding] == 4).all() and not scores[padding].any()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_finds_the_best_path(dtype):
    logp = torch.randn(1, 800, 6).log_softmax(-1).to(dtype)
    targets = torch.randint(1, 6, (1, 50))
    _, scores = forced_align(logp, targets)
    assert scores.dtype == dtype
    assert scores.double().sum() >= original(logp.double(), targets)[1].sum() - 1e-9


@VOCABULARIES
@pytest.mark.parametrize(
    "change",
    [
        {"targets": torch.tensor([[1, 0]])},
        {"targets": torch.tensor([[1, 300]])},
        {"targets": torch.tensor([[1, 1, 1]])},
        {"targets": torch.tensor([[1.0, 2.0]])},
        {"targets": torch.tensor([[1], [2]])},
        {"blank": -1},
        {"blank": 300},
        {"log_probs": torch.zeros(4, 5)},
        {"input_lengths": torch.tensor([5])},
        {"target_lengths": torch.tensor([3])},
    ],
    ids=lambda change: next(iter(change)),
)
def test_bad_input_raises_what_the_original_raises(classes, change):
    arguments = {
        "log_probs": torch.zeros(1, 4, classes),
        "targets": torch.tensor([[1, 2]]),
    } | change
    with pytest.raises((ValueError, RuntimeError)) as theirs:
        original(**arguments)
    with pytest.raises(theirs.type, match=f"`{next(iter(change))}"):
        forced_align(**arguments)


@VOCABULARIES
@pytest.mark.parametrize(
    ("score", "error"),
    [(torch.nan, ValueError), (torch.inf, ValueError), (-torch.inf, RuntimeError)],
)
def test_no_alignment_is_made_up(classes, score, error):
    logp = torch.zeros(2, 6, classes)
    logp[1, :, 2] = score
    with pytest.raises(error, match=r"`log_probs`.* item 1"):
        forced_align(logp, torch.tensor([[1, 2], [1, 2]]))
