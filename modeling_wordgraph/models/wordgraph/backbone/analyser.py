"""Morphology on a backbone. The backbone has chosen the forms, so their analyses wait until the tree is whole."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.wordgraph.backbone.prefixes import Prefixes
from modeling_wordgraph.models.wordgraph.backbone.transitions import State
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.morphology import Analyses, Morphology
from modeling_wordgraph.nn.layers import FeedForward, Table
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.scatter import scatter_sum

SIZE = 96


class Analyser(nn.Module):
    """A word hears the backbone's state after itself and after its head, its own role, and its dependents."""

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        self.morphology = Morphology(config, (0, SIZE, 0))
        self.own, self.head, self.dependent = (Linear(config.hidden_size, SIZE) for _ in range(3))
        self.tags = Table(len(config.tag_names), SIZE, std=0.1)
        self.own_roles, self.dependent_roles = (Table(len(config.arc_relations), SIZE, std=0.1) for _ in range(2))
        self.update = nn.Sequential(FeedForward(SIZE, SIZE, config.dropout), nn.LayerNorm(SIZE))

    def forward(self, trees: Sequence[State], prefixes: Prefixes) -> tuple[Tensor, Tensor]:
        """For all the words of whole trees, end to end: the logits of their tags' analyses, and those tags."""
        rows: list[tuple[int, ...]] = []
        for tree in trees:  # the root is its own head
            first = len(rows) - 1
            rows += [
                (node.position, first + (head or node.place), node.tag, node.relation) for node, head in tree.nodes()
            ]
        positions, heads, tags, relations = torch.tensor(rows, device=prefixes.hidden.device).T
        states = prefixes.hidden.index_select(0, positions)
        below = scatter_sum((self.dependent(states) + self.dependent_roles(relations)).relu(), heads, len(rows))
        heard = (
            self.own(states) + self.head(states).index_select(0, heads) + self.tags(tags) + self.own_roles(relations)
        )
        analyses = Analyses(self.morphology)
        logits = analyses.logits(self.update(heard + below / 2), analyses.members[tags])
        return logits.float().masked_fill(~analyses.is_member[tags], -1e4), tags

    def choose(self, trees: Sequence[State], prefixes: Prefixes, allowed: list[tuple[int, ...]]) -> Tensor:
        """The likeliest analysis of each word, among any that are `allowed` to it."""
        logits, tags = self(trees, prefixes)
        members = self.morphology.members[tags]
        for row, own in enumerate(allowed):
            if own:
                logits[row] += 1e3 * torch.isin(members[row], members.new_tensor(own))
        return members.gather(1, logits.argmax(1, keepdim=True))[:, 0]
