"""Valency: the causal network's form of the paper's actions LC, RC and STOP.

As it is inserted, a node says whether it will have left dependents, right dependents, and a next sibling on its own
side. Each yes opens a slot that a later word must fill. So every step inserts a word and none is spent on STOP, and
the count of open slots says how many words a tree still needs, which makes lengths exact.
"""

from functools import cache

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, SIDES, Graph, slot

SIBLING = 4  # a valency is a sum of LEFT, RIGHT and SIBLING
VALENCIES = 8


@cache
def _sizes(device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor([valency.bit_count() for valency in range(VALENCIES)], device=device)


def slots_opened(valencies: Tensor) -> Tensor:
    return _sizes(valencies.device)[valencies]


def valencies_of(graph: Graph) -> Tensor:
    """The valency of each node of finished trees."""
    slots, nodes = slot(graph.heads, graph.sides), torch.arange(len(graph.heads), device=graph.heads.device)
    latest = slots.new_zeros(len(slots) * SIDES).scatter_reduce_(0, slots, nodes, "amax")
    filled = latest.view(-1, SIDES) > 0
    has_sibling = (latest[slots] > nodes) & (graph.sides != ROOT)
    return filled[:, LEFT] * LEFT + filled[:, RIGHT] * RIGHT + has_sibling * SIBLING


def possible_valencies(
    open_slots: Tensor,
    remaining: Tensor,
    sides: Tensor,
    required: Tensor | None = None,
    more_given: Tensor | None = None,
) -> Tensor:
    """[nodes, VALENCIES]: those after which a tree can still end with exactly `remaining` more words.

    The slots in `required` must be opened, and given words fill them, which the two counts leave out. Rows with
    `more_given` have such words to come, under which others can still go.
    """
    valencies = torch.arange(VALENCIES, device=sides.device)
    allowed = (valencies < SIBLING) | (sides != ROOT)[:, None]
    if required is not None:
        allowed &= valencies & required[:, None] == required[:, None]
        valencies = valencies & ~required[:, None]
    total, remaining = open_slots[:, None] + slots_opened(valencies), remaining[:, None]
    may_close = remaining <= 0 if more_given is None else (remaining <= 0) | more_given[:, None]
    return allowed & (total <= remaining.clamp_min(0)) & ((total > 0) | may_close)
