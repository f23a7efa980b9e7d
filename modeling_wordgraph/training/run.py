"""A whole training run: from a corpus to a folder that is a Hub repository."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.tracking import get_available_trackers
from accelerate.utils import broadcast_object_list

from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.loading import Source
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.training.building import build
from modeling_wordgraph.training.checkpoint import FILE_NAME, Checkpoint, Run, copied
from modeling_wordgraph.training.configuring import OBJECTIVES, blank_config, checked
from modeling_wordgraph.training.export import export, rehearse_export
from modeling_wordgraph.training.fine_tuning import Parent
from modeling_wordgraph.training.folder import check_output, locked
from modeling_wordgraph.training.host import own_accelerator, seed_all
from modeling_wordgraph.training.loop import StageLoop
from modeling_wordgraph.training.objective import Data
from modeling_wordgraph.training.recipe import Recipe, load_recipe
from modeling_wordgraph.training.resuming import earlier_run, stored_data, stored_recipe
from modeling_wordgraph.training.treebanks import read_treebanks

logger = logging.getLogger(__name__)


def train(
    corpus: str | Path,
    output: str | Path,
    *,
    valid: str | Path | None = None,
    recipe: Recipe | str | Path | None = None,
    backbone: str | Path | None = None,
    init: str | Path | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    reading: ReadOptions | None = None,
    mixed_precision: str | None = None,
    device: str | None = None,
    report_to: Sequence[str] = (),
) -> dict[str, Any]:
    """Trains a model, saves it in `output` with its best weights, and returns its `train_results.json`."""
    folder, reading = Path(output), reading or ReadOptions()
    recipe = choose_recipe(recipe, backbone, init)
    choices, parent = recipe.choices(), Parent(init) if init else None
    if parent:
        recipe, reading = parent.inherit_recipe(recipe), replace(reading, spacy=reading.spacy or parent.pipeline)
    recipe, origin = checked(recipe), parent.about if parent else None
    if missing := set(report_to) - set(map(str, get_available_trackers())):
        raise InputError(f"the tracker {', '.join(missing)} is unknown or not installed")

    with (
        own_accelerator(
            device,
            mixed_precision=mixed_precision,
            log_with=list(report_to) or None,
            project_dir=folder / "logs",
        ) as accelerator,
        locked(folder) if accelerator.is_main_process else nullcontext(),
    ):
        # Only the main process writes, so the other machines may not have the folder.
        earlier = earlier_run(folder) if resume and accelerator.is_main_process else (None, None)
        [(checkpoint, results)] = broadcast_object_list([earlier])
        with accelerator.local_main_process_first():  # the others then find the corpus in the cache
            if checkpoint:
                with located(folder):
                    recipe = stored_recipe(checkpoint.run, recipe, choices, seed, origin)
                model, tokenizer = checkpoint.restore()
                treebanks = read_treebanks(corpus, valid, reading, model.config, recipe.max_length, resumed=True)
                with located(folder):
                    data = stored_data(checkpoint.run, model, tokenizer, treebanks)
            else:
                check_output(folder, overwrite)
                treebanks = read_treebanks(corpus, valid, reading, blank_config(recipe), recipe.max_length)
                seed_all(accelerator.device, seed)
                with located(corpus):
                    model, tokenizer, data = build(recipe, treebanks, parent)
                run = Run(
                    recipe=recipe.model_dump(mode="json"),
                    choices=choices,
                    parent=origin,
                    seed=seed,
                    corpus=_described(treebanks.name, data),
                    config=model.config.to_dict(),
                    vocabulary=tokenizer.vocabulary,
                )
                checkpoint = Checkpoint(run=run, best=copied(model.state_dict()))
        del treebanks, parent  # training needs only the ids, which are far smaller
        accelerator.wait_for_everyone()  # nobody writes before all have looked
        if results:
            logger.info("%s is already trained.", folder)
            return results
        return _finish(accelerator, model, data, recipe, checkpoint, folder)


def choose_recipe(recipe: Recipe | str | Path | None, backbone: str | Path | None, init: str | Path | None) -> Recipe:
    """By default the causal WordGraph's, or that for a backbone if one is named or the parent has one."""
    if recipe is None:
        has_backbone = backbone or (init and getattr(Source(init).config(), "backbone", None))
        recipe = "wordgraph-backbone" if has_backbone else "wordgraph"
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    if not backbone:
        return recipe
    if init:
        raise InputError("a fine-tuned model keeps its parent's backbone, so give --init or --backbone, not both")
    if recipe.model.get("propagation") != "backbone":
        raise InputError('--backbone needs a recipe with base = "wordgraph-backbone", or none')
    return recipe.model_copy(update={"model": recipe.model | {"backbone": str(backbone)}})


def _described(name: str, data: Data) -> dict[str, Any]:
    digest = data.train.digest + data.valid.digest
    return {"name": name, "digest": digest, "train_sentences": len(data.train), "valid_sentences": len(data.valid)}


def _finish(
    accelerator: Accelerator, model: SentenceModel, data: Data, recipe: Recipe, checkpoint: Checkpoint, folder: Path
) -> dict[str, Any]:
    """Trains the stages that remain, and saves the model. Only the main process returns results."""
    run, results = checkpoint.run, {}
    if accelerator.is_main_process:
        rehearse_export(checkpoint, folder, data)
    accelerator.init_trackers("wordgraph")
    logger.info("Training %s parameters on %s sentences.", f"{model.num_parameters():,}", f"{len(data.train):,}")
    for stage in recipe.stages[run.stage :]:
        seed_all(accelerator.device, run.seed, run.stage)
        objective = OBJECTIVES[stage.objective](model, data, **stage.options)
        if any(parameters for parameters, _ in objective.players()):  # an adapter of rank 0 has none
            StageLoop(accelerator, objective, stage, checkpoint, folder).train()
        accelerator.free_memory()
        run.stage, run.step, run.best_rank = run.stage + 1, 0, float("inf")
        checkpoint.objective, checkpoint.optimizer = {}, {}

    if accelerator.is_main_process:
        results = export(checkpoint, folder, data)
        for leftover in (folder / FILE_NAME, *folder.glob(f".*.partial.{FILE_NAME}")):  # a killed run leaves the latter
            leftover.unlink()
    accelerator.wait_for_everyone()
    for tracker in accelerator.trackers:
        tracker.finish()
    return results
