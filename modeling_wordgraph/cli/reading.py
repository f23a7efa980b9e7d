"""The flags of every command that reads a corpus."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any

from typer import Option

from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

PANEL: dict[str, Any] = {"rich_help_panel": "Reading a corpus"}
Encoding = Annotated[str, Option(help="The encoding of the input files, such as cp1252 or utf-16.", **PANEL)]
Lines = Annotated[bool, Option("--lines", help="Each line of a text file stands alone.", **PANEL)]
Paragraphs = Annotated[bool, Option("--paragraphs", help="The lines of a text file run on to a blank line.", **PANEL)]
NoHeader = Annotated[bool, Option("--no-header", help="A table starts with data; its columns are 1, 2, 3...", **PANEL)]
TextColumn = Annotated[str | None, Option(help="The column of text; by default, one with a usual name.", **PANEL)]
LabelColumn = Annotated[str | None, Option(help="The column of labels; by default, label or sentiment.", **PANEL)]
WholeRows = Annotated[
    bool, Option("--whole-rows", help="A row or a line is one utterance, even if it has several sentences.", **PANEL)
]
Spacy = Annotated[
    str | None, Option(help="The spaCy pipeline for raw text; by default, the model's own or en_core_web_sm.", **PANEL)
]
AnyLanguage = Annotated[
    bool, Option("--any-language", help="Parse text even if it is not in the pipeline's language.", **PANEL)
]


def read_options(
    *,
    encoding: Encoding = "utf-8",
    lines: Lines = False,
    paragraphs: Paragraphs = False,
    no_header: NoHeader = False,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    whole_rows: WholeRows = False,
    spacy: Spacy = None,
    any_language: AnyLanguage = False,
) -> ReadOptions:
    if lines and paragraphs:
        raise InputError("give --lines or --paragraphs, not both")
    return ReadOptions(
        encoding=encoding,
        layout="lines" if lines else "paragraphs" if paragraphs else None,
        header=not no_header,
        text_column=text_column,
        label_column=label_column,
        whole_rows=whole_rows,
        spacy=spacy,
        check_language=not any_language,
    )


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags of `read_options` in place of its parameter `reading`.

    A command that has its own use for one of the flags declares it, and keeps it.
    """
    own = {name: parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"}
    flags = {name: flag for name, flag in inspect.signature(read_options).parameters.items() if name not in own}

    @wraps(command)
    def with_flags(**values: Any) -> None:
        reading = read_options(**{name: values.pop(name) for name in flags})
        command(**values, reading=reading)

    with_flags.__signature__ = inspect.Signature([*own.values(), *flags.values()])  # type: ignore[attr-defined]
    return with_flags


def parsed_for(corpus: Corpus, model: SentenceModel, tokenizer: WordGraphTokenizer) -> Corpus:
    """Has any raw text in the corpus parsed by a pipeline that suits the model."""
    if corpus.pipeline:
        corpus.options = replace(corpus.options, spacy=model.choose_pipeline(tokenizer, corpus.options.spacy))
    return corpus
