"""What later versions must keep: the public names, pickles, and the command."""

import doctest
import inspect
import math
import pickle
import subprocess
import sys
import sysconfig
import typing
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import jax
import pytest
import torch
from torch.testing import assert_close

import ltlc
import ltlc.jax
import ltlc.torch

FIXTURES = Path(__file__).parent / "fixtures"
COMMAND = Path(sysconfig.get_path("scripts")) / "ltlc"


def call_form(name: str, function: object) -> str:
    assert callable(function) and function.__doc__, f"{name} has no docstring"
    parameters = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    options = [
        option
        for parameter in parameters
        for typed_dict in typing.get_args(parameter.annotation)
        if parameter.kind is parameter.VAR_KEYWORD and typing.is_typeddict(typed_dict)
        for option in typed_dict.__annotations__
    ]
    return " ".join([f"{name}{inspect.Signature(bare)}", *options])


def class_members(name: str, kind: type) -> Iterator[str]:
    assert kind.__doc__, f"{name} has no docstring"
    ours = [base for base in kind.__mro__ if base.__module__.startswith("ltlc")]
    bases = [
        b.__name__ for b in kind.__mro__[1:] if not b.__module__.startswith(("ltlc.", "typing"))
    ]
    yield f"class {name}({', '.join(bases)})"
    if fields := getattr(kind, "__dataclass_fields__", None) or getattr(kind, "_fields", None):
        yield from (f"{name}.{field}" for field in fields)
        return
    for member in sorted({member for base in ours for member in vars(base)}):
        if not member.startswith("_") or member in ("__init__", "__call__"):
            value, path = getattr(kind, member), f"{name}.{member}"
            assert value.__doc__, f"{path} has no docstring"
            yield path if isinstance(value, property) else call_form(path, value)


def surface() -> Iterator[str]:
    for module in ltlc, ltlc.torch, ltlc.torch.functional, ltlc.jax:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from (
                class_members(path, value) if isinstance(value, type) else [call_form(path, value)]
            )


def test_the_public_surface_is_as_recorded() -> None:
    assert list(surface()) == (FIXTURES / "surface.txt").read_text().splitlines()


@pytest.mark.parametrize("module", [ltlc, ltlc.torch, ltlc.jax])
def test_the_examples_in_docstrings(module: ModuleType) -> None:
    failed, attempted = doctest.testmod(
        module, extraglobs={"ltlc": ltlc, "torch": torch, "jax": jax}
    )
    assert failed == 0 < attempted


def test_the_stub_describes_the_extension(tmp_path: Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "mypy.stubtest", "ltlc._native"], cwd=tmp_path, check=True
    )


def test_modules_pickled_by_version_0_1_still_load() -> None:
    """They read `atoms from` and `graph from` files, and each has options."""
    modules = pickle.loads((FIXTURES / "modules-0.1.pickle").read_bytes())
    logits, theta = torch.tensor([[1.0, 2.0], [3.0, -1.0]]), torch.tensor([1.0, 2.0, 2.5])
    for face in "numpy", "torch":
        rules, graph = modules[face]
        assert (rules.atoms, rules.rules) == (["b", "a"], ["some"])
        assert float(rules(logits).score) == pytest.approx(math.log(math.exp(6) + math.exp(-2)) / 2)
        assert_close(torch.as_tensor(graph.path(theta)), torch.tensor([1.0, 1.0, 0.0]))


def test_a_model_saved_by_version_0_1_loads_whole() -> None:
    """It has every other option, a weight, and the results that it last gave."""
    model = torch.load(FIXTURES / "model-0.1.pt", weights_only=False)
    assert not model["layer"].training and model["scorer"].weight.item() == 3
    assert model["rules"].atoms == ["b", "a"]
    now = model["rules"](model.logits), model["layer"](model.logits[0])
    assert_close([vars(result) for result in model.last], [result._asdict() for result in now])
    with pytest.raises(MemoryError, match="64 KiB"):
        model["layer"](torch.zeros(10**5, 3, requires_grad=True))


def test_the_command_is_installed(tmp_path: Path) -> None:
    def run(*args: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([COMMAND, *args], cwd=tmp_path, capture_output=True, text=True)

    assert run("--version").stdout == f"ltlc {ltlc.__version__}\n"
    (tmp_path / "square.ltl").write_text("dp square(x: real) { return x^2 }")
    assert "2.25" in run("run", "square.ltl", "1.5", "--json").stdout
    failed = run("check", "absent.ltl")
    assert (failed.returncode, failed.stdout) == (2, "") and "absent.ltl" in failed.stderr
