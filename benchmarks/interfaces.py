"""Each feature through the command line, Python and the pipeline, for a small and a large input, in seconds.

A command's time includes starting Python and loading the model. The other two have their model loaded.
"""

from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import wordgraph
from common import corpus, table, timed
from english import english
from transformers import pipeline

from modeling_wordgraph import augment, checkpoint_path, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.conllu import format_conllu

PATTERN = "The NOUN that the NOUN[Number=Plur] VERB is ADJ ."
FEATURES = {  # a model, the options of `generate`, and the large input
    "on a backbone": ("wordgraph-fluent", {}, 200),
    "a pattern": ("wordgraph-fluent", {"pattern": PATTERN}, 200),
    "best of 8": ("wordgraph-fluent", {"best_of": 8}, 25),
    "best of 8, causal": ("wordgraph-imdb", {"best_of": 8}, 25),
}


def row(feature: str, count: int, arguments: tuple, **calls: partial) -> dict:
    seconds = {"command": wordgraph(*arguments)[0]} | {name: timed(call)[0] for name, call in calls.items()}
    return {"feature": feature, "sentences": count} | {name: f"{each:.1f}" for name, each in seconds.items()}


def generating() -> list[dict]:
    rows = []
    for feature, (name, options, large) in FEATURES.items():
        pair, generator = load(name), pipeline("syntax-generation", model=checkpoint_path(name))
        draw(*pair, 1, **options), generator(**options)
        flags = [each for key, value in options.items() for each in (f"--{key.replace('_', '-')}", value)]
        for count in (1, large):
            calls = partial(draw, *pair, count, **options), partial(generator, num_return_sequences=count, **options)
            arguments = "generate", name, "-n", count, *flags
            rows.append(row(feature, count, arguments, Python=calls[0], pipeline=calls[1]))
    return rows


def reading(folder: Path) -> list[dict]:
    """The pipeline neither scores nor augments."""
    rows, (model, tokenizer), causal = [], load("wordgraph-fluent"), load("wordgraph-imdb")
    model.score("It warms up.", tokenizer)
    for count in (1, 200):
        texts = [each["text"] for each in english("valid")[:count]]
        (path := folder / "lines.txt").write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
        arguments = "score", "wordgraph-fluent", path, "--lines"
        rows.append(row("score, plain text", count, arguments, Python=partial(model.score, texts, tokenizer)))
    for count in (1, 3000):
        trees = list(islice(read_conllu(corpus("imdb", "valid")), count))
        (path := folder / "trees.conllu").write_text("".join(format_conllu(each, 1) for each in trees), "utf-8")
        call = partial(list, augment(*causal, trees))
        rows.append(row("augment", count, ("augment", "wordgraph-imdb", path), Python=call))
    return rows


def main() -> None:
    with TemporaryDirectory() as folder:
        table(generating() + reading(Path(folder)))


if __name__ == "__main__":
    script(main)
