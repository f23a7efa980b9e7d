"""What every command shares: results on standard output, and progress and errors on standard error."""

import gc
import gzip
import io
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO

import torch
import transformers
import typer
from tqdm.contrib.logging import logging_redirect_tqdm

from modeling_wordgraph.corpus.files import is_gzipped, replacing
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import is_model_file

Model = Annotated[str, typer.Argument(help="A bundled model's name, a folder or a Hub id.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Encoding = Annotated[str, typer.Option(help="The encoding of the input files, such as cp1252 or utf-16.")]
Spacy = Annotated[str, typer.Option(help="The spaCy pipeline that parses raw text.")]
TextColumn = Annotated[str | None, typer.Option(help="The column with the text; by default, one with a usual name.")]
LabelColumn = Annotated[str | None, typer.Option(help="The column with the label; by default, label or sentiment.")]
Device = Annotated[str, typer.Option(help="A PyTorch device, such as cuda.")]


def run(command: Callable[[], object]) -> None:
    """Runs a command, and turns what the user can fix into one line."""
    logger = logging.getLogger("modeling_wordgraph")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    gc.freeze()  # or every full collection walks all that PyTorch and transformers have imported
    _keep_freed_memory()
    try:
        with logging_redirect_tqdm([logger]):
            command()
    except (InputError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print(f"error: {' '.join(cause.split())}", file=sys.stderr)
        sys.exit(1)


def _keep_freed_memory() -> None:
    """Stops glibc from giving freed memory back to the system, after which page faults add a fifth to the next step.

    glibc keeps up to twice the largest block that it has freed, among blocks under 32 MB: see mallopt(3).
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


def script(command: Callable[..., None], **defaults: object) -> None:
    """Runs one command as a program of its own."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command(context_settings={"default_map": defaults})(command)
    run(app)


@contextmanager
def results(path: Path | None, inputs: Iterable[Path] = (), overwrite: bool = False) -> Iterator[TextIO]:
    """Standard output, or a file that appears only when it is whole, and never in place of an input."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        sys.stdout.flush()
        return
    if path.is_dir():
        raise InputError(f"{path}: this is a folder, and the output must be a file")
    if path.is_file() and not overwrite and any(path.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input; choose another output, or replace it with --overwrite")
    if path.is_file() and not overwrite and (path.parent / "model.safetensors").exists() and is_model_file(path.name):
        raise InputError(f"{path} is part of a trained model; choose another output, or replace it with --overwrite")
    if path.exists() and not path.is_file():  # a pipe or a device, which must stay what it is
        with path.open("w", encoding="utf-8") as stream:
            yield stream
        return
    opener: Any = partial(gzip.open, compresslevel=4) if is_gzipped(path) else open
    with replacing(path.resolve()) as scratch, opener(scratch, "wt", encoding="utf-8", newline="\n") as stream:
        yield stream
