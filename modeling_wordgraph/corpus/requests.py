"""Files of requests: JSON lines of constraints, or treebanks of trees to expand or to imitate."""

from dataclasses import replace
from pathlib import Path

from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.corpus.tables import json_rows
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.generation.request import REQUEST_FIELDS, Request

KEYS = [name for name in REQUEST_FIELDS if name != "spacy"]  # a file cannot choose code to load


def read_requests(path: Path, shared: Request, encoding: str = "utf-8") -> list[Request]:
    """Each line overrides the constraints in `shared`."""
    requests = []
    for place, row in json_rows(path, encoding):
        with located(place):
            if unknown := [key for key in row if key not in KEYS]:
                raise InputError(f"no such key {unknown[0]!r}; the keys are {', '.join(KEYS)}")
            requests.append(
                replace(shared, **{key: value for key, value in row.items() if value is not None}, place=place)
            )
    return _some(requests, path)


def read_trees(path: Path, constraint: str, shared: Request, encoding: str = "utf-8") -> list[Request]:
    """One request a tree, given as `constraint`: "expand" or "like"."""
    trees = enumerate(read_conllu(path, encoding, need_trees=True), 1)
    changes = ({constraint: tree, "place": f"{path}, sentence {number}"} for number, tree in trees)
    return _some([replace(shared, **change) for change in changes], path)  # type: ignore[arg-type]


def _some(requests: list[Request], path: Path) -> list[Request]:
    if not requests:
        raise InputError(f"{path}: the file is empty")
    return requests
