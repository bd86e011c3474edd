"""Named-entity tagging on WNUT 2017 with a chain layer: soft or sparse, surrogate or relaxed."""

import argparse
import copy
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import torch
import wnut
from experiment import Tensors, kept, options, positive, print_table, real_positions
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot
from wnut import TAGS, Sentence

from ltlc.torch import CRF, Layer


@dataclass(frozen=True)
class Setting:
    smoothing: Literal["soft", "sparse"] | None
    relaxed: bool = False


SETTINGS = {
    "no chain": Setting(None),
    "soft surrogate": Setting("soft"),
    "soft relaxed": Setting("soft", relaxed=True),
    "sparse surrogate": Setting("sparse"),
    "sparse relaxed": Setting("sparse", relaxed=True),
}


class Batch:
    """The words of some sentences, end to end, and where they lie once padded."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.features = torch.cat([sentence.features for sentence in sentences])
        self.tags = torch.cat([sentence.tags for sentence in sentences])
        self.lengths = torch.tensor([len(sentence.words) for sentence in sentences])
        self.real = real_positions(self.lengths)

    def padded(self, rows: Tensor) -> Tensor:
        return rows.new_zeros(self.real.shape + rows.shape[1:]).index_put((self.real,), rows)

    def by_sentence(self, rows: Tensor) -> Sequence[Tensor]:
        return rows.split_with_sizes(self.lengths.tolist())


class Tagger(nn.Module):
    """Scores each word alone."""

    def __init__(self) -> None:
        super().__init__()
        self.emit = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(768, 256), nn.ReLU(), nn.Linear(256, len(TAGS))
        )

    def loss(self, batch: Batch, relaxed: bool) -> Tensor:
        return cross_entropy(self.emit(batch.features), batch.tags, reduction="sum")

    def marginals(self, batch: Batch) -> Tensor:
        return torch.softmax(self.emit(batch.features), -1)

    def decode(self, batch: Batch) -> Tensor:
        return self.marginals(batch).argmax(-1)


class FlatCRF(CRF):
    """Starts with no preference among the tags."""

    def reset_parameters(self) -> None:
        for scores in self.parameters():
            nn.init.zeros_(scores)


class ChainTagger(Tagger):
    """Also scores each pair of neighbouring tags. A layer gives the marginals of the CRF."""

    def __init__(self, smoothing: Literal["soft", "sparse"]) -> None:
        super().__init__()
        self.smoothing = smoothing
        self.crf = FlatCRF(len(TAGS), batch_first=True)
        self.chain = Layer.example("crf", smoothing=smoothing)
        # The CRF's own program, under the sparse maximum.
        self.margin = Layer.example("crf_likelihood", smoothing="sparse")

    def emissions(self, batch: Batch) -> Tensor:
        return batch.padded(self.emit(batch.features))

    def scores(self, batch: Batch) -> Tensors:
        return {
            "emit": self.emissions(batch),
            "trans": self.crf.transitions,
            "first": self.crf.start_transitions,
            "last": self.crf.end_transitions,
        }

    def marginals(self, batch: Batch) -> Tensor:
        return self.chain.path(self.scores(batch), lengths={"T": batch.lengths})[batch.real]

    def decode(self, batch: Batch) -> Tensor:
        sentences = self.crf.decode(self.emissions(batch), batch.real)
        return torch.tensor([tag for tags in sentences for tag in tags])

    def loss(self, batch: Batch, relaxed: bool) -> Tensor:
        return self.relaxed_loss(batch) if relaxed else self.surrogate_loss(batch)

    def surrogate_loss(self, batch: Batch) -> Tensor:
        """The smoothed best score, less that of the true path."""
        tags = batch.padded(batch.tags)
        if self.smoothing == "soft":
            return -self.crf(self.emissions(batch), tags, batch.real)
        lengths = {"T": batch.lengths}
        return -self.margin(self.scores(batch) | {"tags": tags}, lengths=lengths).value.sum()

    def relaxed_loss(self, batch: Batch) -> Tensor:
        """A loss on the marginals, whose own gradient is a Hessian-vector product."""
        marginals = self.marginals(batch)
        if self.smoothing == "sparse":
            return (marginals - one_hot(batch.tags, len(TAGS))).square().sum()
        return -(marginals.gather(1, batch.tags[:, None]) + 1e-12).log().sum()


def untrained(setting: Setting) -> Tagger:
    return ChainTagger(setting.smoothing) if setting.smoothing else Tagger()


@torch.no_grad()
def f1(tagger: Tagger, sentences: Sequence[Sentence]) -> float:
    batch = Batch(sentences)
    tags = batch.by_sentence(tagger.eval().decode(batch))
    return wnut.f1(sentences, [row.tolist() for row in tags])


def train(
    name: str, seed: int, epochs: int, sentences: list[Sentence], dev: list[Sentence]
) -> Tensors:
    torch.manual_seed(seed)
    setting = SETTINGS[name]
    tagger = untrained(setting)

    def loss(batch: Batch, epoch: int) -> Tensor:
        # A sparse marginal of exactly 0 has no gradient, so a tag lost early would stay lost.
        return tagger.loss(batch, setting.relaxed and (setting.smoothing == "soft" or epoch > 0))

    return fit(tagger, loss, f"{name}, seed {seed}", epochs, sentences, dev)


def fit(
    tagger: Tagger,
    loss: Callable[[Batch, int], Tensor],
    label: str,
    epochs: int,
    sentences: list[Sentence],
    dev: list[Sentence],
) -> Tensors:
    """The weights of the epoch that is best on `dev`. `loss` takes a batch and the epoch."""
    groups = [{"params": tagger.emit.parameters(), "lr": 1e-3}]
    if isinstance(tagger, ChainTagger):
        groups.append({"params": tagger.crf.parameters(), "lr": 1e-2})
    optimiser = torch.optim.Adam(groups, fused=True)
    history = []
    for epoch in range(epochs):
        tagger.train()
        for chosen in torch.randperm(len(sentences)).split(32):
            batch = Batch([sentences[index] for index in chosen.tolist()])
            optimiser.zero_grad()
            (loss(batch, epoch) / len(chosen)).backward()
            optimiser.step()
        score = f1(tagger, dev)
        history.append((score, copy.deepcopy(tagger.state_dict())))
        print(f"{label}, epoch {epoch + 1}: dev F1 {score:.1f}", file=sys.stderr)
    return max(history, key=lambda entry: entry[0])[1]


@torch.no_grad()
def summary(name: str, taggers: list[Tagger], test: list[Sentence]) -> list[str]:
    scores = [f1(tagger, test) for tagger in taggers]
    marginals = torch.cat([tagger.marginals(Batch(test)) for tagger in taggers])
    return [
        name,
        f"{statistics.mean(scores):.1f}",
        " ".join(f"{score:.1f}" for score in scores),
        f"{(marginals == 0).float().mean():.1%}",
    ]


@torch.no_grad()
def draw(taggers: dict[str, Tagger], sentence: Sentence, path: Path) -> None:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    panels = figure.subplots(1, len(taggers), sharey=True)
    for panel, (name, tagger) in zip(panels, taggers.items(), strict=True):
        marginals = tagger.eval().marginals(Batch([sentence])).T
        image = panel.imshow(marginals.where(marginals > 0, torch.nan), vmin=0, vmax=1)
        panel.set_title(name)
        panel.set_yticks(range(len(TAGS)), TAGS)
        panel.set_xticks(range(len(sentence.words)), sentence.words, rotation=90, parse_math=False)
    figure.colorbar(image, ax=panels, label="marginal (white: exactly 0)")
    figure.savefig(path, dpi=80)


def set_up(description: str | None) -> tuple[argparse.Namespace, Path, list[list[Sentence]]]:
    """The command's arguments, the folder of its results so far, and the three splits."""
    parser = options(description, out="tagging", epochs=12)
    parser.add_argument("--seeds", type=positive, default=3, help="default: %(default)s")
    args = parser.parse_args()
    cache = args.out / f"sentences-{args.limit or 'all'}"
    return args, cache, [wnut.load(args.data / file, cache, args.limit) for file in wnut.FILES]


def main() -> None:
    args, cache, (sentences, dev, test) = set_up(__doc__)

    def trained(name: str, seed: int) -> Tagger:
        path = cache / f"tagger-{name.replace(' ', '-')}-epochs-{args.epochs}-seed-{seed}.pt"
        tagger = untrained(SETTINGS[name])
        tagger.load_state_dict(kept(path, partial(train, name, seed, args.epochs, sentences, dev)))
        return tagger

    taggers = {name: [trained(name, seed) for seed in range(args.seeds)] for name in SETTINGS}
    rows = [summary(name, seeds, test) for name, seeds in taggers.items()]
    print_table([["setting", "test F1", "by seed", "marginals exactly 0"], *rows])

    # The first of the short test sentences with the most entities.
    shown = max(test, key=lambda s: (len(s.words) <= 16, len(wnut.entities(s.tags.tolist()))))
    picture = args.out / "marginals.png"
    draw(
        {name: taggers[name][0] for name in ("soft surrogate", "sparse surrogate")}, shown, picture
    )
    print(f"drew {picture}", file=sys.stderr)


if __name__ == "__main__":
    main()
