"""Reads samples and references, and splits them all into words in the same way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modeling_wordgraph.corpus.files import file_kind, read_conllu, read_lines
from modeling_wordgraph.corpus.sources import TREEBANK_KINDS
from modeling_wordgraph.corpus.tables import Columns, json_rows, read_table
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.syntax.sentence import MAX_WORDS, Sentence

TOKENIZATIONS = ("auto", "spaces", "nltk")
ATTACHED_MARK = re.compile(r"[^\W\d_]{2}[.!?]$")


@dataclass
class Sample:
    text: str
    tokens: list[str] | None = None  # None for plain text
    sentence: Sentence | None = None  # where it comes with its syntax


def read_samples(path: str | Path, encoding: str = "utf-8") -> list[Sample]:
    """CoNLL-U, JSON lines with `tokens` or `text`, a table with a text column, or else one sentence a line."""
    path = Path(path)
    if file_kind(path) in TREEBANK_KINDS:
        samples = [Sample(sentence.text, sentence.tokens, sentence) for sentence in read_conllu(path, encoding)]
    elif file_kind(path) == ".jsonl":
        samples = [_from_row(place, row) for place, row in json_rows(path, encoding)]
    elif file_kind(path) in (".csv", ".tsv", ".parquet"):
        samples = [Sample(document.text) for document in read_table(path, Columns(), encoding)]
    else:
        samples = [Sample(line.strip()) for line in read_lines(path, encoding)]
    for number, sample in enumerate(samples, 1):
        if len(sample.text.split()) > MAX_WORDS:
            raise InputError(f"{path}: sentence {number} is longer than {MAX_WORDS} words")
    if not (samples := [sample for sample in samples if sample.text.strip()]):
        raise InputError(f"{path}: there are no sentences")
    return samples


def _from_row(place: str, row: dict[str, Any]) -> Sample:
    with located(place):
        if "tokens" in row:
            sentence = Sentence.from_row(row)
            return Sample(str(row.get("text", sentence.text)), sentence.tokens, sentence if "tags" in row else None)
        return Sample(str(row[Columns().find(list(row))[0]] or ""))


def choose_tokenization(corpora: Sequence[Sequence[Sample]]) -> str:
    """Spaces, unless a file is running text: then its words are not yet apart, and NLTK splits every file."""
    for samples in corpora:
        attached = sum(sample.tokens is None and bool(ATTACHED_MARK.search(sample.text)) for sample in samples)
        if attached > 0.1 * len(samples):
            return "nltk"
    return "spaces"


def split_words(samples: Sequence[Sample], tokenization: str, lowercase: bool) -> list[list[str]]:
    if tokenization == "nltk":
        from nltk.tokenize import TreebankWordTokenizer  # takes a second to import

        split, texts = TreebankWordTokenizer().tokenize, [sample.text for sample in samples]
    else:
        split, texts = str.split, [" ".join(sample.tokens or [sample.text]) for sample in samples]
    return [split(text.lower() if lowercase else text) for text in texts]


def read_words(path: str | Path, encoding: str = "utf-8") -> list[list[str]]:
    """A file's sentences as lower-cased words, to compare with the words that a model writes."""
    samples = read_samples(path, encoding)
    if choose_tokenization([samples]) != "spaces":
        raise InputError(f"{path}: this is running text; `wordgraph prepare` splits it into words as the models do")
    return split_words(samples, "spaces", lowercase=True)
