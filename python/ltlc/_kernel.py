"""A compiled kernel: how it is made and pickled, and how arguments find its inputs."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

from . import _native
from ._errors import ArgumentError, CompileError
from ._labels import plain
from ._results import Array

RULES = "rules"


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
        self.native = _native.Kernel(program, name)
        self.holds_integers = dict(self.native.inputs())
        self.inputs = tuple(self.holds_integers)
        self.reals = tuple(name for name in self.inputs if not self.holds_integers[name])
        self.outputs = tuple(self.native.outputs())

    @classmethod
    def compile(cls, source: Source, name: str | None, given: Mapping[str, object]) -> Self:
        """The kernel of this name, or else the only one that is not the rules."""
        options = {option: plain(value) for option, value in given.items() if value is not None}
        max_memory: Any = options.pop("max_memory", None)
        if max_memory is not None and not (isinstance(max_memory, int) and 0 <= max_memory < 2**64):
            raise ArgumentError(f"`max_memory` is a whole number of bytes, not {max_memory!r}")
        if isinstance(atoms := options.get("atoms"), str | PathLike):
            options["atoms"] = _native.read_atoms(atoms)
        if isinstance(source, Text):
            program = _native.Program.parse(source.text, options)
        else:
            program = _native.Program.load(source, options)
        for warning in program.warnings():
            warnings.warn(warning.removeprefix("warning: ").rstrip(), stacklevel=3)
        return cls(program, name or only_layer(program), options, max_memory)

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return restore, (*self.program.snapshot(), self.name, self.options, self.max_memory)

    def __deepcopy__(self, memo: object) -> Self:
        return self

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


class Settings:
    """All that a call needs but its arrays. It holds copies, for the backward pass to find."""

    __slots__ = ("double", "kernel", "lengths", "parameter", "threads")

    def __init__(
        self,
        kernel: Kernel,
        double: bool,
        lengths: Mapping[str, object] | None,
        parameter: float | None,
        threads: int,
    ) -> None:
        self.kernel, self.double, self.threads = kernel, double, threads
        self.parameter = None if parameter is None else float(parameter)
        self.lengths = {} if lengths is None else by_size(lengths)

    def call(self, inputs: Sequence[Array], wrt: Sequence[str]) -> _native.Call:
        native, limit = self.kernel.native, self.kernel.max_memory
        return _native.Call(
            native, self.double, inputs, wrt, self.lengths, self.parameter, self.threads, limit
        )


def by_size(lengths: Mapping[str, object]) -> dict[str, object]:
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
