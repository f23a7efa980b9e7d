"""CSV, TSV, Excel, JSON and Parquet files, each as a `Table` of named cells."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

lazy import pyarrow
lazy from openpyxl import load_workbook
lazy from openpyxl.utils.escape import unescape
lazy from pyarrow.parquet import ParquetFile, read_schema

from modeling_wordgraph.corpus.files import MAX_CHARACTERS, file_kind, open_binary, read_lines
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.spreadsheets import COLUMNS as GENERATED
from modeling_wordgraph.corpus.spreadsheets import unguarded
from modeling_wordgraph.corpus.tables import Row, Table, arrow_table, names_text
from modeling_wordgraph.errors import InputError

HEADER_ROWS = 20  # how far down a header may be, under a title
DELIMITERS = "\t;,"  # the rarest in running text first

Cells = Iterator[tuple[int, Sequence[Any]]]  # each row's line number, and its values


def delimited_table(path: Path, options: ReadOptions) -> Table:
    csv.field_size_limit(MAX_CHARACTERS)
    top = list(islice(read_lines(path, options.encoding), HEADER_ROWS))
    delimiter = max(DELIMITERS, key=lambda delimiter: _fit(top, delimiter, options))
    if not _fit(top, delimiter, options)[1]:
        delimiter = "\t" if file_kind(path) == ".tsv" else ","
    start, columns = _header([_split(line, delimiter) for line in top], options)

    def lines() -> Iterator[str]:
        return islice(read_lines(path, options.encoding), start, None)

    quoted = (delimiter != "\t" and (len(columns) > 1 or file_kind(path) == ".csv")) or _is_quoted(path, lines, columns)
    if len(columns) == 1 and options.header:
        delimiter = "\x1f"  # a lone column's commas are its text

    def cells() -> Cells:
        reader = csv.reader(
            lines(), delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE, strict=True
        )
        line = start + 1
        try:
            for values in reader:
                if not options.header and _filled(values) and len(values) < len(columns):
                    raise csv.Error(f"the row has {len(values)} cells and the first row {len(columns)}")
                yield line, list(map(unguarded, values)) if columns == GENERATED else values
                line = start + 1 + reader.line_num
        except csv.Error as error:
            raise InputError(f"{path}:{line}: {error}; check the row's quotes") from None

    return _named(path, start, columns, cells)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _fit(top: list[str], delimiter: str, options: ReadOptions) -> tuple[bool, float]:
    """Whether the first row is then a header, and the share of rows that are then cut into equally many cells."""
    rows = [row for row in csv.reader(top, delimiter=delimiter) if _filled(row)] or [[]]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return len(rows[0]) > 1 and names_text(rows[0], options), max(widths.values(), default=0) / len(rows)


def _is_quoted(path: Path, lines: Callable[[], Iterator[str]], columns: list[str]) -> bool:
    """Spreadsheets put quotes around the cells of a tab-separated file; most programs write them as plain text."""
    reader = csv.reader(lines(), delimiter="\t", strict=True)
    try:
        rows = sum(1 for _ in reader)
    except csv.Error:
        rows = -1
    if rows == reader.line_num:
        return True
    if len(columns) == 1 and rows > 0:
        raise InputError(
            f"{path}: quotes span several lines; name the file .csv if they enclose a cell, or .txt if they are text"
        )
    # If each line is a whole row, a quote that would join lines is a stray one.
    return any(line.strip() and line.count("\t") < len(columns) - 1 for line in lines())


def excel_table(path: Path, options: ReadOptions) -> Table:
    @contextmanager
    def workbook() -> Iterator[Any]:
        with open_binary(path, "Excel", BadZipFile, LookupError, SyntaxError, ValueError) as file:
            yield load_workbook(file, read_only=True, data_only=True)

    def values(sheet: Any) -> Iterator[list[Any]]:
        sheet.reset_dimensions()  # some programs state them wrongly
        for row in sheet.values:
            yield [unescape(cell) if isinstance(cell, str) else "" if cell is None else cell for cell in row]

    with workbook() as book:
        headers = {
            sheet.title: _header([list(map(str, row)) for row in islice(values(sheet), HEADER_ROWS)], options)
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
        title = max(headers, key=lambda title: names_text(headers[title][1], options))
    start, columns = headers.pop(title)

    def cells() -> Cells:
        with workbook() as book:
            yield from islice(enumerate(values(book[title]), 1), start, None)

    table = _named(path, start, columns, cells)
    if headers:
        table.note = f"read the sheet {title!r} and skipped {', '.join(map(repr, headers))}"
    return table


def _header(top: list[list[str]], options: ReadOptions) -> tuple[int, list[str]]:
    """The number of rows before the data, and the names of the columns.

    The header is the first row, unless a later one names the text and all above it could be a title: narrower,
    a comment, or set off by a blank row.
    """
    filled = [number for number, row in enumerate(top) if _filled(row)]
    if not filled:
        return 0, []
    if not options.header:
        return 0, [str(number) for number in range(1, len(top[filled[0]]) + 1)]
    header, widest = filled[0], 0
    for number, names in enumerate(map(_filled, top)):
        under_title = len(names) > widest and not any(map(str.isdigit, names))
        if (number == filled[0] or under_title or options.text_column) and names_text(names, options):
            if len(names) > 1:
                return number + 1, top[number]
            header = header if names_text(top[header], options) else number  # a header of one name, or a title
        widest = max(widest, len(names)) if names and not names[0].startswith(("#", "sep=")) else 0
    return header + 1, top[header]


def _filled(values: Iterable[Any]) -> list[str]:
    return [text for value in values if value is not None and (text := str(value).strip())]


def _named(path: Path, start: int, columns: list[str], cells: Callable[[], Cells]) -> Table:
    # A column without a name of its own goes by its number.
    keys = [name if name.strip() and columns.index(name) == at else str(at + 1) for at, name in enumerate(columns)]

    def rows() -> Iterator[Row]:
        for line, values in cells():
            if _filled(values[len(keys) :]):
                raise InputError(
                    f"{path}:{line}: the row has {len(values)} cells and the first {len(keys)}; check the row's quotes"
                )
            if _filled(values):
                yield f"{path}:{line}", dict(zip(keys, [*values, *[""] * len(keys)], strict=False))

    return Table(name=str(path), columns=columns, rows=rows, header=f"{path}:{start}" if start else None)


def json_table(path: Path, options: ReadOptions) -> Table:
    columns = {name: None for _, row in json_rows(path, options.encoding) for name in row}
    return Table(name=str(path), columns=list(columns), rows=lambda: json_rows(path, options.encoding))


def json_rows(path: Path, encoding: str = "utf-8") -> Iterator[Row]:
    """The objects of a JSON array, in which a string stands for {"text": ...}, or of a file with one on each line."""
    if file_kind(path) in (".json", ".jsonl") and _first_characters(path, encoding).startswith("["):
        items = _json("".join(read_lines(path, encoding, limit=None)), path, 1)
        rows = ({"text": item} if isinstance(item, str) else item for item in items)
        found = ((f"{path}, item {number}", row) for number, row in enumerate(rows, 1))
    else:
        lines = enumerate(read_lines(path, encoding), 1)
        found = ((f"{path}:{number}", _json(line.strip(), path, number)) for number, line in lines if line.strip())
    for place, row in found:
        if not isinstance(row, dict):
            raise InputError(f"{place}: expected a JSON object")
        yield place, row


def is_one_json_object(path: Path, encoding: str) -> bool:
    """Such a file holds settings or metadata, and is no table."""
    start = _first_characters(path, encoding)
    return start.startswith("{") and start != "{{"


def _first_characters(path: Path, encoding: str) -> str:
    """Of the first two lines that have any."""
    return "".join(islice(filter(None, (line.lstrip()[:1] for line in read_lines(path, encoding, limit=None))), 2))


def _json(text: str, path: Path, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{line + error.lineno - 1}: not JSON: {error.msg}; expected an array, or one object a line"
        ) from None
    except ValueError, RecursionError:
        raise InputError(f"{path}:{line}: not JSON: too large a value") from None


def parquet_table(path: Path, options: ReadOptions) -> Table:
    def batches(columns: list[str]) -> Iterator[pyarrow.RecordBatch]:
        with open_binary(path, "Parquet", pyarrow.ArrowException) as file:
            yield from ParquetFile(file).iter_batches(1000, columns=columns)

    with open_binary(path, "Parquet", pyarrow.ArrowException) as file:
        return arrow_table(str(path), read_schema(file), batches)
