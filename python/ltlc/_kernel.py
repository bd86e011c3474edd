"""A compiled kernel: how it is made, and how it is stored in a pickle or a graph."""

import base64
import json
import warnings
import zlib
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os import PathLike
from typing import Any, Literal, Self
from weakref import WeakValueDictionary

from . import _native
from ._errors import ArgumentError, CompileError
from ._mining import atom_names
from ._results import layer_outputs
from ._signature import Signature, listed
from ._values import check_constant, plain

RULES = "rules"
# The option that lists how a kernel is derived from the one that its source declares.
DERIVED = "derived"
Derived = Literal["learnable", "unshared", "entropy", "cross_entropy", "kl", "best", "samples"]


@dataclass(frozen=True)
class Text:
    """Source text, where a path is expected."""

    text: str


Source = str | PathLike[str] | Text


@dataclass(frozen=True)
class Density:
    """A derivation's log probability is `sign` times its value less the program's, over τ."""

    sign: float | None
    """None if that is not so, as where maxima and minima are mixed."""
    has_temperature: bool
    """If not, τ is 1."""
    is_linear: bool
    """Whether a derivation's value is the product of the inputs with its indicator."""
    refusal: str | None
    """Why derivations have no probabilities under the kernel's smoothing, if they have none."""


class Kernel:
    """It never changes, so copies of a module share it."""

    def __init__(
        self, program: _native.Program, name: str, options: dict[str, Any], max_memory: int | None
    ) -> None:
        self.program = program
        self.native = _native.Kernel(program, name, max_memory)
        self.signature = Signature(name, self.native)
        self.layer_outputs = layer_outputs(tuple(self.signature.outputs))
        self.device_type = self.native.device_type()
        self.definition = (*program.snapshot(), name, options, max_memory)
        # A framework's graph names the kernel by this text, so that a saved graph needs no other
        # file. It has nothing that code which is generated from the graph would have to escape.
        packed = zlib.compress(json.dumps(self.definition, default=plain_option).encode())
        self.encoded = f"{name}:{base64.b64encode(packed).decode()}"
        LIVE[self.encoded] = self

    @classmethod
    def compile(cls, source: Source, name: str | None, given: Mapping[str, object]) -> Self:
        """The kernel of this name, or else the only one that is not the rules."""
        for option, value in given.items():
            check_constant(value, option)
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

    def derived(self, how: Derived) -> "Kernel":
        """It is made on first use, and is then the attribute `how`."""
        if not hasattr(self, how):
            _, _, name, options, max_memory = self.definition
            options = options | {DERIVED: [*options.get(DERIVED, []), how]}
            setattr(self, how, Kernel(self.program.derive(name, how), name, options, max_memory))
        kernel: Kernel = getattr(self, how)
        return kernel

    @cached_property
    def density(self) -> Density:
        """Raises an error that points at the source, unless this is a path program."""
        return Density(*self.program.density(self.signature.name))

    @cached_property
    def decoder(self) -> _native.Decoder:
        """It keeps the rules' automaton between calls."""
        return _native.Decoder(self.program)

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return restore, self.definition

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return self.signature.name


LIVE: WeakValueDictionary[str, Kernel] = WeakValueDictionary()


def plain_option(value: Any) -> object:  # noqa: ANN401
    """A number or a sequence of a type that JSON does not know."""
    return float(value) if hasattr(value, "__float__") else list(value)


@lru_cache(maxsize=256)
def decode(encoded: str) -> Kernel:
    """The kernel that a graph names. Saved graphs hold this format, so it may not change."""
    if kernel := LIVE.get(encoded):
        return kernel
    packed = base64.b64decode(encoded.partition(":")[2])
    return restore(*json.loads(zlib.decompress(packed)))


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
    written = {option: value for option, value in options.items() if option != DERIVED}
    kernel = Kernel(_native.Program.restore(source, files, written), name, written, max_memory)
    for how in options.get(DERIVED, []):
        kernel = kernel.derived(how)
    return kernel
