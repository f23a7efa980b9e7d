"""The default recipe on real treebanks: likelihood, validity, copies and the first samples. It resumes if stopped."""

import subprocess
import sys
from pathlib import Path

from common import RUNS, corpus, lowered, table

from modeling_wordgraph import load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.nearest import copy_rate
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.training import train

SAMPLES = 1000


def main(folder: Path = RUNS / "treebanks") -> None:
    rows = []
    for name, language in (("sequoia", "fr"), ("ewt", "en")):
        results = train(corpus(name, "train"), folder / name, valid=corpus(name, "valid"), resume=True)
        model, tokenizer = load(folder / name)
        samples, path = draw(model, tokenizer, SAMPLES), folder / f"{name}.conllu"
        path.write_text("".join(map(format_conllu, samples, range(SAMPLES), strict=True)), encoding="utf-8")
        validator = [Path(sys.executable).with_name("udvalidate"), "--quiet", "--lang", language, "--level", "2", path]
        scored = [row for row in model.score(list(read_conllu(corpus(name, "test"))), tokenizer) if "reason" not in row]
        long = [words for words in lowered(samples) if len(words) >= 8]
        copied = copy_rate(long, lowered(read_conllu(corpus(name, "train"))))
        rows.append(
            {
                "treebank": name,
                "parameters": results["num_parameters"],
                "minutes": f"{results['train_runtime'] / 60:.1f}",
                "test sentences": len(scored),
                "nats a word": -sum(row["log_probability"] for row in scored)
                / sum(len(row["tokens"]) for row in scored),
                "udvalidate": "fails" if subprocess.run(validator).returncode else "passes",
                "copies among those of 8 words or more": f"{copied:.1%} of {len(long)}",
            }
        )
        print(*(f"    {each.text}" for each in samples[:5]), sep="\n", end="\n\n")
    table(rows)


if __name__ == "__main__":
    script(main)
