"""French to English on Multi30K, with softmax attention and with structured attention."""

import sys
import time
from functools import partial
from itertools import cycle, permutations
from pathlib import Path
from typing import Literal

import torch
from experiment import Tensors, kept, options, print_table
from matplotlib.figure import Figure
from multi30k import END, PAD, START, Batch, Corpus, Pair
from sacrebleu.metrics.bleu import BLEU
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, pad
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from tqdm import tqdm

from ltlc.torch import Layer

Attention = Literal["softmax", "soft", "sparse"]
ATTENTIONS: list[Attention] = ["softmax", "soft", "sparse"]
WIDTH, BATCH, RATE = 256, 64, 2e-3


class SoftmaxAttention(nn.Module):
    def forward(self, scores: Tensor, real: Tensor) -> Tensor:
        return scores.masked_fill(~real[:, None], -torch.inf).softmax(-1)


class StructuredAttention(nn.Module):
    """Each source word is in or out, along a chain; its weight is its marginal of being in."""

    def __init__(self, smoothing: Literal["soft", "sparse"]) -> None:
        super().__init__()
        self.chain = Layer.example("structured_attention", smoothing=smoothing)
        self.pair = nn.Parameter(torch.zeros(2, 2))

    def forward(self, scores: Tensor, real: Tensor) -> Tensor:
        # Every target word of every sentence is an item of one call. The weights stay
        # unnormalised: sparse ones can sum to 0.
        lengths = {"T": real.sum(1).repeat_interleave(scores.shape[1])}
        return self.chain.path(scores.flatten(0, 1), self.pair, lengths=lengths).view_as(scores)


