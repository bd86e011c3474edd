"""Times the manual's recipes against their libraries, and what Python adds to a call."""

import statistics
import time
from collections.abc import Callable, Iterator

import numpy as np
import pages
import torch
from torch import Tensor
from torch_struct import CKY_CRF
from torchcrf import CRF
from tslearn.metrics import SoftDTW

import ltlc
import ltlc.torch

Work = Callable[[], object]


def seconds(*calls: Work) -> list[float]:
    """The median processor time of warm calls. They take turns of a tenth of a second."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(10):
        for call, taken in zip(calls, times, strict=True):
            call()
            stop = time.process_time() + 0.1
            while (start := time.process_time()) < stop:
                call()
                taken.append(time.process_time() - start)
    return [statistics.median(taken) for taken in times]


def differentiated(value: Callable[[], Tensor], *leaves: Tensor) -> Work:
    return lambda: torch.autograd.grad(value().sum(), leaves)


def comparisons() -> Iterator[tuple[str, Work, Work]]:
    recipes = pages.run(pages.ROOT / "docs" / "python.md")

    logp = torch.randn(400, 32, 32).log_softmax(-1).requires_grad_()
    ctc = logp, torch.randint(1, 32, (32, 80)), torch.full((32,), 400), torch.full((32,), 80)
    yield (
        "ctc_loss, 32 x 400 frames x 80 labels",
        differentiated(lambda: recipes["ctc_loss"](*ctc), logp),
        differentiated(lambda: torch.nn.functional.ctc_loss(*ctc), logp),
    )

    crf, emit = CRF(17, batch_first=True), torch.randn(32, 128, 17, requires_grad=True)
    words = emit, torch.randint(17, (32, 128)), torch.ones(32, 128, dtype=torch.bool)
    yield (
        "pytorch-crf, 32 x 128 words x 17 tags",
        differentiated(lambda: recipes["crf_log_likelihood"](crf, *words), emit, *crf.parameters()),
        differentiated(lambda: crf(*words), emit, *crf.parameters()),
    )

    for items, size in (32, 256), (1, 1024):
        yield f"tslearn, {items} x {size} x {size} costs", *warping(recipes["soft"], items, size)

    spans, lengths = torch.randn(16, 40, 40, 8, requires_grad=True), torch.full((16,), 40)
    yield (
        "torch-struct, 16 x 40 words x 8 labels",
        differentiated(lambda: recipes["tree_partition"](spans, lengths), spans),
        differentiated(lambda: CKY_CRF().sum(spans, lengths), spans),
    )


def warping(dtw: ltlc.torch.Layer, items: int, size: int) -> tuple[Work, Work]:
    cost = torch.randn(items, size, size).square().requires_grad_()

    def by_tslearn() -> None:
        for matrix in cost.numpy(force=True):
            solver = SoftDTW(matrix, gamma=1.0)
            solver.compute()
            solver.grad()

    return differentiated(lambda: dtw(cost).value, cost), by_tslearn


def smallest_calls() -> dict[str, Work]:
    """On one cell, the whole call is an upper bound on what Python adds."""
    plain, module = ltlc.Layer.example("dtw"), ltlc.torch.Layer.example("dtw")
    array, tensor = np.ones((1, 1, 1), np.float32), torch.ones(1, 1, 1)
    leaf = tensor.clone().requires_grad_()
    return {
        "NumPy, value": lambda: plain(array),
        "NumPy, value and gradient": lambda: plain.gradient(array),
        "PyTorch, value": lambda: module(tensor),
        "PyTorch, value, recorded for autograd": lambda: module(leaf),
        "PyTorch, path": lambda: module.path(leaf),
        "PyTorch, value and backward pass": differentiated(lambda: module(leaf).value, leaf),
        "the same around torch.exp, for scale": differentiated(leaf.exp, leaf),
    }


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for name, ours, theirs in comparisons():
        fast, slow = seconds(ours, theirs)
        print(
            f"{name:40} {fast * 1e3:7.2f} ms against {slow * 1e3:7.2f} ms: {slow / fast:.1f} times"
        )
    calls = smallest_calls()
    for name, taken in zip(calls, seconds(*calls.values()), strict=True):
        print(f"{name:40} {taken * 1e6:7.1f} us")


if __name__ == "__main__":
    main()
