"""The synthetic experiment of the WordGraph paper: samples scored by the oracle that made the training set."""

from functools import partial
from pathlib import Path

from common import RUNS, remembered, table
from paper_models import trained

from modeling_wordgraph import Sentence, load
from modeling_wordgraph.cli.output import results
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.evaluation.oracle import Oracle, linearise
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.conllu import format_conllu

SAMPLES = 2000
ROWS = {
    "LSTM": ("lstm", {}),
    "SeqGAN": ("seqgan", {}),
    "LeakGAN": ("leakgan", {}),
    "WordGraph (paper)": ("wordgraph-paper", {"final_round": True}),
    "WordGraph (paper), no final round": ("wordgraph-paper", {"final_round": False}),
    "WordGraph (causal)": ("wordgraph", {}),
}


def measure(oracle: Oracle, path: Path, **options: bool) -> dict:
    samples = draw(*load(path), SAMPLES, temperature=1.0, **options)
    legal = [each for each in samples if oracle.is_legal(linearise(each) if each.heads else each.tokens)]
    words = [word for each in samples for word in each.tokens if word.startswith("w")]
    return oracle.score(samples) | {
        "nll of the legal": oracle.score(legal)["nll"] if legal else None,
        "words used": len(set(words)),
    }


def main(folder: Path = RUNS / "oracle", count: int = 10_000, epochs: int = 6) -> None:
    oracle = Oracle(seed=0)
    files = {form: (folder / f"{form}-train.conllu", folder / f"{form}-valid.conllu") for form in ("trees", "actions")}
    for split, size in enumerate((count, count // 10)):
        if not files["actions"][split].exists():
            trees = oracle.sample(size, seed=split)
            for form, sentences in (
                ("trees", trees),
                ("actions", [Sentence.from_row({"tokens": linearise(tree)}) for tree in trees]),
            ):
                with results(files[form][split], overwrite=True) as file:
                    file.writelines(map(format_conllu, sentences, range(1, size + 1), strict=True))

    rows = []
    for label, (name, options) in ROWS.items():
        # The sequence models write the linearised trees, and can break their rules. WordGraph grows the trees.
        form, settings = ("trees", {"tag_set": "xpos"}) if name.startswith("wordgraph") else ("actions", {})
        path, budget = trained(name, files[form], folder, epochs, **settings)
        rows.append(
            {"model": label} | remembered(folder / f"{label}.json", partial(measure, oracle, path, **options)) | budget
        )
    own = oracle.sample(SAMPLES, seed=2)
    table(
        [
            *rows,
            {"model": "the oracle itself", "words used": len({word for each in own for word in each.tokens})}
            | oracle.score(own),
        ]
    )


if __name__ == "__main__":
    script(main)
