"""A compiled kernel: how it is made and pickled, and how arguments find its inputs."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

from numpy.typing import ArrayLike

from . import _native
from ._errors import ArgumentError, CompileError
from ._mining import atom_names
from ._values import plain

RULES = "rules"
Lengths = Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Text:
    """Source text, where a path is expected."""

    text: str


Source = str | PathLike[str] | Text


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"


class Kernel:
    """It never changes, so copies of a module share it."""

    def __init__(
        self, program: _native.Program, name: str, options: dict[str, Any], max_memory: int | None
    ) -> None:
        self.program, self.name, self.options, self.max_memory = program, name, options, max_memory
        self.native = _native.Kernel(program, name, max_memory)
        self.holds_integers = dict(self.native.inputs())
        self.inputs = tuple(self.holds_integers)
        self.reals = tuple(name for name in self.inputs if not self.holds_integers[name])
        self.outputs = tuple(self.native.outputs())

    @classmethod
    def compile(cls, source: Source, name: str | None, given: Mapping[str, object]) -> Self:
        """The kernel of this name, or else the only one that is not the rules."""
        # Copies, since a pickle must have them as they are now.
        options = {
            option: copy(plain(value)) for option, value in given.items() if value is not None
        }
        max_memory = options.pop("max_memory", None)
        if "atoms" in options:
            options["atoms"] = atom_names(options["atoms"])
        if isinstance(source, Text):
            program = _native.Program.parse(source.text, options)
        else:
            program = _native.Program.load(source, options)
        # Text has come through one more function of the package than a path has.
        caller = 4 if isinstance(source, Text) else 3
        for warning in program.warnings():
            warnings.warn(warning.removeprefix("warning: ").rstrip(), stacklevel=caller)
        return cls(program, name or only_layer(program), options, max_memory)

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return restore, (*self.program.snapshot(), self.name, self.options, self.max_memory)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def call(
        self, double: bool, lengths: Lengths | None, parameter: float | None, threads: int
    ) -> _native.Call:
        """All that a call needs but its arrays. `parameter` is gamma, or the temperature."""
        return _native.Call(self.native, double, by_size(lengths), parameter, threads)

    def ordered(self, given: Sequence[Any]) -> Sequence[Any]:
        """A value for each input, from values by position or from one dict."""
        if len(given) == 1 and isinstance(given[0], Mapping):
            if given[0].keys() == self.holds_integers.keys():
                return [given[0][name] for name in self.inputs]
            found = listed(given[0])
        elif len(given) == len(self.inputs):
            return given
        else:
            found = f"{len(given)} by position"
        raise ArgumentError(f"`{self.name}` takes {listed(self.inputs)}, but was given {found}")

    def real_input(self, name: str | None) -> str:
        """The real input of this name, or else the first."""
        if name is None and self.reals:
            return self.reals[0]
        if name is None or name not in self.reals:
            wanted = "" if name is None else f" `{name}`"
            raise ArgumentError(
                f"`{self.name}` has no real input{wanted}; it has {listed(self.reals)}"
            )
        return name


def by_size(lengths: Lengths | None) -> dict[str, object]:
    """A list for each size. Without a batch, a length may be a number."""
    if lengths is None:
        return {}
    if not isinstance(lengths, Mapping):
        raise ArgumentError('`lengths` must name the sizes, as in `lengths={"T": [120, 87]}`')
    items = ((size, plain(given)) for size, given in lengths.items())
    return {size: [*each] if isinstance(each, Iterable) else [each] for size, each in items}


def only_layer(program: _native.Program) -> str:
    match [name for name in program.kernels() if name != RULES]:
        case [name]:
            return name
        case []:
            raise CompileError("the program has no `dp` or `graph`; for its rules, use `Rules`")
        case names:
            raise ArgumentError(f"the program has {listed(names)}: choose one with `kernel=`")


def restore(
    source: str, files: dict[str, str], name: str, options: dict[str, Any], max_memory: int | None
) -> Kernel:
    """Pickles name this function, so neither its place nor its arguments may change."""
    return Kernel(_native.Program.restore(source, files, options), name, options, max_memory)
