"""CSV whose text stays text in a spreadsheet, which would run "=1+1", and turn "007" or "May 5" into numbers.

Quotes around a cell do not stop that. An apostrophe before it does, and the reader of tables takes it off again.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator

from modeling_wordgraph.syntax.sentence import Sentence

COLUMNS = ["text", "label", "id"]
BYTE_ORDER_MARK = "\ufeff"  # without which Excel does not take a file for UTF-8
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}")  # shown and saved as it is written
FORMULA_OR_CONSTANT = re.compile(r"[-=+@]|(true|false|#n/a|#\S+[!?])$")
DATE_WORDS = """january february march april may june july august september sept october november december
    monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
DATE_WORD = "|".join(DATE_WORDS + [word[:3] for word in DATE_WORDS])
# The letters that a number, a time or a date in English can have.
NUMBER_WORD = re.compile(rf"(?<=\d) ?(?:[et](?= ?[-+]?\d)|(?:[ap]m?|z)\b)|(?<![a-z])(?:{DATE_WORD})(?![a-z])")


def csv_lines(sentences: Iterable[Sentence]) -> Iterator[str]:
    yield BYTE_ORDER_MARK + ",".join(COLUMNS) + "\n"
    for sentence in sentences:
        cells, line = sentence.metadata | {"text": sentence.text}, io.StringIO()
        # With every cell quoted, a spreadsheet that expects semicolons cannot start a formula inside the text.
        writer = csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(guarded(str(cells.get(name, ""))) for name in COLUMNS)
        yield line.getvalue()


def guarded(cell: str) -> str:
    return "'" + cell if _would_change(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _would_change(cell[1:]) else cell


def _would_change(cell: str) -> bool:
    """Apostrophes at the start are passed over, so that a cell that only looks guarded is read back whole."""
    cell = cell.lstrip("'")
    if WHOLE_NUMBER.fullmatch(cell):
        return False
    plain = unicodedata.normalize("NFKC", cell).strip().lower()
    if FORMULA_OR_CONSTANT.match(plain):
        return True
    return any(map(str.isdecimal, plain)) and not any(map(str.isalpha, NUMBER_WORD.sub("", plain)))
