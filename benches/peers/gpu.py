"""Times the value and the gradient on a GPU, in f32, beside each peer and its target.

With `--device cpu` it runs tiny sizes on `cuda-host`. That tests the script and measures nothing.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator

import numpy as np
import peers
import torch
from peers import Call, seconds
from torch import Tensor
from workloads import BREAKFAST, mined

from ltlc.torch import Layer, Rules, functional

# A workload, its target, ltlc's call, and what makes the peer's.
Row = tuple[str, str, Call, Callable[[], Call] | None]
FAILED = "did not run"


class Bench:
    def __init__(self, device: str) -> None:
        self.device = device
        self.is_real = device != "cpu"

    def sizes(self, *sizes: int) -> list[int]:
        return [size if self.is_real else min(size, 8) for size in sizes]

    def leaf(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device, requires_grad=True)

    def differentiated(self, function: Callable[..., Tensor], *arguments: object) -> Call:
        leaves = [x for x in arguments if isinstance(x, Tensor) and x.requires_grad]

        def call() -> None:
            torch.autograd.grad(function(*arguments).sum(), leaves)
            if self.is_real:
                torch.cuda.synchronize()

        return call

    def by_jax(self, peer: Callable[..., peers.Peers], source: str, *tensors: Tensor) -> Call:
        import jax

        if self.is_real and jax.default_backend() != "gpu":
            raise RuntimeError("JAX has no GPU")
        return next(peer(source, *(x.numpy(force=True) for x in tensors)))[1]

    def ctc(self) -> Row:
        b, t, c = self.sizes(32, 400, 32)
        logp = self.leaf(t, b, c).detach().log_softmax(-1).requires_grad_()
        targets = torch.randint(1, c, (b, t // 5), device=self.device)
        given = logp, targets, torch.full((b,), t), torch.full((b,), t // 5)
        return (
            f"CTC, {b} x {t}",
            "1.5 times PyTorch's",
            self.differentiated(functional.ctc_loss, *given),
            lambda: self.differentiated(torch.nn.functional.ctc_loss, *given),
        )

    def rnnt(self) -> Row:
        b, t, u, c = self.sizes(8, 150, 30, 500)
        integers = torch.randint(c - 1, (b, u)), torch.full((b,), t), torch.full((b,), u)
        given = self.leaf(b, t, u + 1, c), *(x.int().to(self.device) for x in integers)

        def peer() -> Call:
            from torchaudio.functional import rnnt_loss

            return self.differentiated(rnnt_loss, *given)

        ours = self.differentiated(functional.rnnt_loss, *given)
        return f"RNN-T, {b} x {t} x {u} x {c}", "torchaudio's time and memory", ours, peer

    def breakfast(self) -> Row:
        b, frames = self.sizes(32, 2048)
        source = mined(*BREAKFAST)
        rules = Rules.from_source(source, scores="logits")
        atoms = BREAKFAST[0]
        labels = torch.randint(atoms, (b, 1, 8)).repeat_interleave(frames // 8, 2)
        holds = labels == torch.arange(atoms)[:, None]
        logits = (1.5 * torch.randn(holds.shape) - 6 + 12 * holds).to(self.device).requires_grad_()
        return (
            f"Breakfast's rules, {b} x {frames}",
            "5 times JAX by hand",
            self.differentiated(lambda x: rules(x).loss, logits),
            lambda: self.by_jax(peers.mined, source, logits),
        )

    def crf(self) -> Row:
        b, t, s = self.sizes(32, 128, 17)
        layer = Layer.example("crf")
        given = self.leaf(b, t, s), self.leaf(s, s), self.leaf(s), self.leaf(s)
        return (
            f"CRF, {b} x {t} x {s}",
            "5 times JAX by hand",
            self.differentiated(lambda *xs: layer(*xs).value, *given),
            lambda: self.by_jax(peers.crf, "", *given),
        )

    def soft_dtw(self) -> Row:
        b, n = self.sizes(32, 256)
        given = self.leaf(b, n, 2), self.leaf(b, n, 2)

        def peer() -> Call:
            import pysdtw

            return self.differentiated(pysdtw.SoftDTW(use_cuda=self.is_real), *given)

        ours = self.differentiated(functional.soft_dtw, *given)
        return f"soft-DTW, {b} x {n} x {n}", "3 times pysdtw", ours, peer

    def long_soft_dtw(self) -> Row:
        b, n = self.sizes(256, 1024)
        ours = self.differentiated(functional.soft_dtw, self.leaf(b, n, 2), self.leaf(b, n, 2))
        return f"soft-DTW, {b} x {n} x {n}", "14 ms", ours, None

    def rows(self) -> Iterator[Row]:
        for row in self.ctc, self.rnnt, self.breakfast, self.crf, self.soft_dtw, self.long_soft_dtw:
            yield row()

    def measure(self, call: Call) -> str:
        """The median time of a warm call, and the most that it adds to PyTorch's memory."""
        if not self.is_real:
            call()
            return "ran"
        time = seconds(call)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        added = (torch.cuda.max_memory_allocated() - before) / 2**20
        milliseconds = np.format_float_positional(1e3 * time, 3, fractional=False, trim="-")
        return f"{milliseconds} ms, {added:.0f} MiB"


def attempt(bench: Bench, make: Callable[[], Call]) -> str:
    """A call that is broken must not cost the other rows their time on a GPU."""
    try:
        return bench.measure(make())
    except Exception as why:
        return f"{FAILED}: {why!r:.100}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    bench = Bench(parser.parse_args().device)
    os.environ["LTLC_ENGINE"] = "cuda" if bench.is_real else "cuda-host"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    torch.manual_seed(0)
    print(torch.cuda.get_device_name() if bench.is_real else "no GPU")
    print("| workload | target | ltlc | peer |\n| --- | --- | --- | --- |")
    failures = 0
    for workload, target, ours, make_peer in bench.rows():
        own = attempt(bench, lambda ours=ours: ours)
        peer = attempt(bench, make_peer) if make_peer else ""
        failures += own.startswith(FAILED)
        print(f"| {workload} | {target} | {own} | {peer} |", flush=True)
    sys.exit(failures)


if __name__ == "__main__":
    main()
