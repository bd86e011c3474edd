"""Small calls of each kind of kernel, for the tests of PyTorch's and JAX's transforms."""

import numpy as np

RULES = "atoms a, b, c; rule F(a & !b); rule G(a -> F c)"
# Every kind of input: an array, a scalar that serves the batch, integers, and a shared array.
CHAIN = """
dp chain(x: [T, S], scale: real, skip: int[T], shared pair: [S, S]) {
  table v[T + 1, S] = 0
  for t in 0..T {
    for s in 0..S {
      v[t + 1, s] = scale * x[t, s] + max(v[t, r] + pair[r, s] - skip[t] * r for r in 0..S)
    }
  }
  return max(v[T, s] for s in 0..S)
}
"""


def chain_arguments(items=3, frames=4, seed=0):
    """The real inputs of `CHAIN`, its integers, and lengths."""
    random = np.random.default_rng(seed)
    reals = [random.normal(size=shape) for shape in [(items, frames, 2), (), (2, 2)]]
    lengths = np.r_[frames, random.integers(2, frames, items - 1)]
    return reals, random.integers(0, 2, (items, frames)), lengths
