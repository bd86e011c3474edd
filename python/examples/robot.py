"""Plans a robot's trajectory by gradient descent on the rules of `examples/robot.ltl`.

The robot starts at rest, and the parameters are its velocity at a few evenly spaced frames.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch
from experiment import positive, print_table
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from torch import Tensor
from torch.nn.functional import interpolate, pad

from ltlc.torch import Rules

SOURCE = Path(__file__).resolve().parents[2] / "examples" / "robot.ltl"
FRAMES = 1000
SECONDS_PER_FRAME = 0.02
START = (1.0, 1.0)
KNOTS = 40
# The weight of the mean squared acceleration, beside the rules' loss.
EFFORT = 0.01
# For the picture alone: the centre and the radius of each region of the source.
REGIONS = {"shelf": (2, 8, 1), "bench": (8, 8, 1), "dock": (8, 1.5, 1), "pillar": (5, 7.5, 1.5)}
TOP_SPEED = 2

Signals = dict[str, Tensor]


def drive(knots: Tensor) -> Signals:
    """The trajectory whose velocity runs straight from rest through the `[2, KNOTS]` knots."""
    velocity = interpolate(pad(knots, (1, 0))[None], FRAMES, mode="linear", align_corners=True)[0]
    position = torch.tensor(START)[:, None] + SECONDS_PER_FRAME * velocity.cumsum(1)
    return {"x": position[0], "y": position[1], "vx": velocity[0], "vy": velocity[1]}


def plan(rules: Rules, steps: int, seed: int) -> Signals:
    torch.manual_seed(seed)
    knots = (0.1 * torch.randn(2, KNOTS)).requires_grad_()
    optimiser = torch.optim.Adam([knots], lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    # A blunt gamma lets every frame pull, and a sharp one makes the score a true margin.
    for gamma in np.geomspace(2, 50, steps):
        acceleration = knots.diff() / (SECONDS_PER_FRAME * FRAMES / KNOTS)
        loss = rules(drive(knots), gamma=gamma).loss + EFFORT * acceleration.square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return drive(knots.detach())


def draw(signals: Signals, path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    room, speeds = figure.subplots(1, 2)
    for name, (x, y, radius) in REGIONS.items():
        colour = "tab:red" if name == "pillar" else "tab:green"
        room.add_patch(Circle((x, y), radius, color=colour, alpha=0.25, linewidth=0))
        room.annotate(name, (x, y + radius), ha="center", va="bottom")
    room.plot(signals["x"], signals["y"], marker="o", markersize=3, markevery=50)
    room.set(xlim=(0, 10), ylim=(0, 10), aspect="equal", title="The path, with a dot a second")
    seconds = SECONDS_PER_FRAME * torch.arange(FRAMES)
    speeds.plot(seconds, signals["vx"].hypot(signals["vy"]))
    speeds.axhline(TOP_SPEED, color="tab:red")
    speeds.set(xlabel="seconds", ylabel="metres a second", title="The speed and its limit")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=positive, default=600, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("robot"),
        help="for path.png and path.csv (default: %(default)s)",
    )
    args = parser.parse_args()
    rules = Rules(SOURCE)
    signals = plan(rules, args.steps, args.seed)

    args.out.mkdir(parents=True, exist_ok=True)
    draw(signals, args.out / "path.png")
    table = torch.stack(list(signals.values()), 1)
    np.savetxt(args.out / "path.csv", table, "%.9g", ",", header=",".join(signals), comments="")

    broken = {violation.rule for violation in rules.verify_logits(signals)}
    exact = Rules(SOURCE, gamma=float("inf"))
    rows = [
        [name, f"{margin:.3f}", "broken" if name in broken else "holds"]
        for name, margin in exact.by_name(exact(signals)).items()
    ]
    print_table([["rule", "margin", "verdict"], *rows])
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
