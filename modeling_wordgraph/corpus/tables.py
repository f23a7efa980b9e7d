"""Finds the text, and any label, in the rows of a table."""

import csv
import gzip
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
from pyarrow.parquet import ParquetFile

from modeling_wordgraph.corpus.files import MAX_CHARACTERS, file_kind, is_gzipped, read_lines
from modeling_wordgraph.errors import InputError, located

TEXT_NAMES = ("text", "sentence", "review", "content", "body", "document", "comment", "caption", "tweet")
LABEL_NAMES = ("label", "sentiment")
HEADER_ROWS = 20  # how far down a header may be, under a title


class Document(NamedTuple):
    text: str
    label: str
    place: str  # the file and line, for messages


@dataclass(frozen=True)
class Columns:
    """The names asked for. Without them, a table's only column or a usual name is taken."""

    text: str | None = None
    label: str | None = None

    def find(self, header: Sequence[str]) -> tuple[str, str | None]:
        named = [name for name in header if name.strip()]
        text = _match(named, [self.text] if self.text else TEXT_NAMES)
        label = _match(named, [self.label] if self.label else LABEL_NAMES)
        if text is None and not self.text and len(named) == 1 and label is None:
            # A lone column may have any name, but a sentence in its place means that the header is missing.
            text = named[0] if re.fullmatch(r"\s*[\w-]+( [\w-]+)?\s*", named[0]) else None
        present = "the columns are " + ", ".join(repr(name[:40]) for name in named[:30])
        if text is None:
            raise InputError(
                f"no column {self.text!r}; {present}"
                if self.text
                else f"the header must name the text, or --text-column must; {present}"
            )
        if label is None and self.label:
            raise InputError(f"no column {self.label!r}; {present}")
        return text, label


def _match(header: Sequence[str], wanted: Iterable[str]) -> str | None:
    for name in wanted:
        if found := [column for column in header if column.strip().casefold() == name.strip().casefold()]:
            if len(found) > 1 and found.count(name) != 1:
                raise InputError(f"more than one column is named {name!r}")
            return name if name in found else found[0]
    return None


def documents_in(rows: Iterable[tuple[str, Mapping[str, Any]]], columns: Columns) -> Iterator[Document]:
    """Takes (place, row) pairs. The first row decides which column holds the text."""
    text_name = None
    spellings: dict[str, str] = {}  # "Pos" and "pos" are one label
    for place, row in rows:
        with located(place):
            if text_name is None:
                text_name, _ = columns.find(list(row))
            key = text_name if text_name in row else Columns(text_name).find(list(row))[0]
            label_key = _match(list(row), [columns.label] if columns.label else LABEL_NAMES)
            text, label = row[key], row[label_key] if label_key else None
            if isinstance(text, list | dict | bytes):
                raise InputError(f"the column {key!r} does not hold text")
        label = "" if label is None else unicodedata.normalize("NFC", " ".join(str(label).split()))
        yield Document("" if text is None else str(text), spellings.setdefault(label.casefold(), label), place)


def read_table(path: Path, columns: Columns, encoding: str) -> Iterator[Document]:
    if file_kind(path) == ".jsonl":
        return documents_in(json_rows(path, encoding), columns)
    if file_kind(path) == ".parquet":
        return documents_in(_parquet_rows(path, columns), columns)
    return documents_in(_delimited_rows(path, columns, encoding), columns)


def json_rows(path: Path, encoding: str = "utf-8") -> Iterator[tuple[str, dict[str, Any]]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path}:{number}: not JSON: {getattr(error, 'msg', 'too large a value')}") from None
            if not isinstance(row, dict):
                raise InputError(f"{path}:{number}: expected one JSON object a line")
            yield f"{path}:{number}", row


def _parquet_rows(path: Path, columns: Columns) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file, located(path):
            table = ParquetFile(file)
            wanted = list(filter(None, columns.find(table.schema_arrow.names)))
            rows = (row for batch in table.iter_batches(1000, columns=wanted) for row in batch.to_pylist())
            yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))
    except (pyarrow.ArrowException, gzip.BadGzipFile, EOFError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {error}") from None


def _delimited_rows(path: Path, columns: Columns, encoding: str) -> Iterator[tuple[str, dict[str, Any]]]:
    csv.field_size_limit(MAX_CHARACTERS)
    top = list(islice(read_lines(path, encoding), HEADER_ROWS))
    if not any(map(str.strip, top)):
        return
    start, delimiter, header = _find_header(top, columns)
    with located(f"{path}:{start + 1}"):
        columns.find(header)
    if len(header) == 1:
        delimiter = "\x1f"  # a lone column's commas are its text
    quoting: Any = csv.QUOTE_MINIMAL if delimiter != "\t" or _is_quoted(path, encoding) else csv.QUOTE_NONE
    reader = csv.reader(
        islice(read_lines(path, encoding), start + 1, None), delimiter=delimiter, quoting=quoting, strict=True
    )
    line = start + 2
    try:
        for cells in reader:
            if any(map(str.strip, cells[len(header) :])):
                raise csv.Error(f"the row has {len(cells)} cells and the header {len(header)}")
            if any(map(str.strip, cells)):
                yield f"{path}:{line}", dict(zip(header, cells + [""] * len(header), strict=False))
            line = start + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}:{line}: {error}; check the row's quotes") from None


def _find_header(top: list[str], columns: Columns) -> tuple[int, str, list[str]]:
    """The first of the widest rows that name the text column, or else the first row, with its delimiter."""
    candidates = [
        (start, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for start, line in enumerate(top)
        if line.strip(",;\t \n")
        for delimiter in ",;\t"
    ] or [(0, ",", [""])]
    wanted = {name.strip().casefold() for name in ([columns.text] if columns.text else TEXT_NAMES)}
    naming = [found for found in candidates if wanted & {cell.strip().casefold() for cell in found[2]}]
    return max(naming or candidates[:3], key=lambda found: (sum(map(bool, found[2])), len(found[2])))


def _is_quoted(path: Path, encoding: str) -> bool:
    """Spreadsheets quote the cells of a tab-separated file; most programs write quotes as plain text."""
    try:
        return all(row is not None for row in csv.reader(read_lines(path, encoding), delimiter="\t", strict=True))
    except csv.Error:
        return False
