"""The programs and the seeded inputs that ltlc and its peers are timed on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.generic]
COOKBOOK = Path(__file__).resolve().parents[2] / "examples" / "cookbook"

# The atoms of two data sets, and how many rules of each kind mining finds in their labels.
BREAKFAST = 48, {"BD": 154, "FC": 154, "Ip": 114, "Ex": 1722}
SALADS = 19, {"BD": 66, "FC": 66, "Ip": 172, "Ex": 0}


@dataclass(frozen=True)
class Workload:
    source: str
    inputs: dict[str, Array]
    flags: tuple[str, ...] = ()
    # With each input as its own direction.
    hvp: bool = False


def cookbook(name: str) -> str:
    return (COOKBOOK / f"{name}.ltl").read_text()


def mined(atoms: int, counts: dict[str, int]) -> str:
    """Rules of the four mined kinds, on random pairs of atoms."""
    rng = np.random.default_rng(1)
    pairs = [(a, b) for a in range(atoms) for b in range(atoms) if a != b]
    lines = ["atoms " + ", ".join(f"a{atom}" for atom in range(atoms))]
    for kind, count in counts.items():
        lines += [f"rule {kind}(a{a}, a{b})" for a, b in rng.permutation(pairs)[:count]]
    return "\n".join(lines)


def workloads() -> dict[str, Workload]:
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> Array:
        return rng.standard_normal(shape, dtype=np.float32)

    def logits(batch: int, atoms: int, frames: int) -> dict[str, Array]:
        labels = np.repeat(rng.integers(atoms, size=(batch, 8)), frames // 8, axis=1)
        holds = (labels[:, None] == np.arange(atoms)[:, None]).astype("f4")
        return {"logits": 1.5 * normal(batch, atoms, frames) - 6 + 12 * holds}

    def chain(batch: int, frames: int, states: int) -> dict[str, Array]:
        scores = {"emit": normal(batch, frames, states), "trans": normal(states, states)}
        return scores | {"first": normal(states), "last": normal(states)}

    def trajectory(frames: int) -> dict[str, Array]:
        velocity = 0.5 + normal(2, frames)
        return {"logits": np.concatenate([1 + 0.02 * velocity.cumsum(1), velocity])}

    scores = normal(32, 400, 32)
    logp = scores - np.log(np.exp(scores).sum(-1, keepdims=True))
    speech = {"logp": logp, "target": rng.integers(1, 32, size=(32, 80))}
    breakfast = mined(*BREAKFAST)
    return {
        "breakfast_1": Workload(breakfast, logits(1, 48, 2048)),
        "breakfast_16": Workload(breakfast, logits(16, 48, 2048)),
        "breakfast_softmax": Workload(breakfast, logits(16, 48, 2048), ("--scores", "softmax")),
        "salads_1": Workload(mined(*SALADS), logits(1, 19, 5776)),
        "nested_16": Workload(cookbook("nested"), logits(16, 4, 1024)),
        "dtw_32": Workload(cookbook("dtw"), {"cost": normal(32, 256, 256) ** 2}),
        "dtw_1": Workload(cookbook("dtw"), {"cost": normal(1, 1024, 1024) ** 2}),
        "dtw_hvp": Workload(cookbook("dtw"), {"cost": normal(32, 128, 128) ** 2}, hvp=True),
        "crf_32": Workload(cookbook("crf"), chain(32, 128, 17)),
        "crf_wide": Workload(cookbook("crf"), chain(8, 128, 256)),
        "viterbi_sparse": Workload(
            cookbook("viterbi"), {"theta": normal(32, 64, 17, 17)}, ("--smoothing", "sparse")
        ),
        "ctc_32": Workload(cookbook("ctc"), speech),
        "ctc_hard": Workload(cookbook("ctc"), speech, ("--smoothing", "hard")),
        "cky_16": Workload(cookbook("cky"), {"span": normal(16, 40, 40, 8)}),
        "robot_1": Workload((COOKBOOK.parent / "robot.ltl").read_text(), trajectory(1000)),
    }
