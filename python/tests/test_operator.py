"""Under each of PyTorch's transforms, a layer gives what it gives eagerly."""

import subprocess
import sys

import pytest
import torch
from programs import CHAIN, RULES, chain_arguments
from torch import func, nn
from torch.autograd import forward_ad, functional, grad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils import _pytree
from torch.utils.checkpoint import checkpoint

import ltlc
from ltlc import ArgumentError, CheckError
from ltlc.torch import Layer, Rules

DTW = Layer.example("dtw")
REALS = (0, 1, 2)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.chain = Layer.from_source(CHAIN)
        self.rules = Rules.from_source(RULES)

    def forward(self, x, scale, pair, skip, lengths):
        value = self.chain(x, scale, skip, pair=pair, lengths={"T": lengths}, temperature=0.7)
        logits = torch.cat([x, x[..., :1] ** 2], -1).mT
        return value, self.rules(logits, lengths)


MODEL = Model()


def arguments(**options):
    reals, skip, lengths = chain_arguments(**options)
    return tuple(map(torch.tensor, (*reals, skip, lengths)))


def trainable(**options):
    return tuple(x.requires_grad_(x.is_floating_point()) for x in arguments(**options))


def total(results):
    return sum(x.sin().sum() for x in _pytree.tree_leaves(results))


def loss(*given):
    return total(MODEL(*given))


def paths(x, scale, pair, skip, lengths):
    return tuple(
        MODEL.chain.path(x, scale, skip, pair, wrt=wrt, lengths={"T": lengths})
        for wrt in ("x", "scale", "pair")
    )


def assert_same_with_gradients(ours, reference, given):
    both = [
        (results, grad(total(results), given[:3])) for results in (ours(*given), reference(*given))
    ]
    assert_close(*map(_pytree.tree_leaves, both))


@pytest.mark.oldest
def test_results_are_named_tuples_of_tensors():
    value, rules = MODEL(*arguments())
    assert isinstance(value, ltlc.LayerOutputs) and value._fields == ("value",)
    assert rules._fields == ("rules", "score", "loss", "mean_loss")
    assert [type(leaf) for leaf in _pytree.tree_leaves((value, rules))] == 5 * [torch.Tensor]


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.oldest
def test_checkpointing_a_module_keeps_the_gradient(reentrant):
    logits = torch.randn(2, 3, 5, requires_grad=True)
    *_, mean_loss = checkpoint(MODEL.rules, logits, use_reentrant=reentrant)
    (mean_loss.sum() + 0 * logits.sum()).backward()
    assert_close(logits.grad, grad(MODEL.rules(logits).mean_loss.sum(), logits)[0])


@pytest.mark.parametrize(
    "transform",
    [
        lambda f, given: make_fx(f)(*given),
        lambda f, given: make_fx(f, tracing_mode="symbolic")(*given),
        lambda f, given: make_fx(func.functionalize(f))(*given),
        lambda f, given: torch.export.export(f, given).module(),
    ],
    ids=["make_fx", "symbolic", "functionalize", "export"],
)
@pytest.mark.parametrize("example", [arguments, trainable])
@pytest.mark.oldest
def test_a_graph_follows_its_inputs(transform, example):
    assert_same_with_gradients(transform(MODEL, example()), MODEL, trainable(seed=1))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_compiled_graph_serves_every_size(backend):
    def model(*given):
        return MODEL(*given), paths(*given)

    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for items, frames in (3, 4), (5, 7):
            assert_same_with_gradients(compiled, model, trainable(items=items, frames=frames))


@pytest.mark.oldest
def test_compiling_plain_numbers_and_lists():
    banded = Layer.example("banded_dtw")

    def value(x, temperature):
        inputs = {"x": x, "y": [[[0.1], [0.7]]] * 2, "band": 3}
        return banded(inputs, lengths={"N": [2, x.shape[1]]}, temperature=temperature).value

    compiled = torch.compile(value, fullgraph=True, dynamic=True, backend="aot_eager")
    for frames, temperature in (4, 0.5), (5, 2.0):
        x = torch.rand(2, frames, 1)
        assert_close(compiled(x, temperature), value(x, temperature))


