"""`Layer.distribution`, against torch-struct and against a list of every tagging."""

from itertools import product

import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close
from torch_struct import TreeCRF

from ltlc import ArgumentError, CompileError
from ltlc.torch import CRF, Layer

pytestmark = pytest.mark.filterwarnings("ignore:.*arg_constraints")

CKY = Layer.example("cky")


def leaf(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def assert_same(ours, theirs, *leaves):
    """In value and in gradient."""
    weights = torch.rand_like(ours)
    both = [
        (it, torch.autograd.grad(it, leaves, weights, retain_graph=True)) for it in (ours, theirs)
    ]
    assert_close(*both)


def test_trees_as_torch_struct_has_them():
    spans = leaf(3, 5, 5, 2)
    others = leaf(3, 5, 5, 2)
    lengths = torch.tensor([5, 2, 4])
    ours, our_other = (CKY.distribution(x, lengths={"N": lengths}) for x in (spans, others))
    theirs, their_other = (TreeCRF(x, lengths) for x in (spans, others))
    assert_close(ours.marginals, theirs.marginals)
    assert_same(ours.entropy(), theirs.entropy, spans)
    assert_same(ours.cross_entropy(our_other), theirs.cross_entropy(their_other), spans, others)
    assert_same(ours.kl(our_other), theirs.kl(their_other), spans, others)
    assert_close(ours.topk(4).indicators, theirs.topk(4).detach())
    samples = ours.sample((2, 3))
    assert samples.shape == (2, 3, *spans.shape)
    assert_same(ours.log_prob(samples), theirs.log_prob(samples), spans)
    for item, indices in enumerate(ours.argmax.indices):
        assert_close(indices[indices[:, 0] >= 0], theirs.argmax[item].nonzero())


def test_samples_follow_the_generator_and_average_to_the_marginals():
    scores = [torch.randn(shape) for shape in [(2, 4, 3), (3, 3), (3,), (3,)]]
    chain = Layer.example("crf").distribution(*scores, lengths={"T": [4, 2]}, temperature=0.7)
    first, again = (chain.sample((4000,), generator=torch.Generator().manual_seed(1)) for _ in "ab")
    assert_close(first, again)
    assert not torch.equal(first["emit"], chain.sample((4000,), wrt="emit"))
    assert_close({name: x.mean(0) for name, x in first.items()}, chain.marginals, atol=0.06, rtol=0)
    assert_close(-chain.log_prob(first).mean(0), chain.entropy(), atol=0.1, rtol=0)


def test_argmax_tells_no_path_from_one_that_uses_no_cell():
    layer = Layer.from_source("dp f(x: [2], k: int) { return max(0 if k == 1, x[0], x[1]) }")
    x = torch.tensor([[-1.0, -2.0], [-torch.inf, -torch.inf], [1.0, 2.0]])
    choices = layer.distribution(x, [1, 0, 0])
    assert choices.argmax.found.tolist() == [True, False, True]
    assert choices.argmax.indices.tolist() == [[[-1]], [[-1]], [[1]]]
    assert choices.topk(5).found.tolist() == [3, 0, 2]
    assert choices.log_prob(choices.sample())[1] == -torch.inf
    assert layer.distribution(x[2], 0).argmax.indices.tolist() == [[1]]


def test_log_prob_where_the_program_is_not_linear():
    warp = Layer.example("series_dtw")

    def likeliest(x, y, tau):
        paths = warp.distribution(x, y, 9, temperature=tau)
        return paths.log_prob(paths.topk(3).indicators)

    def drawn(x, y, tau):
        paths = warp.distribution(x, y, 9, temperature=tau)
        return paths.log_prob(paths.sample((3,), generator=torch.Generator().manual_seed(0)))

    point = leaf(2, 2), leaf(2, 2), torch.tensor(3.0, dtype=torch.float64, requires_grad=True)
    assert_close(likeliest(*point).exp().sum().item(), 1.0)
    assert gradcheck(likeliest, point) and gradcheck(drawn, point)
    paths = warp.distribution(*point[:2], 9)
    with pytest.raises(ArgumentError, match="takes only what"):
        paths.log_prob({name: x.clone() for name, x in paths.sample().items()})


@pytest.mark.parametrize("term", ["x[i]", "x[i] + 1"])
def test_log_prob_is_minus_infinity_past_found(term):
    layer = Layer.from_source(f"dp f(x: [N]) {{ return max({term} for i in 0..N) }}")
    x = leaf(3)
    tau = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    choices = layer.distribution(x, temperature=tau)
    log_prob = choices.log_prob(choices.topk(5).indicators)
    assert log_prob[3:].tolist() == [-torch.inf] * 2
    assert_same(log_prob[:3], (x / tau).log_softmax(0).sort(descending=True).values, x, tau)


def test_full_lengths_are_no_lengths():
    spans = leaf(2, 3, 3, 2)
    full = CKY.distribution(spans, lengths={"N": [3, 3]})
    plain = CKY.distribution(spans)
    assert_close(torch.cat([full.kl(plain), plain.kl(full)]), spans.new_zeros(4))


def test_entropy_and_kl_compile_and_differentiate_temperatures():
    dtw = Layer.example("dtw")

    def loss(cost, other, tau, other_tau):
        paths = dtw.distribution(cost, temperature=tau)
        return paths.kl(dtw.distribution(other, temperature=other_tau))

    temperatures = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (0.5, 2.0)]
    assert gradcheck(loss, (leaf(2, 3, 3), leaf(2, 3, 3), *temperatures))
    compiled = torch.compile(
        lambda x: dtw.distribution(x).entropy(), backend="aot_eager", fullgraph=True
    )
    cost = leaf(2, 3, 3)
    assert_same(compiled(cost), dtw.distribution(cost).entropy(), cost)


