"""The examples, in short forms."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import distributed
import torch
import wnut
from pages import ROOT
from torch.testing import assert_close

EXAMPLES = ROOT / "python" / "examples"


def table(script: str, *args: object) -> dict[str, list[str]]:
    """The rows that it prints, by their first cell."""
    command = [sys.executable, str(EXAMPLES / script), *map(str, args)]
    lines = subprocess.check_output(command, text=True).splitlines()[1:]
    rows = [[cell.strip() for cell in line.split("  ") if cell] for line in lines]
    return {name: cells for name, *cells in rows}


def share(cell: str) -> float:
    return float(cell.removesuffix("%")) / 100


def test_two_processes_give_the_gradients_of_one(tmp_path: Path) -> None:
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    script = [str(EXAMPLES / "distributed.py"), f"--gradients={tmp_path / 'two.pt'}"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(torchrun + loopback + script, env=environment, check=True, timeout=300)
    torch.manual_seed(0)
    model = distributed.Segmenter()
    distributed.train(model, rank=0, processes=1)
    gradients = [parameter.grad for parameter in model.parameters()]
    assert all(gradient is not None and gradient.abs().max() > 0.01 for gradient in gradients)
    assert_close(torch.load(tmp_path / "two.pt"), gradients, rtol=1e-4, atol=1e-5)


def test_entities_are_read_as_conlleval_reads_them() -> None:
    tags = ["I-person", "I-person", "B-person", "O", "I-group", "I-location"]
    expected = {(0, 2, "person"), (2, 3, "person"), (4, 5, "group"), (5, 6, "location")}
    assert wnut.entities([wnut.TAGS.index(tag) for tag in tags]) == expected


def test_a_corpus_saved_on_windows(tmp_path: Path) -> None:
    (tmp_path / "words").write_bytes(b"\xef\xbb\xbfHi\tO\r\n\t\r\n\r\nRome\tB-location")
    rome = wnut.TAGS.index("B-location")
    assert wnut.read(tmp_path / "words") == [(["Hi"], [0]), (["Rome"], [rome])]


def test_tagging(shared_data: Callable[[str], Path], tmp_path: Path) -> None:
    options = "--limit", 64, "--epochs", 2, "--seeds", 1
    rows = table("tagging.py", "--data", shared_data("wnut17"), "--out", tmp_path, *options)
    assert len(rows) == 5
    assert share(rows["soft relaxed"][-1]) == 0 and share(rows["sparse relaxed"][-1]) > 0.5
    assert (tmp_path / "marginals.png").read_bytes().startswith(b"\x89PNG")


def test_translation(shared_data: Callable[[str], Path], tmp_path: Path) -> None:
    options = "--limit", 128, "--epochs", 1
    rows = table("translation.py", "--data", shared_data("multi30k"), "--out", tmp_path, *options)
    assert list(rows) == ["softmax", "soft", "sparse"]
    assert share(rows["soft"][1]) == 0 < share(rows["sparse"][1])
    assert (tmp_path / "attention.png").read_bytes().startswith(b"\x89PNG")
