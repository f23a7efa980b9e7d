"""Turns a checkpoint's best weights into a complete Hub repository."""

import json
import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import RESULTS, is_model_file
from modeling_wordgraph.models.registry import MODELS
from modeling_wordgraph.text.tokenizer import PAD, WordGraphTokenizer
from modeling_wordgraph.training.batches import Examples
from modeling_wordgraph.training.building import build_model
from modeling_wordgraph.training.card import write_card
from modeling_wordgraph.training.checkpoint import FILE_NAME, Checkpoint
from modeling_wordgraph.training.recipe import Recipe

logger = logging.getLogger(__name__)

SAMPLES = 1000
LONG = 8  # shorter sentences, such as "Thank you.", recur without being memorised


def refuse_to_overwrite(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder}: this is a file, and the output must be a folder")
    if (folder / FILE_NAME).exists():
        raise InputError(
            f"{folder} holds an unfinished run; continue it with --resume, or start again with --overwrite"
        )
    if taken := sorted(file.name for file in folder.glob("*") if is_model_file(file.name)):
        held = "a model" if "model.safetensors" in taken else f"a file named {taken[0]}"
        raise InputError(f"{folder} already holds {held}; choose another folder, or replace it with --overwrite")


def export(checkpoint: Checkpoint, folder: Path, train: Examples | None = None) -> dict[str, Any]:
    """Writes the repository and returns its results. With `train`, they include the copy rate."""
    run, recipe = checkpoint.run, Recipe(**checkpoint.run.recipe)
    model = build_model(recipe, MODELS[recipe.model_type].config_class.from_dict(run.config))
    model.load_state_dict(checkpoint.best)
    tokenizer = WordGraphTokenizer(vocabulary=run.vocabulary)
    torch.manual_seed(0)
    samples = model.generate(num_return_sequences=SAMPLES)
    results = {
        "num_parameters": model.num_parameters(),
        "train_samples_per_second": round(run.sentences / run.seconds, 1),
        "train_runtime": round(run.seconds, 1),
        "valid_loss": run.kept.get("valid_loss"),
        **(copy_rates(samples, train) if train else {}),
        **{name: getattr(run, name) for name in ("kept", "seed", "corpus", "recipe", "history")},
    }
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial.", dir=folder) as name:
        scratch = Path(name)
        try:
            model.save_pretrained(scratch)
        except SafetensorError as error:  # a full disk, for one
            raise OSError(f"{folder}: {error}") from None
        tokenizer.save_pretrained(scratch)
        texts = tokenizer.batch_decode(samples[:5], skip_special_tokens=True)
        write_card(scratch / "README.md", folder.resolve().name, model.config, recipe, results, texts)
        (scratch / RESULTS).write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
        # Without its config, a folder that is half old and half new cannot be taken for a model.
        (folder / "config.json").unlink(missing_ok=True)
        for file in sorted(scratch.iterdir(), key=lambda file: file.name == "config.json"):
            file.replace(folder / file.name)
    logger.info("Saved the model in %s.", folder)
    return results


def copy_rates(samples: torch.Tensor, train: Examples) -> dict[str, float | None]:
    """The share of samples that are training sentences: of all, and of those with `LONG` words or more."""

    def rows(ids: torch.Tensor) -> list[bytes]:
        return [row[row != PAD].tobytes() for row in ids.numpy()]

    drawn, found = rows(samples), set()
    wanted = set(drawn)
    for batch in train.batches(4096):
        found |= wanted.intersection(rows(batch["input_ids"]))
    copied = torch.tensor([row in found for row in drawn], dtype=torch.float64)
    long = copied[samples.count_nonzero(-1) >= LONG]
    return {
        "copied": round(copied.mean().item(), 4),
        "copied_long": round(long.mean().item(), 4) if len(long) else None,
    }
