"""A bundled model's samples at its default settings, by the independent scorer, over three seeds."""

import json
import statistics
from pathlib import Path

import numpy as np
from common import SHARED, corpus, lowered, peer, table

from modeling_wordgraph import Sentence, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.judges import fluency, parse_agreement
from modeling_wordgraph.evaluation.nearest import copy_rate
from modeling_wordgraph.evaluation.sweep import draw

SAMPLES = 3000
score = peer("score")


def main(model: str = "wordgraph-imdb", split: str = "test", yardstick_samples: Path | None = None) -> None:
    """`yardstick_samples` is the prefix given to yardstick.py's --save-samples. It adds the comparison of fluency."""
    generator, tokenizer = load(model)
    curve = json.loads((SHARED / f"data/imdb/yardstick{'-valid' * (split == 'valid')}.json").read_text())["curve"]
    references, known = score.read(str(corpus("imdb", split))), list(read_conllu(corpus("imdb", "train")))
    tag_set, rows = generator.config.tag_set, []
    pairs = {pair for each in known for pair in zip(map(str.lower, each.tokens), getattr(each, tag_set), strict=True)}
    for seed in range(3):
        samples = draw(generator, tokenizer, SAMPLES, seed)
        report, tags = score.score(lowered(samples), references), [tuple(getattr(each, tag_set)) for each in samples]
        rows.append(
            {
                "margin": score.margin(report, curve),
                "test BLEU-4": report["test_bleu"][4],
                "self-BLEU-4": report["self_bleu"][4],
                "mean length": report["mean_length"],
                "copied": copy_rate(lowered(samples), lowered(known)),
                "distinct tag sequences": len(set(tags)) / SAMPLES,
                "words that had their tag": statistics.fmean(
                    pair in pairs for row in zip(lowered(samples), tags, strict=True) for pair in zip(*row, strict=True)
                ),
            }
        )
    means = {name: statistics.fmean(row[name] for row in rows) for name in rows[0]}
    table(
        [
            {"seed": seed} | {name: f"{value:.4f}" for name, value in row.items()}
            for seed, row in (*enumerate(rows), ("mean", means))
        ]
    )
    table(
        [
            {"spaCy agrees with": column, "share": share}
            for column, share in parse_agreement(samples, "en_core_web_sm").items()
        ]
    )
    if not yardstick_samples:
        return

    def nats(sentences: list[tuple[str, ...]]) -> float:
        """The yardstick writes neither case nor spacing, so both sides' words are spelled out by the same tokenizer."""
        spelled: list[Sentence] = [tokenizer.sentence(list(map(tokenizer.word_id, words))) for words in sentences]
        return fluency([each.text for each in spelled], sum(len(each.tokens) for each in spelled))

    points = [
        (point["self_bleu"]["4"], nats(score.read(f"{yardstick_samples}-{point['temperature']}.txt")))
        for point in curve[:3]
    ]
    # The curve is convex, so a straight line between two points would make the yardstick look worse than it is.
    parabola = np.polyfit(*zip(*points, strict=True), deg=2)
    diversity = rows[-1]["self-BLEU-4"]
    table(
        [
            *({"samples": "yardstick", "self-BLEU-4": x, "nats a word": y} for x, y in points),
            {
                "samples": "yardstick, interpolated",
                "self-BLEU-4": diversity,
                "nats a word": float(np.polyval(parabola, diversity)),
            },
            {"samples": model, "self-BLEU-4": diversity, "nats a word": nats(lowered(samples))},
        ]
    )


if __name__ == "__main__":
    script(main)