def test_compiling_a_functional_transform():
    per_item = func.vmap(func.grad(lambda cost: DTW(cost).value))
    cost = torch.rand(3, 4, 5)
    assert_close(torch.compile(per_item, fullgraph=True, backend="aot_eager")(cost), DTW.path(cost))


def test_an_exported_program_runs_in_a_new_process(tmp_path):
    items = torch.export.Dim("items")
    frames = torch.export.Dim("frames")
    dynamic = {0: items, 1: frames}, None, None, {0: items, 1: frames}, {0: items}
    program = torch.export.export(MODEL, arguments(), dynamic_shapes=dynamic)
    torch.export.save(program, tmp_path / "model.pt2")
    given = arguments(items=5, frames=7)
    torch.save(given, tmp_path / "given.pt")
    script = """
import torch, ltlc.torch
value, rules = torch.export.load("model.pt2").module()(*torch.load("given.pt"))
torch.save([value.value, rules.mean_loss], "results.pt")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    value, rules = MODEL(*given)
    assert_close(torch.load(tmp_path / "results.pt"), [value.value, rules.mean_loss])


def test_opcheck():
    """Of every call that a loss, its gradient and its second derivative make."""

    def second(*given):
        first = grad(loss(*given), given[:3], create_graph=True)
        return grad(total(first), given[:3])

    calls = []

    class Recorder(torch.fx.Interpreter):
        def call_function(self, target, args, kwargs):
            if target is torch.ops.ltlc.run.default:
                calls.append(args)
            return super().call_function(target, args, kwargs)

    Recorder(make_fx(second)(*trainable())).run(*arguments())
    roles = {wanted.partition(".")[0] for *_, wanted in calls}
    assert roles == {"output", "gradient", "hvp"}
    for operands, kernel, given, wanted in calls:
        operands = [
            x.clone().requires_grad_(slot == "input.x" and "hvp" not in wanted)
            for slot, x in zip(given.split(), operands, strict=True)
        ]
        torch.library.opcheck(torch.ops.ltlc.run.default, (operands, kernel, given, wanted))


@pytest.mark.parametrize("mapped", [(0,), (1,), (2,), (3,), (4,), (0, 1, 3, 4), (0, 1, 2, 3, 4)])
@pytest.mark.parametrize("function", [MODEL, paths, func.grad(loss, (0, 1)), func.grad(loss, 2)])
def test_vmap_is_a_loop(function, mapped):
    fixed = arguments()
    entries = [
        [other[at] if at in mapped else x for at, x in enumerate(fixed)]
        for other in (arguments(seed=seed) for seed in (1, 2))
    ]
    given = [
        torch.stack([entry[at] for entry in entries], -1) if at in mapped else x
        for at, x in enumerate(fixed)
    ]
    results = func.vmap(function, tuple(-1 if at in mapped else None for at in range(5)))(*given)
    expected = zip(*(_pytree.tree_leaves(function(*entry)) for entry in entries), strict=True)
    assert_close(_pytree.tree_leaves(results), [torch.stack(column) for column in expected])


@pytest.mark.oldest
def test_nested_vmap_makes_one_call():
    cost = torch.rand(2, 3, 4, 5, requires_grad=True)
    lengths = torch.tensor([[4, 1, 2], [3, 3, 4]])
    nested = func.vmap(func.vmap(lambda cost, n: DTW(cost, lengths={"N": n}).value))
    expected = DTW.path(cost.flatten(0, 1), lengths={"N": lengths.flatten()})
    assert_close(grad(nested(cost, lengths).sum(), cost)[0].flatten(0, 1), expected)
    targets = [node.target for node in make_fx(nested)(cost, lengths).graph.nodes]
    assert targets.count(torch.ops.ltlc.run.default) == 1


def test_vmap_over_temperatures():
    cost = torch.rand(4, 5)
    temperatures = torch.tensor([0.5, 2.0])
    values = func.vmap(lambda t: DTW(cost, temperature=t).value)(temperatures)
    assert_close(values, torch.stack([DTW(cost, temperature=t).value for t in (0.5, 2.0)]))


@pytest.mark.oldest
def test_every_mode_against_finite_differences():
    given = trainable(items=2, frames=3)

    def outputs(*given):
        return tuple(_pytree.tree_leaves(MODEL(*given)))

    modes = {"check_batched_grad": True}
    forward = {"check_forward_ad": True, "check_batched_forward_grad": True}
    assert gradcheck(outputs, given, **modes, **forward)
    assert gradcheck(paths, given, **modes, **forward)
    assert gradgradcheck(outputs, given, **modes, check_fwd_over_rev=True)


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("wrt", [(0,), REALS])
@pytest.mark.oldest
def test_hessians_in_every_order_of_modes(outer, inner, wrt):
    given = arguments(items=2, frames=3)
    rest = given[len(wrt) :]
    expected = functional.hessian(lambda *reals: loss(*reals, *rest), given[: len(wrt)])
    assert_close(outer(inner(loss, wrt), wrt)(*given), expected)


@pytest.mark.oldest
def test_autograds_own_functions():
    cost = torch.rand(3, 4, dtype=torch.float64)
    direction = torch.rand_like(cost)

    def value(cost):
        return DTW(cost).value.square()

    hessian = functional.hessian(value, cost)
    assert_close(functional.hessian(value, cost, vectorize=True), hessian)
    assert_close(functional.hvp(value, cost, direction)[1], (hessian * direction).sum((2, 3)))
    assert_close(functional.jvp(value, cost, direction), func.jvp(value, (cost,), (direction,)))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_dual_tensors(mode):
    cost, direction = torch.rand(2, 3, 4)
    with forward_ad.dual_level(), mode():
        tangent = forward_ad.unpack_dual(DTW(forward_ad.make_dual(cost, direction)).value).tangent
    assert_close(tangent, (DTW.path(cost) * direction).sum())


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
def test_a_third_derivative_raises(outer, inner):
    for second in inner(DTW.path), inner(func.jacfwd(lambda cost: DTW(cost).value)):
        with pytest.raises(RuntimeError, match="differentiable twice"):
            outer(second)(torch.rand(2, 2))


@pytest.mark.oldest
def test_tensors_that_hold_no_plain_numbers():
    """The gradient of `sgn` is a ZeroTensor, which has no memory, and a conjugate's is lazy."""
    cost = torch.rand(3, 4, 5, requires_grad=True)
    for result in DTW(cost).value, DTW.path(cost):
        assert not grad(result.sgn().sum(), cost)[0].any()
    negated = torch.complex(cost, cost).conj().imag
    assert negated.is_neg()
    assert_close(DTW(negated).value, DTW(-cost).value)


