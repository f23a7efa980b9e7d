"""Turns a checkpoint's best weights into a complete Hub repository."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from safetensors import SafetensorError

from modeling_wordgraph.errors import located
from modeling_wordgraph.hub.cards import CARD
from modeling_wordgraph.loading import RESULTS
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.identifiers import REDACTED
from modeling_wordgraph.text.identity import fingerprints
from modeling_wordgraph.training.card import write_card
from modeling_wordgraph.training.checkpoint import Checkpoint
from modeling_wordgraph.training.folder import model_files
from modeling_wordgraph.training.host import own_generators
from modeling_wordgraph.training.objective import Data
from modeling_wordgraph.training.recipe import Recipe

logger = logging.getLogger(__name__)

SAMPLES, SHOWN = 1000, 5
LONG = 8  # shorter sentences, such as "Thank you.", recur without being memorised


def export(checkpoint: Checkpoint, folder: Path, data: Data | None = None) -> dict[str, Any]:
    """Writes the repository and returns its results. Without the corpus, it can neither count nor hide copies."""
    with _staged(checkpoint, folder, data, SAMPLES) as (scratch, results):
        earlier, new = ({file.name for file in files} for files in (model_files(folder), scratch.iterdir()))
        for name in earlier & new:
            shutil.copymode(folder / name, scratch / name)
        # Without its config, a folder that is half old and half new cannot be taken for a model.
        for name in {"config.json"} | (earlier - new):
            (folder / name).unlink(missing_ok=True)
        for file in sorted(scratch.iterdir(), key=lambda file: (file.name == "config.json", file.suffix != ".py")):
            file.replace(folder / file.name)
    logger.info("Saved the model in %s.", folder)
    return results


def rehearse_export(checkpoint: Checkpoint, folder: Path, data: Data) -> None:
    """Does all that `export` does short of replacing files, so that it fails before training and not after."""
    with _staged(checkpoint, folder, data, 1):
        model_files(folder)


@contextmanager
def _staged(
    checkpoint: Checkpoint, folder: Path, data: Data | None, count: int
) -> Iterator[tuple[Path, dict[str, Any]]]:
    run, (model, tokenizer) = checkpoint.run, checkpoint.restore()
    copy_rates: dict[str, float | None] = {}
    shown: list[str] = []
    if data:
        with own_generators(model.device), located("the recipe's [generation]"):
            torch.default_generator.manual_seed(0)
            output = model.generate(num_return_sequences=count, return_dict_in_generate=True)
        copy_rates, shown = _against_corpus(model.sentences(output, tokenizer), data)
    results = {
        "num_parameters": model.num_parameters(),
        "train_samples_per_second": round(run.sentences / run.seconds, 1) if run.seconds else None,
        "train_runtime": round(run.seconds, 1),
        "valid_loss": run.kept.get("valid_loss"),
        **copy_rates,
        **{name: getattr(run, name) for name in ("kept", "seed", "corpus", "recipe", "history")},
        **{name: value for name in ("choices", "parent") if (value := getattr(run, name))},
    }
    scratch = folder / ".wordgraph.partial"
    shutil.rmtree(scratch, ignore_errors=True)  # a killed run leaves it
    try:
        model.save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        write_card(scratch / CARD, folder.resolve().name, model.config, Recipe(**run.recipe), results, shown)
        (scratch / RESULTS).write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
        yield scratch, results
    except SafetensorError as error:  # a full disk, for one
        raise OSError(f"{folder}: {error}") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _against_corpus(samples: list[Sentence], data: Data) -> tuple[dict[str, float | None], list[str]]:
    """The share of samples that are training sentences, and the first few that are no sentence of the corpus."""
    keyed = [(sample, fingerprints(sample)) for sample in samples]
    drawn = set().union(*(keys for _, keys in keyed))
    trained, held_out = data.train.among(drawn), data.valid.among(drawn)
    rates = {}
    for name, shortest in (("copied", 0), ("copied_long", LONG)):
        copied = [bool(keys & trained) for sample, keys in keyed if len(sample.tokens) >= shortest]
        rates[name] = round(fmean(copied), 4) if copied else None
    new = dict.fromkeys(sample.text for sample, keys in keyed if not keys & trained and not keys & held_out)
    return rates, [text for text in new if REDACTED not in text][:SHOWN]  # the rest of such a one may be a copy
