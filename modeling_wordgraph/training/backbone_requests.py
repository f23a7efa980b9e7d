"""Teaches WordGraph on a backbone to write to order, by making up requests that its training sentences answer."""

import random
from typing import Any

import torch
from torch import Tensor

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.wordgraph.backbone.alignment import tail_length
from modeling_wordgraph.models.wordgraph.specification import ANCHORED, FREE, KEYWORD, SHAPE
from modeling_wordgraph.syntax.sentence import MAX_WORDS
from modeling_wordgraph.syntax.trees import breadth_first
from modeling_wordgraph.text.tokenizer import PAD
from modeling_wordgraph.training.batches import Batch
from modeling_wordgraph.training.objective import Data, Objective, Share

KEYWORD_ROWS, ROOT_ROWS, SKELETON_ROWS = 0.3, 0.03, 0.05  # shares of the corpus
KEYWORD_COUNTS = (1, 1, 1, 1, 2, 2, 3, 3, 3, 4, 5, 6)
WINDOWS = (1, 1, 2, 3, 5, 8, 12, 16, 30, 30, 30, 30)  # how many lengths a request allows


def draw_given(
    tokens: list[str],
    words: list[int],
    heads: list[int],
    piece_counts: list[int],
    hidden: list[int],
    draws: random.Random,
) -> list[int]:
    """For each word of a sentence, whether it is free, a keyword or anchored. Fused words are never keywords."""
    given, kind, root = [FREE] * len(words), draws.random(), heads.index(0)
    is_alone = [bool(count) and not tail_length(piece_counts, place) for place, count in enumerate(piece_counts)]
    if kind < SKELETON_ROWS:
        share = draws.uniform(0.5, 1)
        for word in breadth_first(heads):
            is_kept = draws.random() < share or not is_alone[word - 1] or not tokens[word - 1].isalnum()
            given[word - 1] = ANCHORED * (word - 1 == root or (is_kept and given[heads[word - 1] - 1] == ANCHORED))
        if any(hidden) or any(
            given[place] != given[place - 1] for place, count in enumerate(piece_counts) if not count
        ):
            return [FREE] * len(words)
    elif kind < SKELETON_ROWS + ROOT_ROWS and is_alone[root] and not hidden[root]:
        given[root] = ANCHORED
    if draws.random() < 0.2 if any(given) else kind > 1 - KEYWORD_ROWS:
        # People ask for content words more than for "the", so rarer words are likelier to win this race.
        urges = {
            place: min(word, 300) / draws.expovariate(1)
            for place, word in enumerate(words)
            if is_alone[place] and not given[place] and not hidden[place] and tokens[place][0].isalnum()
        }
        for place in sorted(urges, key=urges.__getitem__)[-min(draws.choice(KEYWORD_COUNTS), (len(urges) + 1) // 2) :]:
            given[place] = KEYWORD
    return given


class BackboneLikelihood(Objective):
    """Likelihood in which some sentences are told their tree or bounds on their length, and some labels are hidden."""

    class Options(Objective.Options):
        shape_share: Share = 0.12
        bounds_share: Share = 0.4
        label_dropout: Share = 0.15

    model_types = ("wordgraph",)
    options: Options

    def __init__(self, model: SentenceModel, data: Data, **options: Any) -> None:
        super().__init__(model, data, **options)
        if not model.config.backbone:
            raise InputError("the objective backbone-likelihood needs a backbone")

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        real, labels = batch["input_ids"] != PAD, batch["label_ids"]
        lengths, (shape, bounded, unlabelled, offsets) = real.sum(1), torch.rand(4, len(real), device=real.device)
        is_plain = ~(real & ((batch["given"] != FREE) | (batch["piece_counts"] == 0))).any(1)
        is_shape = is_plain & (shape < self.options.shape_share)
        # Every window that holds the length is as likely, so the model learns its own distribution within the window.
        windows = lengths.new_tensor(WINDOWS)[torch.randint_like(lengths, len(WINDOWS))].masked_fill(is_shape, 1)
        shortest = lengths - (offsets * windows).long()
        bounds = torch.stack([shortest, shortest + windows - 1], 1)
        is_bounded = is_shape | (bounded < self.options.bounds_share)
        inputs = batch | {
            "given": batch["given"].masked_fill(is_shape[:, None] & real, SHAPE),
            "bounds": bounds.where(is_bounded[:, None], lengths.new_tensor([1, MAX_WORDS])),
            "label_ids": labels * (unlabelled >= self.options.label_dropout),
        }
        return {"loss": self.model(**inputs).loss}
