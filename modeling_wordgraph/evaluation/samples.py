"""Reads samples and references, and splits them all into words in the same way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

lazy from nltk.tokenize import TreebankWordTokenizer

from modeling_wordgraph.corpus.documents import CLOSERS, MARKS, Document, paragraphs
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.syntax.sentence import Sentence

TOKENIZATIONS = ("auto", "spaces", "nltk")
ATTACHED_MARK = re.compile(r"[^\W\d_]{2}[.!?]$")
# A sentence ends at a mark before a space, unless that closes an ellipsis, an initial or a title such as "Mr."
SENTENCE = re.compile(
    rf"\S.*?(?:(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)(?<!\.)[{MARKS}][{CLOSERS}]*(?= )|[\u3002\uff01\uff1f]|$)"
)


@dataclass(kw_only=True)
class Sample:
    text: str
    tokens: list[str] | None = None  # None for plain text
    sentence: Sentence | None = None  # where it comes with its syntax


def read_samples(name: str | Path, options: ReadOptions) -> list[Sample]:
    """Any corpus, without parsing it. A row with `tokens`, as `generate` writes them, keeps its words and its tags."""
    samples = [sample for sample in map(_sample, Corpus(name, options=options).documents()) if sample.text.strip()]
    if not samples:
        raise InputError(f"{name}: there are no sentences")
    return samples


def _sample(document: Document) -> Sample:
    if document.block:
        sentence = document.block.sentence
        return Sample(text=sentence.text, tokens=sentence.tokens, sentence=sentence)
    if not isinstance(document.columns.get("tokens"), list):
        return Sample(text=document.text)
    with located(document.place):
        sentence = Sentence.from_row(document.columns)
    return Sample(text=document.text, tokens=sentence.tokens, sentence=sentence if "tags" in document.columns else None)


def split_sentences(references: list[Sample]) -> list[Sample]:
    """Cuts documents, such as whole reviews, into sentences. What already comes a sentence at a time stays as it is."""
    pieces = []
    for each in references:
        texts = [] if each.tokens else [text for part in paragraphs(each.text) for text in SENTENCE.findall(part)]
        pieces += [Sample(text=text) for text in texts] or [each]
    return pieces if len(pieces) > 1.5 * len(references) else references


def choose_tokenization(corpora: Sequence[Sequence[Sample]]) -> str:
    """Spaces, unless a file is running text: then its words are not yet apart, and NLTK splits every file."""
    for samples in corpora:
        attached = sum(sample.tokens is None and bool(ATTACHED_MARK.search(sample.text)) for sample in samples)
        if attached > 0.1 * len(samples):
            return "nltk"
    return "spaces"


def split_words(samples: Sequence[Sample], tokenization: str, lowercase: bool) -> list[list[str]]:
    if tokenization == "nltk":
        split, texts = TreebankWordTokenizer().tokenize, [sample.text for sample in samples]
    else:
        split, texts = str.split, [" ".join(sample.tokens or [sample.text]) for sample in samples]
    return [split(text.lower() if lowercase else text) for text in texts]


def read_words(name: str | Path, options: ReadOptions) -> list[list[str]]:
    """A corpus's sentences as lower-cased words, to compare with the words that a model writes."""
    samples = split_sentences(read_samples(name, options))
    if choose_tokenization([samples]) != "spaces":
        raise InputError(f"{name}: this is running text; `wordgraph prepare` splits it into words as the models do")
    return split_words(samples, "spaces", lowercase=True)