class Translator(nn.Module):
    """The decoder is not fed what it attended to, so one call attends for all its steps."""

    def __init__(self, corpus: Corpus, attention: Attention) -> None:
        super().__init__()
        self.french = nn.Embedding(len(corpus.french), WIDTH)
        self.english = nn.Embedding(len(corpus.english), WIDTH)
        for embedding in self.french, self.english:
            nn.init.normal_(embedding.weight, std=WIDTH**-0.5)
        self.encoder = nn.GRU(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.query = nn.Linear(WIDTH, WIDTH, bias=False)
        self.mix = nn.Linear(2 * WIDTH, WIDTH)
        self.bias = nn.Parameter(torch.zeros(len(corpus.english)))
        self.drop = nn.Dropout(0.2)
        self.attend = (
            SoftmaxAttention() if attention == "softmax" else StructuredAttention(attention)
        )

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """A state for each source word, and the decoder's first state."""
        words = self.drop(self.french(source) * WIDTH**0.5)
        packed = pack_padded_sequence(words, (source != PAD).sum(1), True, enforce_sorted=False)
        memory, last = self.encoder(packed)
        return pad_packed_sequence(memory, batch_first=True)[0], torch.cat([*last], -1)[None]

    def decode(
        self, previous: Tensor, state: Tensor, memory: Tensor, source: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For each of the `previous` words an output and attention weights; and the last state."""
        states, state = self.decoder(self.drop(self.english(previous) * WIDTH**0.5), state)
        weights = self.attend(self.query(states) @ memory.mT / WIDTH**0.5, source != PAD)
        return self.mix(torch.cat([states, weights @ memory], -1)).tanh(), weights, state

    def logits(self, outputs: Tensor) -> Tensor:
        return linear(self.drop(outputs), self.english.weight, self.bias)

    def loss(self, batch: Batch) -> Tensor:
        memory, state = self.encode(batch.source)
        previous, real = pad(batch.target[:, :-1], (1, 0), value=START), batch.target != PAD
        outputs, _, _ = self.decode(previous, state, memory, batch.source)
        return cross_entropy(self.logits(outputs[real]), batch.target[real])

    @torch.no_grad()
    def translate(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """The greedy words `[B, U]`, padded after their end, and their weights `[B, U, T]`."""
        memory, state = self.eval().encode(source)
        word = torch.full((len(source), 1), START)
        ended = torch.zeros_like(word, dtype=torch.bool)
        words, weights = [], []
        for _ in range(2 * source.shape[1]):
            output, weight, state = self.decode(word, state, memory, source)
            word = self.logits(output).argmax(-1).masked_fill(ended, PAD)
            words.append(word)
            weights.append(weight)
            ended |= word == END
            if ended.all():
                break
        return torch.cat(words, 1), torch.cat(weights, 1)


class Trainer:
    def __init__(self, corpus: Corpus, attention: Attention, bf16: bool) -> None:
        self.model, self.bf16 = Translator(corpus, attention), bf16
        self.optimiser = torch.optim.Adam(self.model.parameters(), RATE, fused=True)

    def step(self, batch: Batch, rate: float) -> float:
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
            loss = self.model.loss(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimiser.step()
        return loss.item()


def train(corpus: Corpus, attention: Attention, epochs: int, seed: int, bf16: bool) -> Tensors:
    torch.manual_seed(seed)
    trainer = Trainer(corpus, attention, bf16)
    for epoch in range(epochs):
        batches, total = corpus.epoch(BATCH), 0.0
        name = f"{attention}, epoch {epoch + 1}"
        for index, batch in enumerate(tqdm(batches, name, leave=False, disable=None)):
            done = (epoch + index / len(batches)) / epochs
            total += trainer.step(batch, RATE * min(1, 2 * (1 - done)))
        print(f"{name}: loss {total / len(batches):.3f}", file=sys.stderr)
    return trainer.model.state_dict()


def step_seconds(corpus: Corpus, bf16: bool) -> dict[Attention, float]:
    """Processor time a training step. The models take turns, so that noise hits all alike."""
    trainers = {attention: Trainer(corpus, attention, bf16) for attention in ATTENTIONS}
    batches, seconds = corpus.epoch(BATCH)[:48], dict.fromkeys(ATTENTIONS, 0.0)
    for trainer in trainers.values():
        trainer.step(batches[0], RATE)  # compiles the kernels
    # The first to meet a new shape pays for PyTorch's preparations, so the order changes.
    for batch, order in zip(batches, cycle(permutations(ATTENTIONS))):
        for attention in order:
            start = time.process_time()
            trainers[attention].step(batch, RATE)
            seconds[attention] += (time.process_time() - start) / len(batches)
    return seconds


def evaluate(model: Translator, corpus: Corpus) -> tuple[float, float]:
    """Test BLEU, and the share of weights between real words that are exactly 0."""
    source = corpus.batch(corpus.test).source
    words, weights = model.translate(source)
    translations = [" ".join(corpus.english.decode(row)) for row in words.tolist()]
    references = [" ".join(pair.english) for pair in corpus.test]
    bleu = BLEU(tokenize="none", force=True).corpus_score(translations, [references])
    real = (words != PAD)[:, :, None] & (source != PAD)[:, None]
    return bleu.score, (weights[real] == 0).float().mean().item()


def draw(models: dict[Attention, Translator], corpus: Corpus, pair: Pair, path: Path) -> None:
    figure = Figure(figsize=(13, 4.5), layout="constrained")
    panels = figure.subplots(1, len(models))
    for panel, (attention, model) in zip(panels, models.items(), strict=True):
        words, weights = model.translate(corpus.batch([pair]).source)
        french, english = [*pair.french, "</s>"], [corpus.english.words[n] for n in words[0]]
        image = panel.imshow(weights[0].where(weights[0] > 0, torch.nan), vmin=0, vmax=1)
        panel.set_title(attention)
        panel.set_xticks(range(len(french)), french, rotation=90, parse_math=False)
        panel.set_yticks(range(len(english)), english, parse_math=False)
    figure.colorbar(image, ax=panels, label="weight (white: exactly 0)")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = options(__doc__, out="translation", epochs=5)
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--bf16", action="store_true", help="train under bfloat16 autocast")
    args = parser.parse_args()
    corpus = Corpus(args.data, args.limit)
    cache = args.out / f"sentences-{args.limit or 'all'}"
    run = f"epochs-{args.epochs}-seed-{args.seed}-{'bf16' if args.bf16 else 'f32'}"

    models = {attention: Translator(corpus, attention) for attention in ATTENTIONS}
    for attention, model in models.items():
        training = partial(train, corpus, attention, args.epochs, args.seed, args.bf16)
        model.load_state_dict(kept(cache / f"{attention}-{run}.pt", training))

    seconds = step_seconds(corpus, args.bf16)
    rows = [["attention", "test BLEU", "weights exactly 0", "a step", "against softmax"]]
    for attention, model in models.items():
        bleu, zeros = evaluate(model, corpus)
        step, extra = seconds[attention], seconds[attention] / seconds["softmax"] - 1
        rows += [
            [attention, f"{bleu:.1f}", f"{zeros:.1%}", f"{step * 1e3:.0f} ms", f"{extra:+.1%}"]
        ]
    print_table(rows)

    picture = args.out / "attention.png"
    draw(models, corpus, corpus.test[0], picture)
    print(f"drew {picture}", file=sys.stderr)


if __name__ == "__main__":
    main()
