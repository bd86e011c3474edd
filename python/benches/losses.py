"""Times each drop-in beside its original, and a tiny call beside a built-in operator."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator

import monotonic_alignment_search
import numba
import numpy as np
import pysdtw
import torch
import torch_struct
import torchaudio
import torchcrf
from torch import Tensor
from tslearn.metrics import SoftDTWLossPyTorch

import ltlc
from ltlc.torch import CRF, Layer, functional

Work = Callable[[], object]
# A size, ltlc's call and the original's.
Comparisons = Iterator[tuple[str, Work, Work]]
ROUNDS = 5


def leaf(*shape: int) -> Tensor:
    return torch.randn(shape, requires_grad=True)


def lengths(items: int, longest: int) -> Tensor:
    """From the longest down to three quarters of it, as in a batch that is bucketed by length."""
    return torch.linspace(longest, 0.75 * longest, items).int()


def mask(items: int, longest: int) -> Tensor:
    return torch.arange(longest) < lengths(items, longest)[:, None]


def plain(function: Callable[..., object], *arguments: object) -> Work:
    return lambda: function(*arguments)


def differentiated(function: Callable[..., Tensor], *arguments: object) -> Work:
    """The call and its backward pass, to every argument and parameter that takes a gradient."""
    leaves = [x for x in arguments if isinstance(x, Tensor) and x.requires_grad]
    if isinstance(function, torch.nn.Module):
        leaves += function.parameters()
    return lambda: torch.autograd.grad(function(*arguments).sum(), leaves)


def ctc_loss() -> Comparisons:
    for b, t, u, c in (32, 400, 80, 32), (16, 200, 40, 5000), (1, 400, 80, 32):
        logp = torch.randn(t, b, c).log_softmax(-1).requires_grad_()
        arguments = logp, torch.randint(1, c, (b, u)), lengths(b, t).long(), lengths(b, u).long()
        yield (
            f"{b} x {t} frames, {u} labels, {c} classes",
            differentiated(functional.ctc_loss, *arguments),
            differentiated(torch.nn.functional.ctc_loss, *arguments),
        )


def rnnt_loss() -> Comparisons:
    for b, t, u, c in (8, 150, 30, 500), (16, 150, 40, 29), (1, 150, 40, 29):
        targets = torch.randint(c - 1, (b, u)).int()
        arguments = leaf(b, t, u + 1, c), targets, lengths(b, t), lengths(b, u)
        yield (
            f"{b} x {t} frames, {u} labels, {c} classes",
            differentiated(functional.rnnt_loss, *arguments),
            differentiated(torchaudio.functional.rnnt_loss, *arguments),
        )


def forced_align() -> Comparisons:
    def one_by_one(logp: Tensor, targets: Tensor) -> None:
        for item in range(len(logp)):
            torchaudio.functional.forced_align(logp[item : item + 1], targets[item : item + 1])

    for b, t, u, c in (16, 500, 120, 29), (1, 1500, 400, 29), (1, 750, 100, 1024), (1, 169, 37, 29):
        arguments = torch.randn(b, t, c).log_softmax(-1), torch.randint(1, c, (b, u))
        yield (
            f"{b} x {t} frames, {u} labels, {c} classes",
            plain(functional.forced_align, *arguments),
            plain(one_by_one if b > 1 else torchaudio.functional.forced_align, *arguments),
        )


def maximum_path() -> Comparisons:
    for b, n, t in (32, 150, 800), (1, 150, 800):
        arguments = torch.randn(b, n, t), (mask(b, n)[:, :, None] & mask(b, t)[:, None]).float()
        yield (
            f"{b} x {n} tokens, {t} frames",
            plain(functional.maximum_path, *arguments),
            plain(monotonic_alignment_search.maximum_path, *arguments),
        )


def soft_dtw() -> Comparisons:
    originals = {"tslearn": SoftDTWLossPyTorch(), "pysdtw": pysdtw.SoftDTW(use_cuda=False)}
    for b, n, d in (32, 128, 2), (8, 256, 80), (1, 256, 2):
        arguments = leaf(b, n, d), leaf(b, n, d)
        for name, original in originals.items():
            yield (
                f"{b} x {n} steps, {d} features; {name}",
                differentiated(functional.soft_dtw, *arguments),
                differentiated(original, *arguments),
            )


def crf() -> Comparisons:
    for b, t, s in (32, 128, 17), (1, 32, 17):
        arguments = leaf(b, t, s), torch.randint(s, (b, t)), mask(b, t)
        yield (
            f"{b} x {t} tokens, {s} tags",
            differentiated(CRF(s, batch_first=True), *arguments),
            differentiated(torchcrf.CRF(s, batch_first=True), *arguments),
        )


def crf_decode() -> Comparisons:
    for b, t, s in (32, 128, 17), (1, 32, 17):
        arguments = torch.randn(b, t, s), mask(b, t)
        yield (
            f"{b} x {t} tokens, {s} tags",
            plain(CRF(s, batch_first=True).decode, *arguments),
            plain(torch.no_grad(torchcrf.CRF(s, batch_first=True).decode), *arguments),
        )


def cky() -> Comparisons:
    layer = Layer.example("cky")
    arguments = leaf(16, 40, 40, 8), torch.full((16,), 40)
    yield (
        "16 x 40 words, 8 labels; torch-struct",
        differentiated(lambda spans, words: layer(spans, lengths={"N": words}).value, *arguments),
        differentiated(torch_struct.CKY_CRF().sum, *arguments),
    )


def tiny() -> Comparisons:
    """On one cell, the whole call is overhead."""
    layer = Layer.example("dtw")
    cell = leaf(1, 1, 1)
    yield "Layer, value; torch.exp", plain(layer, cell.detach()), plain(torch.exp, cell.detach())
    yield (
        "Layer, with backward; torch.exp",
        differentiated(lambda x: layer(x).value, cell),
        differentiated(torch.exp, cell),
    )
    arguments = leaf(1, 1, 2), torch.tensor([[1]]), torch.tensor([1]), torch.tensor([1])
    yield (
        "ctc_loss, with backward; PyTorch's",
        differentiated(functional.ctc_loss, *arguments),
        differentiated(torch.nn.functional.ctc_loss, *arguments),
    )
    array = np.ones((1, 1, 1), np.float32)
    gradient = ltlc.Layer.example("dtw").gradient
    yield "NumPy's Layer, gradient; np.exp", plain(gradient, array), plain(np.exp, array)


GROUPS = {
    group.__name__: group
    for group in (
        ctc_loss,
        rnnt_loss,
        forced_align,
        maximum_path,
        soft_dtw,
        crf,
        crf_decode,
        cky,
        tiny,
    )
}


def milliseconds(calls: list[Work], seconds: float) -> list[float]:
    """The median time of each warm call. They take turns, so that noise hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for call in calls:
        call()
    for _ in range(ROUNDS if seconds else 1):
        for call, taken in zip(calls, times, strict=True):
            stop = time.perf_counter() + seconds / ROUNDS
            while True:
                start = time.perf_counter()
                call()
                taken.append(time.perf_counter() - start)
                if start + taken[-1] >= stop:
                    break
    return [1e3 * statistics.median(taken) for taken in times]


def rounded(number: float, digits: int) -> str:
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, help="default: all")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each call; default: 0.5")
    parser.add_argument("--threads", type=int, default=1, help="for both sides; default: 1")
    args = parser.parse_args()
    torch.manual_seed(0)
    numba.set_num_threads(args.threads)
    torch.set_num_threads(args.threads)
    print("| call | size | ltlc, ms | original, ms | times as fast |")
    print("| --- | --- | --- | --- | --- |")
    for name in args.only:
        for size, *calls in GROUPS[name]():
            ours, theirs = milliseconds(calls, args.seconds)
            figures = rounded(ours, 3), rounded(theirs, 3), rounded(theirs / ours, 2)
            print(f"| `{name}` | {size} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
