"""Atoms and annotations in; rules out."""

from collections.abc import Iterable, Sequence
from os import PathLike

from numpy.typing import ArrayLike

from . import _native


def plain(numbers: object) -> object:
    """An array or a tensor, on any device, as Python's own lists and numbers."""
    return numbers.tolist() if hasattr(numbers, "tolist") else numbers


def read_atoms(path: str | PathLike[str]) -> list[str]:
    """The names in a file with one `INDEX NAME` or one `NAME` a line, in the order of the rows."""
    return _native.read_atoms(path)


def mine(
    atoms: Sequence[str],
    videos: Iterable[ArrayLike],
    *,
    kinds: Sequence[str] = ("BD", "FC", "Ip", "Ex"),
    min_support: int = 1,
    tolerance: float = 0.0,
) -> str:
    """The rules that the videos keep, as source text for `Rules.from_source`.

    A video has one index into `atoms` for each frame. `kinds` may also hold "Once". A rule needs
    `min_support` videos that have its labels, and a share `tolerance` of them may go against it.
    """
    return _native.mine(list(atoms), map(plain, videos), kinds, min_support, tolerance)
