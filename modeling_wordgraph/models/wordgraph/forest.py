"""A batch of trees while they grow, in either order. A forest knows where the next node goes, but has no weights."""

from collections.abc import Callable

import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.models.wordgraph.context import BEFORE, Decisions, NodeContext, senders_of
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, SIDES, Graph, slot
from modeling_wordgraph.models.wordgraph.valency import SIBLING
from modeling_wordgraph.nn.lengths import live_rows

STOP = ROOT  # the paper's actions are STOP, LEFT and RIGHT
# From nodes, their rows' newest nodes and whether each may stop, to their actions and any scores of those.
Act = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor | None]]


class Forest(Graph):
    """Each row is also a circular linked list in reading order, so insertion is O(1)."""

    def __init__(self, order: Tensor, width: int) -> None:
        """Row k grows the sentence of request `order[k]`."""
        size = len(order) * (width + 1)
        self.order, self.boundaries = order, torch.arange(0, size, width + 1, device=order.device)
        tables = {name: order.new_zeros(size) for name in ("words", "tags", "relations", "sides", "depths")}
        super().__init__(rows=len(order), width=width, heads=self.boundaries.repeat_interleave(width + 1), **tables)
        self.before, self.after = self.heads.clone(), self.heads.clone()
        self.scores = torch.zeros(size, device=order.device)
        self.anchored = torch.zeros_like(self.words, dtype=torch.bool)
        self.steps = 0  # taken so far

    @property
    def is_growing(self) -> bool:
        return self.steps < self.width

    def link(self, nodes: Tensor, heads: Tensor, sides: Tensor, before: Tensor, after: Tensor) -> None:
        """Inserts each node under its head, between two neighbours."""
        self.before[nodes], self.after[nodes] = before, after
        self.before[after], self.after[before] = nodes, nodes
        self.heads[nodes], self.sides[nodes], self.depths[nodes] = heads, sides, self.depths[heads] + 1

    def _walk(self) -> Tensor:
        """Each row's nodes from left to right. The rows are in the order of their requests."""
        walk, following = [self.after[self.boundaries[self.order.argsort()]]], self.after.clone()
        following[self.boundaries] = self.boundaries
        for _ in range(self.width - 1):
            walk.append(following[walk[-1]])
        return torch.stack(walk, 1)

    def read_anchored(self) -> Tensor:
        return self.anchored[self._walk()]

    def read(self, with_scores: bool) -> GeneratedSentences:
        nodes, places = self._walk(), torch.zeros_like(self.heads)
        places[nodes] = torch.arange(1, self.width + 1, device=nodes.device) * (self.depths[nodes] > 0)
        return GeneratedSentences(
            sequences=self.words[nodes],
            tags=self.tags[nodes],
            heads=places[self.heads[nodes]],
            relations=self.relations[nodes],
            analyses=None if self.analyses is None else self.analyses[nodes],
            scores=self.scores[nodes] if with_scores else None,
        )


class DepthFirstForest(Forest):
    """A subtree is whole before the next begins, so the words before a new node are final.

    Each row has a stack of open slots. Rows are sorted by length, so those still growing are always the first ones.
    """

    def __init__(self, lengths: Tensor, labels: Tensor, has_analyses: bool = False) -> None:
        self.lengths, order = lengths.sort(descending=True, stable=True)
        self.labels, self.live = labels[order], live_rows(self.lengths)
        super().__init__(order, len(self.live))
        self.valencies, self.latest_dependents = torch.zeros_like(self.words), self.heads.clone()
        self.right_ancestors = self.heads.clone()  # the nearest ancestor to the right, or else the boundary
        self.analyses = torch.zeros_like(self.words) if has_analyses else None
        self.stack, self.tops = slot(self.heads, ROOT), self.boundaries + 1

    def open_nodes(self) -> NodeContext:
        """Inserts a blank node into the next open slot of each row that is still growing."""
        live = self.live[self.steps]
        boundaries, self.tops = self.boundaries[:live], self.tops[:live] - 1
        nodes, slots = boundaries + (self.steps + 1), self.stack[self.tops]
        heads, sides = slots // SIDES, slots % SIDES
        self.right_ancestors[nodes] = after = torch.where(sides == LEFT, heads, self.right_ancestors[heads])
        before = [self.before[after]]
        self.link(nodes, heads, sides, before[0], after)

        while len(before) < BEFORE:  # the list is circular, and a walk stops at the boundary
            before.append(torch.where(before[-1] == boundaries, boundaries, self.before[before[-1]]))
        senders = senders_of(self, heads, self.latest_dependents[heads], before, [after, self.right_ancestors[after]])
        self.latest_dependents[heads] = nodes
        self.steps += 1
        return NodeContext(
            nodes=nodes,
            heads=heads,
            sides=sides,
            senders=senders,
            sender_depths=self.depths[senders],
            steps=torch.full_like(nodes, self.steps - 1),
            remaining=self.lengths[:live] - self.steps,
            open_slots=self.tops - boundaries,
            labels=self.labels[:live],
        )

    def sibling_edges(self, context: NodeContext) -> tuple[Tensor, Tensor]:
        """The edges to the new nodes from their heads' earlier dependents: from node numbers, to rows."""
        earlier = self.grid(self.heads)[: len(context.heads), : self.steps - 1]
        receivers, steps = (earlier == context.heads[:, None]).nonzero().unbind(1)
        return self.boundaries[receivers] + steps + 1, receivers

    def fill(self, context: NodeContext, chosen: Decisions) -> None:
        """Writes what the new nodes chose, and opens their slots."""
        nodes, valencies = context.nodes, chosen.valencies
        self.relations[nodes], self.tags[nodes] = chosen.relations, chosen.tags
        self.valencies[nodes], self.words[nodes] = valencies, chosen.words
        if self.analyses is not None and chosen.analyses is not None:
            self.analyses[nodes] = chosen.analyses
        self.tops += (valencies & SIBLING).bool()  # the node's own slot is still there, just above the top
        for side in (RIGHT, LEFT):
            self.stack[self.tops] = slot(nodes, side)
            self.tops += (valencies & side).bool()


