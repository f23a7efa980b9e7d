"""The one place where users' files are opened, for reading and for writing."""

import gzip
import os
import shutil
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.conllu import parse_conllu
from modeling_wordgraph.syntax.sentence import Sentence

MAX_CHARACTERS = 1_000_000  # in a line or a document


def file_kind(path: Path) -> str:
    """The extension in lower case, under any ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_lines(path: Path, encoding: str = "utf-8", limit: int | None = MAX_CHARACTERS) -> Iterator[str]:
    """Yields lines with Unix endings and composed accents, without the byte-order marks of any joined files."""
    number = 0
    try:
        with (gzip.open if is_gzipped(path) else open)(path, "rt", encoding=encoding) as file:
            while line := file.readline(limit + 1 if limit else -1):
                number += 1
                if limit and len(line) > limit:
                    raise InputError(f"{path}:{number}: the line is longer than {limit:,} characters")
                if "\0" in line:
                    raise InputError(f"{path}:{number}: a NUL byte, so the file is binary or needs another --encoding")
                yield unicodedata.normalize("NFC", line.replace("\ufeff", ""))
    except UnicodeDecodeError as error:
        number += 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}:{number}: not {encoding} text; name its encoding with --encoding") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError, LookupError) as error:
        raise InputError(f"{path}:{number + 1}: {error}") from None


@contextmanager
def open_binary(path: Path, format: str, *faults: type[Exception]) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """Opens a file for a library that raises one of `faults` if it is damaged."""
    faults += (OSError, EOFError, zlib.error)
    with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        try:
            yield file
        except faults as error:
            raise InputError(f"{path}: not a readable {format} file: {error}") from None


def read_conllu(path: str | Path, encoding: str = "utf-8", need_trees: bool = False) -> Iterator[Sentence]:
    return parse_conllu(read_lines(Path(path), encoding), str(path), need_trees)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path`, and takes its mode, only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        if path.exists():
            scratch.touch(0o600)  # what replaces a private file is never readable by others
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    except OSError as error:
        if error.filename == str(scratch):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)
