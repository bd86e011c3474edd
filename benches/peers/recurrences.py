"""Times recurrences that the cookbook lacks, each beside the nearest that it has, on one thread.

python benches/peers/recurrences.py target/release/ltlc
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from cliffs import normal, rng, seconds
from compare import print_row
from workloads import Array, cookbook

SOURCE = Path(__file__).with_suffix(".ltl").read_text()
ITEMS = 16


def own(kernel: str, **inputs: Array) -> float:
    return seconds(SOURCE, "--kernel", kernel, **inputs)


def items(*shape: int) -> Array:
    return normal((ITEMS, *shape))


def ratios() -> Iterator[tuple[str, str, float]]:
    """Each kernel, its neighbour, and the ratio of their times for each candidate as written."""
    emit, trans, ends = items(128, 64), normal((64, 64)), normal(64)
    crf = seconds(cookbook("crf"), emit=emit, trans=trans, first=ends, last=ends)
    seen = rng.integers(500, size=(ITEMS, 128))
    yield "symbols", "crf", own("symbols", seen=seen, emit=normal((64, 500)), trans=trans) / crf
    yield "tracking", "crf", own("tracking", emit=emit, drift=np.array(0.5)) / crf

    segment = items(128, 8, 64)
    semi = seconds(cookbook("semi_markov"), segment=segment, trans=trans)
    segments = own("segments", segment=segment, trans=trans)
    yield "segments", "semi_markov", segments / (8 * 64) / (semi / (8 + 64))
    durations = own("durations", frame=emit, length=normal((64, 8)), trans=trans)
    yield "durations", "semi_markov", durations / semi

    cky = seconds(cookbook("cky"), span=items(40, 40, 1))
    grammar = own("grammar", word=items(40, 16), rule=normal((16, 16, 16)))
    yield "grammar", "cky", grammar / 16**3 / cky
    yield "bracketing", "cky", own("bracketing", cost=items(40, 40)) / cky

    score = items(256, 256)
    gotoh = own("gotoh", score=score, open=np.array(-2.0), extend=np.array(-0.5))
    yield "gotoh", "dtw", gotoh / 7 / (seconds(cookbook("dtw"), cost=score) / 3)

    logp, target = items(400, 32), rng.integers(1, 32, (ITEMS, 80))
    ctc = seconds(cookbook("ctc"), logp=logp, target=target)
    yield "asg", "ctc", own("asg", logp=logp, target=target, stay=normal(32)) / 2 / (ctc / 5)


if __name__ == "__main__":
    for row in (["kernel", "nearest", "times its cost"], ["---"] * 3, *ratios()):
        print_row([*row])
