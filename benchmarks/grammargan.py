"""GrammarGAN's experiments: binary match before and after the adversarial stage, and the window. It resumes."""

import random
from collections import defaultdict
from functools import partial
from pathlib import Path

import torch
from common import RUNS, corpus, lowered, remembered, table

from modeling_wordgraph import load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.nearest import binary_match, copy_rate
from modeling_wordgraph.evaluation.sweep import draw, point
from modeling_wordgraph.nn.lengths import draw_lengths
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.training import load_recipe, train

SAMPLES = 3000
Tags = list[list[str]]


def trigram_samples(known: Tags, length: int, count: int) -> Tags:
    """From unsmoothed counts, drawn again when too long."""
    followers = defaultdict(list)
    for tags in known:
        padded = ["", "", *tags, ""]
        for first, second, third in zip(padded, padded[1:], padded[2:], strict=False):
            followers[first, second].append(third)
    samples: Tags = []
    while len(samples) < count:
        tags = ["", ""]
        while tag := random.choice(followers[tags[-2], tags[-1]]):
            tags.append(tag)
        samples += [tags[2:]] * (len(tags) - 2 <= length)
    return samples


def generator_samples(path: Path, count: int) -> Tags:
    model, bounds = load(path)[0], torch.ones(count, dtype=torch.long)
    lengths = draw_lengths(model.generator.length_counts, bounds, bounds * model.generator.limit, greedy=False)
    rows = model.generator.draw(lengths, Sampler()).tolist()
    return [[model.config.tag_names[symbol - 1] for symbol in row if symbol] for row in rows]


def matches(folder: Path, name: str, length: int) -> list[dict]:
    files = {"corpus": corpus(name, "train"), "valid": corpus(name, "valid"), "resume": True}
    recipe = load_recipe("grammargan")
    recipe.model["sequence_length"] = length
    warm, adversarial = recipe.stages
    warm.options, warm.epochs = {"words": False}, 3
    before, after = folder / f"{name}-{length}-before", folder / f"{name}-{length}-after"
    train(output=before, recipe=recipe.model_copy(update={"stages": [warm]}), **files)
    kept = train(output=after, recipe=recipe.model_copy(update={"stages": [adversarial]}), init=before, **files)["kept"]

    random.seed(0)
    torch.manual_seed(0)
    known, real = (
        [each.xpos for each in read_conllu(corpus(name, split)) if len(each.xpos) <= length]
        for split in ("train", "test")
    )
    real = real[:SAMPLES]  # the share of distinct sequences falls with their number, so every source gives as many
    sources = {
        "held-out": real,
        "trigram": trigram_samples(known, length, len(real)),
        "before": generator_samples(before, len(real)),
        "after": generator_samples(after, len(real)),
    }
    return [
        {
            "corpus": f"{name}, N = {length}, {len(real):,} sequences",
            "source": source,
            "binary match": f"{binary_match(tags, known, length):.2f}",
            "distinct": f"{len(set(map(tuple, tags))) / len(tags):.1%}",
            "copied": f"{copy_rate(tags, known):.1%}",
            "kept step": kept["step"] if source == "after" else None,
            "discriminator accuracy": kept.get("discriminator_accuracy") if source == "after" else None,
        }
        for source, tags in sources.items()
    ]


def window_effect(folder: Path, window: int, lookahead: int, steps: int) -> dict:
    recipe = load_recipe("grammargan-imdb").with_limits(max_steps=steps)
    recipe.model, recipe.stages = recipe.model | {"window": window, "lookahead": lookahead}, recipe.stages[:1]
    path = folder / f"window-{window}-{lookahead}"
    results = train(corpus("imdb", "train"), path, valid=corpus("imdb", "valid"), recipe=recipe, resume=True)
    figures = point(lowered(draw(*load(path), SAMPLES)), lowered(read_conllu(corpus("imdb", "test"))))
    return {
        "window": window or "whole prefix",
        "lookahead": lookahead,
        "validation nats": f"{results['valid_loss']:.1f}",
    } | figures


def main(folder: Path = RUNS / "grammargan", window_steps: int = 600) -> None:
    settings = [("ewt", 5), ("ewt", 10), ("ewt", 15), ("imdb", 28)]
    table(
        [
            row
            for name, length in settings
            for row in remembered(folder / f"{name}-{length}.json", partial(matches, folder, name, length))
        ]
    )
    windows = [(1, 2), (3, 2), (5, 2), (0, 2), (0, 0)]
    table(
        [
            remembered(folder / f"window-{w}-{ahead}.json", partial(window_effect, folder, w, ahead, window_steps))
            for w, ahead in windows
        ]
    )


if __name__ == "__main__":
    script(main)