@pytest.mark.oldest
@pytest.mark.parametrize("shape", [(3, 4, 5), (1, 1), (0, 4, 5)])
def test_an_inputs_storage_can_still_be_freed(shape):
    cost = torch.rand(shape, requires_grad=True)
    DTW(cost).value.sum().backward()
    assert_close(cost.grad, DTW.path(cost))
    assert cost.untyped_storage().resize_(0).nbytes() == 0


@pytest.mark.oldest
def test_meta_tensors():
    given = [x.detach().to("meta").requires_grad_(x.requires_grad) for x in trainable()]
    results = MODEL(*given), paths(*given), grad(loss(*given), given[:3])
    expected = MODEL(*arguments()), paths(*arguments()), arguments()[:3]
    assert_close(results, _pytree.tree_map(lambda x: x.to("meta"), expected))
    with pytest.raises(ArgumentError, match=r"`cost` has shape \[3\]"):
        DTW(torch.empty(3, device="meta"))


def test_a_compiled_graph_still_checks():
    ctc = torch.compile(Layer.example("ctc"), fullgraph=True, backend="aot_eager")
    with pytest.raises(CheckError, match="out of range"):
        ctc(torch.zeros(4, 3), torch.tensor([7]))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.oldest
def test_a_backward_pass_reads_the_tape(compiled):
    """It does not compute the forward pass again, which would see the new costs."""
    layer = torch.compile(DTW, fullgraph=True, backend="aot_eager") if compiled else DTW
    cost = torch.rand(4, 5, requires_grad=True)
    expected = DTW.path(cost)
    value = layer(cost).value
    cost.data.zero_()
    assert_close(grad(value, cost)[0], expected)
