"""Starting from a saved model. It keeps its ids, and whatever the new corpus adds comes after them."""

from dataclasses import fields, replace

import torch
from torch import Tensor, nn

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import SentenceConfig, Statistics
from modeling_wordgraph.nn.lexicon import Lexicon
from modeling_wordgraph.text.merging import merge_tokenizers
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.text.vocabulary import Vocabulary
from modeling_wordgraph.training.recipe import Recipe


def architecture(config_class: type[SentenceConfig]) -> dict[str, object]:
    """The fields of a configuration that a recipe may set, with their types."""
    counted = {field.name for field in fields(SentenceConfig)} - {"tag_set"} | {"seed_patterns"}
    return {field.name: field.type for field in fields(config_class) if field.name not in counted}


def inherit_recipe(recipe: Recipe, parent: SentenceConfig) -> Recipe:
    """The parent decides the architecture, and the recipe the dropout and the stages."""
    if recipe.model_type != parent.model_type:
        raise InputError(
            f"the recipe trains a {recipe.model_type} model, but the one to start from is a {parent.model_type}"
        )
    settings = {name: getattr(parent, name) for name in architecture(type(parent))}
    if "dropout" in recipe.model:
        settings["dropout"] = recipe.model["dropout"]
    return recipe.model_copy(update={"model": settings})


def widened(new: Vocabulary, parent: SentenceModel, tokenizer: WordGraphTokenizer) -> Vocabulary:
    def union(old: list[str], added: list[str]) -> list[str]:
        return list(dict.fromkeys(old + added))

    return Vocabulary(
        merge_tokenizers(tokenizer, new.tokenizer, parent.config.vocab_size),
        union(parent.config.tag_names, new.tag_names),
        union(parent.config.relation_names, new.relation_names),
        union(parent.config.label_names, new.label_names),
    )


def inherit_entries(statistics: Statistics, parent: SentenceModel, vocab_size: int) -> Statistics:
    """Words keep the tags that they had in the parent's corpus."""
    if (lexicon := _lexicon(parent)) is None:
        return statistics
    entries, places = torch.cat([statistics.entries, _rekeyed(lexicon, vocab_size)]).unique(return_inverse=True)
    counts = torch.zeros_like(entries).index_add_(0, places, torch.cat([statistics.entry_counts, lexicon.counts]))
    return replace(statistics, entries=entries, entry_counts=counts)


@torch.no_grad()
def inherit_weights(model: SentenceModel, parent: SentenceModel) -> None:
    old, new = _lexicon(parent), _lexicon(model)
    inherited = dict(parent.named_parameters())
    for name, parameter in model.named_parameters():
        if old is not None and new is not None and parameter is new.bias:
            parameter[torch.searchsorted(new.entries, _rekeyed(old, new.vocab_size))] = old.bias
        else:
            shared = tuple(slice(min(sizes)) for sizes in zip(parameter.shape, inherited[name].shape, strict=True))
            parameter[shared] = inherited[name][shared]


def _lexicon(model: nn.Module) -> Lexicon | None:
    return next((module for module in model.modules() if isinstance(module, Lexicon)), None)


def _rekeyed(lexicon: Lexicon, vocab_size: int) -> Tensor:
    return lexicon.entries // lexicon.vocab_size * vocab_size + lexicon.entries % lexicon.vocab_size
