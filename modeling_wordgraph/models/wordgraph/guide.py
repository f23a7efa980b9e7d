"""How the causal network sees the words that are still to be placed.

One mechanism serves every constraint. Some of a sentence's nodes are *given*: a KEYWORD may go
anywhere, and an ANCHORED node has its place under another, or is the root. At each step the network
sees the sum of each kind that is pending, and the anchored node that is due next in this slot. It
then points at one of them, or chooses to write a word of its own.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.wordgraph.graph import ROOT, Graph, slot
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.sampling import pick

FREE, KEYWORD, ANCHORED = 0, 1, 2


@dataclass
class Wanted:
    """The given nodes of gold trees, as each step sees them."""

    vectors: Tensor  # [rows, width, size]; zero for free nodes
    offered: Tensor  # [rows, step, node]: whether the step may place the node
    choices: Tensor  # [rows * width]: 0 for a free node, or else 1 + the node's own step
    guidance: Tensor


class Guide(nn.Module):
    """Without biases, so that a row with nothing given is exactly an unconstrained one."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.kinds = Table(3, size)
        self.pending = Linear(3 * size, hidden, bias=False)
        self.pointer = Linear(hidden, size + 1)
        self.chosen = Linear(size, hidden, bias=False)

    def vectors(self, kinds: Tensor, words: Tensor, roles: Tensor, has_role: Tensor) -> Tensor:
        return (self.kinds(kinds) + words + roles * has_role[..., None]) * (kinds != FREE)[..., None]

    def guidance(self, keywords: Tensor, anchored: Tensor, due: Tensor) -> Tensor:
        return self.pending(torch.cat([keywords * 0.5, anchored * 0.25, due], -1))  # sums of several, scaled down

    def logits(self, hidden: Tensor, vectors: Tensor, offered: Tensor) -> Tensor:
        """[rows, steps, 1 + candidates], from hidden [rows, steps, size]. The first choice is a free word."""
        pointer = self.pointer(hidden)
        matches = pointer[..., 1:] @ vectors.mT * vectors.shape[-1] ** -0.5
        return torch.cat([pointer[..., :1], matches.masked_fill(~offered, -torch.inf)], -1)

    def lay_out(self, graph: Graph, given: Tensor, words: Tensor, roles: Tensor) -> Wanted:
        """Takes the kind of each node, [rows, width] in the order of growth, with its word and role features."""
        has_role = (given == ANCHORED) & (graph.grid(graph.sides) != ROOT)  # a root is given as a bare word
        vectors = self.vectors(given, words.unflatten(0, given.shape), roles.unflatten(0, given.shape), has_role)
        steps = torch.arange(graph.width, device=given.device)
        pending = steps >= steps[:, None]
        keywords, anchored = (pending & (given == kind)[:, None] for kind in (KEYWORD, ANCHORED))
        slots = graph.grid(slot(graph.heads, graph.sides))
        in_slot = anchored & (slots[:, :, None] == slots[:, None])
        due = in_slot & (in_slot.cumsum(-1) == 1)
        guidance = self.guidance(*(mask.to(vectors.dtype) @ vectors for mask in (keywords, anchored, due)))
        return Wanted(vectors, keywords | due, ((steps + 1) * (given != FREE)).flatten(), guidance.flatten(0, 1))

    def score(self, hidden: Tensor, wanted: Wanted) -> tuple[Tensor, Tensor]:
        """The log-probability of each step's choice, and `hidden` once it knows the choice."""
        logits = self.logits(hidden.unflatten(0, wanted.offered.shape[:2]), wanted.vectors, wanted.offered)
        return pick(logits.flatten(0, 1), wanted.choices), hidden + self.chosen(wanted.vectors.flatten(0, 1))
