"""Tagging on WNUT 2017 with a CRF as a distribution: entropy, minimum risk and n-best lists."""

import statistics
from collections.abc import Callable
from functools import partial

import torch
import wnut
from experiment import Tensors, kept, print_table
from tagging import Batch, ChainTagger, f1, fit, set_up
from torch import Tensor
from wnut import TAGS, Sentence

from ltlc.torch import Distribution

LIST_LENGTH = 8
ENTROPY_WEIGHT = 0.03
RISK_WEIGHT = 5.0


def cost(true: set[tuple[int, int, str]], tags: list[int]) -> float:
    """1 - F1 of one sentence's entities, and 0 if it rightly has none."""
    predicted = wnut.entities(tags)
    return len(true ^ predicted) / max(len(true) + len(predicted), 1)


def risk(taggings: Distribution, batch: Batch) -> Tensor:
    """The expected cost over each sentence's likeliest taggings."""
    best = taggings.topk(LIST_LENGTH)
    lists = best.indicators["emit"].argmax(-1).transpose(0, 1).tolist()
    costs = []
    for tags, listed in zip(batch.by_sentence(batch.tags), lists, strict=True):
        true = wnut.entities(tags.tolist())
        costs.append([cost(true, each[: len(tags)]) for each in listed])
    # Even one word has more taggings than a list holds, so every entry is one.
    return (taggings.log_prob(best.indicators).softmax(0) * torch.tensor(costs).T).sum()


# What each setting adds to the CRF's own loss.
TERMS: dict[str, Callable[[Distribution, Batch], Tensor] | None] = {
    "plain": None,
    "entropy": lambda taggings, _: -ENTROPY_WEIGHT * taggings.entropy().sum(),
    "minimum risk": lambda taggings, batch: RISK_WEIGHT * risk(taggings, batch),
}


def train(
    name: str, seed: int, epochs: int, sentences: list[Sentence], dev: list[Sentence]
) -> Tensors:
    torch.manual_seed(seed)
    tagger = ChainTagger("soft")

    def loss(batch: Batch, epoch: int) -> Tensor:
        emissions = tagger.emissions(batch)
        own = -tagger.crf(emissions, batch.padded(batch.tags), batch.real)
        # An untrained tagger's lists hold nothing worth ranking.
        if (term := TERMS[name]) is None or epoch == 0:
            return own
        return own + term(tagger.crf.distribution(emissions, batch.real), batch)

    return fit(tagger, loss, f"{name}, seed {seed}", epochs, sentences, dev)


@torch.no_grad()
def n_best(tagger: ChainTagger, sentences: list[Sentence]) -> list[list[tuple[list[int], float]]]:
    batch = Batch(sentences)
    return tagger.crf.decode_nbest(tagger.eval().emissions(batch), LIST_LENGTH, batch.real)


def oracle_f1(tagger: ChainTagger, sentences: list[Sentence]) -> float:
    """That of the best entry of each list: what reranking could reach."""
    chosen = [
        min((tags for tags, _ in listed), key=partial(cost, wnut.entities(sentence.tags.tolist())))
        for sentence, listed in zip(sentences, n_best(tagger, sentences), strict=True)
    ]
    return wnut.f1(sentences, chosen)


@torch.no_grad()
def mean_entropy(tagger: ChainTagger, sentences: list[Sentence]) -> float:
    batch = Batch(sentences)
    return float(
        tagger.crf.distribution(tagger.eval().emissions(batch), batch.real).entropy().mean()
    )


def summary(name: str, taggers: list[ChainTagger], test: list[Sentence]) -> list[str]:
    scores = [f1(tagger, test) for tagger in taggers]
    return [
        name,
        f"{statistics.mean(scores):.1f}",
        " ".join(f"{score:.1f}" for score in scores),
        f"{statistics.mean(oracle_f1(tagger, test) for tagger in taggers):.1f}",
        f"{statistics.mean(mean_entropy(tagger, test) for tagger in taggers):.2f}",
    ]


def written_lists(tagger: ChainTagger, sentences: list[Sentence]) -> str:
    """Each sentence, and under it the log probability and the tags of each entry of its list."""
    lines = []
    for sentence, listed in zip(sentences, n_best(tagger, sentences), strict=True):
        lines.append(" ".join(sentence.words))
        lines += [f"{score:8.3f}  {' '.join(TAGS[tag] for tag in tags)}" for tags, score in listed]
    return "\n".join(lines) + "\n"


def main() -> None:
    args, cache, (sentences, dev, test) = set_up(__doc__)

    def trained(name: str, seed: int) -> ChainTagger:
        path = cache / f"risk-{name.replace(' ', '-')}-epochs-{args.epochs}-seed-{seed}.pt"
        tagger = ChainTagger("soft")
        tagger.load_state_dict(kept(path, partial(train, name, seed, args.epochs, sentences, dev)))
        return tagger

    taggers = {name: [trained(name, seed) for seed in range(args.seeds)] for name in TERMS}
    rows = [summary(name, seeds, test) for name, seeds in taggers.items()]
    print_table([["loss", "test F1", "by seed", f"oracle of {LIST_LENGTH}", "entropy"], *rows])
    lists = written_lists(taggers["minimum risk"][0], test)
    (args.out / "n-best.txt").write_text(lists, encoding="utf-8")


if __name__ == "__main__":
    main()
