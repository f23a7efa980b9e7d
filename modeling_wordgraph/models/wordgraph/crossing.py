"""Crossing arcs in batches. The networks know only projective trees, and users see only the true ones."""

from collections.abc import Callable

import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.syntax.growth import has_crossing
from modeling_wordgraph.syntax.lifting import ArcLabels


def lift(heads: Tensor, relations: Tensor, lengths: Tensor, labels: ArcLabels) -> tuple[Tensor, Tensor]:
    """Projective trees with their labels. Rows that are projective already stay as they are."""
    if rows := has_crossing(heads).nonzero()[:, 0].tolist():
        heads, relations = heads.clone(), relations.clone()
    for row in rows:
        words = row, slice(int(lengths[row]))
        heads[words], relations[words] = heads.new_tensor(labels.lift(heads[words].tolist(), relations[words].tolist()))
    return heads, relations


def lower(
    output: GeneratedSentences, specifications: list[Specification], anchored: Callable[[], Tensor], labels: ArcLabels
) -> None:
    """Restores the crossing arcs of grown trees, in place. The words that `anchored` marks get their given heads."""
    heads, arcs = output["heads"], output["relations"]
    has_lift = (arcs >= labels.size).any(1).tolist()
    rows = [row for row, each in enumerate(specifications) if has_lift[row] or each.is_lifted]
    if not rows:
        return
    lengths, given = output.sequences.count_nonzero(-1).tolist(), anchored()
    trees, labelled = heads[rows].tolist(), arcs[rows].tolist()
    for row, tree, own in zip(rows, trees, labelled, strict=True):
        if specifications[row].heads:
            places = [0, *(given[row].nonzero()[:, 0] + 1).tolist()]
            for place, head in zip(places[1:], specifications[row].heads, strict=True):
                tree[place - 1], own[place - 1] = places[head], labels.relations[own[place - 1]]
        words = slice(lengths[row])
        tree[words], own[words] = labels.lower(tree[words], own[words])
    heads[rows], arcs[rows] = torch.tensor([trees, labelled], device=heads.device)
