from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Self, TypeAlias, final

from numpy.typing import NDArray

__all__ = [
    "VERSION",
    "Call",
    "Kernel",
    "Program",
    "Tape",
    "command",
    "example",
    "mine",
    "read_atoms",
]

_Arrays: TypeAlias = dict[str, NDArray[Any]]
_Inputs: TypeAlias = Sequence[NDArray[Any]]
_Options: TypeAlias = dict[str, Any]

VERSION: str

def command(args: Sequence[str]) -> int: ...
def example(name: str) -> str: ...
def read_atoms(path: str | PathLike[str]) -> list[str]: ...
def mine(
    atoms: Sequence[str],
    videos: Iterable[object],
    kinds: Sequence[str],
    min_support: int,
    tolerance: float,
) -> str: ...

@final
class Program:
    @staticmethod
    def load(path: str | PathLike[str], given: _Options) -> Program: ...
    @staticmethod
    def parse(text: str, given: _Options) -> Program: ...
    @staticmethod
    def restore(source: str, files: dict[str, str], given: _Options) -> Program: ...
    def snapshot(self) -> tuple[str, dict[str, str]]: ...
    def warnings(self) -> list[str]: ...
    def kernels(self) -> list[str]: ...
    def verify_labels(self, frames: object) -> list[tuple[int, int | None]]: ...
    def verify_logits(self, logits: NDArray[Any]) -> list[tuple[int, int | None]]: ...

@final
class Kernel:
    def __new__(cls, program: Program, name: str, max_memory: int | None) -> Self: ...
    def inputs(self) -> list[tuple[str, bool]]: ...
    def outputs(self) -> list[str]: ...
    def atoms(self) -> list[str]: ...
    def rules(self) -> list[str]: ...

@final
class Call:
    def __new__(
        cls,
        kernel: Kernel,
        double: bool,
        lengths: Mapping[str, object],
        parameter: float | None,
        threads: int,
    ) -> Self: ...
    def value(self, inputs: _Inputs) -> _Arrays: ...
    def gradient(
        self, inputs: _Inputs, wrt: Sequence[str], cotangents: _Arrays
    ) -> tuple[_Arrays, _Arrays]: ...
    def second_order(
        self, inputs: _Inputs, wrt: Sequence[str], cotangents: _Arrays, directions: _Arrays
    ) -> tuple[_Arrays, _Arrays, _Arrays, _Arrays]: ...

@final
class Tape:
    @staticmethod
    def record(call: Call, inputs: _Inputs, wrt: Sequence[str]) -> tuple[_Arrays, Tape]: ...
    def backward(self, inputs: _Inputs, cotangents: _Arrays) -> _Arrays: ...
