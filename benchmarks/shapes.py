"""Speed beside the yardstick on inputs that nothing was tuned to: other lengths, vocabularies and batch sizes."""

import random
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from common import corpus, table
from speed import Peer, few_sentences, sampling_rate, yardstick

from modeling_wordgraph import Sentence, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.training import load_recipe, train

OPEN_CLASSES = {"NOUN", "PROPN", "VERB", "ADJ"}


def resized(sentences: list[Sentence], length: int) -> list[Sentence]:
    """The same stream of tagged words, cut at another length, under random projective trees."""
    words, tags = ([cell for each in sentences for cell in getattr(each, name)] for name in ("tokens", "upos"))

    def heads(start: int, end: int, above: int) -> list[int]:
        root = random.randrange(start, end) if start < end else 0
        return [*heads(start, root, root), above, *heads(root + 1, end, root)] if root else []

    trees = ((slice(start, start + length), heads(1, length + 1, 0)) for start in range(0, len(words) - length, length))
    return [
        Sentence.from_row(
            {
                "tokens": words[span],
                "tags": tags[span],
                "heads": tree,
                "relations": ["dep" if head else "root" for head in tree],
            }
        )
        for span, tree in trees
    ]


def widened(sentences: list[Sentence], variants: int) -> list[Sentence]:
    """Each content word split into several, for a larger vocabulary."""
    for each in sentences:
        each.tokens = [
            f"{word.lower()}{random.randrange(variants)}" if tag in OPEN_CLASSES else word
            for word, tag in zip(each.tokens, each.upos, strict=True)
        ]
    return sentences


def measure(name: str, treebank: Path, folder: str, steps: int) -> dict:
    recipe = load_recipe("wordgraph").with_limits(max_steps=steps)
    results = train(
        treebank, Path(folder, "model"), valid=few_sentences(treebank, folder, 50), recipe=recipe, overwrite=True
    )
    model = load(Path(folder, "model"))[0]
    other = Peer(treebank, results["num_parameters"])
    words = sum(map(len, other.rows)) / len(other.rows)
    row = {"corpus": name, "vocabulary": model.config.vocab_size, "mean length": round(words)}
    row["training"] = f"{results['train_samples_per_second'] / other.training_rate(max(steps // 4, 8)):.2f}"
    for size, batches in ((500, 2), (1, 20)):
        yardstick.SAMPLE_BATCH = size
        ratios = [sampling_rate(model, batches) / other.sampling_rate(batches // 2) for _ in range(3)]
        row[f"sampling, batches of {size}"] = f"{statistics.median(ratios):.2f}"
    return row


def main(threads: int = 1) -> None:
    torch.set_num_threads(threads)
    random.seed(0)
    sentences = list(read_conllu(corpus("imdb", "test")))
    with TemporaryDirectory() as folder:
        rows = [measure("ewt", corpus("ewt", "train"), folder, 100)]
        made = [
            ("5 words", resized(sentences, 5), 200),
            ("100 words", resized(sentences, 100), 30),
            ("many words", widened(sentences, 70), 40),
        ]
        for name, trees, steps in made:
            (path := Path(folder, "train.conllu")).write_text(
                "".join(map(format_conllu, trees, range(len(trees)), strict=True)), encoding="utf-8"
            )
            rows.append(measure(name, path, folder, steps))
    table(rows)


if __name__ == "__main__":
    script(main)
