"""Times one long item on one thread and on several, and prints a table.

python benches/peers/threads.py target/release/ltlc [THREADS]
"""

import sys

import numpy as np
from compare import bench, print_row
from workloads import BREAKFAST, Array, Workload, cookbook, mined

rng = np.random.default_rng(4)


def normal(*shape: int) -> Array:
    return rng.standard_normal(shape, dtype=np.float32)


def logits(atoms: int, frames: int) -> dict[str, Array]:
    holds = np.repeat(rng.integers(atoms, size=8), frames // 8) == np.arange(atoms)[:, None]
    return {"logits": 1.5 * normal(atoms, frames) - 6 + 12 * holds.astype("f4")}


def workloads() -> dict[str, Workload]:
    weights = rng.integers(1, 900, size=200)
    goods = {"worth": normal(200), "weight": weights, "capacity": np.array(100_000)}
    return {
        "DTW, 3,000 by 3,000": Workload(cookbook("dtw"), {"cost": normal(3000, 3000) ** 2}),
        "CKY, 300 words": Workload(cookbook("cky"), {"span": normal(300, 300, 8)}),
        "Breakfast's rules, 60,000 frames": Workload(mined(*BREAKFAST), logits(48, 60_000)),
        "2 nested rules, 60,000 frames": Workload(cookbook("nested"), logits(4, 60_000)),
        "a knapsack of 200 goods and capacity 100,000": Workload(cookbook("knapsack"), goods),
    }


def times(workload: Workload, engine: str, threads: str) -> list[float]:
    """The milliseconds on one thread, and how many times as fast the others are."""
    flags = [("--engine", engine, "--threads", count) for count in ("1", threads)]
    runs = [[bench(sys.argv[1], workload, *each)["seconds"] for each in flags] for _ in range(3)]
    one, many = np.min(runs, axis=0)
    return [1e3 * one, one / many]


if __name__ == "__main__":
    threads = sys.argv[2] if len(sys.argv) > 2 else "2"
    print_row(["one item", "`jit`, ms", "times as fast", "`native`, ms", "times as fast"])
    print_row(["---"] * 5)
    for name, workload in workloads().items():
        print_row([name, *times(workload, "jit", threads), *times(workload, "native", threads)])
