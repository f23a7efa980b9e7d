"""The order in which trees grow, for a batch at once. Heads are [rows, words], numbered as in CoNLL-U."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.syntax.trees import projectivize


def sum_to_root(values: Tensor, heads: Tensor) -> Tensor:
    """Sums `values` over each word and its ancestors, doubling the reach in each round."""
    totals, above = functional.pad(values, (1, 0)), functional.pad(heads, (1, 0))
    for _ in range(heads.shape[1].bit_length()):
        totals, above = totals + totals.gather(1, above), above.gather(1, above)
    return totals[:, 1:]


def follow(links: Tensor, longest: int) -> Tensor:
    """Where each chain of at most `longest` links ends, at a link to itself. The reach doubles in each round."""
    for _ in range(longest.bit_length()):
        links = links.gather(-1, links)
    return links


def subtree_starts(heads: Tensor) -> Tensor:
    """The place of the first word under each word, or else its own."""
    places = torch.arange(heads.shape[1] + 1, device=heads.device).expand(len(heads), -1)
    return follow(places.scatter_reduce(1, heads, places[:, 1:], "amin"), heads.shape[1])[:, 1:] - 1


def has_crossing(heads: Tensor) -> Tensor:
    """[rows]: whether any two arcs cross, the root's included. Padding hangs from the top, and crosses nothing."""
    places = torch.arange(1, heads.shape[1] + 1, device=heads.device)
    starts, ends = heads.minimum(places).short()[..., None], heads.maximum(places).short()[..., None]
    return ((starts < starts.mT) & (starts.mT < ends) & (ends < ends.mT)).flatten(1).any(1)


def growth_order(heads: Tensor, depths: Tensor, depth_first: bool) -> Tensor:
    """The place of the word that each step inserts. Padding has depth 0, and goes last.

    In a projective tree, breadth-first order is the order by depth and then by place. Depth-first order is that by
    the start of the subtree and then by depth.
    """
    beyond = heads.shape[1] + 1
    keys = subtree_starts(heads) * beyond + depths if depth_first else depths.masked_fill(depths == 0, beyond)
    return keys.argsort(stable=True)


def growth_steps(heads: Sequence[int], depth_first: bool) -> Iterator[tuple[int, list[int]]]:
    """After each insertion into one tree: the new word's place, and those of all the words so far, counted from 0."""
    tree = torch.tensor([projectivize(heads)])
    order = growth_order(tree, sum_to_root(torch.ones_like(tree), tree), depth_first)[0].tolist()
    return ((place, sorted(order[: step + 1])) for step, place in enumerate(order))
