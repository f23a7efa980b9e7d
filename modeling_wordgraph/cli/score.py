"""`wordgraph score`."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from modeling_wordgraph.cli.output import results
from modeling_wordgraph.cli.reading import parsed_for, with_reading_flags
from modeling_wordgraph.cli.running import Device, Model, Output, Overwrite
from modeling_wordgraph.corpus.documents import Document, paragraphs
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import load
from modeling_wordgraph.syntax.sentence import MAX_WORDS, Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

CHUNK = 2000  # documents whose sentences are sorted by length together
PARSE = ("surprisals", "tags", "heads", "relations")  # what a model on a backbone adds

Row = dict[str, Any]


@with_reading_flags
def score(
    model: Model,
    treebank: Annotated[str, Argument(help="CoNLL-U, or raw text to parse.")],
    output: Output = None,
    device: Device = "cpu",
    overwrite: Overwrite = False,
    *,
    reading: ReadOptions,
) -> None:
    """Print log-probabilities as JSON lines: one for each tree, each line of text, or each row of a table."""
    with results(output, overwrite=overwrite) as file:
        scorer, tokenizer = load(model, device)
        config = scorer.config
        needs: dict[str, Any] = (
            {"need_trees": config.uses_trees, "need_tags": config.uses_tags} if scorer.needs_parser else {}
        )
        options = replace(reading, layout=reading.layout or "lines", **needs)
        corpus = Corpus(treebank, options=options, output=output or Path("/dev/stdout"))
        is_raw = config.uses_trees and not scorer.needs_parser
        parsed, written = _unparsed(corpus, tokenizer) if is_raw else parsed_for(corpus, scorer, tokenizer).parsed(), 0
        while chunk := list(islice(parsed, CHUNK)):
            possible = [sentence for _, sentences in chunk if not _fault(sentences) for sentence in sentences]
            scores = iter(scorer.score(possible, tokenizer) if possible else ())
            for document, sentences in chunk:
                row = _with_columns(_row(document, sentences, scores), document)
                file.write(json.dumps(row, ensure_ascii=False, default=str) + "\n")
            written += len(chunk)
        if not written:
            raise InputError(f"{treebank}: there are no sentences")


def _unparsed(corpus: Corpus, tokenizer: WordGraphTokenizer) -> Iterator[tuple[Document, list[Sentence]]]:
    """Each line or row is one sentence, cut into words by the model's own tokenizer."""
    for document in corpus.documents():
        sentence = document.block.sentence if document.block else tokenizer.words(" ".join(paragraphs(document.text)))
        yield document, [replace(sentence, label=document.label)] if sentence.tokens else []


def _fault(sentences: list[Sentence]) -> str | None:
    if any(len(sentence.tokens) > MAX_WORDS for sentence in sentences):
        return f"a sentence is longer than {MAX_WORDS} words"
    return None if sentences else "there is no text"


def _row(document: Document, sentences: list[Sentence], scores: Iterator[Row]) -> Row:
    """Takes the scores of the document's sentences. The log-probabilities of several add up."""
    if reason := _fault(sentences):
        blank = {"log_probability": None, "word_log_probabilities": None, "reason": reason}
        return {"text": document.text, "tokens": [token for each in sentences for token in each.tokens]} | blank
    rows = list(islice(scores, len(sentences)))
    if len(rows) == 1:
        return rows[0]
    names = dict.fromkeys(name for row in rows for name in row)
    joined = {name: _joined([row[name] for row in rows if name in row]) for name in names}
    reasons = "; ".join(dict.fromkeys(row["reason"] for row in rows if "reason" in row))
    return joined | {"sentences": len(rows)} | ({"reason": reasons} if reasons else {})


def _joined(values: list) -> Any:
    if None in values:
        return None
    if isinstance(values[0], list):
        return [item for value in values for item in value]
    return " ".join(values) if isinstance(values[0], str) else sum(values)


def _with_columns(row: Row, document: Document) -> Row:
    """A column with the name of a result gets the prefix "input_", in every row alike."""
    for name, value in document.columns.items():
        taken = name in ("text", "tokens", "sentences", "reason", *PARSE) or name.endswith(
            ("log_probability", "probabilities")
        )
        missing = isinstance(value, float) and not math.isfinite(value)  # JSON has no NaN
        row[f"input_{name}" if taken else name] = None if missing else value
    return row
