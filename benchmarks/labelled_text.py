"""Do generated rows help a classifier that has 300 labelled sentences of imdb? It resumes if stopped.

Every generator starts afresh, and sees only those sentences. The classifier is naive Bayes over the presence of words.
Its smoothing, and the weight of the added rows, are chosen on the validation set.
"""

import random
import statistics
from collections import Counter
from functools import partial
from itertools import product
from math import log
from pathlib import Path
from typing import Any

from common import RUNS, corpus, remembered, table

from modeling_wordgraph import Sentence, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.training import train

LABELS = ["neg", "pos"]
CONTEXTS = [
    "One star. This is a terrible movie, and I hated it.",
    "Five stars. This is a wonderful movie, and I loved it.",
]
GENERATORS: dict[str, tuple[str, dict[str, Any]]] = {
    "causal": ("wordgraph", {"label": "each"}),
    "backbone": ("wordgraph-backbone", {"label": "each"}),
    "backbone with contexts": ("wordgraph-backbone", {"label": LABELS, "context": CONTEXTS}),
}
SMOOTHING, WEIGHTS = (0.1, 0.3, 1, 3, 10), (0.03, 0.1, 0.3, 1)

Row = tuple[list[str], str]  # the words of a sentence, each once, and its label


def rows_of(sentences: list[Sentence]) -> list[Row]:
    return [(sorted({token.lower() for token in each.tokens}), each.label) for each in sentences]


def log_odds(real: list[Row], added: list[Row], smoothing: float, weight: float) -> dict[str, float]:
    """What each word says for the second label. The labels are equally common."""
    counts: dict[str, Any] = {label: Counter() for label in LABELS}
    for rows, share in ((real, 1.0), (added, weight)):
        for words, label in rows:
            counts[label].update(dict.fromkeys(words, share))
    first, second = counts.values()
    known = first.keys() | second.keys()
    offset = log((first.total() + smoothing * len(known)) / (second.total() + smoothing * len(known)))
    return {word: offset + log((second[word] + smoothing) / (first[word] + smoothing)) for word in known}


def accuracy(odds: dict[str, float], rows: list[Row]) -> float:
    return 100 * statistics.fmean(
        LABELS[sum(odds.get(word, 0) for word in words) > 0] == label for words, label in rows
    )


def tuned_accuracy(real: list[Row], added: list[Row], valid: list[Row], test: list[Row]) -> float:
    classifiers = (log_odds(real, added, *setting) for setting in product(SMOOTHING, WEIGHTS if added else [0]))
    return accuracy(max(classifiers, key=lambda odds: accuracy(odds, valid)), test)


def generated(treebank: Path, recipe: str, options: dict[str, Any], count: int, seed: int, device: str) -> list[Row]:
    train(treebank, treebank.with_name(recipe), recipe=recipe, seed=seed, resume=True, device=device)
    sentences = draw(*load(treebank.with_name(recipe), device), count // len(LABELS), seed, **options)
    print(*(f"    {each.label}: {each.text}" for each in sentences[:2] + sentences[-2:]), sep="\n", flush=True)
    return rows_of(sentences)


def main(
    folder: Path = RUNS / "labelled-text",
    size: int = 300,
    count: int = 2000,
    seeds: int = 3,
    split: str = "test",
    device: str = "cpu",
) -> None:
    pool = [each for each in read_conllu(corpus("imdb", "train")) if each.label]
    valid, test = (rows_of(list(read_conllu(corpus("imdb", name)))) for name in ("valid", split))
    scores: dict[str, list[float]] = {}
    for seed in range(seeds):
        drawn = [random.Random(seed).sample([each for each in pool if each.label == label], size) for label in LABELS]
        real, more = ([each for part in drawn for each in part[start::2]] for start in (0, 1))
        treebank = folder / str(seed) / "real.conllu"
        treebank.parent.mkdir(parents=True, exist_ok=True)
        treebank.write_text("".join(map(format_conllu, real, range(size), strict=True)), encoding="utf-8")
        added: dict[str, list[Row]] = {"nothing": []}
        for name, (recipe, options) in GENERATORS.items():
            path = treebank.with_name(f"{name}, {count}.json")
            added[name] = remembered(path, partial(generated, treebank, recipe, options, count, seed, device))
        for name, rows in (added | {f"{size} more real sentences": rows_of(more)}).items():
            scores.setdefault(name, []).append(tuned_accuracy(rows_of(real), rows, valid, test))
    table(
        [
            {"added": name}
            | {f"seed {seed}": f"{score:.1f}" for seed, score in enumerate(found)}
            | {"mean": f"{statistics.fmean(found):.1f}"}
            for name, found in scores.items()
        ]
    )


if __name__ == "__main__":
    script(main)
