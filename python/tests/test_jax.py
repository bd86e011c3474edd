"""`ltlc.jax` under JAX's transforms, against NumPy's layers and finite differences."""

import pickle
import subprocess
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec
from jax.test_util import check_grads
from numpy.testing import assert_allclose
from programs import CHAIN, RULES, chain_arguments

import ltlc
from ltlc import ArgumentError, _native
from ltlc.jax import Layer, Rules

DTW = Layer.example("dtw")
LAYERS = Layer.from_source(CHAIN), Rules.from_source(RULES)
COST = np.random.default_rng(0).random((3, 4, 5), dtype=np.float32)


@pytest.fixture
def x64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def arguments(**options):
    reals, skip, lengths = chain_arguments(**options)
    return *reals, skip, lengths


def model(x, scale, pair, skip, lengths, layers=LAYERS):
    chain, rules = layers
    value = chain(x, scale, skip, pair=pair, lengths={"T": lengths}, temperature=0.7)
    return value, rules(jnp.concatenate([x, x[..., :1] ** 2], -1).swapaxes(-1, -2), lengths)


def loss(*given):
    return sum(jnp.sin(x).sum() for x in jax.tree.leaves(model(*given)))


def assert_same(ours, expected, tolerance=1e-9):
    for pair in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        assert pair[0].shape == pair[1].shape
        assert_allclose(*pair, rtol=tolerance, atol=tolerance)


@pytest.mark.oldest
def test_the_handler_agrees_with_xlas_header():
    lines = ['#include "xla/ffi/api/c_api.h"']
    lines += [f"static_assert({c} == {value});" for c, value in _native.xla_assumptions()]
    assert len(lines) > 30
    command = [
        "c++",
        "-std=c++17",
        "-fsyntax-only",
        "-w",
        f"-I{jax.ffi.include_dir()}",
        "-xc++",
        "-",
    ]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)


@pytest.mark.oldest
def test_xla_calls_the_kernel_itself():
    text = jax.jit(jax.vmap(jax.grad(lambda cost: DTW(cost).value))).lower(COST).as_text()
    assert text.count("custom_call @ltlc") == 1
    assert "callback" not in text and "while" not in text


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_the_numbers_are_numpys(x64, transform):
    expected = model(*arguments(), (ltlc.Layer.from_source(CHAIN), ltlc.Rules.from_source(RULES)))
    assert_same(transform(model)(*arguments()), expected)


def test_every_mode_to_second_order(x64):
    *reals, skip, lengths = arguments(items=2, frames=3)
    check_grads(jax.jit(lambda *reals: model(*reals, skip, lengths)), reals, order=2)


def test_hessians_in_every_order_of_modes(x64):
    given = arguments(items=2, frames=3)
    hessians = [
        jax.jit(outer(inner(loss, (0, 1, 2)), (0, 1, 2)))(*given)
        for outer, inner in product([jax.jacfwd, jax.jacrev], repeat=2)
    ]
    for other in hessians[1:]:
        assert_same(other, hessians[0])


@pytest.mark.parametrize("mapped", [(0, 3, 4), (1,), (2,)])
@pytest.mark.parametrize("wrt", [(0, 1), 2])
def test_vmap_is_a_loop(x64, mapped, wrt):
    function = jax.jit(jax.value_and_grad(loss, wrt))
    fixed = arguments()
    entries = [
        [other[at] if at in mapped else x for at, x in enumerate(fixed)]
        for other in (arguments(seed=seed) for seed in (1, 2))
    ]
    given = [
        np.stack([entry[at] for entry in entries], -1) if at in mapped else x
        for at, x in enumerate(fixed)
    ]
    results = jax.vmap(function, [-1 if at in mapped else None for at in range(5)])(*given)
    assert_same(results, jax.tree.map(lambda *xs: np.stack(xs), *(function(*e) for e in entries)))


@pytest.mark.oldest
def test_a_path_and_its_gradient_in_32_bits():
    expected = ltlc.Layer.example("dtw").second_order(
        COST, direction=COST, lengths={"N": [4, 1, 2]}
    )
    path, pull = jax.vjp(lambda cost: DTW.path(cost, lengths={"N": [4, 1, 2]}), COST)
    assert path.dtype == jnp.float32
    assert_same([path, *pull(COST)], [expected.gradients["cost"], expected.hvps["cost"]], 1e-5)