class BreadthFirstForest(Forest):
    """The paper's order: a head gets all its dependents before any of them gets its own.

    Nodes are numbered breadth first, so each row's queue is just one number: its operating node.
    """

    def __init__(self, shortest: Tensor, longest: Tensor) -> None:
        super().__init__(torch.arange(len(longest), device=longest.device), int(longest.max()))
        self.shortest, self.longest = shortest, longest
        self.ranks = torch.zeros_like(self.words)  # how many dependents the head had before this one
        self.operating, self.growing = self.boundaries + 1, self.order

    @property
    def is_growing(self) -> bool:
        return super().is_growing and len(self.growing) > 0

    def open_nodes(self, act: Act) -> Tensor:
        """Lines 3 to 11 of Algorithm 1: operating nodes act until each row has a new node, or its queue is empty.

        The last node may not stop before its row's shortest length, and at the longest all do.
        """
        rows = self.growing
        heads, sides = self._operate(act) if self.steps else (self.boundaries, torch.full_like(rows, ROOT))
        kept = (sides != STOP).nonzero()[:, 0] if self.steps else rows
        self.growing, self.steps = rows[kept], self.steps + 1
        self.insert(nodes := self.boundaries[self.growing] + self.steps, heads[kept], sides[kept])
        return nodes

    def _operate(self, act: Act) -> tuple[Tensor, Tensor]:
        """A STOP changes no state, so the whole queue acts at once, and what follows its first insertion is dropped."""
        rows = self.growing[:, None]
        queue = self.boundaries[rows] + torch.arange(1, self.steps + 1, device=rows.device)
        newest = queue[:, -1:].expand_as(queue)
        may_stop = (queue < newest) | (self.shortest[rows] <= self.steps)
        actions, scores = act(queue.flatten(), newest.flatten(), may_stop.flatten())
        waits = (queue >= self.operating[rows]) & (self.longest[rows] > self.steps)
        inserts = waits & (actions.view_as(queue) != STOP)
        counts = waits & (inserts.cumsum(1) == inserts)
        if scores is not None:
            self.scores.index_add_(0, torch.where(inserts, newest + 1, queue).flatten(), scores * counts.flatten())
        self.operating[self.growing] += (counts & ~inserts).sum(1)
        return self.operating[self.growing], (actions.view_as(queue) * counts).sum(1)

    def insert(self, nodes: Tensor, heads: Tensor, sides: Tensor) -> None:
        """A left child goes just before its head. A right child follows its head, or its previous sibling."""
        previous = nodes - 1
        is_sibling = (self.heads[previous] == heads) & (self.depths[previous] > 0)
        self.ranks[nodes] = (self.ranks[previous] + 1) * is_sibling
        on_right = torch.where(is_sibling & (self.sides[previous] == RIGHT), previous, heads)
        before = torch.where(sides == LEFT, self.before[heads], on_right)
        self.link(nodes, heads, sides, before, self.after[before])

    def snapshot(self, nodes: Tensor) -> Tensor:
        """[5, nodes]: the links before, after and above, and masks of the rows of `nodes` and of themselves."""
        new = torch.zeros_like(self.words, dtype=torch.bool).index_fill_(0, nodes, True)
        present = (self.depths > 0).view(self.rows, -1) & new.view(self.rows, -1).any(1, keepdim=True)
        return torch.stack([self.before, self.after, self.heads, present.flatten(), new])
