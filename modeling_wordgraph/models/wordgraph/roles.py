"""A role is a relation and a tag, on one side of a head. A model writes only those that its corpus has."""

import math

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT

UNSEEN_ROLE = math.log(1000)  # what a score loses for each choice that would never be drawn


class Roles:
    def __init__(self, seen: Tensor) -> None:
        """Takes [side, relation, tag]. If the corpus has nothing on one side, the other side's roles serve."""
        self.tags = seen.clone()
        for side, other in ((LEFT, RIGHT), (RIGHT, LEFT)):
            self.tags[side] |= seen[other] & ~seen[side].any()
        self.relations = self.tags.any(-1)  # [side, relation]


def narrowed(allowed: Tensor, preferred: Tensor) -> Tensor:
    """The choices that are both, in the rows that have any, and else those allowed."""
    both = allowed & preferred
    return torch.where(both.any(-1, keepdim=True), both, allowed)
