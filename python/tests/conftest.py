import os
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
from pages import ROOT

# A C compiler would take a second for each of some thousands of kernels.
os.environ.setdefault("LTLC_ENGINE", "jit")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


@pytest.fixture
def shared_data() -> Callable[[str], Path]:
    """Finds a data set. Without it a test is skipped, and in CI fails."""

    def find(name: str) -> Path:
        folder = ROOT.parent / "shared" / "data" / name
        if not folder.is_dir():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is missing")
        return folder

    return find
