"""Times ordinary calls beside a near neighbour that does the same work, on one thread.

python benches/peers/cliffs.py target/release/ltlc
"""

import sys
from collections.abc import Iterator

import numpy as np
from compare import bench, print_row
from workloads import Array, Workload, cookbook, workloads

rng = np.random.default_rng(3)
normal = rng.standard_normal


def seconds(source: str, *flags: str, **inputs: Array) -> float:
    inputs = {name: x.astype("f4") if x.dtype.kind == "f" else x for name, x in inputs.items()}
    workload = Workload(source, inputs, ("--threads", "1", *flags))
    return min(bench(sys.argv[1], workload)["seconds"] for _ in range(2))


def log_softmax(x: Array) -> Array:
    return x - np.logaddexp.reduce(x, -1, keepdims=True)


def crf(emit: Array) -> float:
    """For each candidate."""
    ends = np.zeros(states := emit.shape[-1])
    trans = np.zeros((states, states))
    total = seconds(cookbook("crf"), emit=emit, trans=trans, first=ends, last=ends)
    return total / emit.size / states


def ctc(margin: float, *flags: str, impossible: bool = False) -> float:
    target = rng.integers(1, 32, (16, 200))
    frames = np.zeros((16, 1500), int)
    frames[:, np.arange(200) * 7] = target
    logp = log_softmax(normal((16, 1500, 32)) + margin * np.eye(32)[frames])
    logp[0, :, target[0, 0]] -= np.inf if impossible else 0
    return seconds(cookbook("ctc"), *flags, logp=logp, target=target)


def cky(words: int) -> float:
    return seconds(cookbook("cky"), span=normal((4, words, words, 2))) / words**3


def cliffs() -> Iterator[tuple[str, float]]:
    emit = normal((32, 512, 17))
    yield "a normalised CRF, whose value is near 0", crf(log_softmax(emit)) / crf(emit)
    yield "a CRF's emissions times 30", crf(30 * emit) / crf(emit)
    yield "a CRF past 32,768 steps", crf(normal((4, 34000, 9))) / crf(normal((4, 32000, 9)))
    yield "256 tags against 250", crf(normal((8, 30, 256))) / crf(normal((8, 30, 250)))
    yield "256 words against 250", cky(256) / cky(250)
    yield "CTC once the model is trained", ctc(14) / ctc(10)
    yield "CTC with one impossible item in 16", ctc(10, impossible=True) / ctc(10)
    sizes = {"T": np.linspace(1500, 1125, 16), "U": np.linspace(200, 150, 16)}
    ragged = [f"--len={size}={','.join(f'{n:.0f}' for n in each)}" for size, each in sizes.items()]
    yield "CTC with lengths from three quarters to full", ctc(0, *ragged) / ctc(0)
    cost = ((normal((16, 256, 1, 64)) - normal((16, 1, 256, 64))) ** 2).sum(-1)
    cold, warm = (seconds(cookbook("dtw"), "--temperature", t, cost=cost) for t in ("0.01", "0.1"))
    yield "DTW at temperature 0.01 against 0.1", cold / warm
    rules = workloads()["breakfast_16"]
    logits = rules.inputs["logits"]
    masked = seconds(rules.source, logits=np.where(np.arange(48)[:, None] == 5, -1e9, logits))
    yield "rules with a class masked by -1e9", masked / seconds(rules.source, logits=logits)


if __name__ == "__main__":
    for row in (["call", "times its neighbour"], ["---", "---"], *cliffs()):
        print_row([*row])
