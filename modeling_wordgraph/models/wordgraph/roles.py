"""A role is a relation and a tag, on one side of a head. A model writes only those that its corpus has."""

import math

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT

UNSEEN_ROLE = math.log(1000)  # what a score loses for each choice that would never be drawn
RARE = 1000  # a relation that fewer than one in so many of a tag's words have is likely a parser's slip


class Roles:
    def __init__(self, counts: Tensor) -> None:
        """Takes [side, relation, tag]. If the corpus has nothing on one side, the other side's roles serve."""
        self.counts, self.tags = counts, counts > 0
        for side, other in ((LEFT, RIGHT), (RIGHT, LEFT)):
            self.tags[side] |= self.tags[other] & ~self.tags[side].any()
        self.relations = self.tags.any(-1)  # [side, relation]

    def usual(self) -> Tensor:
        """[relation, tag]: the pairs that a keyword may take."""
        counts = self.counts.sum(0)
        return (counts > 0) & (counts * RARE >= counts.sum(0))


def names_in_use(counts: Tensor, relations: list[str]) -> list[str]:
    return list({name: None for name, count in zip(relations, counts.sum((0, 2)).tolist(), strict=False) if count})


def narrowed(allowed: Tensor, preferred: Tensor) -> Tensor:
    """The choices that are both, in the rows that have any, and else those allowed."""
    both = allowed & preferred
    return torch.where(both.any(-1, keepdim=True), both, allowed)
