"""Teaches the causal WordGraph to write to order, by telling it parts of its training sentences."""

import torch
from torch import Tensor

from modeling_wordgraph.generation.request import MAX_KEYWORDS
from modeling_wordgraph.models.wordgraph.specification import ANCHORED, FREE, KEYWORD
from modeling_wordgraph.syntax.growth import sum_to_root
from modeling_wordgraph.text.tokenizer import PAD, UNKNOWN
from modeling_wordgraph.training.batches import Batch
from modeling_wordgraph.training.objective import Likelihood, Share

KEYWORD_ROWS, SKELETON_ROWS, ROOT_ROWS = 0.7, 0.25, 0.15  # shares of a guided batch
UNFAMILIAR_RANK, UNFAMILIAR_SHARE = 0.4, 0.25  # given words from the rare end of the vocabulary pass for new ones


class Guided(Likelihood):
    """Likelihood in which a `share` of the batches has given words, and some labels are hidden."""

    class Options(Likelihood.Options):
        share: Share = 0.2
        label_dropout: Share = 0.2

    model_types = ("wordgraph",)
    options: Options

    def inputs(self, batch: Batch, progress: float) -> Batch:
        words, labels = batch["input_ids"], batch["label_ids"]
        batch = super().inputs(batch, progress)
        batch["label_ids"] = labels * (_uniform(labels) >= self.options.label_dropout)
        if torch.rand(()) >= self.options.share:
            return batch
        given = draw_given(words, batch["heads"])
        rare = words > UNFAMILIAR_RANK * self.model.config.vocab_size  # ids rank words by frequency
        unfamiliar = (given != FREE) & rare & (_uniform(words) < UNFAMILIAR_SHARE)
        return batch | {"input_ids": batch["input_ids"].masked_fill(unfamiliar, UNKNOWN), "given": given}


def draw_given(words: Tensor, heads: Tensor) -> Tensor:
    """For each row, perhaps a root or a pruned tree to anchor, and perhaps some keywords."""
    row, real = words[:, :1], words != PAD
    kind = _uniform(row)
    kept_share = torch.where(kind < SKELETON_ROWS, 0.5 + 0.5 * _uniform(row), 0)
    pruned = (_uniform(words) >= kept_share) & (heads > 0)
    anchored = real & (sum_to_root(pruned.long(), heads) == 0) & (kind < SKELETON_ROWS + ROOT_ROWS)

    # People ask for content words more than for "the", so rarer words are likelier to win this race.
    urge = (words.clamp_max(300).sqrt() / -_uniform(words).log()) * (real & ~anchored)
    wanted = torch.randint_like(row, 1, MAX_KEYWORDS + 1) * (kind > 1 - KEYWORD_ROWS).logical_or(_uniform(row) < 0.2)
    keywords = (urge.argsort(descending=True).argsort() < wanted) & (urge > 0)
    return anchored * ANCHORED + keywords * KEYWORD


def _uniform(like: Tensor) -> Tensor:
    return torch.rand_like(like, dtype=torch.float)
