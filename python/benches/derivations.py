"""Times entropy, the k best and samples beside ltlc's own plain calls, and beside torch-struct."""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_struct import LinearChainCRF, TreeCRF

from ltlc.torch import Layer

K = 10
# Each timing is the median of at least this many calls, over at least this many seconds.
CALLS = 3
SECONDS = 0.15


@dataclass
class Workload:
    example: str
    shapes: list[tuple[int, ...]]
    # torch-struct's distribution over the same scores.
    peer: Callable[[Tensor], LinearChainCRF | TreeCRF] | None = None


WORKLOADS = {
    "chain": Workload("viterbi", [(16, 50, 32, 32)], LinearChainCRF),
    "cky": Workload("cky", [(16, 32, 32, 16)], TreeCRF),
    "crf": Workload("crf", [(16, 100, 32), (32, 32), (32,), (32,)]),
    "dtw": Workload("dtw", [(16, 256, 256)]),
}


def milliseconds(call: Callable[[], object]) -> float:
    call()
    times: list[float] = []
    while len(times) < CALLS or sum(times) < SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def rows(work: Workload, with_peer: bool) -> Iterator[tuple[str, float, float, float | None]]:
    """What is timed, its time, that of what it is measured by, and torch-struct's."""
    inputs = [torch.randn(shape) for shape in work.shapes]
    soft = Layer.example(work.example)
    hard = Layer.example(work.example, smoothing="hard")
    ours = soft.distribution(*inputs)
    gradient = milliseconds(lambda: soft.path(*inputs))
    best_path = milliseconds(lambda: hard.path(*inputs))

    def theirs(call: Callable[[LinearChainCRF | TreeCRF], object]) -> float | None:
        peer = work.peer
        return milliseconds(lambda: call(peer(inputs[0]))) if peer and with_peer else None

    yield "entropy", milliseconds(ours.entropy), gradient, theirs(lambda it: it.entropy)
    yield "argmax", milliseconds(lambda: ours.argmax), best_path, theirs(lambda it: it.argmax)
    yield f"{K} best", milliseconds(lambda: ours.topk(K)), best_path, theirs(lambda it: it.topk(K))
    one = milliseconds(lambda: ours.sample((1,)))
    many = milliseconds(lambda: ours.sample((K,)))
    yield "1 sample", one, gradient, theirs(lambda it: it.sample((1,)))
    yield f"{K} samples", many, gradient, theirs(lambda it: it.sample((K,)))
    yield "each further sample", (many - one) / (K - 1), gradient, None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=WORKLOADS, action="append", help="default: all")
    parser.add_argument("--no-peer", action="store_true", help="leave out torch-struct")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*arg_constraints")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"{'':28}{'ms':>9}{'x plain':>9}{'torch-struct':>14}{'x faster':>10}")
    for name in args.only or WORKLOADS:
        for what, own, plain, peer in rows(WORKLOADS[name], not args.no_peer):
            beside = f"{peer:14.1f}{peer / own:10.0f}" if peer else ""
            print(f"{name:7}{what:21}{own:9.2f}{own / plain:9.2f}{beside}", flush=True)


if __name__ == "__main__":
    main()
