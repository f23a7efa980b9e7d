"""From a recipe and a treebank to an untrained model, its data and its objectives."""

import inspect
import logging
from typing import Any

import numpy as np
from datasets import Dataset
from pydantic import TypeAdapter, ValidationError
from transformers import GenerationConfig

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.settings import read_settings
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.registry import MODELS
from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.vocabulary import Vocabulary
from modeling_wordgraph.text.word_classes import word_classes
from modeling_wordgraph.training.batches import Examples
from modeling_wordgraph.training.fine_tuning import architecture, inherit_entries
from modeling_wordgraph.training.grammar import GrammarAdversarial, GrammarLikelihood
from modeling_wordgraph.training.guided import Guided
from modeling_wordgraph.training.leakgan import LeakGAN, LeakLikelihood
from modeling_wordgraph.training.objective import Data, Likelihood, Objective, ScheduledSampling
from modeling_wordgraph.training.recipe import Recipe
from modeling_wordgraph.training.seqgan import SeqGAN

logger = logging.getLogger(__name__)

OBJECTIVES: dict[str, type[Objective]] = {
    "likelihood": Likelihood,
    "guided": Guided,
    "scheduled-sampling": ScheduledSampling,
    "grammar-likelihood": GrammarLikelihood,
    "grammar-adversarial": GrammarAdversarial,
    "seqgan": SeqGAN,
    "leak-likelihood": LeakLikelihood,
    "leakgan": LeakGAN,
}
DROPOUT = {2_000: 0.4, 80_000: 0.1}  # by the number of sentences, and log-linear between
VALID_SHARE, MAX_VALID, MIN_TO_SPLIT = 0.05, 2000, 40


def blank_config(recipe: Recipe) -> SentenceConfig:
    """The configuration before any corpus has filled it in. It also checks the names that a recipe uses."""
    config_class: Any = _chosen("model_type", recipe.model_type, MODELS).config_class
    _check_options("model", recipe.model, architecture(config_class))
    read_settings(**recipe.generation)
    for stage in recipe.stages:
        suitable = {
            name: kind for name, kind in OBJECTIVES.items() if recipe.model_type in (kind.model_types or MODELS)
        }
        parameters = inspect.signature(_chosen("objective", stage.objective, suitable).__init__).parameters.values()
        _check_options("options", stage.options, {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY})
    return config_class(**recipe.model)


def _chosen(key: str, name: str, choices: dict[str, Any]) -> Any:
    if name not in choices:
        raise InputError(f"{key} must be one of {', '.join(choices)}, not {name!r}")
    return choices[name]


def _check_options(section: str, options: dict[str, Any], types: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in types:
            raise InputError(f"{section}.{name}: no such key; the keys are {', '.join(types) or 'none'}")
        try:
            TypeAdapter(types[name]).validate_python(value, strict=True)
        except ValidationError as error:
            raise InputError(f"{section}.{name}: {error.errors()[0]['msg']}") from None
        if isinstance(value, int | float) and (value < 0 or (value == 0 and name.endswith("_size"))):
            raise InputError(f"{section}.{name}: {value} is too small")


def suit_corpus(config: SentenceConfig, recipe: Recipe, treebank: Dataset) -> None:
    """Sets what a recipe leaves open and depends on the corpus, so that one recipe serves every corpus."""
    if hasattr(config, "dropout") and "dropout" not in recipe.model:
        config.dropout = round(
            float(np.interp(np.log(len(treebank)), np.log(list(DROPOUT)), list(DROPOUT.values()))), 2
        )
    if config.tag_set == "xpos" and "tag_set" not in recipe.model and set(treebank[0]["xpos"]) == {EMPTY}:
        logger.info("The corpus has no XPOS tags, so the model uses universal ones.")
        config.tag_set = "upos"


def split_off(treebank: Dataset) -> tuple[Dataset, Dataset]:
    """Training and validation sentences. The split is the same for every seed."""
    if len(treebank) < MIN_TO_SPLIT:
        logger.info("With only %d sentences, none are held out: validation uses the training sentences.", len(treebank))
        return treebank, treebank
    held = np.zeros(len(treebank), bool)
    held[np.random.default_rng(0).choice(len(held), min(round(VALID_SHARE * len(held)), MAX_VALID), replace=False)] = (
        True
    )
    return treebank.select(np.flatnonzero(~held)), treebank.select(np.flatnonzero(held))


def build_data(
    config: SentenceConfig, vocabulary: Vocabulary, train: Dataset, valid: Dataset, parent: SentenceModel | None = None
) -> Data:
    """Encodes the treebanks, and fills in `config` to fit them."""
    config.vocab_size = len(vocabulary.tokenizer)
    if config.uses_tags:
        config.tag_names = vocabulary.tag_names
    if config.uses_trees:
        config.relation_names, config.label_names = vocabulary.relation_names, vocabulary.label_names
    elif config.tag_names == [EMPTY]:
        raise InputError(f"the corpus has no {config.tag_set.upper()} tags, which this model needs")
    examples, held_out = Examples(train, vocabulary.tokenizer, config), Examples(valid, vocabulary.tokenizer, config)
    if not len(held_out):
        raise InputError("every validation sentence has a tag or a relation that the training sentences lack")
    if left_out := len(valid) - len(held_out):
        logger.info("Validation leaves out %d sentences with a tag or relation that training lacks.", left_out)
    statistics = examples.statistics(config, word_classes(vocabulary.tokenizer))
    if parent is not None:
        statistics = inherit_entries(statistics, parent, config.vocab_size)
    config.fit(statistics)
    return Data(examples, held_out, statistics)


def build_model(recipe: Recipe, config: SentenceConfig) -> SentenceModel:
    model = MODELS[recipe.model_type](config)
    model.generation_config = GenerationConfig(**{"do_sample": True, "pad_token_id": 0, **recipe.generation})
    return model
