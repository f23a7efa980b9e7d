"""`wordgraph train`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from modeling_wordgraph.cli.reading import with_reading_flags
from modeling_wordgraph.cli.running import Overwrite
from modeling_wordgraph.corpus.options import ReadOptions
lazy from modeling_wordgraph import training

Precision = StrEnum("Precision", ["no", "bf16", "fp16"])


@with_reading_flags
def train(
    train: Annotated[str, Option(help="A treebank, raw text, a folder of either, or a Hub dataset id.")],
    output: Annotated[Path, Option(help="The folder for the model.")],
    valid: Annotated[str | None, Option(help="Validation data; by default, split off.")] = None,
    recipe: Annotated[
        str | None, Option(help="A built-in recipe's name, or a TOML file; by default wordgraph.")
    ] = None,
    backbone: Annotated[str | None, Option(help="A causal language model to build on: a Hub id or a folder.")] = None,
    init: Annotated[str | None, Option(help="Fine-tune this model.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="For each stage.")] = None,
    max_steps: Annotated[int | None, Option(min=1, help="For each stage.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Sentences a step, over all processes.")] = None,
    accumulation: Annotated[int | None, Option(min=1, help="Passes to divide each batch into.")] = None,
    mixed_precision: Annotated[Precision | None, Option(help="By default, what the launcher says.")] = None,
    device: Annotated[str | None, Option(help="Such as cpu or cuda:1. By default a GPU, but not on a Mac.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    resume: Annotated[bool, Option("--resume", help="Continue the run in the output folder.")] = False,
    overwrite: Overwrite = False,
    report_to: Annotated[list[str] | None, Option(help="An Accelerate tracker, such as tensorboard.")] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Train a model. The output folder ends up a complete Hub repository."""
    limits = {"epochs": epochs, "max_steps": max_steps, "batch_size": batch_size, "accumulation": accumulation}
    results = training.train(
        train,
        output,
        valid=valid,
        recipe=training.choose_recipe(recipe, backbone, init).with_limits(**limits),
        init=init,
        seed=seed,
        resume=resume,
        overwrite=overwrite,
        reading=reading,
        mixed_precision=mixed_precision and mixed_precision.value,
        device=device,
        report_to=report_to or (),
    )
    if results:
        print(json.dumps({name: value for name, value in results.items() if not isinstance(value, dict | list)}))
