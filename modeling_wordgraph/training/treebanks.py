"""The corpus of a run: the sentences to train on, and those held out."""

import logging
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from datasets import Dataset
lazy from spacy.util import is_package

from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.corpus.treebank import load_treebank
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.training.backbone_examples import BackboneExamples
from modeling_wordgraph.training.batches import Examples

logger = logging.getLogger(__name__)

VALID_SHARE, MAX_VALID, MIN_TO_SPLIT = 0.05, 2000, 40


@dataclass(kw_only=True)
class Treebanks:
    name: str  # without the folders that it lies in
    train: Dataset
    valid: Dataset
    pipeline: str | None  # the one that parsed raw text, if another machine can load it by that name

    def encoded(self, tokenizer: WordGraphTokenizer, config: SentenceConfig) -> tuple[Examples, Examples]:
        train, valid = (
            BackboneExamples(treebank, tokenizer, config, guided)
            if isinstance(config, WordGraphConfig) and config.backbone
            else Examples(treebank, tokenizer, config)
            for treebank, guided in ((self.train, True), (self.valid, False))
        )
        if len(train) and not len(valid):
            raise InputError("every validation sentence has a tag or a relation that the training sentences lack")
        if left_out := len(self.valid) - len(valid):
            logger.info("Validation leaves out %d sentences with a tag or relation that training lacks.", left_out)
        if config.uses_trees and (labels := sorted(set(_labels(self.valid)) - {"", *config.label_names})):
            logger.warning("The model cannot learn labels that only validation has: %s", ", ".join(labels))
        return train, valid


def read_treebanks(
    corpus: str | Path,
    valid: str | Path | None,
    reading: ReadOptions,
    config: SentenceConfig,
    longest: int,
    resumed: bool = False,
) -> Treebanks:
    """Without `valid`, some of the corpus is held out: the same sentences for every seed."""
    reading = replace(reading, need_trees=config.uses_trees, need_tags=config.uses_tags)
    source = Corpus(corpus, options=reading)
    train = _within(source, longest)
    if valid:
        held_out = train if valid == corpus else _within(Corpus(valid, options=reading), longest)
    else:
        labels = config.label_names if resumed else None if config.uses_trees else []
        train, held_out = _split(train, labels)
    return Treebanks(
        name=os.path.basename(os.path.abspath(corpus)) if Path(corpus).exists() else str(corpus),
        train=train,
        valid=held_out,
        pipeline=portable(source.pipeline),
    )


def portable(pipeline: str | None) -> str | None:
    """The name of a blank or installed spaCy pipeline. A path tells of the user's machine, and works on no other."""
    if pipeline is None or re.fullmatch(r"blank:\w+", pipeline):
        return pipeline
    return pipeline if is_package(pipeline) else None


def _within(corpus: Corpus, longest: int) -> Dataset:
    treebank = load_treebank(corpus)
    fits = pc.list_value_length(treebank.data["tokens"]).to_numpy() <= longest
    if not fits.any():
        raise InputError(f"{corpus.name}: every sentence is longer than the recipe's max_length of {longest} words")
    if fits.all():
        return treebank
    logger.warning(
        "%s: sentences over the recipe's max_length of %d words are left out: %d.", corpus.name, longest, sum(~fits)
    )
    return treebank.select(np.flatnonzero(fits))


def _split(treebank: Dataset, labels: list[str] | None) -> tuple[Dataset, Dataset]:
    """Training keeps a sentence of each of `labels`, which by default are all."""
    held = np.zeros(len(treebank), bool)
    if len(held) >= MIN_TO_SPLIT:
        count = min(round(VALID_SHARE * len(held)), MAX_VALID)
        held[np.random.default_rng(0).choice(len(held), count, replace=False)] = True
        column = _labels(treebank)
        lost = set(column[held]) - {"", *column[~held]}
        lost = lost if labels is None else lost.intersection(labels)
        held[held] = [label not in lost for label in column[held]]
    if not held.any():
        logger.info("Of these %d sentences, none are held out: validation uses the training sentences.", len(held))
        return treebank, treebank
    return treebank.select(np.flatnonzero(~held)), treebank.select(np.flatnonzero(held))


def _labels(treebank: Dataset) -> np.ndarray:
    return treebank.with_format("arrow").select_columns("label")[:]["label"].to_numpy()
