"""What a new node of the causal network knows of its place: who sends to it, and how far its sentence has come."""

from dataclasses import dataclass

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.graph import LEFT, ROOT, Graph, follow, reading_order
from modeling_wordgraph.models.wordgraph.valency import owed

BEFORE = 3  # words heard before the gap
SENDERS, NEAREST = BEFORE + 5, 4


@dataclass
class Gaps:
    """Each tensor has one row a node."""

    graph: Graph
    nodes: Tensor
    sides: Tensor
    senders: Tensor  # [nodes, SENDERS], from `senders_of`
    steps: Tensor  # words inserted so far
    remaining: Tensor  # words still to come after this one
    debts: Tensor  # how many of those are already promised
    labels: Tensor


def senders_of(graph: Graph, heads: Tensor, elders: Tensor, before: list[Tensor], after: list[Tensor]) -> Tensor:
    """The nodes that are heard, with the boundary for any that is missing. The `NEAREST` come first.

    An elder is the head's latest dependent. `before` and `after` start beside the gap.
    """
    return torch.stack([heads, elders, before[0], after[0], graph.heads.take(heads), *before[1:], *after[1:]], 1)


def gold_gaps(graph: Graph, places: Tensor, promises: Tensor, labels: Tensor) -> tuple[Gaps, Tensor, Tensor]:
    """Every gap of depth-first trees at once. `promises` is [rows, width].

    It also returns the edges to each node from its head's earlier dependents: from node numbers, to rows of the gaps.
    """
    width, nodes, device = graph.width, graph.nodes(), places.device
    heads, real = graph.grid(graph.heads), graph.grid(graph.depths) > 0
    steps = torch.arange(width, device=device).expand_as(heads)
    boundaries = graph.heads[:: width + 1, None]

    is_elder = (heads[:, :, None] == heads[:, None]) & (steps[:, :, None] > steps[:, None]) & real[:, :, None]
    receivers, elder_steps = is_elder.flatten(0, 1).nonzero().unbind(1)
    siblings = nodes.take(receivers) - receivers % width + elder_steps
    elders = boundaries.expand_as(heads).flatten().scatter_reduce(0, receivers, siblings, "amax")

    # The words before a node's subtree are all there already, and those after it are ancestors that wait.
    reading = reading_order(graph, places, BEFORE)
    starts = places.flip(1).cummin(1).values.flip(1)
    before = [reading.gather(1, starts + BEFORE - distance).flatten() for distance in range(1, BEFORE + 1)]
    is_left = (graph.sides == LEFT) | (graph.sides == ROOT)
    fences = graph.heads.take(follow(torch.arange(len(is_left), device=device).where(is_left, graph.heads), width))
    nearest = fences.take(nodes)
    after = [nearest, fences.take(nearest)]

    change = owed(promises) - 1
    remaining, debts = real.sum(1, keepdim=True) - steps - 1, (change.cumsum(1) - change) * real
    counts = (count.flatten() for count in (steps, remaining, debts, labels[:, None].expand_as(heads)))
    senders = senders_of(graph, heads.flatten(), elders, before, after)
    return Gaps(graph, nodes, graph.sides.take(nodes), senders, *counts), siblings, receivers
