"""Finds the text, and any label, among the columns of a table."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

lazy from datasets import ClassLabel, Features

from modeling_wordgraph.corpus.documents import Document, Source
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.tree_tables import GENERATED_COLUMNS, TREE_COLUMNS, tree_document
from modeling_wordgraph.errors import InputError, located

TEXT_NAMES = ("text", "sentence", "review", "content", "body", "document", "comment", "caption", "tweet", "message")
LABEL_NAMES = ("label", "sentiment")
SAMPLE_ROWS = 100  # show what each column holds
WORD_GAP = re.compile(r"[^\W\d_]\S? [^\W\d_]")
WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")

Row = tuple[str, dict[str, Any]]  # its place, for messages, and its cells


class MissingColumn(InputError):
    """The table lacks a column that was asked for by name."""


@dataclass(kw_only=True)
class Table:
    name: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    header: str | None = None  # the place of the row that was taken for the columns' names, which could be data
    note: str = ""  # for the report


def arrow_table(name: str, schema: Any, batches: Callable[[list[str]], Iterable[Any]]) -> Table:
    """A Parquet file or a Hub dataset, with the names of class labels in place of their numbers, and without media."""
    columns = [field.name for field in schema if "binary" not in str(field.type)]
    described = Features.from_arrow_schema(schema) if b"huggingface" in (schema.metadata or ()) else {}
    features = {column: getattr(feature, "feature", feature) for column, feature in described.items()}
    classes = {column: dict(enumerate(each.names)) for column, each in features.items() if isinstance(each, ClassLabel)}

    def rows() -> Iterator[Row]:
        for number, row in enumerate((row for batch in batches(columns) for row in batch.to_pylist()), 1):
            for column, names in classes.items():
                cell = row[column]
                row[column] = list(map(names.get, cell)) if isinstance(cell, list) else names.get(cell)
            yield f"{name}, row {number}", row

    return Table(name=name, columns=columns, rows=rows)


def open_table(table: Table, options: ReadOptions) -> Source:
    """A treebank if the table has the columns of a tree, and otherwise a document a row."""
    if not table.columns:
        return Source(name=table.name, documents=lambda: iter(()), reading="empty")
    columns = [name for name in table.columns if name.strip()]
    with located(table.header or table.name):
        asked = _asked_for(options.text_column, table)
        label = _asked_for(options.label_column, table) or _match(columns, LABEL_NAMES)
        if table.header and not names_text(columns, options):
            raise _no_text(table, "the header does not name the text")
    sample = [row for _, row in islice(table.rows(), SAMPLE_ROWS)]
    has_tokens = any(isinstance(row.get("tokens"), list) for row in sample)
    # A generated row has one kind of tag, and a model of tags alone usually reads the other.
    parse_afresh = asked or (options.need_tags and not options.need_trees)
    is_generated = set(columns) >= GENERATED_COLUMNS and not parse_afresh
    is_treebank = has_tokens and (set(columns) >= TREE_COLUMNS or is_generated)
    with located(table.header or table.name):
        if has_tokens and (is_treebank or not (asked or _match(columns, TEXT_NAMES))):
            text = "tokens"
        else:
            text = asked or _usual_text(table, [name for name in columns if name != label], sample)

    def documents() -> Iterator[Document]:
        for place, row in table.rows():
            name = _label(row.get(_key(row, label))) if label else ""
            yield (
                tree_document(place, row, name, options.need_trees)
                if is_treebank
                else _document(place, row, text, name)
            )

    others = [name for name in columns if name not in (text, label)]
    hint = f" (--label-column can name one of {_listed(others)})" if others and not is_treebank else ""
    reading = [
        table.note,
        "read as a treebank" if is_treebank else f"text from the column {text!r}",
        f"labels from {label!r}" if label else f"no labels{hint}",
    ]
    return Source(
        name=table.name, documents=documents, is_treebank=is_treebank, reading=", ".join(filter(None, reading))
    )


def names_text(names: Iterable[str], options: ReadOptions) -> bool:
    wanted = map(_plain, [options.text_column] if options.text_column else TEXT_NAMES)
    return not set(wanted).isdisjoint(map(_plain, names))


def _usual_text(table: Table, columns: list[str], sample: list[dict[str, Any]]) -> str:
    """The column named "text", or the only one, or one with another usual name if no other could be meant."""
    name = _match(columns, TEXT_NAMES) or (columns[0] if len(columns) == 1 else None)
    if name is None:
        raise _no_text(table, "no column has a usual name for text")
    words = {column: sum(len(WORD_GAP.findall(str(row.get(column)))) for row in sample) for column in columns}
    for other in columns:
        is_wordier = words[other] > 2 * words[name]
        if _plain(name) == "text":  # which only a row of data, taken for the header, can put in doubt
            is_rival = bool(table.header and is_wordier and WORD_GAP.search(other))
        else:
            is_rival = is_wordier or re.split(r"[\W_]", _plain(other))[-1] in TEXT_NAMES
        if is_rival and other != name:
            raise _no_text(table, f"the text could be {name!r} or {other[:40]!r}")
    return name


def _no_text(table: Table, cause: str) -> InputError:
    headerless = ", or say --no-header if this row is data" if table.header else ""
    return InputError(f"{cause}; choose one of {_listed(table.columns)} with --text-column{headerless}")


def _asked_for(name: str | None, table: Table) -> str | None:
    found = _match(table.columns, [name]) if name else None
    if name and found is None:
        numbered = "; with --no-header they go by number" if table.header and name.isdecimal() else ""
        raise MissingColumn(f"no column {name!r}; the columns are {_listed(table.columns)}{numbered}")
    return found


def _match(columns: Sequence[str], wanted: Iterable[str]) -> str | None:
    for name in wanted:
        if found := [column for column in columns if _plain(column) == _plain(name)]:
            if len(found) > 1 and found.count(name) != 1:
                raise InputError(f"more than one column is named {name!r}")
            return name if name in found else found[0]
    return None


def _key(row: Mapping[str, Any], name: str) -> str:
    """The rows of a JSON file can each spell a name in their own case."""
    return name if name in row else next((key for key in row if _plain(key) == _plain(name)), name)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in columns[:30])


def _document(place: str, row: dict[str, Any], column: str, label: str) -> Document:
    if (key := _key(row, column)) not in row:
        raise InputError(f"{place}: no column {column!r}")
    if key == "tokens" and isinstance(row[key], list):
        return Document(place=place, text=" ".join(map(str, row[key])), label=label, columns=row)
    text = row.pop(key)
    if isinstance(text, list | dict):
        raise InputError(f"{place}: the column {key!r} does not hold text")
    return Document(place=place, text="" if text is None or text != text else str(text), label=label, columns=row)


def _label(value: Any) -> str:
    """One empty cell makes a data frame write a column's labels as 1.0 and NaN, in place of 1 and nothing."""
    label = "" if value is None else unicodedata.normalize("NFC", " ".join(str(value).split()))
    if match := WHOLE_NUMBER.fullmatch(label):
        return match[1]
    return "" if label in ("nan", "NaN") else label
