"""Named-entity tagging on WNUT 2017 under the rule that an I- tag continues an entity."""

import statistics
from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch
import wnut
from experiment import Tensors, kept, options, positive, print_table
from tagging import Batch, ChainTagger, Tagger
from wnut import KINDS, TAGS, Sentence

from ltlc.torch import Rules

Semantics = Literal["smooth", "probability", "joint"]
SEMANTICS: list[Semantics] = ["smooth", "probability", "joint"]
SOURCE = "\n".join(f'G("I-{kind}" -> prev("B-{kind}" | "I-{kind}"))' for kind in KINDS)
BATCH = 32


def rules_under(semantics: Semantics) -> Rules:
    return Rules.from_source(SOURCE, atoms=TAGS, scores="softmax", semantics=semantics)


def train(
    tagger: Tagger, rules: Rules | None, every: int, epochs: int, sentences: Sequence[Sentence]
) -> Tensors:
    """Only one sentence in `every` has its tags. The rules see them all."""
    labelled = sentences[::every]
    optimiser = torch.optim.Adam(tagger.parameters(), 1e-3, fused=True)
    for _ in range(epochs):
        for chosen in torch.randperm(len(sentences)).split(BATCH):
            batch = known = Batch([sentences[index] for index in chosen.tolist()])
            if every > 1:
                known = Batch([labelled[index % len(labelled)] for index in chosen.tolist()])
            loss = tagger.loss(known, relaxed=False) / len(chosen)
            if rules is not None:
                logits = batch.padded(tagger.emit(batch.features)).mT
                loss = loss + rules(logits, batch.lengths).mean_loss.mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return tagger.state_dict()


@torch.no_grad()
def measure(tagger: Tagger, rules: Rules, test: Sequence[Sentence]) -> list[float]:
    """The violations and F1 of the tagger's own tags, and then of the best that obey the rules."""
    batch = Batch(test)
    own = tagger.eval().decode(batch)
    emissions = batch.padded(tagger.emit(batch.features))
    transitions = None
    if isinstance(tagger, ChainTagger):
        transitions = tagger.crf.transitions
        emissions[:, 0] += tagger.crf.start_transitions
        emissions[torch.arange(len(test)), batch.lengths - 1] += tagger.crf.end_transitions
    decoded = rules.decode(emissions.mT, batch.lengths, transitions=transitions)
    figures: list[float] = []
    for tags in own, torch.from_numpy(decoded.labels)[batch.real]:
        rows = [row.tolist() for row in batch.by_sentence(tags)]
        figures += [sum(len(rules.verify_labels(row)) for row in rows), wnut.f1(test, rows)]
    return figures


def main() -> None:
    parser = options(__doc__, out="tagging", epochs=3)
    parser.add_argument("--seeds", type=positive, default=3, help="default: %(default)s")
    args = parser.parse_args()
    cache = args.out / f"sentences-{args.limit or 'all'}"
    sentences, test = (wnut.load(args.data / file, cache, args.limit) for file in wnut.FILES[::2])
    rules = {semantics: rules_under(semantics) for semantics in SEMANTICS}
    settings: dict[str, tuple[Rules | None, int]] = {"chain": (None, 1)}
    for prefix, every in ("", 1), ("a tenth, ", 10):
        settings[f"{prefix}no rules"] = (None, every)
        settings |= {prefix + semantics: (rules[semantics], every) for semantics in SEMANTICS}

    def run(name: str, seed: int) -> list[float]:
        torch.manual_seed(seed)
        tagger = ChainTagger("soft") if name == "chain" else Tagger()
        path = cache / f"ruled-{name.replace(' ', '-')}-epochs-{args.epochs}-seed-{seed}.pt"
        weights = kept(path, partial(train, tagger, *settings[name], args.epochs, sentences))
        tagger.load_state_dict(weights)
        return measure(tagger, rules["smooth"], test)

    rows = [["setting", "violations", "F1", "decoded: violations", "F1"]]
    for name in settings:
        columns = zip(*(run(name, seed) for seed in range(args.seeds)), strict=True)
        spreads = [f"{statistics.mean(it):.1f} ± {statistics.pstdev(it):.1f}" for it in columns]
        rows.append([name, *spreads])
    print_table(rows)


if __name__ == "__main__":
    main()
