"""The decoder: grows a whole batch of trees, one node a row at each step."""

from typing import Protocol

import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, Graph


class Forest(Graph):
    """A graph that grows. Each row is also a circular linked list in reading order, so insertion is O(1)."""

    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        size = rows * (width + 1)
        super().__init__(rows, width, *torch.zeros(6, size, dtype=torch.long, device=device))
        self.boundaries = torch.arange(0, size, width + 1, device=device)
        self.heads = self.boundaries.repeat_interleave(width + 1)
        self.before, self.after = self.heads.clone(), self.heads.clone()
        self.scores = torch.zeros(size, device=device)

    def insert(self, nodes: Tensor, heads: Tensor, sides: Tensor) -> None:
        before, after = self._gap(nodes, heads, sides)
        self.before.put_(nodes, before).put_(after, nodes)
        self.after.put_(nodes, after).put_(before, nodes)
        self.heads.put_(nodes, heads)
        self.sides.put_(nodes, sides)
        self.depths.put_(nodes, self.depths.take(heads) + 1)

    def _gap(self, nodes: Tensor, heads: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
        """The two nodes between which each new node goes. That depends on the order of growth."""
        raise NotImplementedError

    def read(self, with_scores: bool) -> GeneratedSentences:
        """Walks each row from left to right."""
        walk, following = [self.after.take(self.boundaries)], self.after.put(self.boundaries, self.boundaries)
        for _ in range(self.width - 1):
            walk.append(following.take(walk[-1]))
        nodes = torch.stack(walk, 1)
        places = torch.arange(1, self.width + 1, device=nodes.device) * (self.depths.take(nodes) > 0)
        heads = torch.zeros_like(self.heads).put_(nodes, places).take(self.heads.take(nodes))
        scores = self.scores.take(nodes) if with_scores else None
        return GeneratedSentences(
            self.words.take(nodes), self.tags.take(nodes), heads, self.relations.take(nodes), scores
        )


class BreadthFirstForest(Forest):
    """A head gets all its dependents before any of them gets its own."""

    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        super().__init__(rows, width, device)
        self.ranks = torch.zeros_like(self.words)  # how many dependents the head had before this one

    def _gap(self, nodes: Tensor, heads: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
        """A left child goes just before its head. A right child follows its head, or its elder sibling."""
        elder = nodes - 1
        has_elder = (self.heads.take(elder) == heads) & (self.depths.take(elder) > 0)
        self.ranks.put_(nodes, (self.ranks.take(elder) + 1) * has_elder)
        follows_elder = has_elder & (self.sides.take(elder) == RIGHT)
        before = torch.where(sides == LEFT, self.before.take(heads), torch.where(follows_elder, elder, heads))
        return before, self.after.take(before)

    def snapshot(self, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Copies of the links, a mask of the nodes in the rows of `nodes`, and a mask of `nodes` themselves."""
        new = torch.zeros_like(self.words, dtype=torch.bool).index_fill_(0, nodes, True)
        present = (self.depths > 0).view(self.rows, -1) & new.view(self.rows, -1).any(1, keepdim=True)
        return self.before.clone(), self.after.clone(), present.flatten(), new


class DepthFirstForest(Forest):
    """A subtree is whole before the next begins, so the words before a new node are final."""

    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        super().__init__(rows, width, device)
        self.fences = self.heads.clone()  # the nearest ancestor to the right, or else the boundary

    def _gap(self, nodes: Tensor, heads: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
        fences = torch.where(sides == LEFT, heads, self.fences.take(heads))
        self.fences.put_(nodes, fences)
        return self.before.take(fences), fences


def allowed_roles(seen: Tensor) -> Tensor:
    """[side, relation, tag]: those that the corpus has. If it has nothing on one side, the other side's serve."""
    roles = seen.clone()
    for side, other in ((LEFT, RIGHT), (RIGHT, LEFT)):
        roles[side] |= seen[other] & ~seen[side].any()
    return roles


def narrowed(allowed: Tensor, preferred: Tensor) -> Tensor:
    """The choices that are both, in the rows that have any, and else those allowed."""
    both = allowed & preferred
    return torch.where(both.any(-1, keepdim=True), both, allowed)


class Grower(Protocol):
    """One way of updating the graph, at work on one batch."""

    @property
    def forest(self) -> Forest: ...

    def next_slots(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """For each row that is still growing: its next node, that node's head, and its side."""

    def fill(self, step: int, nodes: Tensor) -> None:
        """Gives the nodes just inserted their words, tags and relations, and passes messages."""

    def finish(self) -> GeneratedSentences: ...


def grow(grower: Grower) -> GeneratedSentences:
    for step in range(grower.forest.width):
        nodes, heads, sides = grower.next_slots(step)
        if not len(nodes):
            break
        grower.forest.insert(nodes, heads, sides)
        grower.fill(step, nodes)
    return grower.finish()
