"""Every line of the manual's `sh` blocks, run as it is written but in a short form."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import distributed
import pages
import pytest
import torch
from torch.testing import assert_close

LINES = [
    line.partition("#")[0].strip()
    for page in pages.MANUAL
    for language, _, body in pages.BLOCK.findall(page.read_text("utf-8"))
    if language == "sh"
    for line in body.splitlines()
]
tested: set[str] = set()

Run = Callable[..., str]


def lines_with(text: str) -> pytest.MarkDecorator:
    lines = sorted({line for line in LINES if text in line})
    assert lines, f"the manual has no command with {text}"
    tested.update(lines)
    return pytest.mark.parametrize("line", lines)


@pytest.fixture
def run(line: str, shared_data: Callable[[str], Path]) -> Run:
    """Runs the line with more options, in the dev profile, and gives what it printed."""

    def run(options: str = "", **variables: str) -> str:
        words = shlex.split(line.replace("--release --features candle", "--all-features"))
        if "--data" in words:
            at = words.index("--data") + 1
            words[at] = str(shared_data(words[at]))
        if words[0] == "cargo" and "--" not in words:
            words.append("--")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | variables | {"PATH": path}
        command = ["env", *words, *shlex.split(options)]
        return subprocess.check_output(command, cwd=pages.ROOT, env=environment, text=True)

    return run


def report(run: Run, folder: Path, options: str = "") -> dict:
    """What a Rust example reaches."""
    printed = run(f"--json --plot {folder / 'plot.svg'} {options}")
    assert "</svg>" in (folder / "plot.svg").read_text()
    return json.loads(printed)


def table(printed: str) -> dict[str, list[str]]:
    """The rows that a Python example prints, by their first cell."""
    lines = printed.splitlines()[1:]
    rows = [[cell.strip() for cell in line.split("  ") if cell] for line in lines]
    return {name: cells for name, *cells in rows}


def share(cell: str) -> float:
    return float(cell.removesuffix("%")) / 100


@lines_with("--example planning")
def test_planning(run: Run, tmp_path: Path) -> None:
    reached = report(run, tmp_path)
    assert reached["agreement"] >= 90 and reached["visited_states"] >= 30


@lines_with("--example alignment")
def test_alignment(run: Run, line: str, tmp_path: Path) -> None:
    reached = report(run, tmp_path, f"--folds 1 --epochs {2 if '--data' in line else 5}")
    assert reached["soft_rmse"] < reached["chroma_rmse"]


@lines_with("--example segmentation")
def test_segmentation(run: Run, line: str, tmp_path: Path) -> None:
    if "--data" in line:
        reached = report(run, tmp_path, "--seeds 1 --epochs 1 --splits 1 --test-steps 20")
        assert reached["decoded"]["violations"] == 0
        assert reached["test_time"]["violations"] < reached["baseline"]["violations"]
    else:
        reached = report(run, tmp_path, "--seeds 1 --epochs 2 --sigmoid")
        assert reached["rules"] != reached["baseline"] and reached["rules"]["accuracy"] > 50


@lines_with("--example decoding")
def test_decoding(run: Run) -> None:
    reached = json.loads(run("--json --splits 1 --videos 1 --time-limit 0.2"))
    assert reached["durations"]["violations"] == reached["rules"]["violations"] == 0
    assert reached["rules"]["accuracy"] > 50 and reached["durations"]["proved"] == 100


@lines_with("tagging_rules.py")
def test_tagging_under_rules(run: Run, tmp_path: Path) -> None:
    rows = table(run(f"--out {tmp_path} --limit 16 --epochs 1 --seeds 1"))
    assert len(rows) == 9 and all(row[2] == "0.0 ± 0.0" for row in rows.values())


@lines_with("tagging.py")
def test_tagging(run: Run, tmp_path: Path) -> None:
    rows = table(run(f"--out {tmp_path} --limit 64 --epochs 2 --seeds 1"))
    assert len(rows) == 5
    assert share(rows["soft relaxed"][-1]) == 0 and share(rows["sparse relaxed"][-1]) > 0.5
    assert (tmp_path / "marginals.png").read_bytes().startswith(b"\x89PNG")


@lines_with("risk.py")
def test_risk(run: Run, tmp_path: Path) -> None:
    # The terms join the loss in the second epoch.
    rows = table(run(f"--out {tmp_path} --limit 64 --epochs 2 --seeds 1"))
    assert list(rows) == ["plain", "entropy", "minimum risk"]
    assert all(float(row[-1]) > 0 for row in rows.values())
    assert len((tmp_path / "n-best.txt").read_text("utf-8").splitlines()) == 64 * 9


@lines_with("translation.py")
def test_translation(run: Run, tmp_path: Path) -> None:
    rows = table(run(f"--out {tmp_path} --limit 128 --epochs 1"))
    assert list(rows) == ["softmax", "soft", "sparse"]
    assert share(rows["soft"][1]) == 0 < share(rows["sparse"][1])
    assert (tmp_path / "attention.png").read_bytes().startswith(b"\x89PNG")


@lines_with("robot.py")
def test_robot(run: Run, tmp_path: Path) -> None:
    rows = table(run(f"--out {tmp_path} --steps 300"))
    assert list(rows) == ["errand", "parked", "clear", "slow"]
    assert all(float(margin) > 0 and verdict == "holds" for margin, verdict in rows.values())
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")
    verify = [sys.executable, "-m", "ltlc", "verify", "examples/robot.ltl", tmp_path / "path.csv"]
    subprocess.run(verify, cwd=pages.ROOT, check=True)


@lines_with("torchrun")
def test_two_processes_give_the_gradients_of_one(run: Run, tmp_path: Path) -> None:
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    run(
        f"--gradients={tmp_path / 'two.pt'}",
        PET_LOCAL_ADDR="127.0.0.1",
        GLOO_SOCKET_IFNAME=loopback,
    )
    torch.manual_seed(0)
    model = distributed.Segmenter()
    distributed.train(model, rank=0, processes=1)
    gradients = [parameter.grad for parameter in model.parameters()]
    assert all(gradient is not None and gradient.abs().max() > 0.01 for gradient in gradients)
    assert_close(torch.load(tmp_path / "two.pt"), gradients, rtol=1e-4, atol=1e-5)


@lines_with("benches/losses.py")
def test_the_benchmark_prints_the_rows_of_the_manual(run: Run) -> None:
    manual = (pages.ROOT / "docs" / "losses.md").read_text("utf-8")
    rows = run("--seconds 0").splitlines()
    assert rows and [row for row in rows if row.rsplit("|", 4)[0] not in manual] == []


@lines_with("benches/derivations.py")
def test_the_benchmark_of_derivations_prints_the_rows_of_the_manual(run: Run) -> None:
    manual = (pages.ROOT / "docs" / "derivations.md").read_text("utf-8")
    rows = run("--seconds 0 --only cky").splitlines()[2:]
    assert rows and [row for row in rows if row.rsplit("|", 5)[0] not in manual] == []


@lines_with("pip install")
def test_pip_install(run: Run) -> None:
    planned = json.loads(run("--dry-run --no-build-isolation --quiet --report -"))["install"]
    (ours,) = (one for one in planned if one["metadata"]["name"] == "ltlc")
    assert set(ours.get("requested_extras", [])) <= set(ours["metadata"]["provides_extra"])


@lines_with("pip wheel")
def test_pip_wheel(run: Run, tmp_path: Path) -> None:
    run(f"--no-build-isolation --wheel-dir {tmp_path}", MATURIN_PEP517_ARGS="--profile dev --strip")
    assert list(tmp_path.glob("ltlc-*-cp311-abi3-*.whl"))


def test_every_line_has_a_test() -> None:
    """All but those that judge a release build, or need a GPU or VS Code."""
    excused = ("benches/peers/", ".ci/native", ".ci/gpu", "vscode", "npm install", "code --install")
    untested = [line for line in LINES if line not in tested]
    assert [line for line in untested if not any(text in line for text in excused)] == []
