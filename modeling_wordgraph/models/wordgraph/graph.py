"""A batch of trees as one graph, with its nodes in the order in which they grow.

Training lays gold trees out this way in one go, and the decoder fills the same tables step by step,
so a network reads both with the same code.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.syntax.growth import growth_order, sum_to_root
from modeling_wordgraph.text.tokenizer import PAD

ROOT, LEFT, RIGHT = 0, 1, 2  # the side of its head that a node is on
SIDES = 3


@dataclass(kw_only=True)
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
    depths: Tensor  # 1 at the root; 0 at boundaries and padding
    analyses: Tensor | None = None

    def grid(self, table: Tensor) -> Tensor:
        """A table as [rows, width, ...], without the boundaries."""
        return table.unflatten(0, (self.rows, self.width + 1))[:, 1:]

    def table(self, values: Tensor) -> Tensor:
        """Values for all the nodes, [rows * width, size], as a table with zeros at the boundaries."""
        return functional.pad(values.unflatten(0, (self.rows, self.width)), (0, 0, 1, 0)).flatten(0, 1)

    def nodes(self) -> Tensor:
        return self.grid(torch.arange(len(self.words), device=self.words.device)).flatten()


@dataclass(kw_only=True)
class GoldGraph(Graph):
    """Finished trees, to learn from or to score."""

    places: Tensor  # [rows, width]: where each node stands in its sentence

    def reading_order(self, margin: int) -> Tensor:
        """Each row's nodes from left to right, with its boundary `margin` times at either end."""
        boundaries = torch.arange(0, len(self.words), self.width + 1, device=self.places.device)[:, None]
        return functional.pad(self.places.argsort() + 1, (margin, margin)) + boundaries

    def in_reading_order(self, values: Tensor) -> Tensor:
        """Takes [rows, width] in the order of growth."""
        return values.gather(1, self.places.argsort())

    def neighbours(self) -> tuple[Tensor, Tensor]:
        """Tables of the node before and the node after each node, in the finished sentence."""
        reading = self.reading_order(1)
        before, after = (functional.pad(reading.gather(1, self.places + shift), (1, 0)).flatten() for shift in (0, 2))
        return before, after


def slot(heads: Tensor, sides: Tensor | int) -> Tensor:
    """A number for each side of each head."""
    return torch.add(sides, heads, alpha=SIDES)


def sides_of(heads: Tensor) -> Tensor:
    """Takes heads [rows, words] in reading order."""
    places = torch.arange(1, heads.shape[1] + 1, device=heads.device)
    return torch.where(heads == 0, ROOT, torch.where(places < heads, LEFT, RIGHT))


def lay_out(
    words: Tensor, tags: Tensor, heads: Tensor, relations: Tensor, depth_first: bool, analyses: Tensor | None = None
) -> GoldGraph:
    """Takes projective trees, [rows, words] in reading order."""
    rows, width = words.shape
    real = words != PAD
    heads = heads * real
    depths = sum_to_root(real.long(), heads)
    places = growth_order(heads, depths, depth_first)
    step_of_word = functional.pad(places.argsort() + 1, (1, 0))
    boundaries = torch.arange(rows, device=words.device)[:, None] * (width + 1)
    parents = functional.pad(step_of_word.gather(1, heads.gather(1, places)), (1, 0)) + boundaries

    columns = {"words": words, "tags": tags, "relations": relations, "sides": sides_of(heads), "depths": depths}
    if analyses is not None:
        columns["analyses"] = analyses
    tables = {name: functional.pad(column.gather(1, places), (1, 0)).flatten() for name, column in columns.items()}
    return GoldGraph(rows=rows, width=width, heads=parents.flatten(), places=places, **tables)
