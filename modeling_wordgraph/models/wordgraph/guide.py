"""How the causal network sees the words that are still to be placed.

One mechanism serves every constraint. Some of a sentence's nodes are *given*: a KEYWORD may go
anywhere, and an ANCHORED node has its place under another, or is the root. At each step the network
sees the sum of each kind that is pending, and the anchored node that is due next in this slot. It
then points at one of them, or chooses to write a word of its own.
"""

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.wordgraph.constraints import ConstraintState
from modeling_wordgraph.models.wordgraph.context import NodeContext
from modeling_wordgraph.models.wordgraph.graph import ROOT, Graph, slot
from modeling_wordgraph.models.wordgraph.policy import Policy
from modeling_wordgraph.models.wordgraph.specification import ANCHORED, ANY, FREE, KEYWORD
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.scatter import scatter_sum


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

    def messages(self, keywords: Tensor, anchored: Tensor, due: Tensor) -> list[Tensor]:
        """Three terms, which add up. Each is linear, so decoding can take it of every node once, and sum those."""
        parts = keywords * 0.5, anchored * 0.25, due  # sums of several, scaled down
        return [part @ weight.T for part, weight in zip(parts, self.pending.weight.chunk(3, 1), strict=True)]

    def logits(self, hidden: Tensor, vectors: Tensor, offered: Tensor) -> Tensor:
        """[rows * steps, 1 + candidates], from hidden [rows, steps, size]. The first choice is a free word."""
        pointer = self.pointer(hidden)
        matches = pointer[..., 1:] @ vectors.mT * vectors.shape[-1] ** -0.5
        return torch.cat([pointer[..., :1], matches.masked_fill(~offered, -torch.inf)], -1).flatten(0, 1)


class GoldGuidance:
    """The given nodes of gold trees, as all steps see them at once. Every node is a candidate."""

    def __init__(self, guide: Guide, graph: Graph, given: Tensor, words: Tensor, roles: Tensor) -> None:
        """Takes the kind of each node, [rows, width] in the order of growth, with its word and role features."""
        has_role = (given == ANCHORED) & (graph.grid(graph.sides) != ROOT)  # a root is given as a bare word
        vectors = guide.vectors(given, words.unflatten(0, given.shape), roles.unflatten(0, given.shape), has_role)
        steps = torch.arange(graph.width, device=given.device)
        keywords, anchored = ((steps >= steps[:, None]) & (given == kind)[:, None] for kind in (KEYWORD, ANCHORED))
        slots = graph.grid(slot(graph.heads, graph.sides))
        in_slot = anchored & (slots[:, :, None] == slots[:, None])
        due = in_slot & (in_slot.cumsum(-1) == 1)
        self.guide, self.vectors, self.offered = guide, vectors, keywords | due
        terms = guide.messages(*(mask.to(vectors.dtype) @ vectors for mask in (keywords, anchored, due)))
        self.message = sum(terms[1:], terms[0]).flatten(0, 1)
        self.sources = ((steps + 1) * (given != FREE)).flatten()

    def point(self, hidden: Tensor, policy: Policy) -> Tensor:
        """Chooses each node's source, and returns `hidden` that knows it."""
        policy.choose(
            "source", self.guide.logits(hidden.unflatten(0, self.offered.shape[:2]), self.vectors, self.offered)
        )
        return hidden + self.guide.chosen(self.vectors.flatten(0, 1))


class GuideCache:
    """The same for one step of decoding, with running sums of what is pending."""

    def __init__(self, guide: Guide, constraints: ConstraintState, words: Tensor, roles: Tensor) -> None:
        """Takes the word and role features of the given nodes."""
        given = constraints.given
        has_role = ((given.tags != ANY) & (given.relations != ANY)).index_fill_(0, given.roots, False)
        self.guide, self.constraints = guide, constraints
        self.vectors = guide.vectors(given.kinds, words, roles, has_role)
        keywords, anchored = (self.vectors * (given.kinds == kind)[:, None] for kind in (KEYWORD, ANCHORED))
        keywords, anchored, self.as_due = guide.messages(keywords, anchored, self.vectors)
        self.as_pending, self.as_chosen = keywords.float() + anchored, guide.chosen(self.vectors)
        self.pending = scatter_sum(self.as_pending, given.owners, len(given.specifications))[given.specifications]

    def message(self, context: NodeContext) -> Tensor:
        self.constraints.open(context)
        self.pending = self.pending[: len(context.nodes)]
        return self.pending + self.as_due.index_select(0, self.constraints.due)

    def point(self, hidden: Tensor, policy: Policy) -> Tensor:
        candidates = self.constraints.candidates
        vectors = torch.embedding(self.vectors, candidates)
        policy.choose("source", self.guide.logits(hidden[:, None], vectors, candidates[:, None] > 0))
        self.pending -= self.as_pending.index_select(0, self.constraints.placed)
        return hidden + self.as_chosen.index_select(0, self.constraints.placed)
