"""What a new node of the causal network knows of its place: who sends to it, and how far its sentence has come."""

from dataclasses import dataclass

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.graph import LEFT, ROOT, GoldGraph, Graph
from modeling_wordgraph.models.wordgraph.valency import slots_opened
from modeling_wordgraph.syntax.growth import follow

BEFORE = 3  # words that a node hears to its left
SENDERS, NEAREST = BEFORE + 5, 4


@dataclass(kw_only=True)
class NodeContext:
    """Each tensor has one row a node."""

    nodes: Tensor
    heads: Tensor
    sides: Tensor
    senders: Tensor  # [nodes, SENDERS], from `senders_of`
    sender_depths: Tensor
    steps: Tensor  # words inserted so far
    remaining: Tensor  # words still to come after this one
    open_slots: Tensor  # how many of those already have a slot
    labels: Tensor


@dataclass(kw_only=True)
class Decisions:
    """What new nodes chose to be."""

    relations: Tensor
    tags: Tensor
    analyses: Tensor | None
    valencies: Tensor
    words: Tensor


def senders_of(graph: Graph, heads: Tensor, siblings: Tensor, before: list[Tensor], after: list[Tensor]) -> Tensor:
    """The nodes that are heard, with the boundary for any that is missing. The `NEAREST` come first.

    `siblings` has each head's latest dependent. `before` and `after` start beside the new node.
    """
    return torch.stack([heads, siblings, before[0], after[0], graph.heads[heads], *before[1:], *after[1:]], 1)


def sibling_edges(graph: GoldGraph) -> tuple[Tensor, Tensor]:
    """The edges to each node from its head's earlier dependents: from node numbers, to rows of `graph.nodes()`."""
    heads, real = graph.grid(graph.heads), graph.grid(graph.depths) > 0
    steps = torch.arange(graph.width, device=heads.device)
    is_earlier = (heads[:, :, None] == heads[:, None]) & (steps[:, None] > steps) & real[:, :, None]
    receivers, earlier_steps = is_earlier.flatten(0, 1).nonzero().unbind(1)
    return graph.nodes()[receivers] - receivers % graph.width + earlier_steps, receivers


def gold_contexts(graph: GoldGraph, valencies: Tensor, labels: Tensor, edges: tuple[Tensor, Tensor]) -> NodeContext:
    """The context of every node of depth-first trees at once. `valencies` is a table, and `edges` are the siblings'."""
    width, nodes, device = graph.width, graph.nodes(), graph.places.device
    heads, real = graph.heads[nodes], graph.grid(graph.depths) > 0
    steps = torch.arange(width, device=device).expand_as(real)
    siblings = (nodes - steps.flatten() - 1).scatter_reduce(0, edges[1], edges[0], "amax")

    # The words before a node's subtree are all there already, and those after it are its ancestors.
    reading, starts = graph.reading_order(BEFORE), graph.places.flip(1).cummin(1).values.flip(1)
    before = [reading.gather(1, starts + BEFORE - distance).flatten() for distance in range(1, BEFORE + 1)]
    is_left = (graph.sides == LEFT) | (graph.sides == ROOT)
    right_ancestors = graph.heads[follow(torch.arange(len(is_left), device=device).where(is_left, graph.heads), width)]
    nearest = right_ancestors[nodes]
    senders = senders_of(graph, heads, siblings, before, [nearest, right_ancestors[nearest]])

    change = slots_opened(graph.grid(valencies)) - 1
    return NodeContext(
        nodes=nodes,
        heads=heads,
        sides=graph.sides[nodes],
        senders=senders,
        sender_depths=graph.depths[senders],
        steps=steps.flatten(),
        remaining=(real.sum(1, keepdim=True) - steps - 1).flatten(),
        open_slots=((change.cumsum(1) - change) * real).flatten(),
        labels=labels.repeat_interleave(width),
    )
