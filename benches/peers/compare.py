"""Times `ltlc bench` on each engine beside the fastest peer, in one run, and prints a table.

    pip install -r benches/peers/requirements.txt
    python benches/peers/compare.py target/release/ltlc [WORKLOAD...]

A ratio is the peer's warm call over ltlc's. Times and the floor are in ms. The last columns are for
the engine `native`: the seconds to compile with an empty cache and with a full one, and the peak
memory of the process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from workloads import Workload, workloads

# A child's peak memory starts at its parent's, so a small process of its own launches the command.
PEAK = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
COLUMNS = [
    "workload",
    "fastest peer",
    "its ms",
    "`jit`",
    "ratio",
    "`native`",
    "ratio",
    "floor",
    "cold s",
    "cached s",
    "MiB",
]


def launch(ltlc: str, verb: str, workload: Workload, *flags: str) -> tuple[list[str], float]:
    """The lines that the command prints for a gradient, and its peak resident memory in MiB."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.ltl")
        program.write_text(workload.source)
        command = [ltlc, verb, str(program), "--grad", *workload.flags, *flags]
        for name, array in workload.inputs.items():
            np.save(path := Path(folder, f"{name}.npy"), array)
            command += [f"{name}={path}", *(["--hvp", f"{name}={path}"] if workload.hvp else [])]
        *lines, kib = output_of(sys.executable, "-S", "-c", PEAK, *command)
    return lines, int(kib) / 1024


def bench(ltlc: str, workload: Workload, *flags: str) -> dict[str, float]:
    """The JSON of `ltlc bench --grad`, with the peak resident memory as `mib`."""
    [report], mib = launch(ltlc, "bench", workload, "--json", *flags)
    return json.loads(report) | {"mib": mib}


def floor(workload: Workload) -> float:
    """The seconds to copy the inputs once: any kernel reads those, and writes as much again."""
    pairs = [(np.empty_like(array), array) for array in workload.inputs.values()]
    return min(timeit.repeat(lambda: [np.copyto(*pair) for pair in pairs], number=1, repeat=50))


def output_of(*command: str) -> list[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.splitlines()


def fastest_peer(name: str) -> dict[str, Any]:
    """In a process of their own, whose threads are gone before ltlc is timed again."""
    lines = output_of(sys.executable, str(Path(__file__).with_name("peers.py")), name)
    return min(map(json.loads, lines), key=lambda peer: peer["seconds"])


def print_row(cells: list[str | float]) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:.3g}" for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def main() -> None:
    known = workloads()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("ltlc")
    parser.add_argument("workloads", nargs="*", help=", ".join(known))
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(known):
        parser.error(f"there is no workload {min(unknown)}")
    print_row([*COLUMNS])
    print_row(["---"] * len(COLUMNS))
    for name in args.workloads or known:
        jit = bench(args.ltlc, known[name], "--engine=jit")
        with tempfile.TemporaryDirectory() as os.environ["LTLC_CACHE_DIR"]:
            cold, native = (bench(args.ltlc, known[name], "--engine=native") for _ in range(2))
        peer = fastest_peer(name)
        row = [f"`{name}`", peer["peer"], 1e3 * peer["seconds"]]
        for ours in (jit, native):
            row += [1e3 * ours["seconds"], peer["seconds"] / ours["seconds"]]
        row.append(1e3 * floor(known[name]))
        print_row([*row, cold["compile_seconds"], native["compile_seconds"], native["mib"]])


if __name__ == "__main__":
    main()
