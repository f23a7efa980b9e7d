"""What every command shares: results on standard output, and progress and errors on standard error."""

import gc
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import torch
import transformers
import typer
from tqdm.contrib.logging import logging_redirect_tqdm

from modeling_wordgraph.errors import InputError

Model = Annotated[str, typer.Argument(help="A bundled model's name, a folder or a Hub id.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Seed = Annotated[int | None, typer.Option(min=0, max=2**63 - 1, help="The same seed gives the same output.")]
BatchSize = Annotated[int, typer.Option(min=1, help="Sentences decoded at once.")]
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
    finally:
        gc.unfreeze()  # or Triton reports at exit that its objects have leaked


def set_seed(seed: int | None) -> None:
    torch.seed() if seed is None else torch.manual_seed(seed)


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
