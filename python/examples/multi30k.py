"""The Multi30K corpus, French to English: vocabularies and padded batches."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

PAD, START, END, UNKNOWN = range(4)


class Vocabulary:
    """The words seen three times or more."""

    def __init__(self, sentences: Iterable[list[str]]) -> None:
        counts = Counter(word for words in sentences for word in words)
        common = [word for word, count in counts.items() if count >= 3]
        self.words = ["<pad>", "<s>", "</s>", "<unk>", *common]
        self.numbers = {word: number for number, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, words: list[str]) -> Tensor:
        return torch.tensor([*(self.numbers.get(word, UNKNOWN) for word in words), END])

    def decode(self, numbers: list[int]) -> list[str]:
        return [self.words[number] for number in takewhile(lambda n: n != END, numbers)]


@dataclass
class Pair:
    french: list[str]
    english: list[str]


@dataclass
class Batch:
    source: Tensor
    target: Tensor


def read(folder: Path, part: str) -> list[Pair]:
    french, english = (
        (folder / f"{part}.{language}").read_text(encoding="utf-8-sig").rstrip().split("\n")
        for language in ("fr", "en")
    )
    if len(french) != len(english):
        raise SystemExit(f"{folder / part}: {len(french)} French lines, {len(english)} English")
    return [Pair(fr.split(), en.split()) for fr, en in zip(french, english, strict=True)]


class Corpus:
    def __init__(self, folder: Path, limit: int | None) -> None:
        self.train, self.test = read(folder, "train")[:limit], read(folder, "test")[:limit]
        self.french = Vocabulary(pair.french for pair in self.train)
        self.english = Vocabulary(pair.english for pair in self.train)

    def batch(self, pairs: Sequence[Pair]) -> Batch:
        source = [self.french.encode(pair.french) for pair in pairs]
        target = [self.english.encode(pair.english) for pair in pairs]
        return Batch(pad_sequence(source, True, PAD), pad_sequence(target, True, PAD))

    def epoch(self, size: int) -> list[Batch]:
        """The training pairs in random batches, each of similar lengths to save padding."""
        lengths = torch.tensor([len(pair.french) + len(pair.english) for pair in self.train])
        pools = torch.randperm(len(self.train)).split(20 * size)
        order = torch.cat([pool[lengths[pool].argsort(stable=True)] for pool in pools])
        batches = [self.batch([self.train[i] for i in part.tolist()]) for part in order.split(size)]
        return [batches[index] for index in torch.randperm(len(batches)).tolist()]
