"""CommonGen: one sentence for each set of lemmas, scored against people's. It resumes if stopped.

With no model, it trains WordGraph on a backbone on the task's training references.
"""

import gzip
import json
from collections import defaultdict
from pathlib import Path

from common import RUNS, SHARED, table
from nltk import TreebankWordTokenizer
from nltk.translate.bleu_score import corpus_bleu

from modeling_wordgraph import Sentence, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.training import load_recipe, train
from modeling_wordgraph.training.recipe import Recipe

HELD_OUT = 300  # training sets, on which to choose settings


def sets(split: str) -> list[dict]:
    with gzip.open(SHARED / f"data/commongen/{split}.jsonl.gz") as file:
        return list(map(json.loads, file))


def held_out() -> list[dict]:
    """Of the training sets with two references or more, as dev's have."""
    several = [each for each in sets("train") if len(each["references"]) > 1]
    return several[:: len(several) // HELD_OUT][:HELD_OUT]


def as_sentence(text: str) -> str:
    """Most training references are captions, with no capital or full stop. Those of dev are sentences."""
    return text[0].upper() + text[1:].rstrip(" .") + "." * (text[-1] not in "!?")


def recipe() -> Recipe:
    """Nearly every sentence is given three to five of its lemmas."""
    made = load_recipe("wordgraph-backbone")
    made.model |= {"keyword_share": 0.9, "keyword_counts": [3, 4, 5], "lemma_share": 1.0}
    adaptation, head = made.stages
    adaptation.options, adaptation.epochs, adaptation.batch_size = {"pieces": 2_000_000}, 3, 128
    head.epochs, head.batch_size = 3, 96
    return made


def trained(folder: Path) -> Path:
    kept_out = {text for each in held_out() for text in each["references"]}
    texts = dict.fromkeys(text for each in sets("train") for text in each["references"] if text not in kept_out)
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("train", texts), ("valid", sorted(kept_out))):
        (folder / f"{name}.txt").write_text("".join(f"{as_sentence(text)}\n" for text in part), encoding="utf-8")
    options = {"recipe": recipe(), "reading": ReadOptions(layout="lines", whole_rows=True), "resume": True}
    train(folder / "train.txt", folder / "model", valid=folder / "valid.txt", **options)
    return folder / "model"


def scores(asked: list[dict], sentences: list[Sentence]) -> dict:
    words = TreebankWordTokenizer().tokenize
    references = [[words(text.lower()) for text in each["references"]] for each in asked]
    found = ({word.lower() for word in (*each.lemmas, *each.tokens)} for each in sentences)
    return {
        "sets": len(asked),
        "BLEU-4": 100 * corpus_bleu(references, [words(each.text.lower()) for each in sentences]),
        "with every lemma": sum(map(set.issuperset, found, (each["lemmas"] for each in asked), strict=True))
        / len(asked),
    }


def main(
    model: str | None = None,
    tuning: bool = False,
    best_of: int = 8,
    temperature: float | None = None,
    device: str = "cpu",
) -> None:
    """`tuning` takes training sets that the model has not seen, in place of dev."""
    asked = held_out() if tuning else sets("dev")
    options = {"lemmas": [each["lemmas"] for each in asked], "best_of": best_of, "temperature": temperature}
    sentences = draw(*load(model or trained(RUNS / "commongen"), device), 1, **options)
    groups = defaultdict(list)
    for pair in zip(asked, sentences, strict=True):
        for name in ("all", "three" if len(pair[0]["lemmas"]) == 3 else "four or five"):
            groups[name].append(pair)
    table([{"lemmas": name} | scores(*zip(*pairs, strict=True)) for name, pairs in groups.items()])
    for each, sentence in groups["all"][:: len(asked) // 5]:
        print(f"{', '.join(each['lemmas'])}: {sentence.text}")


if __name__ == "__main__":
    script(main)
