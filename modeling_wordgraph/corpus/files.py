"""The one place where users' files are opened, for reading and for writing."""

import gzip
import os
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.conllu import parse_conllu
from modeling_wordgraph.syntax.sentence import Sentence

MAX_CHARACTERS = 1_000_000  # in a line or a document


def file_kind(path: Path) -> str:
    """The extension in lower case, under any ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yields lines with Unix endings and composed accents, without any byte-order mark."""
    number = 0
    try:
        with (gzip.open if is_gzipped(path) else open)(path, "rt", encoding=encoding) as file:
            while line := file.readline(MAX_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_CHARACTERS:
                    raise InputError(f"{path}:{number}: the line is longer than {MAX_CHARACTERS:,} characters")
                if "\0" in line:
                    raise InputError(f"{path}:{number}: not {encoding} text; name its encoding with --encoding")
                yield unicodedata.normalize("NFC", line.removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        number += 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}:{number}: not {encoding} text; name its encoding with --encoding") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError, LookupError) as error:
        raise InputError(f"{path}:{number + 1}: {error}") from None


def read_conllu(path: str | Path, encoding: str = "utf-8", need_trees: bool = False) -> Iterator[Sentence]:
    return parse_conllu(read_lines(Path(path), encoding), str(path), need_trees)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
