"""Counts the rules of `models/wordgraph/rules.py` in a treebank. Nothing here knows a language or a scheme."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.wordgraph.graph import SIDES, sides_of
from modeling_wordgraph.models.wordgraph.morphology import Inventory
from modeling_wordgraph.text.tokenizer import PAD
from modeling_wordgraph.training.batches import Batch

RARE = 300  # what happens at fewer than one in so many chances is taken for an annotator's slip
RARE_REPEAT = 50  # the same for a relation twice under one head, on a backbone, whose corpus a parser often labels
KAPPA = 0.75  # a feature agrees if so much of the disagreement that chance would bring is absent
EVIDENCE = 10  # pairs of words, below which a parent's rule of agreement stands


class RuleCounts:
    def __init__(self, config: SentenceConfig, batches: Iterable[Batch]) -> None:
        self.has_backbone = bool(getattr(config, "backbone", None))
        self.inventory = inventory = Inventory(config)
        self.has_value, self.has_name = inventory.has_value().float(), inventory.has_name().float()
        self.kinds, self.tags = torch.tensor(inventory.kinds), torch.tensor(inventory.tags)
        # A feature with several values, such as Gender=Fem,Masc, clashes with none.
        self.is_single = torch.tensor(["," not in value for _, value in inventory.values])
        numbers = torch.arange(1, len(inventory.values) + 1) * self.is_single
        self.value_of = ((self.has_value * numbers) @ self.has_name).short()  # [analysis, name], or 0

        relations, names = len(config.arc_relations), len(inventory.names)
        self.dependents = torch.zeros(relations, len(config.tag_names), SIDES, relations, dtype=torch.long)
        self.roles = torch.zeros(relations, len(config.tag_names), dtype=torch.long)
        self.of_kinds = torch.zeros(inventory.kind_count, relations, dtype=torch.long)
        self.siblings = torch.zeros(relations, relations, dtype=torch.long)
        self.analyses = torch.zeros(relations, len(config.analyses), dtype=torch.long)
        # For each feature, the pairs in which both words have it, and those in which it differs.
        self.with_head = torch.zeros(inventory.kind_count, relations, 2, names, dtype=torch.long)
        self.with_sibling = torch.zeros(relations, relations, 2, names, dtype=torch.long)
        for batch in batches:
            self._add(batch)

    def _add(self, batch: Batch) -> None:
        real, heads = batch["input_ids"] != PAD, batch["heads"]
        columns = [batch[name] for name in ("relations", "tags", "analyses")]
        relations, tags, analyses = (column[real] for column in columns)
        above = [functional.pad(column, (1, 0)).gather(1, heads)[real] for column in columns]
        one = torch.tensor(1)
        self.dependents.index_put_((above[0], above[1], sides_of(heads)[real], relations), one, accumulate=True)
        self.of_kinds.index_put_((self.kinds[above[2]], relations), one, accumulate=True)
        self.roles.index_put_((relations, tags), one, accumulate=True)
        self.analyses.index_put_((relations, analyses), one, accumulate=True)
        self._compare(self.with_head, self.kinds[above[2]], relations, above[2], analyses)

        rows, later, earlier = ((heads[:, :, None] == heads[:, None]) & real[:, :, None]).tril_(-1).nonzero().T
        pair = columns[0][rows, earlier], columns[0][rows, later]
        self.siblings.index_put_(pair, one, accumulate=True)
        self._compare(self.with_sibling, *pair, columns[2][rows, earlier], columns[2][rows, later])

    def _compare(self, counts: Tensor, rows: Tensor, columns: Tensor, first: Tensor, second: Tensor) -> None:
        first, second = self.value_of[first], self.value_of[second]
        both = (first > 0) & (second > 0)
        found = torch.stack([both, both & (first != second)], 1).long()
        counts.flatten(0, 1).index_add_(0, rows * counts.shape[1] + columns, found)

    def tables(self, parent: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """What the `parent` allowed stays allowed, and its agreements hold where this corpus says little."""

        def inherited(name: str, like: Tensor) -> Tensor:
            table = torch.zeros_like(like)
            if name in parent:
                table[tuple(map(slice, parent[name].shape))] = parent[name]
            return table

        uses, pairs = self.analyses.sum(1), self.siblings + self.siblings.T
        allowed = {
            "dependents": _usual(self.dependents, self.roles[:, :, None, None], uses),
            "of_kinds": _usual(self.of_kinds, self.kinds.bincount(self.analyses.sum(0))[:, None], uses),
            "siblings": _usual(pairs, uses[:, None], uses),
            "analyses": self._suitable(),
        }
        if self.has_backbone:
            allowed["siblings"].diagonal().logical_and_(self.siblings.diagonal() * RARE_REPEAT >= uses)
        tables = {name: table | inherited(name, table) for name, table in allowed.items()}
        for name in ("with_head", "with_sibling"):
            agrees, is_known = self._agreement(getattr(self, name))
            tables[name] = agrees.where(is_known, inherited(name, agrees))
        singles = self.has_value * self.is_single
        rivals = (singles @ self.has_name @ self.has_name.T > singles) & self.is_single
        return tables | {"kinds": self.kinds, "rivals": rivals}

    def _suitable(self) -> Tensor:
        """An analysis suits a relation if, under its tag, the relation has had each of its values and its gaps."""
        traits = torch.cat([self.has_value, 1 - self.has_value @ self.has_name], 1)
        same_tag = self.tags[:, None] == torch.arange(self.roles.shape[1])
        seen = torch.einsum("ra,at,av->rtv", self.analyses.float(), same_tag.float(), traits) > 0
        return (~seen[:, self.tags] & traits.bool()).any(-1).logical_not()

    def _agreement(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        """For each value, whether its feature agrees, by Cohen's kappa, and whether enough pairs show that."""
        uses = (self.analyses.sum(0).float() @ self.has_value)[:, None] * self.has_name
        by_chance = 1 - (uses / uses.sum(0).clamp_min(1)).square().sum(0)
        pairs, differing = counts.unbind(-2)
        names = self.has_name.argmax(1)
        agrees = (differing + by_chance) / (pairs + 1) < (1 - KAPPA) * by_chance
        return agrees[..., names], (pairs >= EVIDENCE)[..., names]


def _usual(counts: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Whether two things go together. The rarer sets the chances, so a rare relation keeps all its places."""
    return (counts > 0) & (counts * RARE >= torch.minimum(first, second))
