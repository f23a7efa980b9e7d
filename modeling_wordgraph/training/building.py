"""From a recipe and a corpus to a model that is ready for its first step."""

import logging
from pathlib import Path

import numpy as np
from datasets import Dataset

from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.treebank import cached_vocabulary
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.registry import MODELS
from modeling_wordgraph.nn.backbone import pin
from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.text.word_classes import word_classes
from modeling_wordgraph.training.configuring import blank_config, checked, generation_config
from modeling_wordgraph.training.fine_tuning import Parent
from modeling_wordgraph.training.lifts import learn_lifts, report_lifts
from modeling_wordgraph.training.morphology import analyses_to_choose, analysis_statistics
from modeling_wordgraph.training.objective import Data
from modeling_wordgraph.training.recipe import Recipe, load_recipe
from modeling_wordgraph.training.treebanks import Treebanks, read_treebanks

logger = logging.getLogger(__name__)

DROPOUT = {2_000: 0.4, 80_000: 0.1}  # by the number of sentences, and log-linear between


def untrained_model(
    corpus: str | Path, recipe: Recipe | str | Path = "wordgraph", reading: ReadOptions | None = None
) -> tuple[SentenceModel, WordGraphTokenizer, Dataset]:
    """For a training loop of your own: a model and a tokenizer that fit the corpus, and the corpus as a dataset."""
    recipe = checked(recipe if isinstance(recipe, Recipe) else load_recipe(recipe))
    treebanks = read_treebanks(corpus, corpus, reading or ReadOptions(), blank_config(recipe), recipe.max_length)
    with located(corpus):
        model, tokenizer, _ = build(recipe, treebanks)
    return model, tokenizer, treebanks.train


def build(
    recipe: Recipe, treebanks: Treebanks, parent: Parent | None = None
) -> tuple[SentenceModel, WordGraphTokenizer, Data]:
    config = blank_config(recipe)
    _suit_corpus(config, recipe, treebanks.train)
    vocabulary = cached_vocabulary(treebanks.train, config.tag_set, recipe.max_words, recipe.keep_identifiers)
    if config.uses_tags and not config.uses_trees and vocabulary.tag_names == [EMPTY]:
        raise InputError(f"the corpus has no {config.tag_set.upper()} tags, which this model needs")
    config.spacy_pipeline = treebanks.pipeline
    if parent:
        config.spacy_pipeline = treebanks.pipeline or parent.pipeline_for(vocabulary)
        config.inherited_labels = [name for name in parent.config.label_names if name not in vocabulary.label_names]
        vocabulary = parent.inherit_vocabulary(vocabulary)
    tokenizer = vocabulary.tokenizer
    config.vocab_size, config.vocabulary_digest = len(tokenizer), tokenizer.digest
    config.learn_marks(tokenizer)
    if config.uses_tags:
        config.tag_names = vocabulary.tag_names
    if config.uses_trees:
        config.relation_names, config.label_names = vocabulary.relation_names, vocabulary.label_names
        config.lifts = learn_lifts(treebanks.train, parent.config.lifts if parent else ())
        report_lifts(treebanks.train, config)
    if config.has_morphology:
        config.analyses = analyses_to_choose(tokenizer, parent.config.analyses if parent else ())

    train, valid = treebanks.encoded(tokenizer, config)
    statistics = train.statistics(config, word_classes(tokenizer))
    if parent:
        statistics = parent.inherit_statistics(statistics, config, recipe.distance(len(train)))
    if config.analyses:
        rules = parent.rules if parent else {}
        statistics.analyses = analysis_statistics(train, tokenizer, config, statistics.entries, rules)
    config.fit(statistics)
    model = MODELS[recipe.model_type](config)
    model.generation_config = generation_config(recipe.generation)
    model.set_statistics(statistics)
    if parent:
        parent.inherit_weights(model, statistics)
    return model, tokenizer, Data(train=train, valid=valid, statistics=statistics)


def _suit_corpus(config: SentenceConfig, recipe: Recipe, treebank: Dataset) -> None:
    """Sets what a recipe leaves open and depends on the corpus, so that one recipe serves every corpus."""
    if hasattr(config, "dropout") and "dropout" not in recipe.model:
        dropout = np.interp(np.log(len(treebank)), np.log(list(DROPOUT)), list(DROPOUT.values()))
        config.dropout = round(float(dropout), 2)
    if getattr(config, "backbone", None) and not config.backbone_revision:
        config.backbone, config.backbone_revision = pin(config.backbone)
    if config.tag_set == "xpos" and "tag_set" not in recipe.model and set(treebank[0]["xpos"]) == {EMPTY}:
        logger.info("The corpus has no XPOS tags, so the model uses universal ones.")
        config.tag_set = "upos"
