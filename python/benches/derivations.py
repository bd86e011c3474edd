"""Times entropy, the k best and samples beside ltlc's own plain calls, and beside torch-struct."""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch_struct import LinearChainCRF, TreeCRF

from ltlc.torch import Layer

K = 10
Timer = Callable[[Callable[[], object]], float]


@dataclass
class Workload:
    example: str
    shapes: list[tuple[int, ...]]
    # torch-struct's distribution over the same scores.
    peer: Callable[[Tensor], LinearChainCRF | TreeCRF] | None = None


WORKLOADS = {
    "chain": Workload("viterbi", [(16, 32, 12, 12)], LinearChainCRF),
    "cky": Workload("cky", [(16, 32, 32, 16)], TreeCRF),
    "crf": Workload("crf", [(16, 100, 32), (32, 32), (32,), (32,)]),
    "dtw": Workload("dtw", [(16, 256, 256)]),
}


def milliseconds(seconds: float, call: Callable[[], object]) -> float:
    """The median of warm calls."""
    call()
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def rows(work: Workload, timed: Timer) -> Iterator[tuple[str, float, float, float | None]]:
    """What is timed, its time, that of what it is measured by, and torch-struct's."""
    inputs = [torch.randn(shape) for shape in work.shapes]
    soft = Layer.example(work.example)
    hard = Layer.example(work.example, smoothing="hard")
    ours = soft.distribution(*inputs)
    if work.peer:
        torch.testing.assert_close(ours.entropy(), work.peer(inputs[0]).entropy, rtol=1e-3, atol=0)
    gradient = timed(lambda: soft.path(*inputs))
    best_path = timed(lambda: hard.path(*inputs))

    def theirs(call: Callable[[LinearChainCRF | TreeCRF], object]) -> float | None:
        peer = work.peer
        return timed(lambda: call(peer(inputs[0]))) if peer else None

    yield "entropy", timed(ours.entropy), gradient, theirs(lambda it: it.entropy)
    yield "argmax", timed(lambda: ours.argmax), best_path, theirs(lambda it: it.argmax)
    yield f"{K} best", timed(lambda: ours.topk(K)), best_path, theirs(lambda it: it.topk(K))
    one = timed(lambda: ours.sample((1,)))
    many = timed(lambda: ours.sample((K,)))
    yield "1 sample", one, gradient, theirs(lambda it: it.sample((1,)))
    yield f"{K} samples", many, gradient, theirs(lambda it: it.sample((K,)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=WORKLOADS, action="append", help="default: all")
    parser.add_argument("--seconds", type=float, default=0.15, help="for each timing, at least")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*arg_constraints")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print("| program | call | ms | times the plain call | torch-struct, ms | times as fast |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in args.only or WORKLOADS:
        for what, own, plain, peer in rows(WORKLOADS[name], partial(milliseconds, args.seconds)):
            beside = f"{peer:.0f} | {peer / own:.0f}" if peer else " | "
            print(f"| {name} | {what} | {own:.2f} | {own / plain:.2f} | {beside} |", flush=True)


if __name__ == "__main__":
    main()
