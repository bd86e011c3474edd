"""Times the gradient of one long item on one thread, and gives its memory.

python benches/peers/memory.py target/release/ltlc [band] [checkpoints] [growth] [hour]

The memory is the peak of the process and its children, so a first run shows the C compiler's.
"""

import sys
import tempfile
import time
import timeit
from collections.abc import Iterator

import numpy as np
from compare import bench, launch, print_row
from workloads import Array, Workload, cookbook

Rows = Iterator[list[str | float]]
HARD = ("--smoothing", "hard")
rng = np.random.default_rng(4)


def normal(*shape: int) -> Array:
    return rng.standard_normal(shape, dtype="f4")


def job(name: str, *flags: str, hvp: bool = False, **inputs: Array) -> Workload:
    return Workload(cookbook(name), inputs, ("--threads", "1", *flags), hvp)


def banded(points: int, *flags: str) -> Workload:
    return job("banded_dtw", "band=100", *flags, x=normal(points, 1), y=normal(points, 1))


def alignment(frames: int, labels: int, *flags: str) -> Workload:
    logp = np.log(rng.dirichlet(np.ones(28), frames)).astype("f4")
    return job("ctc", *flags, logp=logp, target=rng.integers(1, 28, labels))


def crf(words: int, tags: int, *flags: str) -> Workload:
    ends = {"first": normal(tags), "last": normal(tags)}
    return job("crf", *flags, emit=normal(words, tags), trans=normal(tags, tags), **ends)


def band(ltlc: str) -> Rows:
    """The ratio is dtaidistance's time over ltlc's."""
    from dtaidistance import dtw

    workload = banded(1_000_000, *HARD)
    x, y = (series[:, 0].astype("f8") for series in workload.inputs.values())
    peer = min(timeit.repeat(lambda: dtw.warping_path_fast(x, y, window=101), number=1, repeat=3))
    for engine in ("jit", "native"):
        ours = bench(ltlc, workload, "--engine", engine)
        name = f"banded DTW and its path on `{engine}`; dtaidistance takes {peer:.3g} s"
        yield [name, ours["seconds"], ours["mib"], peer / ours["seconds"]]


def checkpoints(ltlc: str) -> Rows:
    """The ratio is to the time with no limit."""
    jobs = {
        "CTC, 6,000 frames and 1,400 labels": alignment(6000, 1400),
        "its best path": alignment(6000, 1400, *HARD),
        "DTW, 3,000 x 3,000": job("dtw", cost=normal(3000, 3000)),
        "its second order, 1,500 x 1,500": job("dtw", hvp=True, cost=normal(1500, 1500)),
        "banded soft DTW, 30,000 points": banded(30_000),
        "a CRF, 30,000 words and 32 tags": crf(30_000, 32),
    }
    limits = ["16M", "4M", "16M", "16M", "4M", "1M"]
    for (name, workload), limit in zip(jobs.items(), limits, strict=True):
        whole, lean = (bench(ltlc, workload, "--max-memory", it) for it in ("8G", limit))
        name = f"{name}, under {limit}; with no limit, {whole['mib']:.0f} MiB"
        yield [name, lean["seconds"], lean["mib"], lean["seconds"] / whole["seconds"]]


def growth(ltlc: str) -> Rows:
    """The ratio is to the time at a tenth of the length."""
    limit = ("--max-memory", "32M")
    jobs = {
        "banded DTW and its path, 1,000,000 points": lambda n: banded(n * 100_000, *HARD),
        "CTC, 500,000 frames and 200 labels, under 32M": lambda n: alignment(
            n * 50_000, 200, *limit
        ),
        "a hard CRF, 1,000,000 words and 16 tags": lambda n: crf(n * 100_000, 16, *HARD),
    }
    for name, make in jobs.items():
        short, long = (bench(ltlc, make(times)) for times in (1, 10))
        yield [name, long["seconds"], long["mib"], long["seconds"] / short["seconds"]]


def hour(ltlc: str) -> Rows:
    """One run of the whole command."""
    workload = alignment(180_000, 50_000, *HARD, "--engine", "native", "--max-memory", "1G")
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        _, mib = launch(ltlc, "run", workload, "--out", folder)
    yield [
        "forced alignment, 180,000 frames and 50,000 labels",
        time.perf_counter() - start,
        mib,
        "",
    ]


if __name__ == "__main__":
    groups = {group.__name__: group for group in (band, checkpoints, growth, hour)}
    print_row(["job", "seconds", "MiB", "ratio"])
    print_row(["---"] * 4)
    for name in sys.argv[2:] or groups:
        for row in groups[name](sys.argv[1]):
            print_row(row)
