"""The output folder: one run writes there at a time, and it replaces only what a model of this package put there."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.hub.cards import CARD
from modeling_wordgraph.hub.remote_code import PACKAGE, is_code_file
from modeling_wordgraph.loading import RESULTS, is_model_file
from modeling_wordgraph.models.registry import MODELS
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.training.card import TAG
from modeling_wordgraph.training.checkpoint import FILE_NAME

logger = logging.getLogger(__name__)

LOCK = ".wordgraph.lock"
TAGGED_CARD = re.compile(rb"\A\W*---(?:(?!\n---).)*" + TAG.encode(), re.DOTALL)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder and keeps other runs out of it. The system frees the lock of a run that is killed."""
    if folder.is_file():
        raise InputError(f"{folder}: this is a file, and the output must be a folder")
    made = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder}: another run is writing here; wait for it, or choose another folder") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # a folder that is not empty stays
                (folder / LOCK).unlink()
                for path in made:
                    path.rmdir()


def check_output(folder: Path, overwrite: bool) -> None:
    """Refuses to start unless all that a new model replaces is an earlier one's, and `overwrite` allows it."""
    names = [file.name for file in model_files(folder)]
    if unfinished := (folder / FILE_NAME).exists():
        names.append(FILE_NAME)
    listed = ", ".join(dict.fromkeys(f"{PACKAGE}__*.py" if is_code_file(name) else name for name in names))
    if names and overwrite:
        logger.info("Replacing in %s: %s", folder, listed)
    elif unfinished:
        raise InputError(
            f"{folder} holds an unfinished run; continue it with --resume, or replace {listed} with --overwrite"
        )
    elif names:
        raise InputError(f"{folder} already holds a model; choose another folder, or replace {listed} with --overwrite")


def model_files(folder: Path) -> list[Path]:
    """The files that saving a model here replaces or removes. Refuses if any of them is the user's own."""
    files = sorted(file for file in folder.glob("*") if is_model_file(file.name))
    if others := [file.name for file in files if not is_ours(file)]:
        raise InputError(
            f"{folder}: saving would replace {', '.join(others)}, which no model of this package wrote; "
            f"move {'them' if others[1:] else 'it'}, or choose another folder"
        )
    return files


def is_ours(file: Path) -> bool:
    """Whether a model of this package wrote the file. Other tools and people use the same names."""
    if not file.is_file():
        return False
    match file.name:
        case "config.json":
            return (content := _json(file)).get("model_type") in list(MODELS) and "format_version" in content
        case "tokenizer_config.json":
            return _json(file).get("tokenizer_class") == WordGraphTokenizer.__name__
        case "vocabulary.json":
            return _json(file).keys() >= {"tokens", "readings", "spelling"}
        case "model.safetensors" | "generation_config.json":  # these bear no mark of their own
            config = file.with_name("config.json")
            return is_ours(config if config.exists() else file.with_name("vocabulary.json"))
        case name if name == RESULTS:
            return _json(file).keys() >= {"recipe", "seed", "corpus", "history"}
        case name if name == CARD:
            return bool(TAGGED_CARD.match(file.read_bytes()))
    return is_code_file(file.name)


def _json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}
