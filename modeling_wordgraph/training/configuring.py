"""Checks a recipe against the models and objectives that exist, and makes their configurations from it."""

from dataclasses import fields
from typing import Any

from pydantic import Field, create_model
from transformers import GenerationConfig

from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.generation.settings import read_settings
from modeling_wordgraph.hub.pushing import SentenceGenerationConfig
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.registry import MODELS
from modeling_wordgraph.training.adaptation import Adaptation
from modeling_wordgraph.training.backbone_requests import BackboneLikelihood
from modeling_wordgraph.training.grammar import GrammarAdversarial, GrammarLikelihood
from modeling_wordgraph.training.guided import Guided
from modeling_wordgraph.training.leakgan import LeakGAN, LeakLikelihood
from modeling_wordgraph.training.objective import Likelihood, Objective, ScheduledSampling
from modeling_wordgraph.training.recipe import Recipe, Section, validated
from modeling_wordgraph.training.seqgan import SeqGAN

OBJECTIVES: dict[str, type[Objective]] = {
    "likelihood": Likelihood,
    "guided": Guided,
    "adaptation": Adaptation,
    "backbone-likelihood": BackboneLikelihood,
    "scheduled-sampling": ScheduledSampling,
    "grammar-likelihood": GrammarLikelihood,
    "grammar-adversarial": GrammarAdversarial,
    "seqgan": SeqGAN,
    "leak-likelihood": LeakLikelihood,
    "leakgan": LeakGAN,
}
SAMPLING = ("temperature", "top_k", "top_p", "min_p")


def checked(recipe: Recipe) -> Recipe:
    """Names any fault of a recipe. Returns it with every option of its objectives spelled out."""
    recipe = recipe.model_copy(deep=True)
    with located("the recipe"):
        blank_config(recipe)
        with located("generation"):
            generation_config(recipe.generation)
        suitable = {
            name: kind for name, kind in OBJECTIVES.items() if recipe.model_type in (kind.model_types or MODELS)
        }
        for number, stage in enumerate(recipe.stages):
            options = _chosen("objective", stage.objective, suitable).Options
            stage.options = validated(options, stage.options, "stages", number, "options").model_dump()
    return recipe


def blank_config(recipe: Recipe) -> SentenceConfig:
    """The configuration before any corpus has filled it in."""
    config_class = _chosen("model_type", recipe.model_type, MODELS).config_class
    typed: dict[str, Any] = {
        name: (kind, Field(None, strict=True, **_bounds(name, kind)))
        for name, kind in architecture(config_class).items()
    }
    validated(create_model("Model", __base__=Section, **typed), recipe.model, "model")
    return config_class(**recipe.model)


def architecture(config_class: type[SentenceConfig]) -> dict[str, object]:
    """The fields of a configuration that a recipe may set, with their types."""
    counted = {field.name for field in fields(SentenceConfig)} - {"tag_set"} | config_class.counted
    return {field.name: field.type for field in fields(config_class) if field.name not in counted}


def generation_config(defaults: dict[str, Any]) -> GenerationConfig:
    """The saved defaults of `generate`. transformers saves no settings for sampling beside `do_sample = false`."""
    read_settings(**defaults)
    settings = {"do_sample": True, "pad_token_id": 0} | defaults
    unused = () if settings["do_sample"] else SAMPLING
    try:
        config = SentenceGenerationConfig(**{key: value for key, value in settings.items() if key not in unused})
        config.validate(strict=True)
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from None
    return config


def _chosen(key: str, name: str, choices: dict[str, Any]) -> Any:
    if name not in choices:
        raise InputError(f"{key} must be one of {', '.join(choices)}, not {name!r}")
    return choices[name]


def _bounds(name: str, kind: object) -> dict[str, Any]:
    if name == "dropout":
        return {"ge": 0, "lt": 1}
    return {"ge": int(name.endswith("_size"))} if kind in (int, float) else {}
