"""Teaches WordGraph on a backbone to write to order, by making up requests that its training sentences answer."""

import random
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor, nn

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.wordgraph.backbone.alignment import tail_length
from modeling_wordgraph.models.wordgraph.backbone.oracle import GoldTree
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.specification import (
    ANCHORED,
    BLANK,
    FREE,
    KEYWORD,
    LITERAL,
    SHAPE,
    TAGGED,
    Specification,
)
from modeling_wordgraph.nn.backbone import Pieces
from modeling_wordgraph.syntax.sentence import EMPTY, MAX_WORDS, Sentence
from modeling_wordgraph.syntax.trees import breadth_first
from modeling_wordgraph.text.tokenizer import PAD
from modeling_wordgraph.training.batches import Batch
from modeling_wordgraph.training.objective import Data, Objective, Share

ROOT_ROWS, SKELETON_ROWS, FRAME_ROWS = 0.02, 0.04, 0.07  # shares of the corpus
PHRASE_ROWS = 0.1  # of the sentences with keywords
WINDOWS = (1, 1, 2, 3, 5, 8, 12, 16, 30, 30, 30, 30)  # how many lengths a request allows


def draw_request(
    tree: GoldTree, sentence: Sentence, pieces: Pieces, config: WordGraphConfig, draws: random.Random
) -> Specification:
    """Sets `tree.given`, the words that a prompt tells of, and returns that request."""
    counts, kind = tree.piece_counts, draws.random()
    # Fused words are given only as part of a sentence to expand, and hidden ones never.
    alone = [place for place, count in enumerate(counts) if count and not tail_length(counts, place)]
    alone = [place for place in alone if not tree.hidden[place]]
    if kind < ROOT_ROWS and (root := tree.heads.index(0)) in alone:
        tree.given[root] = ANCHORED
    elif ROOT_ROWS <= kind < ROOT_ROWS + SKELETON_ROWS:
        tree.given = _skeleton(tree, sentence, alone, draws)
    elif 0 <= kind - ROOT_ROWS - SKELETON_ROWS < FRAME_ROWS:
        tree.given = _frame(tree, alone, draws)

    free = [place for place in alone if tree.given[place] == FREE and sentence.tokens[place][0].isalnum()]
    if not free or (draws.random() >= 0.2 if any(tree.given) else kind < 1 - config.keyword_share):
        return tree.specification(pieces)
    # People ask for content words more than for "the", so rarer words are likelier to win this race.
    urges = {place: min(tree.rarity(place), 1500) ** 2 / draws.expovariate(1) for place in free}
    count = min(draws.choice(config.keyword_counts), (len(free) + 1) // 2)
    chosen, style, followers = sorted(free, key=urges.__getitem__)[-count:], draws.random(), []
    if style < PHRASE_ROWS:
        followers = list(takewhile(free.__contains__, range(chosen[-1] + 1, chosen[-1] + draws.choice((2, 2, 3, 4)))))
        chosen = [*chosen[-3:], *followers]
    for place in chosen:
        tree.given[place] = KEYWORD
    request = tree.specification(pieces)
    for place, keyword in zip(sorted(set(chosen)), request.keywords, strict=True):
        keyword.follows = place in followers
        if style > 1 - config.lemma_share and sentence.lemmas[place] != EMPTY:
            keyword.lemma = sentence.lemmas[place]
    return request


def _skeleton(tree: GoldTree, sentence: Sentence, alone: list[int], draws: random.Random) -> list[int]:
    """A pruned tree to expand."""
    given, share = [FREE] * len(tree.heads), draws.uniform(0.5, 1)
    for word in breadth_first(tree.heads):
        is_kept = draws.random() < share or word - 1 not in alone or not sentence.tokens[word - 1].isalnum()
        head = tree.heads[word - 1]
        given[word - 1] = ANCHORED * (not head or (is_kept and given[head - 1] == ANCHORED))
    splits = any(given[place] != given[place - 1] for place, count in enumerate(tree.piece_counts) if not count)
    return [FREE] * len(given) if splits or any(tree.hidden) else given


def _frame(tree: GoldTree, alone: list[int], draws: random.Random) -> list[int]:
    """A pattern whose literals are a share of the common words, and a smaller one of the others."""
    common, rare = draws.choice((0.3, 0.6, 1.0)), draws.choice((0.0, 0.0, 0.2, 0.5))
    kept = {place for place in alone if draws.random() < (common if tree.rarity(place) < 700 else rare)}
    if not all(tree.piece_counts):
        return tree.given
    return [LITERAL if place in kept else BLANK for place in range(len(tree.heads))]


class BackboneLikelihood(Objective):
    """Likelihood in which some sentences are told their tree, tags, relations or length, and some labels are hidden."""

    class Options(Objective.Options):
        shape_share: Share = 0.18
        relation_share: Share = 0.15
        bounds_share: Share = 0.4
        label_dropout: Share = 0.15

    model_types = ("wordgraph",)
    options: Options

    def __init__(self, model: SentenceModel, data: Data, **options: Any) -> None:
        super().__init__(model, data, **options)
        if not model.config.backbone:
            raise InputError("the objective backbone-likelihood needs a backbone")

    def players(self) -> list[tuple[list[nn.Parameter], float]]:
        """The stored states hold only while the adapter stays as it is."""
        return [([each for name, each in self.named_parameters() if ".adapter." not in name], 1.0)]

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        real, labels, options = batch["input_ids"] != PAD, batch["label_ids"], self.options
        lengths, (bounded, unlabelled, offsets) = real.sum(1), torch.rand(3, len(real), device=real.device)
        given = self._given(batch, real)
        is_exact = (given >= SHAPE).any(1)
        # Every window that holds the length is as likely, so the model learns its own distribution within the window.
        windows = lengths.new_tensor(WINDOWS)[torch.randint_like(lengths, len(WINDOWS))].masked_fill(is_exact, 1)
        shortest = lengths - (offsets * windows).long()
        bounds = torch.stack([shortest, shortest + windows - 1], 1)
        is_bounded = is_exact | (bounded < options.bounds_share)
        inputs = batch | {
            "given": given,
            "wanted": self._wanted(batch["relations"], real & (batch["heads"] > 0) & ~is_exact[:, None]),
            "bounds": bounds.where(is_bounded[:, None], lengths.new_tensor([1, MAX_WORDS])),
            "label_ids": labels * (unlabelled >= options.label_dropout),
        }
        return {"loss": self.model(**inputs).loss}

    def _given(self, batch: Batch, real: Tensor) -> Tensor:
        """Frames, and some sentences of which nothing is given, become patterns or shapes. Their prompts stay right."""
        given, (chosen, shape, tagged) = batch["given"], torch.rand(3, len(real), 1, device=real.device)
        is_plain = ~(real & ((given != FREE) | (batch["piece_counts"] == 0))).any(1, keepdim=True)
        given = given.masked_fill(is_plain & real & (chosen < self.options.shape_share), BLANK)
        as_shape = given.masked_fill(given == BLANK, SHAPE).masked_fill(given == LITERAL, ANCHORED)
        is_tagged = (given == BLANK) & (torch.rand_like(given, dtype=torch.float) < 0.3 + tagged)
        return torch.where(shape < 0.4, as_shape, given.masked_fill(is_tagged, TAGGED))

    def _wanted(self, relations: Tensor, eligible: Tensor) -> Tensor:
        """In some sentences, a word or two whose relation is asked for. People ask for rare ones more."""
        counts = self.data.statistics.roles.sum((0, 2)).to(relations.device)
        urges = (
            eligible
            / counts[relations].clamp_min(1).sqrt()
            / torch.empty_like(relations, dtype=torch.float).exponential_()
        )
        draws = torch.rand(len(relations), 1, device=relations.device) / self.options.relation_share
        return eligible & (urges.argsort(descending=True).argsort() < (draws < 1).long() + (draws < 0.25))
