"""How time and memory grow: with ten times the input, and with one sentence of 1,000 words among ordinary ones."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import wordgraph
from common import corpus, table, timed

from modeling_wordgraph import Sentence
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation import evaluate
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.syntax.parsing import joined


def main() -> None:
    sentences = list(islice(read_conllu(corpus("imdb", "train")), 73_000))

    def evaluating(scale: int) -> float:
        samples, test, train = (
            sentences[start : start + size * scale] for start, size in ((0, 300), (3000, 2000), (23_000, 5000))
        )
        return min(timed(lambda: evaluate(samples, test, train))[0] for _ in range(2))

    small, large = evaluating(1), evaluating(10)
    table([{"evaluate, seconds": small, "at ten times the size": large, "ratio": large / small}])

    long, rows = joined(sentences[:50], ""), []
    long.relations = [name.replace("parataxis", "conj") for name in long.relations]
    with TemporaryDirectory() as folder:

        def saved(name: str, trees: list[Sentence]) -> Path:
            Path(folder, name).write_text(
                "".join(map(format_conllu, trees, range(len(trees)), strict=True)), encoding="utf-8"
            )
            return Path(folder, name)

        files = (
            saved("plain.conllu", sentences[:2000]),
            saved("long.conllu", [*sentences[:999], long, *sentences[999:1999]]),
        )
        commands = {"generate --like": ("generate", "--like")}
        for recipe in ("wordgraph", "wordgraph-paper", "leakgan"):
            limits = "--epochs", 1, "--output", Path(folder, "model"), "--overwrite"
            commands[f"train --recipe {recipe}"] = ("train", "--recipe", recipe, *limits, "--train")
        for name, arguments in commands.items():
            plain, with_long = (wordgraph(*arguments, file)[1] for file in files)
            rows.append({"peak MB": name, "2,000 trees": plain, f"one has {len(long.tokens)} words": with_long})
    table(rows)


if __name__ == "__main__":
    script(main)
