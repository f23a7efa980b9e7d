"""The causal model's form of the actions LC, RC and STOP.

A node promises, as it is inserted, whether it will have left dependents, right dependents, and a
younger sibling on its own side. The promises fix every later action, so each step inserts a word
and none is spent on STOP. They also say how many words are still owed, which makes lengths exact.
"""

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, SIDES, Graph, slot

SIBLING = 4  # a promise is a sum of LEFT, RIGHT and SIBLING
PROMISES = 8


def owed(promises: Tensor) -> Tensor:
    """The least number of words that it takes to keep each promise."""
    return (promises & 1) + (promises >> 1 & 1) + (promises >> 2)


def promises_of(graph: Graph) -> Tensor:
    """The promise of each node of finished trees."""
    slots, nodes = slot(graph.heads, graph.sides), torch.arange(len(graph.heads), device=graph.heads.device)
    youngest = slots.new_zeros(len(slots) * SIDES).scatter_reduce_(0, slots, nodes, "amax")
    filled = youngest.view(-1, SIDES) > 0
    has_sibling = (youngest.take(slots) > nodes) & (graph.sides != ROOT)
    return filled[:, LEFT] * LEFT + filled[:, RIGHT] * RIGHT + has_sibling * SIBLING


def keepable(
    debts: Tensor, remaining: Tensor, sides: Tensor, required: Tensor | None = None, alive: Tensor | None = None
) -> Tensor:
    """[nodes, PROMISES]: the promises after which a tree can still end with exactly `remaining` more words.

    `debts` counts the words already owed. The parts of a promise in `required` must be made, and
    are kept by given words, which `remaining` leaves out. Rows that are `alive` have such words to come.
    """
    promises = torch.arange(PROMISES, device=debts.device)
    allowed = (promises < SIBLING) | (sides != ROOT)[:, None]
    if required is not None:
        allowed &= promises & required[:, None] == required[:, None]
        promises = promises & ~required[:, None]
    total, remaining = debts[:, None] + owed(promises), remaining[:, None]
    may_close = remaining <= 0 if alive is None else (remaining <= 0) | alive[:, None]
    return allowed & (total <= remaining.clamp_min(0)) & ((total > 0) | may_close)


class OpenSlots:
    """The slots that are promised and still empty, as a stack for each row. Rows that finish must be the last."""

    def __init__(self, boundaries: Tensor, size: int) -> None:
        self.stack = boundaries.new_zeros(size).put_(boundaries, slot(boundaries, ROOT))
        self.bottoms, self.tops = boundaries, boundaries + 1

    def pop(self, rows: int) -> tuple[Tensor, Tensor]:
        """The next slot of each of the first `rows`, and how many it has left."""
        self.tops = self.tops[:rows] - 1
        return self.stack.take(self.tops), self.tops - self.bottoms[:rows]

    def push(self, nodes: Tensor, slots: Tensor, promises: Tensor) -> None:
        """Takes the nodes that have just filled `slots`."""
        for part, promised in ((SIBLING, slots), (RIGHT, slot(nodes, RIGHT)), (LEFT, slot(nodes, LEFT))):
            self.stack.put_(self.tops, promised)
            self.tops += (promises & part).bool()
