"""How to read a corpus, where its files do not say."""

from dataclasses import dataclass
from typing import Literal

Layout = Literal["lines", "paragraphs"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    encoding: str = "utf-8"
    layout: Layout | None = None  # what makes a document in a text file; by default, whichever is plain
    header: bool = True  # without one, the columns of a CSV, TSV or Excel file are named 1, 2, 3...
    text_column: str | None = None
    label_column: str | None = None
    whole_rows: bool = False  # a row, line or paragraph is one utterance, however many sentences it has
    spacy: str | None = None  # the pipeline for raw text; by default, the English one
    check_language: bool = True  # refuse text that plainly is not in the pipeline's language
    need_trees: bool = False
    need_tags: bool = False
