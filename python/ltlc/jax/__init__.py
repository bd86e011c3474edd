"""`Rules` and `Layer` as JAX functions, which are differentiable twice.

XLA calls their kernels on the CPU through its foreign function interface, with no Python between.
"""

from ._functions import Layer, Rules

__all__ = ["Layer", "Rules"]

# Tracebacks and pickles then use the public names, which outlast the private modules.
Layer.__module__ = Rules.__module__ = __name__
