"""Datasets on the Hub: CoNLL-U files, tables in the Universal Dependencies layout, or tables of text."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from datasets import ClassLabel, Dataset, load_dataset, load_dataset_builder
from datasets.exceptions import DatasetsError
from huggingface_hub import hf_hub_download

from modeling_wordgraph.corpus.sources import HubDataset
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.conllu import parse_conllu
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence

TREE_COLUMNS = {"tokens", "upos", "head", "deprel"}


def fetch(source: HubDataset) -> list[Path] | Dataset:
    """The split as a table, or its files if they are CoNLL-U, of which `datasets` reads only one column."""
    try:
        builder = load_dataset_builder(source.repo_id, source.config)
        splits = builder.config.data_files
        if source.split not in splits:
            raise InputError(f"there is no split {source.split!r}; it has {', '.join(map(str, splits))}")
        if builder.name != "conll":
            return load_dataset(source.repo_id, source.config, split=source.split)
        places = (url.partition("@")[2].split("/", 1) for url in splits[source.split])  # hf://...@revision/file
        return [Path(hf_hub_download(source.repo_id, file, repo_type="dataset", revision=at)) for at, file in places]
    except (FileNotFoundError, ConnectionError):
        raise InputError(f"{source}: no such file or folder, and no such dataset within reach on the Hub") from None
    except (DatasetsError, ValueError, RuntimeError) as error:
        raise InputError(f"{source}: {str(error).splitlines()[0]}") from None


def has_trees(table: Dataset) -> bool:
    return set(table.column_names) >= TREE_COLUMNS


def named_rows(table: Dataset) -> Iterator[dict[str, Any]]:
    """Rows with the names of class labels in place of their numbers."""
    inner = {column: getattr(feature, "feature", feature) for column, feature in table.features.items()}
    classes = {
        column: dict(enumerate(feature.names)) for column, feature in inner.items() if isinstance(feature, ClassLabel)
    }
    for row in table:
        for column, names in classes.items():
            row[column] = list(map(names.get, row[column])) if isinstance(row[column], list) else names.get(row[column])
        yield row


def read_trees(table: Dataset, name: str, need_trees: bool) -> Iterator[Sentence]:
    """Rewrites each row as CoNLL-U, so that it meets the same checks as a file."""
    for number, row in enumerate(named_rows(table), 1):
        yield from parse_conllu(_lines(row), f"{name}, row {number}", need_trees)


def _lines(row: dict[str, Any]) -> Iterator[str]:
    blank = [None] * len(row["tokens"])
    names = ("lemmas", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
    words = list(zip(row["tokens"], *(map(_cell, row.get(name) or blank) for name in names), strict=False))
    if row.get("label") is not None:
        yield f"# label = {row['label']}"
    for token in row.get("mwt") or ():
        yield "\t".join([token["id"], token["form"], *[EMPTY] * 7, _cell(token.get("misc"))])
    number, has_heads = 0, any(word[5] != EMPTY for word in words)
    for place, word in enumerate(words):
        if word[5] != EMPTY or not has_heads:
            number += 1
            yield "\t".join([str(number), *word])
        elif word[2] == EMPTY:
            # Older tables keep range lines without their ids. The range is the words that spell it, or else two.
            following = [later[0] for later in words[place + 1 : place + 6]]
            size = next((size for size in range(2, 6) if "".join(following[:size]) == word[0]), 2)
            yield "\t".join([f"{number + 1}-{number + size}", *word])


def _cell(value: Any) -> str:
    if isinstance(value, str) and value.startswith("{'"):  # older tables hold the repr of a dict
        value = ast.literal_eval(value)
    if isinstance(value, dict):
        value = "|".join(f"{key}={item}" for key, item in value.items() if item is not None)
    return EMPTY if value in (None, "", "None") else str(value)
