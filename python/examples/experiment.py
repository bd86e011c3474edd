"""What the tagging and translation examples share: options, kept results and tables."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

Tensors = dict[str, Tensor]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def options(description: str | None, out: str, epochs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the data set")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(out),
        help="for the picture, and the models, which later runs reuse (default: %(default)s)",
    )
    parser.add_argument("--epochs", type=positive, default=epochs, help="default: %(default)s")
    parser.add_argument("--limit", type=positive, help="use only the first sentences of each part")
    return parser


def kept(path: Path, compute: Callable[[], Tensors]) -> Tensors:
    """The tensors at `path`, computed and written there first if need be."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        torch.save(compute(), partial)
        partial.replace(path)
    tensors: Tensors = torch.load(path)
    return tensors


def real_positions(lengths: Tensor) -> Tensor:
    """`[B, T]`, false on padding."""
    return torch.arange(int(lengths.max())) < lengths[:, None]


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
