"""Writes sentences in the formats that users ask for."""

import json
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from modeling_wordgraph.corpus.files import file_kind
from modeling_wordgraph.corpus.spreadsheets import csv_lines
from modeling_wordgraph.display.page import page
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.syntax.conllu import format_comments, format_conllu
from modeling_wordgraph.syntax.growth import growth_steps
from modeling_wordgraph.syntax.sentence import Sentence

FORMATS = ("text", "tokens", "conllu", "jsonl", "csv", "steps", "html")
BY_EXTENSION = {
    ".conllu": "conllu",
    ".conll": "conllu",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".html": "html",
    ".htm": "html",
}
# What a user who gives one of these expects is not plain text.
INSTEAD = {".json": ".jsonl", ".parquet": ".jsonl", ".tsv": ".csv", ".xlsx": ".csv", ".xls": ".csv", ".ods": ".csv"}


def format_of(path: Path | None) -> str:
    """The format that an output's name asks for, which by default is text."""
    kind = file_kind(path) if path else ""
    if kind in INSTEAD:
        raise InputError(f"{path}: there is no format for {kind}; end the name in {INSTEAD[kind]}, or give --format")
    return BY_EXTENSION.get(kind, "text")


def format_steps(sentence: Sentence, depth_first: bool) -> str:
    """Each partial sentence, with its newest word in brackets, and then a blank line."""
    words = sentence.tokens
    steps = (
        " ".join(f"[{words[place]}]" if place == new else words[place] for place in shown)
        for new, shown in growth_steps(sentence.heads, depth_first)
    )
    return (
        format_comments(sentence.metadata)
        + "".join(f"{number}\t{step}\n" for number, step in enumerate(steps, 1))
        + "\n"
    )


def render(sentences: Iterable[Sentence], format: str, config: SentenceConfig) -> Iterator[str]:
    """The pieces of a file in one of `FORMATS`, made as they are asked for."""
    if format in ("steps", "html") and not config.uses_trees:
        raise InputError(f"the format {format} shows trees, and this {config.model_type} model grows none")
    tag_set = config.tag_set if config.uses_tags else None
    match format:
        case "text":
            return (sentence.text + "\n" for sentence in sentences)
        case "tokens":
            return (" ".join(sentence.tokens) + "\n" for sentence in sentences)
        case "conllu":
            return map(format_conllu, sentences, count(1))
        case "jsonl":
            return (json.dumps(sentence.as_row(tag_set), ensure_ascii=False) + "\n" for sentence in sentences)
        case "csv":
            return csv_lines(sentences)
        case "steps":
            return (format_steps(sentence, config.depth_first) for sentence in sentences)
        case "html":
            return page(sentences, config.depth_first)
    raise InputError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
