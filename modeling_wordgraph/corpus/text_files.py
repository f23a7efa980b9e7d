"""Text files, in which either each line stands alone or the lines run on as paragraphs."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from statistics import fmean

from modeling_wordgraph.corpus.documents import CLOSERS, MARKS, Document, Source
from modeling_wordgraph.corpus.files import MAX_CHARACTERS, read_lines
from modeling_wordgraph.corpus.options import Layout, ReadOptions
from modeling_wordgraph.errors import InputError

SAMPLE_LINES = 1000  # decide the layout
SENTENCE_END = re.compile(f"[{MARKS}][{CLOSERS}]*$")
INNER_MARK = re.compile(rf"[,;:\uff0c{MARKS}]\W*[^\W\d]")
LONG_WORD = re.compile(r"[!-~]{30}")  # such as a URL, which sticks out past any margin
OTHER_FORMATS = {
    "JSON, whose file name must end in .json or .jsonl": re.compile(r'\[?\s*\{\s*"[^"]*"\s*:|\[\s*".*"\s*\]$|\[$'),
    "CoNLL-U, whose file name must end in .conllu": re.compile(r"1(\t[^\t]*){9}$"),
}


def open_text(path: Path, options: ReadOptions) -> Source:
    layout = options.layout or plain_layout([line for _, line in islice(_lines(path, options.encoding), SAMPLE_LINES)])
    if layout is None:
        raise InputError(
            f"{path}: the lines could be separate or wrapped; say --lines if each stands alone, "
            "or --paragraphs if they run on"
        )
    read = _each_line if layout == "lines" else _each_paragraph
    return Source(name=str(path), documents=lambda: read(path, options.encoding), reading=f"read as {layout}")


def plain_layout(lines: list[str]) -> Layout | None:
    """The layout, if the lines leave no doubt of it."""
    pairs = [(line, following) for line, following in pairwise(lines) if line and following]
    breaks = [(line, following) for line, following in pairs if not _ends_sentence(line) and not _opens(following)]
    if len(breaks) <= 0.1 * len(pairs):
        return "lines"

    # Wrapped lines stop at a margin, and joined up they read as sentences, from a capital to a full stop.
    widths = sorted(len(line) for line in lines if not LONG_WORD.search(line)) or [0]
    margin = widths[int(0.98 * len(widths))]
    full = fmean(len(line) + 1 + len(following.split()[0]) > 0.85 * margin for line, following in breaks)
    prose = fmean(not _initial(first).islower() and _ends_sentence(last) for first, last in _runs(lines))
    uncapitalised = any(_ends_sentence(line) and _initial(following).islower() for line, following in pairs)
    if len(breaks) <= len(pairs) / 3:
        return "lines" if full < 0.5 or uncapitalised else None
    if full >= 0.8 and prose >= 0.7 and margin >= 25:
        # So does a list of short phrases, if the first has a capital and the last is a question.
        return "paragraphs" if margin >= 60 or any(map(INNER_MARK.search, lines)) else None
    return "lines" if prose < 0.5 and (margin < 40 or full < 0.7) else None


def _runs(lines: list[str]) -> Iterator[tuple[str, str]]:
    """The first and last line of each stretch that would be joined."""
    first = ""
    for line, following in pairwise([*lines, ""]):
        if line and following and not _ends_sentence(line):
            first = first or line
        elif first:
            yield first, line
            first = ""


def _opens(line: str) -> bool:
    """Whether the line starts as a sentence does."""
    return _initial(line).isupper() and not line.isupper()


def _initial(line: str) -> str:
    return next(filter(str.isalnum, line), "")


def _ends_sentence(line: str) -> bool:
    return bool(SENTENCE_END.search(line[-8:]))


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    checked = False
    for number, line in enumerate(map(str.strip, read_lines(path, encoding)), 1):
        if not checked and line and not line.startswith("#"):
            checked = True
            for name, start in OTHER_FORMATS.items():
                if start.match(line):
                    raise InputError(f"{path}:{number}: this is not plain text but {name}")
        yield number, line


def _each_line(path: Path, encoding: str) -> Iterator[Document]:
    return (_document(path, number, line) for number, line in _lines(path, encoding) if line)


def _each_paragraph(path: Path, encoding: str) -> Iterator[Document]:
    """A paragraph ends at a blank line. A file without any is cut, between sentences if possible."""
    held: list[str] = []
    start = size = 0
    for number, line in _lines(path, encoding):
        if held and (not line or size + len(line) > MAX_CHARACTERS // (2 if _ends_sentence(held[-1]) else 1)):
            yield _document(path, start, " ".join(held))
            held, size = [], 0
        if line:
            start = start if held else number
            held.append(line)
            size += len(line) + 1
    if held:
        yield _document(path, start, " ".join(held))


def _document(path: Path, line: int, text: str) -> Document:
    return Document(place=f"{path}:{line}", text=text, columns={"line": line})
