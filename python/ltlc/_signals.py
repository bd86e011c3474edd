"""The input of rules as signals by name: one array of frames for each atom."""

from collections.abc import Mapping, Sequence
from typing import Any

from ._errors import ArgumentError
from ._signature import Shape, listed

# A data set may have thousands of atoms.
MAX_LISTED = 8


def rows(atoms: Sequence[str], logits: object, named: Mapping[str, Any]) -> list[Any] | None:
    """Each atom's signal, from one dict or from keywords. None where the logits are an array."""
    if logits is not None and named:
        raise ArgumentError(
            f"rules take `logits` or signals by name, but were given both `logits` and "
            f"{some(list(named))}"
        )
    if logits is None and not named:
        raise ArgumentError(f"rules take `logits`, or a signal for each of {some(atoms)}")
    signals = named if logits is None else logits
    if not isinstance(signals, Mapping):
        return None
    check_names(atoms, signals)
    if len(signals) < len(atoms):
        missing = [atom for atom in atoms if atom not in signals]
        raise ArgumentError(f"every atom needs a signal, but there is none for {some(missing)}")
    return [signals[atom] for atom in atoms]


def check_names(atoms: Sequence[str], signals: Mapping[str, Any]) -> None:
    known = set(atoms)
    for name in signals:
        if name not in known:
            raise ArgumentError(f"the rules have no atom `{name}`; they have {some(atoms)}")


def check_shapes(atoms: Sequence[str], shapes: Sequence[Shape]) -> None:
    """Signals are stacked, so all have one shape."""
    first = list(shapes[0])
    if len(first) not in (1, 2):
        raise ArgumentError(f"the signal `{atoms[0]}` has shape {first}, not [L] or [batch, L]")
    for index, shape in enumerate(shapes):
        if list(shape) != first:
            raise ArgumentError(
                f"the signal `{atoms[index]}` has shape {list(shape)}, but `{atoms[0]}` has {first}"
            )


def some(names: Sequence[str]) -> str:
    more = len(names) - MAX_LISTED
    return listed(names[:MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
