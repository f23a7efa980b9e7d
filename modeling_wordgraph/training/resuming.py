"""Goes on with a run as it was started: its own recipe, configuration and vocabulary, whatever release wrote them."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import RESULTS, load
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.text.word_classes import word_classes
from modeling_wordgraph.training.checkpoint import FILE_NAME, Checkpoint, Run
from modeling_wordgraph.training.configuring import checked
from modeling_wordgraph.training.fine_tuning import counted_by
from modeling_wordgraph.training.folder import is_ours
from modeling_wordgraph.training.objective import Data
from modeling_wordgraph.training.recipe import Recipe
from modeling_wordgraph.training.treebanks import Treebanks

logger = logging.getLogger(__name__)


def earlier_run(folder: Path) -> tuple[Checkpoint | None, dict[str, Any] | None]:
    """The run in a folder, if there is one, and its results if it has finished."""
    if (folder / FILE_NAME).exists():
        return Checkpoint.load(folder), None
    if not is_ours(folder / RESULTS):
        return None, None
    results, (model, tokenizer) = json.loads((folder / RESULTS).read_bytes()), load(folder)
    about = {name: results.get(name) for name in ("recipe", "seed", "corpus", "choices", "parent")}
    run = Run(**about, config=model.config.to_dict(), vocabulary=tokenizer.vocabulary)
    return Checkpoint(run=run, best=model.state_dict()), results


def stored_recipe(run: Run, asked: Recipe, choices: dict[str, Any], seed: int, parent: dict[str, Any] | None) -> Recipe:
    """The run's own recipe, unless the user now chooses differently. Built-in defaults may have changed since."""
    recipe = checked(Recipe(**run.recipe))
    if seed != run.seed:
        raise _another(f"seed, {run.seed}")
    if run.choices and (parent or {}).get("digest") != (run.parent or {}).get("digest"):
        raise _another(f"--init, {run.parent['name'] if run.parent else 'none'}")
    before, now = recipe.settings(), asked.settings()
    differing = [key for key in before | now if before.get(key) != now.get(key)]
    if differing and run.choices and run.choices["base"] != choices["base"]:
        raise _another(f"recipe, based on {run.choices['base'] or 'no built-in one'}")
    chosen = {"model_type", *choices["keys"], *(run.choices["keys"] if run.choices else ())}
    if key := next((key for key in differing if key in chosen), None):
        raise _another(f"recipe, or other limits: {key} was {before.get(key, 'not set')}")
    if differing:
        logger.info("The run keeps its own settings for %s.", ", ".join(differing))
    return recipe


def stored_data(run: Run, model: SentenceModel, tokenizer: WordGraphTokenizer, treebanks: Treebanks) -> Data:
    """The corpus in the run's own ids, provided that they come out as they did at its start."""
    train, valid = treebanks.encoded(tokenizer, model.config)
    if train.digest + valid.digest != run.corpus["digest"]:
        raise InputError("cannot resume, because that run had other data")
    statistics = train.statistics(model.config, word_classes(tokenizer))
    if "counts" in (buffers := counted_by(model)):  # they include any parent's
        statistics = replace(statistics, entries=buffers["entries"], entry_counts=buffers["counts"])
    return Data(train=train, valid=valid, statistics=statistics)


def _another(what: str) -> InputError:
    return InputError(f"cannot resume, because that run had another {what}")
