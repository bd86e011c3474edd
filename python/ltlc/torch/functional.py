"""Losses and alignments with the signatures, defaults and results of those that they replace."""

from ._losses.ctc import ctc_loss, forced_align
from ._losses.monotonic import maximum_path
from ._losses.rnnt import rnnt_loss
from ._losses.soft_dtw import soft_dtw

__all__ = ["ctc_loss", "forced_align", "maximum_path", "rnnt_loss", "soft_dtw"]

# Tracebacks and pickles then use the public names, which outlast the private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
