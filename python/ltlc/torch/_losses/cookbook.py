"""The layers behind the losses. Each is made on first use, so that an import compiles nothing."""

import torch

from .._modules import Layer


class Made:
    """Has an attribute for each layer. `torch.compile` would miss a key that a dict gains."""


MADE = Made()


def layer(name: str, hard: bool = False) -> Layer:
    key = f"hard_{name}" if hard else name
    make(key, name, hard)
    made: Layer = getattr(MADE, key)
    return made


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def make(key: str, name: str, hard: bool) -> None:
    """`torch.compile` calls this as it traces, and leaves it out of the graph."""
    if not hasattr(MADE, key):
        setattr(MADE, key, Layer.example(name, smoothing="hard" if hard else "soft"))
