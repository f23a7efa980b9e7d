"""Where a command's results go. A file appears only when it is whole, and replaces another only when told to."""

import gzip
import io
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from modeling_wordgraph.corpus.files import is_gzipped, replacing
from modeling_wordgraph.errors import InputError

DESCRIPTOR = re.compile(r"/(?:dev|proc/(?:self|\d+))/fd/(\d+)")


@contextmanager
def results(path: Path | None, *, overwrite: bool = False) -> Iterator[TextIO]:
    """A stream for text: standard output, or `path`. Enter it before the work starts, since it may refuse."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        sys.stdout.flush()
        return
    with binary_results(path, overwrite=overwrite) as file:
        packed = gzip.GzipFile("", "wb", compresslevel=4, fileobj=file) if is_gzipped(path) else file
        with io.TextIOWrapper(packed, encoding="utf-8", newline="\n") as stream:
            yield stream


@contextmanager
def binary_results(path: Path, *, overwrite: bool = False) -> Iterator[Any]:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder, and the output must be a file")
    descriptor = _descriptor(path)
    if descriptor is not None or (path.exists() and not path.is_file()):  # a pipe or a device must stay what it is
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            yield stream
        return
    _refuse_to_replace(path, overwrite)
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # leaves no scratch file
    try:
        with replacing(Path(os.path.realpath(path))) as scratch, scratch.open("wb") as stream:
            yield stream
            _refuse_to_replace(path, overwrite)  # another run may have written it meanwhile
    finally:
        signal.signal(signal.SIGTERM, previous)


def _refuse_to_replace(path: Path, overwrite: bool) -> None:
    if not overwrite and path.exists() and path.stat().st_size:
        raise InputError(f"{path} exists; choose another output, or replace it with --overwrite")


def _descriptor(path: Path) -> int | None:
    """The open file that a path such as /dev/stdout stands for. Opening it afresh would empty a log behind it."""
    while path.exists():
        path = path.parent.resolve() / path.name
        if match := DESCRIPTOR.fullmatch(str(path)):
            return int(match[1])
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
