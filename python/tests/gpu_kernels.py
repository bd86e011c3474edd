"""Runs the cookbook through the command on a CUDA engine, and holds it against the interpreter.

`.ci/gpu` calls this, with and without compute-sanitizer.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

LTLC = [sys.executable, "-m", "ltlc"]
ITEMS = 3
# The first size is more than a block has threads, where the interpreter can bear that.
SIZES = 300, 37, 5
SHORT_SIZES = 40, 11, 5
CUBIC = "cky", "eisner", "eisner_one_root", "value_iteration", "viterbi"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def integers(name, shape, rng):
    """Values that pass every check of the cookbook. A DAG is a chain."""
    if name in ("parent", "ends"):
        return np.broadcast_to(np.arange(shape[1]), shape)
    if name == "blank":
        return np.array(0)
    return (
        rng.integers(1, 4, shape)
        if len(shape) > 1
        else np.full(shape, 290 if name != "horizon" else 9)
    )


def arguments(name, smoothing, dtype, folder, sizes):
    """Writes a program and a ragged batch for it, and gives the command's arguments."""
    source = folder / "f.ltl"
    source.write_text(run(*LTLC, "example", name))
    (kernel,) = json.loads(run(*LTLC, "check", source, "--json"))["kernels"]
    flags = [source, "--dtype", dtype]
    if kernel["kind"] != "rules":
        flags += ["--smoothing", smoothing]
    elif smoothing == "hard":
        flags += ["--gamma", "inf"]
    sizes = sizes[:1] * 2 if name == "dag" else sizes
    rng = np.random.default_rng(0)
    is_ragged = bool(kernel["sizes"]) and name != "dag"
    for port in kernel["inputs"]:
        axes = port["shape"]
        extents = [(0 if it["size"] is None else sizes[it["size"]]) + it["offset"] for it in axes]
        shape = extents if port["shared"] else [ITEMS, *extents]
        is_ragged &= not (port["shared"] and any(it["size"] == 0 for it in axes))
        path = folder / f"{port['name']}.npy"
        reals = rng.standard_normal(shape).astype(np.float32)
        np.save(path, integers(port["name"], shape, rng) if port["int"] else reals)
        flags.append(f"{port['name']}={path}")
        if not port["int"]:
            flags += ["--hvp", f"{port['name']}={path}"]
    if is_ragged:
        flags += ["--len", f"{kernel['sizes'][0]}={sizes[0]},{sizes[0] - 1},{sizes[0] // 2}"]
    return flags


def error(got, exact, floor):
    """As the language defines it."""
    finite = np.isfinite(exact)
    if not np.array_equal(got[~finite], exact[~finite], equal_nan=True):
        return np.inf
    scale = np.abs(exact[finite]).max(initial=floor)
    return np.abs(got[finite] - exact[finite]).max(initial=0) / scale


def compare(name, smoothing, dtype, options):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        sizes = SHORT_SIZES if options.short or name in CUBIC else SIZES
        flags = arguments(name, smoothing, dtype, folder, sizes)
        second = [*LTLC, "run", *flags]
        first = [it for at, it in enumerate(second) if "--hvp" not in (it, second[at - 1])]
        run(*second, "--engine", "interp", "--out", folder / "exact")
        for out, command in ("gradient", [*first, "--grad"]), ("second", second):
            run(*options.under, *command, "--engine", options.engine, "--out", folder / out)
            for path in (folder / out).iterdir():
                is_derivative = path.name.startswith(("grad_", "hvp_"))
                bound = 1e-5 if not is_derivative else 1e-2 if smoothing == "sparse" else 1e-3
                floor = 1e-3 if path.name.startswith("grad_") else 1
                off = error(np.load(path), np.load(folder / "exact" / path.name), floor)
                if not off <= (bound if dtype == "f32" else 1e-9):
                    raise RuntimeError(f"{path.stem} is off by {off:.1e} in the {out} order")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: the whole cookbook")
    parser.add_argument("--engine", default="cuda")
    parser.add_argument("--short", action="store_true", help="small sizes, and only soft in f32")
    parser.add_argument("--under", type=shlex.split, default=[], help="runs the engine's commands")
    options = parser.parse_args()
    names = options.names or [line.split()[0] for line in run(*LTLC, "example").splitlines()]
    kinds = [("soft", "f32"), ("sparse", "f32"), ("hard", "f64")][: 1 if options.short else 3]
    cases = [(name, *kind) for name in names for kind in kinds]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        outcomes = [pool.submit(compare, *case, options) for case in cases]
        failures = [(case, it.exception()) for case, it in zip(cases, outcomes, strict=True)]
    failures = [(case, why) for case, why in failures if why]
    for case, why in failures:
        print("FAILED", *case, why)
    print(f"{len(cases) - len(failures)} passed, {len(failures)} failed")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
