"""`Rules` and `Layer` as PyTorch modules, which are differentiable twice, and drop-in losses.

Kernels run on the CPU, in float32 or float64. Other tensors are converted for the call, and their
gradients come back as they came.
"""

from . import functional as functional
from ._distribution import Argmax, Distribution, TopK
from ._losses.crf import CRF
from ._modules import Layer, Rules

__all__ = ["CRF", "Argmax", "Distribution", "Layer", "Rules", "TopK"]

# Tracebacks and pickles then use the public names, which outlast the private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
