"""Temporal-logic rules and dynamic programs, compiled to differentiable native kernels.

This module works on NumPy arrays. `ltlc.torch` has the same `Rules` and `Layer` for PyTorch.
"""

from . import _native
from ._errors import ArgumentError, CheckError, CompileError, Error
from ._mining import mine, read_atoms
from ._numpy import Layer, Rules
from ._results import Decoded, FirstOrder, LayerOutputs, RuleOutputs, SecondOrder, Violation

__all__ = [
    "ArgumentError",
    "CheckError",
    "CompileError",
    "Decoded",
    "Error",
    "FirstOrder",
    "Layer",
    "LayerOutputs",
    "RuleOutputs",
    "Rules",
    "SecondOrder",
    "Violation",
    "mine",
    "read_atoms",
]
__version__ = _native.VERSION

# Tracebacks and pickles then use the public names, which outlast the private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
