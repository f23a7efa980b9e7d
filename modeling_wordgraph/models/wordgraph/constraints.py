"""The given nodes of a batch while it is decoded: which are pending, and which choices keep them placeable.

Each method works on the first rows of the batch, those that are still growing.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.causal import CausalNetwork
from modeling_wordgraph.models.wordgraph.context import Gaps
from modeling_wordgraph.models.wordgraph.decoder import Forest
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, SIDES, slot
from modeling_wordgraph.models.wordgraph.guide import ANCHORED, KEYWORD
from modeling_wordgraph.models.wordgraph.specification import ANY, FIRST_ANCHOR, Given, Plan
from modeling_wordgraph.models.wordgraph.valency import SIBLING, keepable, owed
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.text.tokenizer import PAD


@dataclass
class Placement:
    """What the nodes of one step must be. Each tensor has one row a node."""

    words: Tensor  # PAD where the model chooses
    written: Tensor
    relations: Tensor  # ANY where the model chooses
    tags: Tensor  # [nodes, tags]: those allowed
    promises: Tensor  # [nodes, promises]: those allowed
    scores: Tensor


class Agenda:
    def __init__(self, network: CausalNetwork, plans: list[Plan], forest: Forest, sampler: Sampler) -> None:
        device = network.roles.device
        # Cooling this choice would favour free words, and leave keywords to be forced in at the end.
        self.network, self.sampler = network, sampler if sampler.greedy else Sampler()
        self.rows = torch.arange(len(plans), device=device)
        self.given = _given_table(plans).to(device)  # [rows, numbers, fields of Given]
        kinds, words, _, tags, relations = self.given.unbind(-1)[:5]
        self.due = torch.tensor([plan.root for plan in plans], device=device)
        numbers = torch.arange(kinds.shape[1], device=device)
        has_role = (tags != ANY) & (relations != ANY) & (numbers != self.due[:, None])
        roles = network.role_features(tags.clamp_min(0), relations.clamp_min(0))
        self.vectors = network.guide.vectors(kinds, network.word_features(words), roles, has_role)
        self.sums = [(self.vectors * (kinds == kind)[..., None]).sum(1) for kind in (KEYWORD, ANCHORED)]
        self.keywords = kinds[:, 1:FIRST_ANCHOR] == KEYWORD  # whether each is pending
        self.anchors = torch.tensor([len(plan.anchors) for plan in plans], device=device)  # how many are
        self.debts = (self.due == 0).long()  # words that are promised, and that no anchored node will be
        self.required = torch.zeros_like(self.due)
        self.slots = slot(forest.boundaries, ROOT)
        self.waiting = self.due.new_zeros(len(forest.words) * SIDES).put_(self.slots, self.due)  # who is due, by slot

    def open_slots(self, slots: Tensor) -> None:
        live = len(slots)
        self.slots, self.due = slots, self.waiting.take(slots)
        self.debts = self.debts[:live] - (self.due == 0).long()
        self.rows, self.keywords, self.anchors = self.rows[:live], self.keywords[:live], self.anchors[:live]
        self.sums = [total[:live] for total in self.sums]

    def guidance(self) -> Tensor:
        return self.network.guide.guidance(self.sums[0], self.sums[1], self.vectors[self.rows, self.due])

    def place(self, gaps: Gaps, hidden: Tensor) -> tuple[Placement, Tensor]:
        """Chooses between a free word, a keyword and the node that is due. Returns `hidden` that knows it."""
        guide, rows, is_due = self.network.guide, self.rows, self.due > 0
        spare = gaps.remaining + 1 - self.anchors  # words, from this one on, that no anchored node will be
        has_room = ~is_due | ((spare > self.debts) & (gaps.sides != ROOT))
        offered = torch.cat([self.keywords, is_due[:, None]], 1)
        may_be_free = has_room & (spare > self.keywords.sum(1))
        allowed = torch.cat([may_be_free[:, None], self.keywords & has_room[:, None], is_due[:, None]], 1)
        vectors = torch.cat([self.vectors[: len(rows), 1:FIRST_ANCHOR], self.vectors[rows, self.due][:, None]], 1)
        logits = guide.logits(hidden[:, None], vectors, offered[:, None])[:, 0]
        choices = self.sampler(logits.masked_fill(~allowed, -torch.inf))

        anchored = choices == FIRST_ANCHOR
        numbers = torch.where(anchored, self.due, choices)
        vector = self.vectors[rows, numbers]
        _, words, written, tags, relations, sibling, left, right = self.given[rows, numbers].unbind(1)
        self.keywords = self.keywords & (choices[:, None] != torch.arange(1, FIRST_ANCHOR, device=rows.device))
        self.sums = [self.sums[0] - vector * ~anchored[:, None], self.sums[1] - vector * anchored[:, None]]
        self.anchors = self.anchors - anchored.long()
        self.due = torch.where(anchored, sibling, self.due)
        for slots, due in ((self.slots, self.due), (slot(gaps.nodes, LEFT), left), (slot(gaps.nodes, RIGHT), right)):
            self.waiting.put_(slots, due)
        self.required = (left > 0) * LEFT + (right > 0) * RIGHT + (self.due > 0) * SIBLING

        promises = keepable(self.debts, gaps.remaining - self.anchors, gaps.sides, self.required, self.anchors > 0)
        seen = (self.network.lexicon.tag_counts(words) > 0) | (words == PAD)[:, None]
        every_tag = torch.arange(seen.shape[1], device=rows.device)
        tags = torch.where((tags == ANY)[:, None], seen, every_tag == tags[:, None])
        return Placement(words, written, relations, tags, promises, pick(logits, choices)), hidden + guide.chosen(
            vector
        )

    def record(self, promises: Tensor) -> None:
        self.debts = self.debts + owed(promises & ~self.required)


def _given_table(plans: list[Plan]) -> Tensor:
    blank = list(vars(Given()).values())
    table = np.tile(blank, (len(plans), FIRST_ANCHOR + max(len(plan.anchors) for plan in plans), 1))
    first_row: dict[int, int] = {}
    for row, plan in enumerate(plans):
        if (first := first_row.setdefault(id(plan), row)) < row:
            table[row] = table[first]
            continue
        for number, node in (*enumerate(plan.keywords, 1), *enumerate(plan.anchors, FIRST_ANCHOR)):
            table[row, number] = list(vars(node).values())
    return torch.from_numpy(table)
