"""The policy that draws a backbone's decisions within each tree's constraints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.backbone.forest import InOrderForest
from modeling_wordgraph.models.wordgraph.backbone.piece_head import PieceHead
from modeling_wordgraph.models.wordgraph.backbone.transitions import State
from modeling_wordgraph.models.wordgraph.policy import Sampling
from modeling_wordgraph.models.wordgraph.roles import narrowed


class ConstrainedSampling(Sampling):
    def __init__(self, word_head: PieceHead, settings: Settings, forest: InOrderForest) -> None:
        super().__init__(word_head, settings)
        self.forest, self.draw_pieces = forest, word_head.sampler(settings.sampler)
        self.draw_words = self._draw_pieces

    def focus(self, states: Sequence[State], actions: Sequence[int] = ()) -> None:
        self.trees, self.actions = [self.forest.trees[state.row] for state in states], actions
        keywords, self.sharpness = [state.specification.phrases for state in states], None
        if any(keywords) and self.settings.keyword_cooling:
            counts = torch.tensor(keywords, device=self.forest.device)[:, None].float()
            self.sharpness = (1 - self.settings.keyword_cooling) ** -counts

    def focus_within(self, rows: Tensor) -> None:
        self.focus([self.trees[row].state for row in rows.tolist()])

    def _settle(self, name: str, logits: Tensor, allowed: Tensor | None) -> Tensor:
        if name == "action":
            allowed = logits.new_tensor([tree.constraints.actions(tree.state) for tree in self.trees], dtype=torch.bool)
            self._strain(range(len(logits)), logits, allowed)
        elif name in ("relation", "tag"):
            assert allowed is not None
            allowed = allowed | ~allowed.any(1, keepdim=True)  # a given relation may never have been on this side
            pairs = zip(self.trees, self.actions, strict=True)
            masks = (getattr(tree.constraints, name)(tree.state, action) for tree, action in pairs)
            if wanted := {row: mask for row, mask in enumerate(masks) if mask is not None and mask.any()}:
                rows = list(wanted)
                allowed[rows] = narrowed(torch.from_numpy(np.stack(list(wanted.values()))).to(allowed), allowed[rows])
                self._strain(rows, logits[rows], allowed[rows])
        return super()._settle(name, logits, allowed)

    def _strain(self, rows: Sequence[int], logits: Tensor, allowed: Tensor) -> None:
        """Adds the nats that the masks take from what the network would have chosen."""
        if self.settings.max_strain:
            kept = logits.float().log_softmax(1).where(allowed, -torch.inf).logsumexp(1)
            for row, log_share in zip(rows, kept.tolist(), strict=True):
                self.trees[row].strain -= log_share

    def _draw_pieces(self, queries: Tensor, tags: Tensor, sharpness: Tensor | None = None, *unused: Any) -> Tensor:
        if self.actions:
            filters = list(map(self.forest.first_filter, self.trees, self.actions, tags.tolist(), strict=True))
        else:
            filters = list(map(self.forest.next_filter, self.trees))
        return self.draw_pieces(queries, tags, sharpness, filters)
