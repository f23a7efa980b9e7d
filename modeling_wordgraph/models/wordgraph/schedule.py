"""The message schedule of a broadcast: which nodes a new node's news reaches at each hop, and along which edges.

It needs no weights, so training works it out for every insertion of a batch at once.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(kw_only=True)
class Edges:
    channels: Tensor  # sender * types + type: the row of a table of messages
    receivers: Tensor


@dataclass(kw_only=True)
class Schedule:
    """One insertion in each row of a batch. Its receivers and its hops' senders index `nodes` or one hop of it."""

    nodes: Tensor  # every node of the rows that grew, by hop. The new nodes are hop 0
    sizes: list[int]  # of the hops
    standing: Edges  # from nodes that the news has not yet reached, numbered as in the graph
    hops: list[Edges]  # into each hop from the one before it


def edges_of(
    before: Tensor, after: Tensor, heads: Tensor, present: Tensor, types: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Senders, receivers and types for S graphs over N nodes. Takes [S, N]; node n of graph s is s * N + n."""
    # Equation 1. The types of edge are from the previous word, from the next, from the head, and from a dependent.
    nodes = present.flatten().nonzero()[:, 0]
    start = nodes - nodes % present.shape[1]
    previous, following, head = (links.expand_as(present).flatten()[nodes] + start for links in (before, after, heads))
    senders = torch.cat([previous, following, head, nodes][:types])
    receivers = torch.cat([nodes, nodes, nodes, head][:types])
    real = (present.flatten()[senders] & present.flatten()[receivers]).nonzero()[:, 0]
    return senders[real], receivers[real], real // len(nodes)


def schedules_of(
    before: Tensor, after: Tensor, heads: Tensor, present: Tensor, new: Tensor, types: int
) -> list[Schedule]:
    """One for each of S graphs. `present` marks the nodes of the rows that grew, and `new` those just inserted."""
    count, size = present.shape
    senders, receivers, kinds = edges_of(before, after, heads, present, types)
    hops, reached, depth = new.flatten().long() - 1, new.flatten(), 1
    while len(arrivals := receivers[reached[senders] & ~reached[receivers]]):
        hops.index_fill_(0, arrivals, depth)
        reached, depth = hops >= 0, depth + 1

    # Number the nodes by graph and hop.
    groups = torch.arange(count, device=hops.device).repeat_interleave(size) * depth + hops
    nodes = reached.nonzero()[:, 0]
    nodes = nodes[groups[nodes].int().argsort(stable=True)]
    sizes = groups[nodes].bincount(minlength=count * depth)
    starts = sizes.cumsum(0) - sizes
    order = torch.empty_like(hops).index_copy_(0, nodes, torch.arange(len(nodes), device=hops.device))

    # Sort the edges into the same groups. Group 0 of each graph, which nothing flows into, takes those that stand.
    sent, received = groups[senders], groups[receivers]
    flowing = received == sent + 1
    received = torch.where(flowing, received, received - received % depth)
    channels = torch.where(flowing, order[senders] - starts[sent], senders % size) * types + kinds
    places = order[receivers] - starts[received]
    by_group, counts = received.int().argsort(stable=True), received.bincount(minlength=count * depth).tolist()
    parts = zip(channels[by_group].split(counts), places[by_group].split(counts), strict=True)
    edges = [Edges(channels=own_channels, receivers=own_places) for own_channels, own_places in parts]

    schedules, table = [], sizes.view(count, depth).tolist()
    for graph, members in enumerate((nodes % size).split([sum(row) for row in table])):
        filled = [hop for hop in table[graph] if hop]
        standing, *flows = edges[graph * depth : graph * depth + max(len(filled), 1)]
        schedules.append(Schedule(nodes=members, sizes=filled, standing=standing, hops=flows))
    return schedules
