"""A kernel's inputs and outputs, and the shapes that follow from those of a call's inputs."""

import json
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any

from . import _native
from ._errors import ArgumentError

# An extent is an `int`, or a framework's symbol for one.
Shape = Sequence[Any]
# The name of a size, if there is one, and the number that is added to it.
Axis = tuple[str | None, int]
# Trying every order of more axes than this would take too long.
MAX_TRANSPOSED_AXES = 5
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
}


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"


class Port:
    """An input or an output. Its axes leave out the batch."""

    def __init__(self, name: str, integers: bool, shared: bool, axes: list[Axis]) -> None:
        self.name = name
        self.integers = integers
        self.shared = shared
        self.axes = axes

    def __str__(self) -> str:
        """As the source declares it."""
        axes = ", ".join(axis_text(*axis) for axis in self.axes)
        if axes:
            kind = f"int[{axes}]" if self.integers else f"[{axes}]"
        else:
            kind = "int" if self.integers else "real"
        return f"{'shared ' if self.shared else ''}{self.name}: {kind}"


def axis_text(size: str | None, offset: int) -> str:
    if size is None:
        return str(offset)
    return f"{size} {'+' if offset > 0 else '-'} {abs(offset)}" if offset else size


class Signature:
    def __init__(self, name: str, native: _native.Kernel) -> None:
        self.name = name
        self.native = native
        self.inputs = {port[0]: Port(*port) for port in native.inputs()}
        self.outputs = {port[0]: Port(*port) for port in native.outputs()}
        sizes = native.sizes()
        self.formulas = {sizes[size]: json.loads(text) for size, text in native.formulas()}
        # Those that only outputs have come last.
        self.sizes = tuple(sizes[: len(sizes) - len(self.formulas)])
        self.parameter = native.parameter()
        self.atoms = tuple(native.atoms())
        self.rules = tuple(native.rules())
        self.reals = tuple(name for name, port in self.inputs.items() if not port.integers)

    def ordered(self, by_position: Sequence[Any], by_name: Mapping[str, Any]) -> Sequence[Any]:
        """A value for each input, from values by position and by keyword, or from one dict."""
        if len(by_position) == 1 and not by_name and isinstance(by_position[0], Mapping):
            by_name = by_position[0]
            by_position = ()
        if len(by_position) == len(self.inputs) and not by_name:
            return by_position
        if len(by_position) + len(by_name) == len(self.inputs):
            rest = list(self.inputs)[len(by_position) :]
            named = [by_name[name] for name in rest if name in by_name]
            if len(named) == len(rest):
                return [*by_position, *named]
        found = [f"{len(by_position)} by position"] if by_position or not by_name else []
        found += [listed(by_name)] if by_name else []
        raise ArgumentError(
            f"`{self.name}` takes {listed(self.inputs)}, but was given {' and '.join(found)}"
        )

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

    def check_sizes(self, lengths: object) -> None:
        """`lengths` must be a dict by the names of sizes."""
        if not isinstance(lengths, Mapping):
            raise ArgumentError('`lengths` must name the sizes, as in `lengths={"T": [120, 87]}`')
        for size in lengths:
            if size not in self.sizes:
                raise ArgumentError(
                    f"`{self.name}` has no size `{size}`; it has {listed(self.sizes)}"
                )

    def batch(self, shapes: Sequence[Shape]) -> Shape:
        """The batch axis of inputs of these shapes, as a shape with one axis or none."""
        for port, shape in zip(self.inputs.values(), shapes, strict=True):
            if len(shape) > len(port.axes):
                return (shape[0],)
        return ()

    def padded_sizes(self, shapes: Sequence[Shape]) -> dict[str | None, Any]:
        """The sizes that inputs of these shapes have without lengths, and 0 for no size."""
        sizes: dict[str | None, Any] = {None: 0}
        for port, shape in zip(self.inputs.values(), shapes, strict=True):
            for (size, offset), extent in zip(port.axes[::-1], shape[::-1], strict=False):
                sizes.setdefault(size, extent - offset)
        return sizes

    def output_shape(
        self, name: str, shapes: Sequence[Shape], scalars: Sequence[Mapping[str, int]] = ({},)
    ) -> Shape:
        """`scalars` has the `int` scalars of each item, where their values are known."""
        sizes = self.padded_sizes(shapes)

        def evaluate(formula: dict[str, Any], item: Mapping[str, int]) -> Any:  # noqa: ANN401
            ((kind, operand),) = formula.items()
            if kind == "apply":
                return OPERATORS[operand[0]](*[evaluate(side, item) for side in operand[1]])
            if kind != "input":
                return sizes[self.sizes[operand]] if kind == "size" else operand
            if (scalar := list(self.inputs)[operand]) not in item:
                raise ArgumentError(
                    f"the shape of the output `{name}` depends on the value of `{scalar}`, which a "
                    "traced call cannot know: give the table a shape of sizes alone"
                )
            return item[scalar]

        def padded(size: str | None) -> Any:  # noqa: ANN401
            if size not in self.formulas:
                return sizes[size]
            return max([0, *[evaluate(self.formulas[size], item) for item in scalars]])

        extents = [padded(size) + offset for size, offset in self.outputs[name].axes]
        return (*self.batch(shapes), *extents)

    def check_shapes(self, shapes: Sequence[Shape]) -> None:
        """Raises an error that sets the shapes beside the signature, unless they fit it.

        Symbolic extents are left for the call itself to check.
        """
        if not all(isinstance(extent, int) for shape in shapes for extent in shape):
            return
        if (mismatch := self.mismatch(shapes)) is None:
            return
        declared = [str(port) for port in self.inputs.values()]
        width = max(map(len, ["declared", *declared]))
        lines = [mismatch, f"    {'declared':{width}}  given"]
        for port, shape in zip(declared, shapes, strict=True):
            lines.append(f"    {port:{width}}  {list(shape)}")
        lines += [f"  = hint: {hint}" for hint in self.transposes(shapes)]
        raise ArgumentError("\n".join(lines)) from None

    def mismatch(self, shapes: Sequence[Shape]) -> str | None:
        try:
            self.native.check_shapes(shapes)
        except ArgumentError as error:
            return str(error)
        return None

    def transposes(self, shapes: Sequence[Shape]) -> Iterator[str]:
        """For each input that alone can mend the call, the least change of its axes that does."""
        for index, (name, shape) in enumerate(zip(self.inputs, shapes, strict=True)):
            if len(shape) > MAX_TRANSPOSED_AXES:
                continue
            for order in sorted(permutations(range(len(shape))), key=lambda o: len(moved(o))):
                turned = [shape[axis] for axis in order]
                if self.mismatch([*shapes[:index], turned, *shapes[index + 1 :]]) is None:
                    match moved(order):
                        case [first, second]:
                            change = f"`{name}.swapaxes({first}, {second})`"
                        case _:
                            change = f"its axes in the order {order}"
                    yield f"`{name}` would fit transposed to {turned}: pass {change}"
                    break


def moved(order: Sequence[int]) -> list[int]:
    return [place for place, axis in enumerate(order) if place != axis]
