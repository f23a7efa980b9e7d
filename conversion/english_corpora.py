"""Builds corpora of general English from ../shared, for two recipes. Each step keeps its result in `folder`.

python conversion/english_corpora.py fluent    # then train wordgraph-fluent on runs/english/fluent.conllu
python conversion/english_corpora.py english   # then train wordgraph-english on runs/english/english.conllu
"""

import gzip
import json
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache
from pathlib import Path

from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu, replacing

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
Model = StrEnum("Model", ["fluent", "english"])

_LISTED = re.sub(r"#.*", "", Path(__file__).with_name("unwanted_words.txt").read_text(encoding="utf-8")).split()
_is_listed = cache(re.compile("|".join(_LISTED).replace("*", ".*")).fullmatch)
FLUENT_SHARES = {"everyday": 0.363, "fiction": 0.025, "encyclopedia": 0.0105}  # the mix of the bundled model
DISTILLED, KEYWORDS = 1_000_000, 8000  # sentences, and the content words of which half of them are given one


def wordgraph(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "modeling_wordgraph", *map(str, arguments)], check=True)


def blocks(treebank: Path) -> Iterator[str]:
    """The sentences of a treebank as they are written there, without those that have an unwanted word."""
    found = treebank.read_text(encoding="utf-8").split("\n\n")[:-1]
    return (block + "\n\n" for block in found if not is_unwanted(comment(block, "text")))


def is_unwanted(text: str) -> bool:
    return any(map(_is_listed, re.findall("[a-z]+", text.lower())))


def comment(block: str, name: str) -> str:
    return match[1] if (match := re.search(f"# {name} = (.*)", block)) else ""


def write(path: Path, parts: Iterable[str]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(parts)


def parsed(folder: Path, split: str) -> Path:
    """The film reviews are parsed afresh, since their treebank has no lemmas or features."""
    if not (treebank := folder / f"real-{split}.conllu").exists():
        with gzip.open(DATA / f"english/{split}.tsv.gz", "rt", encoding="utf-8") as file:
            rows = [line.rstrip("\n").split("\t") for line in file][1:]
        if split == "train":
            rows += [[each.label, each.text] for each in read_conllu(DATA / "imdb/train.conllu.gz")]
        write(folder / "text.jsonl", (json.dumps({"text": text, "label": label}) + "\n" for label, text in rows))
        wordgraph("prepare", folder / "text.jsonl", "--whole-rows", "--output", treebank)
    return treebank


def requests(real: Path, count: int) -> Iterator[str]:
    """Left to itself, a teacher would show its pupil few of the rarer words."""
    content = re.compile(r"\n\d+\t([a-z]{3,})\t[^\t]+\t(?:NOUN|VERB|ADJ)\t")
    counts: Counter[str] = Counter()
    for block in blocks(real):
        counts.update(content.findall(block) * {"everyday": 20, "fiction": 2}.get(comment(block, "label"), 1))
    words, frequencies = zip(*counts.most_common(KEYWORDS), strict=True)
    for number, word in enumerate(random.Random(0).choices(words, [each**0.5 for each in frequencies], k=count)):
        yield json.dumps({"keywords": [word] * (number % 2)}) + "\n"


def distilled(folder: Path, device: str) -> Path:
    """Everyday sentences, as wordgraph-fluent writes them."""
    if not (treebank := folder / "distilled.conllu").exists():
        write(folder / "requests.jsonl", requests(parsed(folder, "train"), DISTILLED))
        options = "--requests", folder / "requests.jsonl", "--label", "everyday", "--seed", 0, "--device", device
        wordgraph("generate", "wordgraph-fluent", *options, "--output", treebank)
    return treebank


def fluent_corpus(real: Path) -> Iterator[str]:
    draws = random.Random(0)
    return (block for block in blocks(real) if draws.random() < FLUENT_SHARES.get(comment(block, "label"), 0))


def english_corpus(*treebanks: Path) -> Iterable[str]:
    """Each sentence once, as its first treebank has it."""
    distinct: dict[str, str] = {}
    for block in (block for treebank in treebanks for block in blocks(treebank)):
        distinct.setdefault(comment(block, "text"), block)
    return distinct.values()


def main(model: Model, folder: Path = ROOT / "runs" / "english", device: str = "cpu") -> None:
    """Writes MODEL.conllu to train on, and real-valid.conllu."""
    folder.mkdir(parents=True, exist_ok=True)
    real, _ = parsed(folder, "train"), parsed(folder, "valid")
    corpus = fluent_corpus(real) if model == "fluent" else english_corpus(real, distilled(folder, device))
    write(folder / f"{model}.conllu", corpus)


if __name__ == "__main__":
    script(main)
