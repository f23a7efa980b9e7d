"""Rules of grammar that a corpus shows by counting, and that a small network would only nearly learn.

They say which dependents a head can have, which of those can stand together, which analyses suit a relation, and which
features agree. `training/rules.py` counts them. A rule yields where it would leave a node no choice.
"""

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.wordgraph.context import NodeContext
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, SIDES, Graph
from modeling_wordgraph.models.wordgraph.morphology import Inventory
from modeling_wordgraph.models.wordgraph.roles import narrowed
from modeling_wordgraph.models.wordgraph.valency import VALENCIES
from modeling_wordgraph.nn.scatter import scatter_add


class Rules(nn.Module):
    dependents: Tensor  # [head's relation, head's tag, side, relation]
    of_kinds: Tensor  # [head's kind, relation]
    siblings: Tensor  # [relation, relation]: whether one head can have both
    analyses: Tensor  # [relation, analysis]
    with_head: Tensor  # [head's kind, relation, value]: whether the value's feature agrees
    with_sibling: Tensor  # [sibling's relation, relation, value]
    kinds: Tensor  # of each analysis
    rivals: Tensor  # [analysis, value]: the other values of its features

    def __init__(self, config: SentenceConfig, inventory: Inventory) -> None:
        super().__init__()
        relations, analyses, values = len(config.arc_relations), len(config.analyses), len(inventory.values)
        shapes = {
            "dependents": (relations, len(config.tag_names), SIDES, relations),
            "of_kinds": (inventory.kind_count, relations),
            "siblings": (relations, relations),
            "analyses": (relations, analyses),
            "with_head": (inventory.kind_count, relations, values),
            "with_sibling": (relations, relations, values),
            "rivals": (analyses, values),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.bool))
        self.register_buffer("kinds", torch.zeros(analyses, dtype=torch.long))


class NodeRules:
    """What the rules leave to new nodes, given their heads and their elder siblings."""

    def __init__(self, rules: Rules, graph: Graph, context: NodeContext, edges: tuple[Tensor, Tensor]) -> None:
        """`edges` run from the siblings' node numbers to the new nodes' rows."""
        assert graph.analyses is not None
        self.rules, self.graph, self.context = rules, graph, context
        siblings, self.receivers = edges
        self.sibling_relations, self.sibling_analyses = graph.relations[siblings], graph.analyses[siblings]
        self.head_analyses = graph.analyses[context.heads]
        self.head_kinds = rules.kinds[self.head_analyses]

    def relations(self, seen: Tensor) -> Tensor:
        rules, graph, heads = self.rules, self.graph, self.context.heads
        licensed = rules.dependents[graph.relations[heads], graph.tags[heads], self.context.sides]
        excluded = self._any(torch.zeros_like(seen), ~rules.siblings.index_select(0, self.sibling_relations))
        return narrowed(narrowed(narrowed(seen, ~excluded), licensed), rules.of_kinds.index_select(0, self.head_kinds))

    def analyses(self, of_tag: Tensor, relations: Tensor, values: Tensor) -> Tensor:
        """`values` [analyses, values] are those that each analysis has."""
        rules, heads = self.rules, self.head_analyses
        clashing = self._any(
            rules.with_head[self.head_kinds, relations] & rules.rivals.index_select(0, heads),
            rules.with_sibling[self.sibling_relations, relations[self.receivers]]
            & rules.rivals.index_select(0, self.sibling_analyses),
        )
        agrees = clashing.float() @ values.T == 0
        return narrowed(narrowed(of_tag, rules.analyses.index_select(0, relations)), agrees)

    def valencies(self, possible: Tensor, relations: Tensor, tags: Tensor) -> Tensor:
        takes = self.rules.dependents[relations, tags].any(-1)
        closed = ~takes[:, LEFT] * LEFT + ~takes[:, RIGHT] * RIGHT
        return narrowed(possible, torch.arange(VALENCIES, device=tags.device) & closed[:, None] == 0)

    def _any(self, own: Tensor, of_siblings: Tensor) -> Tensor:
        return scatter_add(own.float(), of_siblings.float(), self.receivers) > 0
