"""Files of requests: JSON objects of constraints, or corpora of sentences to expand or to imitate."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from modeling_wordgraph.corpus.documents import UNPRINTABLE, Document
from modeling_wordgraph.corpus.files import read_lines
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.corpus.table_files import json_rows
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.generation.request import REQUEST_FIELDS, Request
from modeling_wordgraph.syntax.sentence import Sentence

LISTED_WORD = re.compile(r'(?:[^\s,;"]|(?<=\d),(?=\d{3}\b))+')  # "1,000" is one
KEYS = [name for name in REQUEST_FIELDS if name != "spacy"]  # a file cannot choose code to load


def read_requests(path: Path, shared: Request, encoding: str = "utf-8") -> list[Request]:
    """Each object overrides the constraints in `shared`."""
    requests = []
    for place, row in json_rows(path, encoding):
        with located(place):
            if unknown := [key for key in row if key not in KEYS]:
                raise InputError(f"no such key {unknown[0]!r}; the keys are {', '.join(KEYS)}")
            requests.append(
                replace(shared, **{key: value for key, value in row.items() if value is not None}, place=place)
            )
    return _some(requests, path)


def read_trees(corpus: Corpus, constraint: str, shared: Request) -> list[Request]:
    """One request a sentence, given as `constraint`: "expand" or "like"."""
    requests = []
    for place, tree in identified(corpus):
        change: dict[str, Any] = {constraint: tree}
        requests.append(replace(shared, **change, id=tree.id, place=place))
    return requests


def identified(corpus: Corpus) -> Iterator[tuple[str, Sentence]]:
    """Each sentence with its place, and with the `id` of its document. There must be some."""
    is_empty = True
    for document, sentences in corpus.parsed():
        for sentence in sentences:
            is_empty = False
            yield document.place, replace(sentence, id=_id(document))
    if is_empty:
        raise InputError(f"{corpus.name}: the file is empty")


def _id(document: Document) -> str | int | None:
    """A table's column `id`, or else a tree's `sent_id`."""
    found = document.columns.get("id")
    if found is None and document.block:
        found = document.block.identifier
    return found if found is None or type(found) is int else " ".join(UNPRINTABLE.sub(" ", str(found)).split())


def read_words(path: Path, encoding: str = "utf-8") -> list[str]:
    """A word list: its words are parted by lines, spaces, commas or semicolons, and may be in quotes."""
    return _some([word for line in read_lines(path, encoding) for word in LISTED_WORD.findall(line)], path)


def _some(items: list[Any], name: object) -> list[Any]:
    if not items:
        raise InputError(f"{name}: the file is empty")
    return items
