"""Constraints by construction, in reading order: the moves after which a request can still be met."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.backbone.piece_head import PieceHead
from modeling_wordgraph.models.wordgraph.backbone.transitions import OPEN, OPEN_DUE, PLACE, STOP, WRITE, State
from modeling_wordgraph.models.wordgraph.policy import Sampling
from modeling_wordgraph.models.wordgraph.roles import narrowed


class Constraints:
    """Of one request. Each pending keyword keeps a word in reserve, so it never needs a node that does not suit it."""

    def __init__(
        self, relations: np.ndarray, tags: np.ndarray, closing: np.ndarray | None, root_tags: np.ndarray | None
    ) -> None:
        """Takes the roles that each keyword may have, [keywords, sides, relations] and [keywords, relations, tags].

        `closing` has the relation of a final mark, if the last word is to be kept for one.
        """
        self.relations, self.tags, self.closing, self.root_tags = relations, tags, closing, root_tags

    def slack(self, state: State) -> int:
        """How many more free nodes may open. At -1, the node that has just opened must take a word in reserve."""
        reserved = len(state.keywords) + state.tail + (self.closing is not None)
        return state.specification.longest - state.certain - reserved

    def may_fuse(self, state: State, words: int) -> bool:
        return self.slack(state) >= words

    def actions(self, state: State) -> list[bool]:
        node, allowed, slack, anchor = state.node, state.possible(), self.slack(state), state.next_anchor
        anchors, is_owed = state.specification.anchors, bool(state.keywords or state.tail)
        is_short = state.is_short
        is_fused = anchor is not None and anchor.text == ""
        has_ended = anchor is None and bool(anchors) and anchors[-1].is_last and not is_short
        may_close = self.closing is not None and node.head is None and bool(node.place)

        allowed[STOP] &= node.head is not None or not is_short
        allowed[OPEN] = not is_fused and not has_ended and (slack > 0 or (slack == 0 and (is_owed or may_close)))
        if node.due and (state.tail or (anchors[node.due - 1].is_last and is_short and allowed[OPEN])):
            allowed[OPEN_DUE] = False
        allowed[WRITE] &= not state.tail if node.given else bool(state.tail) or slack >= 0 or not state.keywords
        if any(allowed[PLACE:]):
            fitting = [keyword for keyword in state.keywords if self.relations[keyword, node.side, node.relation]]
            for keyword in state.keywords if fitting or slack >= 0 else ():
                allowed[PLACE + keyword] = keyword in fitting
        return allowed

    def relation(self, state: State, action: int) -> np.ndarray | None:
        """The relations that a new node may take, if it is for a word in reserve."""
        if action == OPEN_DUE or state.tail or self.slack(state) > 0:
            return None
        return self.relations[list(state.keywords), state.side].max(0) if state.keywords else self.closing

    def tag(self, state: State, action: int) -> np.ndarray | None:
        if action >= PLACE:
            return self.tags[action - PLACE, state.node.relation]
        return self.root_tags if state.node.given and state.node.head is None else None


class ConstrainedSampling(Sampling):
    def __init__(self, word_head: PieceHead, settings: Settings, constraints: dict[int, Constraints]) -> None:
        """Takes the constraints of each specification, by its `id`."""
        super().__init__(word_head, settings)
        self.constraints, self.device = constraints, word_head.backbone.device

    def focus(self, states: Sequence[State], actions: Sequence[int] = ()) -> None:
        self.states, self.actions = states, actions
        keywords = [len(state.specification.keywords) for state in states]
        if any(keywords) and self.settings.keyword_cooling:
            self.sharpness = (1 - self.settings.keyword_cooling) ** -torch.tensor(keywords, device=self.device)[
                :, None
            ].float()
        else:
            self.sharpness = None

    def focus_within(self, rows: Tensor) -> None:
        self.focus([self.states[row] for row in rows.tolist()])

    def _settle(self, name: str, logits: Tensor, allowed: Tensor | None) -> Tensor:
        constraints = [self.constraints[id(state.specification)] for state in self.states]
        if name == "action":
            allowed = logits.new_tensor(list(map(Constraints.actions, constraints, self.states)), dtype=torch.bool)
        elif name in ("relation", "tag"):
            assert allowed is not None
            allowed = allowed | ~allowed.any(1, keepdim=True)  # a given relation may never have been on this side
            masks = map(getattr(Constraints, name), constraints, self.states, self.actions)
            if wanted := {row: mask for row, mask in enumerate(masks) if mask is not None and mask.any()}:
                rows, allowed = list(wanted), allowed.clone()
                allowed[rows] = narrowed(torch.from_numpy(np.stack(list(wanted.values()))).to(allowed), allowed[rows])
        return super()._settle(name, logits, allowed)