def test_what_cannot_work_raises():
    spans = torch.randn(1, 3, 3, 2)
    trees = CKY.distribution(spans)
    with pytest.raises(CompileError, match=r"no path program(.|\n)*<source>:1:25"):
        Layer.from_source("dp f(x: [N]) { return 1+2*max(x[0], 0) }").distribution([1.0])
    with pytest.raises(CompileError, match="needs the smoothing `soft`"):
        Layer.example("cky", smoothing="sparse").distribution(spans).entropy()
    for smoothing in "hard", "sparse":
        with pytest.raises(CompileError, match="`log_prob` needs the smoothing `soft`"):
            Layer.example("cky", smoothing=smoothing).distribution(spans).log_prob(spans)
    with pytest.raises(MemoryError, match="ask for fewer"):
        trees.topk(10**9)
    with pytest.raises(ArgumentError, match="same program, `int` inputs and lengths"):
        trees.kl(CKY.distribution(spans, lengths={"N": [2]}))
    with pytest.raises(ArgumentError, match="must end in"):
        trees.log_prob(spans[0])


@pytest.mark.parametrize("batch_first", [False, True])
def test_a_crf_lists_its_taggings_in_order_and_sums_them_to_its_marginals(batch_first):
    crf = CRF(2, batch_first=batch_first).double()
    emissions = torch.randn(2, 4, 2, dtype=torch.float64)
    mask = torch.tensor([[True, False, True, True], [False, True, False, False]])

    def laid_out(tensor):
        return tensor if batch_first else tensor.transpose(0, 1)

    lists = crf.decode_nbest(laid_out(emissions), 9, laid_out(mask))
    assert [each[0][0] for each in lists] == crf.decode(laid_out(emissions), laid_out(mask))
    marginals = torch.zeros_like(emissions)
    for item, listed in enumerate(lists):
        kept = emissions[item, mask[item]]
        expected = [
            (list(tags), crf(laid_out(kept[None]), laid_out(torch.tensor([tags]))).item())
            for tags in product(range(2), repeat=len(kept))
        ]
        assert_close(listed, sorted(expected, key=lambda entry: -entry[1]))
        for tags, log_probability in expected:
            marginals[item, mask[item], tags] += torch.tensor(
                log_probability, dtype=torch.float64
            ).exp()
    assert_close(crf.marginals(laid_out(emissions), laid_out(mask)), laid_out(marginals))
