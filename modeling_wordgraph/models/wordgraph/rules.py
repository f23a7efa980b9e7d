"""Rules of grammar that a corpus shows by counting, and that a small network would only nearly learn.

They say which dependents a head can have, which of those can stand together, which analyses suit a relation, and which
features agree. `training/rules.py` counts them. Breaking a rule has a cost, and a node may make only its cheapest
choices, so a rule yields where it would leave none.
"""

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.wordgraph.context import NodeContext
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, SIDES, Graph
from modeling_wordgraph.models.wordgraph.morphology import Inventory, Morphology
from modeling_wordgraph.models.wordgraph.roles import Roles
from modeling_wordgraph.models.wordgraph.valency import SIBLING, VALENCIES
from modeling_wordgraph.nn.scatter import scatter_add

NEVER, UNSUITED = 1024.0, 32.0  # costs, far above that of a clash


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


class Costs:
    """`Rules` laid out for one batch, as rows of floats: a CPU gathers and adds those far faster than masks."""

    def __init__(self, rules: Rules, morphology: Morphology, seen: Roles) -> None:
        self.relations, self.tags = rules.dependents.shape[:2]
        self.kinds, self.members = rules.kinds, morphology.members
        self.dependents = (_broken(rules.dependents) * 2 + _broken(seen.relations) * NEVER).flatten(0, 2)
        self.of_kinds, self.siblings = _broken(rules.of_kinds), _broken(rules.siblings) * 4
        unsuited = _broken(rules.analyses)[:, self.members] * UNSUITED
        self.analyses = (unsuited + (~morphology.is_member) * NEVER).flatten(0, 1)
        self.with_head, self.with_sibling = (
            _ones(table).flatten(0, 1) for table in (rules.with_head, rules.with_sibling)
        )
        self.rivals, self.values = _ones(rules.rivals), _ones(morphology.values)

        leaves = _ones(rules.dependents).sum(-1).flatten(0, 1) == 0
        closed = leaves[:, LEFT] * LEFT + leaves[:, RIGHT] * RIGHT
        valencies = torch.arange(VALENCIES, device=closed.device)
        self.valencies, self.has_sibling = (valencies & closed[:, None] > 0).float(), (valencies >= SIBLING) / 2


class NodeRules:
    """What the rules leave to new nodes, given their heads and their elder siblings."""

    def __init__(self, costs: Costs, graph: Graph, context: NodeContext, edges: tuple[Tensor, Tensor]) -> None:
        """`edges` run from the siblings' node numbers to the new nodes' rows."""
        assert graph.analyses is not None
        (siblings, self.receivers), heads = edges, context.heads
        self.costs = costs
        self.sibling_relations, self.sibling_analyses = _at(graph.relations, siblings), _at(graph.analyses, siblings)
        self.head_roles = self._roles(_at(graph.relations, heads), _at(graph.tags, heads))
        self.head_analyses = _at(graph.analyses, heads)
        self.head_kinds = _at(costs.kinds, self.head_analyses)

        total = _at(costs.dependents, context.sides.add(self.head_roles, alpha=SIDES))
        total += _at(costs.of_kinds, self.head_kinds)
        self.relation_costs = scatter_add(total, _at(costs.siblings, self.sibling_relations), self.receivers)

    def relations(self) -> Tensor:
        return _cheapest(self.relation_costs)

    def analyses(self, relations: Tensor, tags: Tensor, members: Tensor) -> Tensor:
        """A mask over `members`, which are the analyses of each node's tag."""
        costs = self.costs

        def clashing(agreement: Tensor, senders: Tensor, own: Tensor, analyses: Tensor) -> Tensor:
            return _at(agreement, own.add(senders, alpha=costs.relations)).mul_(_at(costs.rivals, analyses))

        values = scatter_add(
            clashing(costs.with_head, self.head_kinds, relations, self.head_analyses),
            clashing(costs.with_sibling, self.sibling_relations, _at(relations, self.receivers), self.sibling_analyses),
            self.receivers,
        )
        clashes = (values @ costs.values.T).gather(1, members)
        return _cheapest(_at(costs.analyses, self._roles(relations, tags)).add_(clashes))

    def valencies(self, possible: Tensor, relations: Tensor, tags: Tensor) -> Tensor:
        """A slot is opened only if some relation can fill it. If the length demands one, a sibling does least harm."""
        costs = self.costs
        is_full = (self.relation_costs + _at(costs.siblings, relations)).amin(1, keepdim=True).clamp_max_(1)
        total = _at(costs.valencies, self._roles(relations, tags)).addcmul_(is_full, costs.has_sibling)
        return _cheapest(total.where(possible, NEVER))

    def _roles(self, relations: Tensor, tags: Tensor) -> Tensor:
        return tags.add(relations, alpha=self.costs.tags)


def _at(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(0, rows)


def _cheapest(costs: Tensor) -> Tensor:
    return costs == costs.amin(1, keepdim=True)


def _ones(mask: Tensor) -> Tensor:
    return mask.view(torch.uint8).float()


def _broken(allowed: Tensor) -> Tensor:
    return 1 - _ones(allowed)
