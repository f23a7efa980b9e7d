"""Starting from a saved model. Before its first step, the new model gives the parent's probabilities.

What the corpus adds gets ids after the parent's, and starts with next to no probability of its own.
"""

import copy
import hashlib
import logging
import math
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import Source
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.nn.statistics import PieceStatistics, Statistics
from modeling_wordgraph.text.identifiers import identifier_spans
from modeling_wordgraph.text.merging import merge_tokenizers
from modeling_wordgraph.text.tokenizer import PAD, UNKNOWN
from modeling_wordgraph.text.vocabulary import Vocabulary
from modeling_wordgraph.text.word_classes import WORD_CLASSES
from modeling_wordgraph.training.configuring import architecture
from modeling_wordgraph.training.lifts import with_relations
from modeling_wordgraph.training.recipe import Recipe
from modeling_wordgraph.training.relations import are_different_schemes, respelled
from modeling_wordgraph.training.treebanks import portable

logger = logging.getLogger(__name__)

# Lengths and first words are counted, so no gradient moves them. The parent's counts fade instead, by a factor of e
# for each such `Recipe.distance`: a run that hardly moves the weights keeps them, and a usual one replaces them.
FADE = 0.01


def counted_by(model: SentenceModel) -> dict[str, Tensor]:
    """What a model took from `Statistics`, by the last part of each buffer's name."""
    saved = model.state_dict()
    return {name.rpartition(".")[2]: buffer for name, buffer in model.named_buffers() if name in saved}


