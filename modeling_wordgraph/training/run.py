"""A whole training run: from a corpus to a folder that is a Hub repository."""

import atexit
import gc
import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.tracking import get_available_trackers

from modeling_wordgraph.corpus.reading import Corpus, ReadOptions
from modeling_wordgraph.corpus.treebank import cached_vocabulary, load_treebank
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.loading import RESULTS, load
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.text.vocabulary import Vocabulary
from modeling_wordgraph.training.building import (
    OBJECTIVES,
    blank_config,
    build_data,
    build_model,
    split_off,
    suit_corpus,
)
from modeling_wordgraph.training.checkpoint import FILE_NAME, Checkpoint, Run, copied
from modeling_wordgraph.training.export import export, refuse_to_overwrite
from modeling_wordgraph.training.fine_tuning import inherit_recipe, inherit_weights, widened
from modeling_wordgraph.training.loop import StageLoop, seed_all
from modeling_wordgraph.training.objective import Data
from modeling_wordgraph.training.recipe import Recipe, load_recipe

logger = logging.getLogger(__name__)


def train(
    corpus: str | Path,
    output: str | Path,
    *,
    valid: str | Path | None = None,
    recipe: Recipe | str | Path = "wordgraph",
    init: str | Path | None = None,
    seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    reading: ReadOptions | None = None,
    mixed_precision: str | None = None,
    report_to: Sequence[str] = (),
) -> dict[str, Any]:
    """Trains a model, saves it in `output` with its best weights, and returns its `train_results.json`."""
    folder = Path(output)
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    parent = load(init) if init else None
    if parent:
        recipe = inherit_recipe(recipe, parent[0].config)
    with located("the recipe"):
        config = blank_config(recipe)
    if missing := set(report_to) - set(map(str, get_available_trackers())):
        raise InputError(f"the tracker {', '.join(missing)} is unknown or not installed")
    if not resume and not overwrite:
        refuse_to_overwrite(folder)
    accelerator = Accelerator(
        mixed_precision=mixed_precision,
        log_with=list(report_to) or None,
        project_dir=folder / "logs",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)],
    )

    with accelerator.local_main_process_first():  # the others then find it all in the cache
        vocabulary, data = _prepared(corpus, valid, reading or ReadOptions(), recipe, config, parent)
    gc.collect()
    about: dict[str, Any] = {
        "name": Path(corpus).name if Path(corpus).exists() else str(corpus),
        "digest": data.train.digest + data.valid.digest,
    }
    about |= {"train_sentences": len(data.train), "valid_sentences": len(data.valid)}
    run = Run(recipe.model_dump(mode="json"), seed, about, config.to_dict(), vocabulary.tokenizer.vocabulary)

    seed_all(seed)
    model = build_model(recipe, config)
    model.set_statistics(data.statistics)
    if parent:
        inherit_weights(model, parent[0])
    checkpoint = Checkpoint(run, copied(model.state_dict()))
    if resume and (folder / FILE_NAME).exists():
        checkpoint = Checkpoint.load(folder)
        _refuse_another_run(folder, run, vars(checkpoint.run))
        run = checkpoint.run
    elif resume and (folder / RESULTS).exists():
        results = json.loads((folder / RESULTS).read_text(encoding="utf-8"))
        _refuse_another_run(folder, run, results)
        logger.info("%s is already trained.", folder)
        return results
    elif resume and not overwrite:
        refuse_to_overwrite(folder)
    accelerator.wait_for_everyone()  # nobody writes before all have looked
    folder.mkdir(parents=True, exist_ok=True)

    accelerator.init_trackers("wordgraph")
    logger.info("Training %s parameters on %s sentences.", f"{model.num_parameters():,}", f"{len(data.train):,}")
    model.load_state_dict(checkpoint.best)
    for stage in recipe.stages[run.stage :]:
        seed_all(seed, run.stage)
        objective = OBJECTIVES[stage.objective](model, data, **stage.options)
        StageLoop(accelerator, objective, stage, checkpoint, folder).train()
        accelerator.free_memory()
        run.stage, run.step, run.best_rank = run.stage + 1, 0, float("inf")
        checkpoint.objective, checkpoint.optimizer = {}, {}

    results = {}
    if accelerator.is_main_process:
        results = export(checkpoint, folder, data.train)
        for leftover in (folder / FILE_NAME, *folder.glob(f".*.partial.{FILE_NAME}")):  # a killed run leaves the latter
            leftover.unlink()
    accelerator.wait_for_everyone()
    for tracker in accelerator.trackers:
        tracker.finish()
    atexit.register(accelerator.state.destroy_process_group)  # not now: the caller may train again
    return results


def _prepared(
    corpus: str | Path,
    valid: str | Path | None,
    reading: ReadOptions,
    recipe: Recipe,
    config: SentenceConfig,
    parent: tuple[SentenceModel, WordGraphTokenizer] | None,
) -> tuple[Vocabulary, Data]:
    """Only the ids outlive this call, so the much larger treebank is unmapped before training starts."""
    options = replace(reading, need_trees=config.uses_trees)
    treebank = load_treebank(Corpus(corpus, options=options))
    treebanks = (treebank, load_treebank(Corpus(valid, options=options))) if valid else split_off(treebank)
    with located(corpus):
        suit_corpus(config, recipe, treebanks[0])
        vocabulary = cached_vocabulary(treebanks[0], config.tag_set, recipe.max_words)
        if parent:
            vocabulary = widened(vocabulary, *parent)
        return vocabulary, build_data(config, vocabulary, *treebanks, parent[0] if parent else None)


def _refuse_another_run(folder: Path, run: Run, saved: dict[str, Any]) -> None:
    same = {
        "another recipe, or other limits": run.recipe == saved["recipe"],
        "another seed": run.seed == saved["seed"],
        "other data": run.corpus["digest"] == saved["corpus"]["digest"]
        and run.vocabulary == saved.get("vocabulary", run.vocabulary),
    }
    for difference, matches in same.items():
        if not matches:
            raise InputError(f"{folder}: cannot resume, because that run had {difference}")
