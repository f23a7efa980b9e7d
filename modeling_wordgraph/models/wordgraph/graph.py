"""A batch of trees as one graph, with its nodes in the order in which they grow.

Training lays gold trees out this way in one go, and the decoder fills the same tables step by step,
so a network reads both with the same code.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.text.tokenizer import PAD

ROOT, LEFT, RIGHT = 0, 1, 2  # the side of its head that a node is on
SIDES = 3


@dataclass
class Graph:
    """Flat tables, in which `row * (width + 1) + k` is the k-th node inserted into a row.

    Node k = 0 is the row's boundary: the head of its root, and the neighbour beyond either end.
    """

    rows: int
    width: int
    words: Tensor
    tags: Tensor
    relations: Tensor
    heads: Tensor  # node numbers
    sides: Tensor
    depths: Tensor  # 1 at the root; 0 at boundaries

    def grid(self, table: Tensor) -> Tensor:
        """A table as [rows, width, ...], without the boundaries."""
        return table.unflatten(0, (self.rows, self.width + 1))[:, 1:]

    def table(self, values: Tensor) -> Tensor:
        """Values for all the nodes, [rows * width, size], as a table with zeros at the boundaries."""
        return functional.pad(values.unflatten(0, (self.rows, self.width)), (0, 0, 1, 0)).flatten(0, 1)

    def nodes(self) -> Tensor:
        return self.grid(torch.arange(len(self.words), device=self.words.device)).flatten()


def slot(heads: Tensor, sides: Tensor | int) -> Tensor:
    """A number for each side of each head."""
    return torch.add(sides, heads, alpha=SIDES)


def sides_of(heads: Tensor) -> Tensor:
    """Takes heads [rows, words] in reading order."""
    places = torch.arange(1, heads.shape[1] + 1, device=heads.device)
    return torch.where(heads == 0, ROOT, torch.where(places < heads, LEFT, RIGHT))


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
    """The place of the first word under each word, or else its own. Takes heads [rows, words] in reading order."""
    places = torch.arange(heads.shape[1] + 1, device=heads.device).expand(len(heads), -1)
    return follow(places.scatter_reduce(1, heads, places[:, 1:], "amin"), heads.shape[1])[:, 1:] - 1


def lay_out(words: Tensor, tags: Tensor, heads: Tensor, relations: Tensor, depth_first: bool) -> tuple[Graph, Tensor]:
    """Takes projective trees in reading order. Returns their graph, and each node's place in its sentence.

    In a projective tree, breadth-first order is just the order by depth and then by place, and depth-first order
    that by the start of the subtree and then by depth. Padding goes last.
    """
    rows, width = words.shape
    real = words != PAD
    heads = heads * real
    depths = sum_to_root(real.long(), heads)
    keys = subtree_starts(heads) * (width + 1) + depths if depth_first else depths.masked_fill(~real, width + 1)
    places = keys.argsort(stable=True)
    step_of_word = functional.pad(places.argsort() + 1, (1, 0))
    parents = step_of_word.gather(1, heads.gather(1, places))
    boundaries = torch.arange(rows, device=words.device)[:, None] * (width + 1)

    ordered = torch.stack([words, tags, relations, sides_of(heads), depths]).gather(2, places.expand(5, -1, -1))
    words, tags, relations, sides, depths = functional.pad(ordered, (1, 0)).flatten(1)
    heads = (functional.pad(parents, (1, 0)) + boundaries).flatten()
    return Graph(rows, width, words, tags, relations, heads, sides, depths), places


def reading_order(graph: Graph, places: Tensor, margin: int) -> Tensor:
    """Each row's nodes from left to right, with its boundary `margin` times at either end."""
    boundaries = torch.arange(0, len(graph.words), graph.width + 1, device=places.device)[:, None]
    return functional.pad(places.argsort() + 1, (margin, margin)) + boundaries


def final_neighbours(graph: Graph, places: Tensor) -> tuple[Tensor, Tensor]:
    """Tables of the node before and the node after each node, in the finished sentence."""
    reading = reading_order(graph, places, 1)
    before, after = (functional.pad(reading.gather(1, places + shift), (1, 0)).flatten() for shift in (0, 2))
    return before, after