def test_half_precision_comes_back_as_it_came():
    cost = jnp.asarray(COST, jnp.bfloat16)
    assert_same(DTW(cost), DTW(cost.astype(jnp.float32)))
    assert DTW.path(cost).dtype == jax.grad(lambda c: DTW(c).value.sum())(cost).dtype == cost.dtype


@pytest.mark.oldest
def test_scan_remat_and_a_traced_temperature():
    @jax.checkpoint
    def step(total, temperature_and_cost):
        temperature, cost = temperature_and_cost
        return total + DTW(cost, temperature=temperature).value, None

    temperatures = np.float32([0.5, 1, 2])
    gradient = jax.grad(lambda costs: jax.lax.scan(step, 0.0, (temperatures, costs))[0])(COST)
    paths = [DTW.path(cost, temperature=t) for cost, t in zip(COST, temperatures, strict=True)]
    assert_same(gradient, np.stack(paths), 1e-6)


def test_shard_map_sums_a_shared_inputs_gradient_over_the_devices():
    layer = Layer.from_source(
        "dp f(x: [N], shared w: [N]) { return max(x[i] * w[i] for i in 0..N) }"
    )

    def value(x, w):
        return layer(x, w, temperature=0.5).value

    mesh = Mesh(jax.devices("cpu")[:2], "batch")
    assert mesh.size == 2
    split = PartitionSpec("batch")
    sharded = jax.shard_map(value, mesh=mesh, in_specs=(split, PartitionSpec()), out_specs=split)

    def derivatives(function):
        gradients = jax.grad(lambda x, w: function(x, w).sum(), (0, 1))
        point = jnp.asarray(COST[0]), jnp.asarray(COST[1, 0])
        return jax.tree.leaves(jax.jit(lambda: jax.jvp(gradients, point, point))())

    for found, expected in zip(derivatives(sharded), derivatives(value), strict=True):
        assert_allclose(found, expected, atol=1e-5)


def test_a_batch_that_is_split_along_an_explicit_axis():
    with jax.set_mesh(jax.make_mesh((2,), ("batch",), (jax.sharding.AxisType.Explicit,))):
        cost = jax.device_put(COST[:2], PartitionSpec("batch"))
        found = jax.grad(lambda cost: DTW(cost).value.sum())(cost)
    assert_allclose(found, DTW.path(COST[:2]), atol=1e-6)


def test_an_empty_batch_and_a_pickle():
    assert DTW.path(COST[:0]).shape == (0, 4, 5)
    with jax.disable_jit():
        assert_same(pickle.loads(pickle.dumps(DTW))(COST), DTW(COST))


@pytest.mark.parametrize(
    ("act", "kind", "message"),
    [
        (lambda: jax.jit(DTW)(COST[0, 0]), ArgumentError, r"`cost` has shape \[5\]"),
        (lambda: DTW(COST * 1j), ArgumentError, "`cost` takes reals"),
        (lambda: DTW(None), ArgumentError, "`cost` takes reals"),
        (lambda: DTW(COST, lengths={"N": [1.5, 1, 1]}), ArgumentError, "`N` takes integers"),
        (lambda: DTW(COST, lengths={"N": [2**32 + 1, 1, 1]}), ArgumentError, "does not fit"),
        (lambda: DTW(COST, lengths={"T": [1, 1, 1]}), ArgumentError, "no size `T`"),
        (lambda: DTW(COST, lengths={"N": [1, 9, 1]}), Exception, "`N` for item 1 is 9"),
        (lambda: DTW(COST, lengths={"N": [1, -1, 1]}), Exception, "integers from 0"),
        (lambda: Layer.example("ctc")(COST[0], [7]), Exception, "out of range"),
        (lambda: jax.hessian(DTW.path)(COST[0]), NotImplementedError, "differentiable twice"),
    ],
)
@pytest.mark.oldest
def test_what_cannot_work_raises(act, kind, message):
    with pytest.raises(kind, match=message):
        jax.block_until_ready(act())
