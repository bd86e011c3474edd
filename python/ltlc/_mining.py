"""Atoms and annotations in; rules out."""

from collections.abc import Iterable, Sequence
from os import PathLike

from numpy.typing import ArrayLike

from . import _native
from ._values import plain

Atoms = Sequence[str] | str | PathLike[str]


def atom_names(atoms: Atoms) -> Sequence[str]:
    return read_atoms(atoms) if isinstance(atoms, str | PathLike) else plain(atoms)


def read_atoms(path: str | PathLike[str]) -> list[str]:
    """The names in a file with one `INDEX NAME` or one `NAME` a line, in the order of the rows."""
    return _native.read_atoms(path)


def mine(
    atoms: Atoms,
    videos: Iterable[ArrayLike],
    *,
    kinds: Sequence[str] = ("BD", "FC", "Ip", "Ex"),
    min_support: int = 1,
    tolerance: float = 0.0,
) -> str:
    """The rules that the videos keep, as source text for `Rules.from_source`.

    Args:
        atoms: The name of each label, or the path of a file of them.
        videos: For each video, an index into `atoms` for each frame.
        kinds: Which kinds of rule to look for. The others are "Once", "OnlyAfter", "NotNext",
            "MinDuration" and "MaxDuration".
        min_support: How many videos must have a rule's labels.
        tolerance: The share of those that may go against it. A duration is the strictest that
            this allows.

    >>> source = ltlc.mine(["cup", "pour"], [[0, 0, 1], [0, 1, 1]], kinds=["BD"])
    >>> ltlc.Rules.from_source(source).rules
    ['BD(pour, cup)']
    """
    return _native.mine(atom_names(atoms), map(plain, videos), kinds, min_support, tolerance)
