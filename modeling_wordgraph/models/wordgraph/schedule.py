"""The schedule of broadcasts: which update hears which messages, and which updates can run together.

An insertion updates every node of its row once, hop by hop. An update need wait only for its node's last one and for
its neighbours', so the hops of many insertions share a wave. That needs no weights, and is worked out on the CPU.

States live in one table. Its first rows are the graph's nodes, as they start. After them comes a row for each update.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Wave(NamedTuple):
    rows: slice  # of the table, which its updates fill
    nodes: Tensor
    previous: Tensor  # the row that each updates
    channels: Tensor  # for each edge: the sender's row * types + its type, which is a row of the messages
    receivers: Tensor  # and its update, counted within the wave
    speakers: Tensor  # the rows from which new nodes pick a word of their own


@dataclass(kw_only=True)
class Schedule:
    waves: list[Wave]
    whole: Wave  # all of them as one
    rows: Tensor  # [graphs, nodes]: where each node's state is after each insertion that reached it
    queries: Tensor  # for each new node in turn, the row from which it picks its word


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


def schedule_of(snapshots: Tensor, is_own: Tensor, types: int, device: torch.device) -> Schedule:
    """Takes `BreadthFirstForest.snapshot` after each insertion, and whether each new node picks its own word.

    A cell is a node in one of the graphs. An extra graph comes first, for the nodes as they start.
    """
    before, after, heads, present, is_new = torch.nn.functional.pad(snapshots.cpu().transpose(0, 1), (0, 0, 1, 0))
    senders, receivers, kinds = (each.numpy() for each in edges_of(before, after, heads, present.bool(), types))
    size, new = present.shape[1], np.flatnonzero(is_new.numpy())
    hops = _hops(senders, receivers, new, present.numel())
    cells, own = np.flatnonzero(hops >= 0), new[is_own.numpy()]
    # A neighbour that the news has not yet reached still sends what it did after the insertion before.
    senders = senders - size * (hops[senders] >= hops[receivers])
    waves = _waves(np.r_[senders, cells - size], np.r_[receivers, cells], hops, own, size)

    cells = cells[waves[cells].argsort(kind="stable")]
    updates = np.zeros(len(hops), int)
    updates[cells] = np.arange(len(cells))
    # A new node's update only yields its word. Its state then starts afresh, in its own row.
    rows = np.where(hops > 0, size + updates, np.arange(len(hops)) % size)
    previous = rows[cells - size] * (hops[cells] > 0)  # row 0 is a boundary's, and holds zeros
    edges, own = waves[receivers].argsort(kind="stable"), own[waves[own].argsort(kind="stable")]
    counts = [np.bincount(waves[each], minlength=waves.max() + 1)[1:].tolist() for each in (cells, receivers, own)]
    starts, receivers = [0, *accumulate(counts[0])], receivers[edges]

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device, non_blocking=True)

    columns = (
        cells % size,
        previous,
        rows[senders[edges]] * types + kinds[edges],
        updates[receivers],
        size + updates[own],
    )
    whole = Wave(slice(size, size + len(cells)), *map(tensor, columns))
    within = whole._replace(receivers=tensor(updates[receivers] - np.array(starts)[waves[receivers] - 1]))
    parts = (column.split(counts[kind]) for column, kind in zip(within[1:], (0, 0, 1, 1, 2), strict=True))
    spans = (slice(size + start, size + start + count) for start, count in zip(starts, counts[0], strict=False))
    return Schedule(
        waves=list(map(Wave, spans, *parts, strict=True)),
        whole=whole,
        rows=tensor(rows[size:].reshape(-1, size)),
        queries=tensor(size + updates[new]),
    )


def _hops(senders: np.ndarray, receivers: np.ndarray, new: np.ndarray, cells: int) -> np.ndarray:
    """From the new node to each cell, or -1."""
    hops, arrivals, hop = np.full(cells, -1, np.int16), new, 0
    while len(arrivals):
        hops[arrivals] = hop
        unheard = hops[receivers] < 0
        senders, receivers = senders[unheard], receivers[unheard]
        arrivals, hop = receivers[hops[senders] == hop], hop + 1
    return hops


def _waves(needed: np.ndarray, needing: np.ndarray, hops: np.ndarray, own: np.ndarray, size: int) -> np.ndarray:
    """Each update's, counted from 1: the first after all that it needs. A given word is there from the start."""
    is_late = hops > 0
    is_late[own] = True
    turns = needing // size * (int(hops.max()) + 1) + hops[needing]
    order = turns.astype(np.min_scalar_type(turns.max())).argsort(kind="stable")
    ends = np.flatnonzero(np.diff(turns[order])) + 1
    waves = np.zeros(len(hops), np.int32)
    for before, after, counts in zip(
        *(np.split(each[order], ends) for each in (needed, needing, is_late[needed])), strict=True
    ):
        np.maximum.at(waves, after, waves[before] * counts + 1)
    return waves.astype(np.min_scalar_type(waves.max()))  # small integers sort in linear time
