"""The WNUT 2017 corpus: its sentences, their frozen DistilBERT features, and entity F1."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import torch
from experiment import kept
from torch import Tensor
from tqdm import tqdm

ENCODER = "distilbert/distilbert-base-uncased"
FILES = ["wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"]
KINDS = ["corporation", "creative-work", "group", "location", "person", "product"]
TAGS = ["O"] + [f"{place}-{kind}" for kind in KINDS for place in "BI"]


@dataclass
class Sentence:
    words: list[str]
    tags: Tensor
    features: Tensor


def read(path: Path) -> list[tuple[list[str], list[int]]]:
    """The words and tags of each sentence. A line of white space alone ends a sentence too."""
    lines = enumerate(path.read_text(encoding="utf-8-sig").split("\n"), start=1)
    sentences = []
    for blank, group in groupby(lines, key=lambda numbered: not numbered[1].strip()):
        if blank:
            continue
        words, tags = [], []
        for number, line in group:
            word, _, tag = line.rstrip().rpartition("\t")
            if tag not in TAGS:
                raise SystemExit(f"{path}:{number}: expected a word, a tab and one of {TAGS}")
            words.append(word)
            tags.append(TAGS.index(tag))
        sentences.append((words, tags))
    return sentences


@torch.no_grad()
def encode(sentences: list[list[str]]) -> Tensor:
    """A row for each word: the mean of the last four layers at its first sub-word."""
    # Slow to import, and not needed once the features are kept.
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    # The tokeniser drops a few symbols altogether, and every word needs a sub-word.
    known = [
        [word if tokenizer.tokenize(word) else tokenizer.unk_token for word in words]
        for words in sentences
    ]
    pieces = tokenizer(known, is_split_into_words=True).input_ids
    order = torch.tensor([len(ids) for ids in pieces]).argsort(stable=True)
    features = {}
    for chosen in tqdm(order.split(32), "features", leave=False, disable=None):
        words = [known[index] for index in chosen]
        batch = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        layers = model(batch.input_ids, batch.attention_mask, output_hidden_states=True)
        states = torch.stack(layers.hidden_states[-4:]).mean(0)
        for row, index in enumerate(chosen.tolist()):
            owners = batch.word_ids(row)
            features[index] = states[row, [owners.index(word) for word in range(len(words[row]))]]
    return torch.cat([features[index] for index in range(len(sentences))])


def load(path: Path, cache: Path, limit: int | None) -> list[Sentence]:
    sentences = read(path)[:limit]
    texts = [words for words, _ in sentences]
    stored = kept(cache / f"{path.name}.pt", lambda: {"features": encode(texts)})
    features = stored["features"].split([len(words) for words in texts])
    return [
        Sentence(words, torch.tensor(tags), rows)
        for (words, tags), rows in zip(sentences, features, strict=True)
    ]


def entities(tags: Sequence[int]) -> set[tuple[int, int, str]]:
    """(start, end, kind) as `conlleval` reads them: an I- tag after another kind opens one."""
    found: list[tuple[int, int, str]] = []
    for position, tag in enumerate(tags):
        place, _, kind = TAGS[tag].partition("-")
        if place == "I" and found and found[-1][1:] == (position, kind):
            found[-1] = (found[-1][0], position + 1, kind)
        elif place != "O":
            found.append((position, position + 1, kind))
    return set(found)


def f1(sentences: Sequence[Sentence], predictions: Sequence[Sequence[int]]) -> float:
    agreed = total = 0
    for sentence, tags in zip(sentences, predictions, strict=True):
        true, predicted = entities(sentence.tags.tolist()), entities(tags)
        agreed += len(true & predicted)
        total += len(true) + len(predicted)
    return 200 * agreed / max(total, 1)