class Parent:
    def __init__(self, name: str | Path) -> None:
        source = Source(name)
        self.model, self.tokenizer = source.load()
        self.config, self.buffers = self.model.config, counted_by(self.model)
        self.pipeline = portable(self.config.spacy_pipeline)
        self.foreign: list[str] = []  # relations that the new model must not write
        self.redacted = torch.zeros(self.config.vocab_size, dtype=torch.bool)  # nor these words, which were identifiers
        with open(str(source.file("model.safetensors")), "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        public_name = source.location if source.on_hub else Path(source.location).name
        self.about = {"name": public_name, "on_hub": source.on_hub, "digest": digest}

    def inherit_recipe(self, recipe: Recipe) -> Recipe:
        """The parent decides the architecture. Dropout is no part of that: it goes by the recipe, or by the corpus."""
        if recipe.model_type != self.config.model_type:
            raise InputError(
                f"the recipe trains a {recipe.model_type} model, "
                f"but the one to start from is a {self.config.model_type}"
            )
        settings = {name: getattr(self.config, name) for name in architecture(type(self.config)) if name != "dropout"}
        if "morphology" in settings:  # which a recipe may switch on or off
            settings["morphology"] = recipe.model.get("morphology", bool(self.config.analyses))
        return recipe.model_copy(update={"model": recipe.model | settings})

    @property
    def rules(self) -> dict[str, Tensor]:
        buffers = self.model.state_dict().items()
        return {name.rpartition(".")[2]: buffer for name, buffer in buffers if ".rules." in name}

    def pipeline_for(self, new: Vocabulary) -> str | None:
        """The parent's parser, unless its trees are no longer of the model's kind."""
        return None if are_different_schemes(self.config.relation_names, new.relation_names) else self.pipeline

    def inherit_vocabulary(self, new: Vocabulary) -> Vocabulary:
        relations = respelled(self.config.relation_names, new.relation_names)
        if are_different_schemes(relations, new.relation_names):
            self.foreign = [name for name in relations if name not in new.relation_names]
            logger.info(
                "The corpus names its relations by another scheme than the parent. The model will write only the "
                "corpus's, and no longer %s.",
                ", ".join(self.foreign),
            )
        relations = list(dict.fromkeys(relations + new.relation_names))
        if self.config.uses_trees:
            self.model = with_relations(self.model, relations)
            self.config, self.buffers = self.model.config, counted_by(self.model)
        size = self.config.vocab_size
        tokenizer = merge_tokenizers(self.tokenizer, new.tokenizer, size)
        self.redacted = torch.tensor([tokenizer.tokens[index] != self.tokenizer.tokens[index] for index in range(size)])
        return Vocabulary(
            tokenizer=tokenizer,
            tag_names=list(dict.fromkeys(self.config.tag_names + new.tag_names)),
            relation_names=relations,
            label_names=list(dict.fromkeys(self.config.label_names + new.label_names)),
        )

    def inherit_statistics(self, own: Statistics, config: SentenceConfig, distance: float) -> Statistics:
        share = math.exp(-distance / FADE)
        old_entries, old_counts = self._entries(config.vocab_size)
        entries, counts, added = _aligned(old_entries, old_counts, own.entries, own.entry_counts)
        openings, opening_counts = own.openings, own.opening_counts
        if config.opening_length:
            openings, *both = _aligned(*self._openings(config.vocab_size, entries), openings, opening_counts)
            opening_counts = _blended(*both, share=share)
        return Statistics(
            entries=entries,
            entry_counts=counts + added,
            length_counts=self._length_counts(own.length_counts, share),
            roles=self._roles(own.roles),
            word_classes=self._word_classes(own.word_classes),
            openings=openings[opening_counts > 0],
            opening_counts=opening_counts[opening_counts > 0],
            pieces=own.pieces and self._pieces(own.pieces, len(config.tag_names)),
        )

    def _pieces(self, own: PieceStatistics, tags: int) -> PieceStatistics:
        old = self.buffers["piece_entries"].long()
        old[old[:, 1] == len(self.config.tag_names), 1] = tags  # the continuation of a word stays the last kind
        keys, *counts = _aligned(old[:, :2], old[:, 2], own.entries[:, :2], own.entries[:, 2])
        entries = torch.cat([keys, (counts[0] + counts[1])[:, None]], 1)
        fused = {form: words for form, words in self.config.fused_words.items() if not any(identifier_spans(form))}
        return PieceStatistics(entries=entries, fused=fused | own.fused, sample=own.sample)

    @torch.no_grad()
    def inherit_weights(self, model: SentenceModel, statistics: Statistics) -> None:
        """A new word starts as the unknown word, which is how the parent saw it, and anything else new as the mean."""
        size, entries, counts = model.config.vocab_size, statistics.entries, statistics.entry_counts
        widened = copy.deepcopy(self.model)
        widened.resize_token_embeddings(size)
        inherited = dict(widened.named_parameters())
        for name, parameter in model.named_parameters():
            if name not in inherited:  # the parent has no morphology
                continue
            old: Tensor = inherited[name]
            if name.endswith("lexicon.bias"):
                parameter.copy_(_biases(self._rekeyed(self.buffers["entries"], size), old, entries, counts, size))
            elif name.endswith("output.bias") and "entries" not in self.buffers:  # a softmax over all words
                kept = (~self.redacted).nonzero()[:, 0]
                totals = counts.new_zeros(size).index_add_(0, entries % size, counts)
                parameter.copy_(_biases(kept, old[kept], torch.arange(size), totals, size))
            else:
                old = functional.pad(old, (0, parameter.shape[-1] - old.shape[-1])) if old.ndim > 1 else old
                parameter.copy_(torch.cat([old, old.mean(0).expand(len(parameter) - len(old), *old.shape[1:])]))
        for name, buffer in counted_by(model).items():
            if name in ("state_mean", "state_scale"):  # the weights expect a backbone's states at the parent's scale
                buffer.copy_(self.buffers[name])

    def _rekeyed(self, entries: Tensor, size: int) -> Tensor:
        return entries // self.config.vocab_size * size + entries % self.config.vocab_size

    def _entries(self, size: int) -> tuple[Tensor, Tensor]:
        """Words keep the tags that they had in the parent's corpus."""
        entries = counts = torch.zeros(0, dtype=torch.long)
        if "counts" in self.buffers:
            entries, counts = self.buffers["entries"], self.buffers["counts"]
        elif "word_tags" in self.buffers:
            entries = self.buffers["word_tags"].T.flatten().nonzero()[:, 0]
            counts = torch.zeros_like(entries)
        tags, words = entries // self.config.vocab_size, entries % self.config.vocab_size
        kept = ~self.redacted[words]
        kept |= ~torch.isin(tags, tags[kept & (words != UNKNOWN)])  # a tag must have a word
        return self._rekeyed(entries[kept], size), counts[kept]

    def _openings(self, size: int, entries: Tensor) -> tuple[Tensor, Tensor]:
        """GrammarGAN's first words as entries. The digits of a pattern's key are its tags, counted from 1."""
        words, keys, base = self.buffers["words"], self.buffers["keys"], 2 * len(self.config.tag_sizes) + 3
        tags = torch.empty_like(words)
        for place in reversed(range(words.shape[1])):
            keys, tags[:, place] = keys // base, (keys % base - 1).clamp_min(0)
        openings = self._rekeyed(tags * self.config.vocab_size + words, size)
        whole = (torch.isin(openings, entries) | (openings == PAD)).all(1)  # no identifier, and no key that overflowed
        return openings[whole], self.buffers["totals"].diff()[whole]

    def _length_counts(self, own: Tensor, share: float) -> Tensor:
        old, width = self.buffers.get("length_counts", own), max(len(own), self.config.longest + 1)
        counts = _blended(*(functional.pad(each, (0, width - len(each))) for each in (old, own)), share=share)
        return counts[: max(self.config.longest, int(counts.nonzero().max())) + 1]

    def _roles(self, own: Tensor) -> Tensor:
        roles = own.clone()
        if "roles" in self.buffers:
            old = self.buffers["roles"].clone()
            arcs = [[name] for name in self.config.relation_names] + self.config.lifts
            old[:, [label for label, names in enumerate(arcs) if not set(names).isdisjoint(self.foreign)]] = 0
            roles[:, : old.shape[1], : old.shape[2]] += old
        return roles

    def _word_classes(self, own: Tensor) -> Tensor:
        """Old words keep their classes, and a new word joins the old ones that are like it."""
        if "word_classes" not in self.buffers:
            return own
        old, kinds = self.buffers["word_classes"], torch.arange(own.shape[1])
        votes = torch.eye(WORD_CLASSES).repeat(len(kinds), 1, 1) / 2  # a class that no old word has keeps its number
        votes.index_put_([kinds, own[: len(old)], old], torch.tensor(1.0), accumulate=True)
        return torch.cat([old, votes.argmax(-1)[kinds, own[len(old) :]]])


def _aligned(old: Tensor, old_counts: Tensor, new: Tensor, new_counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows of both in order, and how often each side has each."""
    rows, places = torch.cat([old, new]).unique(dim=0 if old.ndim > 1 else None, return_inverse=True)
    zeros = torch.zeros(len(rows), dtype=torch.long)
    return rows, zeros.index_add(0, places[: len(old)], old_counts), zeros.index_add(0, places[len(old) :], new_counts)


def _blended(old: Tensor, new: Tensor, *, share: float) -> Tensor:
    """Counts that are `share` like `old`, in their proportions and in their total, and otherwise like `new`."""
    before, after = old.sum().clamp_min(1).double(), new.sum().clamp_min(1).double()
    return (torch.lerp(new / after, old / before, share) * torch.lerp(after, before, share)).round().long()


def _biases(old_entries: Tensor, old: Tensor, entries: Tensor, counts: Tensor, size: int) -> Tensor:
    """The parent's, where it has one. A tag's new words divide the probability of its unknown word, by their counts."""
    tags, known, is_unknown = entries // size, torch.isin(entries, old_entries), entries % size == UNKNOWN
    biases = old.float()[torch.searchsorted(old_entries, entries).clamp_max(len(old) - 1)] * known
    sharing, weights = ~known | is_unknown, counts + is_unknown + 1e-9
    totals = torch.zeros(int(tags.max()) + 1).index_add_(0, tags, weights * sharing)
    unknown = biases[torch.searchsorted(entries, tags * size + UNKNOWN)]
    return torch.where(sharing, unknown + (weights / totals[tags]).log(), biases)
