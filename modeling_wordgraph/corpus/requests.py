"""Files of requests: JSON objects of constraints, or corpora of sentences to expand or to imitate."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from modeling_wordgraph.corpus.documents import UNPRINTABLE, Document
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.corpus.table_files import json_rows
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.generation.request import REQUEST_FIELDS, Request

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
    for document, sentences in corpus.parsed():
        changes: list[dict[str, Any]] = [{constraint: sentence} for sentence in sentences]
        requests += [replace(shared, **change, id=_id(document), place=document.place) for change in changes]
    return _some(requests, corpus.name)


def _id(document: Document) -> str | int | None:
    """A table's column `id`, or else a tree's `sent_id`."""
    found = document.columns.get("id")
    if found is None and document.block:
        found = document.block.identifier
    return found if found is None or type(found) is int else " ".join(UNPRINTABLE.sub(" ", str(found)).split())


def _some(requests: list[Request], name: object) -> list[Request]:
    if not requests:
        raise InputError(f"{name}: the file is empty")
    return requests
