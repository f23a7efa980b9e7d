"""Keeps the words of a phrase side by side while the causal network gives them their arcs.

Any word of a phrase may be placed first. The words before it are then due on its left, and those after it on its right
or as its next sibling. The same holds within each of those spans, and no slot may open between two of the words.
"""

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.given import GivenNodes
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, slot
from modeling_wordgraph.models.wordgraph.valency import SIBLING

ANYWHERE = -1
HEADEDNESS = 4.0  # the weight of `preference`


class Phrases:
    """Masks are [rows, keywords], over the keywords that are pending."""

    def __init__(self, given: GivenNodes) -> None:
        self.given, keywords = given, given.keywords
        self.follows, self.is_followed = given.follows[keywords], given.follows.roll(-1)[keywords] & (keywords > 0)
        self.numbers, self.slots = (~self.follows).cumsum(1), torch.full_like(keywords, ANYWHERE)
        self.lefts = given.left_shares()[keywords].clamp(0.01, 0.99)

    def open(self, keywords: Tensor, slots: Tensor) -> None:
        self.live = live = len(keywords)
        self.pending, self.own_slots, self.slots = keywords > 0, slots, self.slots[:live]
        self.due = self.pending & (self.slots == slots[:, None])
        self.is_due = self.due.any(1)
        self.is_tight = self.is_due & ~(self.due & ~self.follows[:live]).any(1)  # only a first word leaves room before

    @property
    def unbegun(self) -> Tensor:
        return self.pending & (self.slots == ANYWHERE)

    @property
    def phrases(self) -> Tensor:
        """How many have not begun. Each needs one free slot."""
        return (self.unbegun & ~self.follows[: self.live]).sum(1)

    @property
    def has_edges(self) -> Tensor:
        """Whether the first or last word of a phrase is due somewhere. Free words can still go under that."""
        return (self.pending & ~self.unbegun & ~(self.follows & self.is_followed)[: self.live]).any(1)

    def preference(self, sides: Tensor) -> Tensor:
        """Logits for a free word and each keyword. The network sees only keywords, and would place them in any order.

        A word such as "the", which stands to the left of its head, neither heads a span nor has much before it.
        """
        numbers, lefts = self.numbers[: self.live], self.lefts[: self.live]
        same = (numbers[:, :, None] == numbers[:, None]) & (self.slots[:, :, None] == self.slots[:, None])
        same &= self.pending[:, :, None] == self.pending[:, None]
        to_left, not_left = self.due & (sides == LEFT)[:, None], (-lefts).log1p()
        as_head = (same.tril(-1) * lefts.log()[:, None]).sum(2) + same.triu(1).any(2) * not_left
        as_first = (same.tril(-1) * not_left[:, None]).sum(2)  # of a row of siblings
        scores = torch.where(to_left, as_first, as_head)
        scores = scores - scores[:, None].where(same, -torch.inf).amax(2)
        free = ((self.due & ~self.follows[: self.live]) * not_left).sum(1, keepdim=True)
        return HEADEDNESS * torch.cat([free, scores], 1)

    def place(self, chosen: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Takes the mask of the keywords just placed. Returns the slots that each node must open, and may not."""

        def own(table: Tensor) -> Tensor:
            return (table[: self.live] * chosen).sum(1, keepdim=True)

        self.pending, self.nodes = self.pending & ~chosen, nodes
        span = self.pending & (self.numbers[: self.live] == own(self.numbers)) & (self.slots == own(self.slots))
        is_after = chosen.cumsum(1) > 0
        left, self.right = span & ~is_after, span & is_after
        self.slots = torch.where(
            left, slot(nodes, LEFT)[:, None], self.slots.where(~self.right, self.own_slots[:, None])
        )
        has_left, self.has_right = left.any(1), self.right.any(1)
        self.goes_on = self.has_right & ~(self.right & ~self.is_followed[: self.live]).any(1)  # past this span
        required = has_left * LEFT + (self.is_due & ~chosen.any(1)) * SIBLING
        closed = (own(self.follows)[:, 0] * ~has_left) * LEFT
        return required, closed + (own(self.is_followed)[:, 0] * ~self.has_right) * (RIGHT + SIBLING)

    def ways(self) -> list[tuple[Tensor, Tensor]]:
        """The same for the words after each new node: either as its dependents, or as its siblings."""
        return [(self.has_right * RIGHT, self.goes_on * SIBLING), (self.has_right * SIBLING, self.has_right * RIGHT)]

    def settle(self, valencies: Tensor) -> Tensor:
        """Returns the slot, among each node's own, that those words will fill."""
        is_below = (valencies & RIGHT).bool()
        self.slots = torch.where(self.right & is_below[:, None], slot(self.nodes, RIGHT)[:, None], self.slots)
        return self.has_right * torch.where(is_below, RIGHT, SIBLING)
