import pytest
import torch
from comparing import assert_same, gradient, leaf, real_steps
from torch.nn.functional import ctc_loss as original
from torch.testing import assert_close

from ltlc.torch.functional import ctc_loss

FRAMES = torch.tensor([30, 17, 5, 1, 22, 0])
LABELS = torch.tensor([8, 7, 0, 1, 3, 0])


def assert_matches(logits, *rest, **options):
    logp = logits.log_softmax(-1)
    assert_same(ctc_loss(logp, *rest, **options), original(logp, *rest, **options), logits)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("blank", [0, 2, 4])
def test_options(reduction, blank):
    targets = (blank + torch.randint(1, 4, (6, 9))) % 5
    assert_matches(leaf(31, 6, 5), targets, FRAMES, LABELS, blank, reduction)


@pytest.mark.parametrize(
    "form",
    [
        lambda t: (t[real_steps(LABELS, 9)], FRAMES, LABELS),
        lambda t: (t[real_steps(LABELS, 9)].int(), FRAMES.tolist(), tuple(LABELS.tolist())),
        lambda t: (t.where(real_steps(LABELS, 9), -100), FRAMES.int(), LABELS.short()),
        lambda t: (t.float(), FRAMES[:, None], LABELS[:, None]),
        lambda t: (t.byte(), list(FRAMES), list(LABELS)),
        lambda t: (torch.tensor([]), FRAMES, 0 * LABELS),
    ],
    ids=["concatenated", "lists", "padding", "floats and columns", "lists of tensors", "empty"],
)
def test_forms_of_argument(form):
    assert_matches(leaf(30, 6, 4), *form(torch.randint(1, 4, (6, 9))))


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("targets", [[1, 2, 2], [[1, 2, 2, 3]]])
def test_one_item_without_a_batch(reduction, targets):
    rest = torch.tensor(targets), torch.tensor(7), torch.tensor(3)
    assert_matches(leaf(8, 4), *rest, reduction=reduction)


def test_a_target_that_does_not_fit():
    logits = leaf(4, 3, 3)
    rest = torch.tensor([[1, 1, 1], [1, 2, 1], [2, 0, 0]]), [4, 4, 0], [3, 3, 1]
    assert_matches(logits, *rest, zero_infinity=True)
    losses = ctc_loss(logits.log_softmax(-1), *rest, reduction="none")
    assert losses.isposinf().tolist() == [True, False, True]
    assert gradient(losses, logits).abs().sum((0, 2)).sign().tolist() == [0, 1, 0]


def test_zero_infinity_does_not_hide_nan():
    logp = torch.full((3, 1, 2), torch.nan)
    assert ctc_loss(logp, torch.tensor([1]), [3], [1], zero_infinity=True).isnan()


def test_masked_classes_and_nan_padding_leave_the_gradient_finite():
    logp = torch.randn(6, 2, 4).log_softmax(-1)
    logp[2, :, 1] = -torch.inf
    logp[4:, 1] = torch.nan
    loss = ctc_loss(logp.requires_grad_(), torch.tensor([[1, 2], [2, 1]]), [6, 4], [2, 2])
    assert loss.isfinite() and gradient(loss, logp).isfinite().all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_summed_in_float32(dtype):
    logp = torch.randn(400, 2, 8).log_softmax(-1).to(dtype).requires_grad_()
    rest = torch.randint(1, 8, (2, 40)), [400, 300], [40, 30]
    loss = ctc_loss(logp, *rest)
    assert_close(loss, original(logp.double(), *rest).float())
    assert gradient(loss, logp).dtype == dtype


@pytest.mark.parametrize(
    "change",
    [
        {"reduction": "average"},
        {"blank": -1},
        {"blank": 4},
        {"blank": 1.0},
        {"log_probs": torch.zeros(1, 6, 2, 4)},
        {"log_probs": torch.zeros(6, 0, 4)},
        {"log_probs": torch.zeros(6, 2, 4, dtype=torch.int64)},
        {"targets": [[1, 2], [3, 1]]},
        {"targets": torch.ones(1, 2, 2, dtype=torch.int64)},
        {"targets": torch.ones(1, 2, dtype=torch.int64)},
        {"targets": torch.ones(4, dtype=torch.int64)},
        {"input_lengths": torch.tensor([7, 5])},
        {"input_lengths": torch.tensor([-1, 5])},
        {"input_lengths": torch.tensor([6])},
        {"input_lengths": torch.tensor([6.0, 5.0])},
        {"input_lengths": [6.0, 5.0]},
        {"input_lengths": None},
        {"target_lengths": torch.tensor([3, 1])},
        {"target_lengths": torch.tensor([-1, 1])},
    ],
    ids=lambda change: next(iter(change)),
)
def test_bad_input_raises_what_the_original_raises(change):
    arguments = {
        "log_probs": torch.zeros(6, 2, 4),
        "targets": torch.tensor([[1, 2], [3, 1]]),
        "input_lengths": torch.tensor([6, 5]),
        "target_lengths": torch.tensor([2, 1]),
    } | change
    with pytest.raises((TypeError, ValueError, RuntimeError)) as theirs:
        original(**arguments)
    with pytest.raises(theirs.type, match=f"`{next(iter(change))}"):
        ctc_loss(**arguments)


@pytest.mark.parametrize("label", [0, 4, -100])
def test_a_wrong_label_is_refused(label):
    with pytest.raises(RuntimeError, match=f"`targets` has {label} at position 1 of item 0"):
        ctc_loss(torch.zeros(6, 1, 4), torch.tensor([[1, label]]), [6], [2])
