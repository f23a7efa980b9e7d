"""Which kinds of crossing arc a model gets labels for, and how many of its corpus's arcs those keep."""

import copy
import logging
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc
import torch
from datasets import Dataset

from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.encoding import by_length, pad
from modeling_wordgraph.syntax.growth import has_crossing
from modeling_wordgraph.syntax.lifting import lifted_words
from modeling_wordgraph.syntax.trees import projectivize

logger = logging.getLogger(__name__)

MAX_LIFTS = 64  # each costs as many weights as a relation, and a parser's slips make hundreds of kinds
COVERAGE = 0.99  # of the crossing arcs; the rarest kinds beyond that get no label


def learn_lifts(treebank: Dataset, inherited: Sequence[list[str]] = ()) -> list[list[str]]:
    """A parent's lifts, and then the commonest of the treebank."""
    counts = Counter(
        (relations[word], relations[heads[word] - 1])
        for heads, relations in _crossing_trees(treebank)
        for word in lifted_words(heads, projectivize(heads))
    )
    lifts, covered, wanted = list(inherited), 0, COVERAGE * counts.total()
    for lift, count in counts.most_common(MAX_LIFTS):
        if covered < wanted and list(lift) not in lifts:
            lifts.append(list(lift))
        covered += count
    return lifts


def report_lifts(treebank: Dataset, config: SentenceConfig) -> None:
    """Lifts and lowers each crossing tree, and says how many arcs came back."""
    labels, ids = config.arc_labels, config.relation_ids
    trees, arcs, lost = 0, 0, Counter[str]()
    for heads, relations in _crossing_trees(treebank):
        lifted, own = labels.lift(heads, [ids[name] for name in relations])
        trees, arcs = trees + 1, arcs + len(lifted_words(heads, lifted))
        lost.update(relations[word] for word in lifted_words(heads, labels.lower(lifted, own)[0]))
    if trees:
        commonest = ", ".join(f"{count:,} {name}" for name, count in lost.most_common(3))
        logger.info(
            "%s of %s trees have crossing arcs. The model can write %s of those %s arcs.%s",
            *(f"{number:,}" for number in (trees, len(treebank), arcs - lost.total(), arcs)),
            f" The others get another head, most often {commonest}." if lost else "",
        )


def with_relations(model: SentenceModel, names: list[str]) -> SentenceModel:
    """The model with more relations. Their ids come before those of its lifts, so the lifts' weights move down."""
    config, added = copy.deepcopy(model.config), len(names) - len(model.config.relation_names)
    spelled = dict(zip(config.relation_names, names, strict=False))
    config.relation_names, config.lifts = names, [[spelled[name] for name in lift] for lift in config.lifts]
    with torch.device("meta"):
        shapes = {name: tensor.shape for name, tensor in type(model)(config).state_dict().items()}
    weights = model.state_dict()
    for name, old in weights.items():
        for dim in np.flatnonzero(np.not_equal(old.shape, shapes[name])).tolist():
            more = shapes[name][dim] - old.shape[dim]
            filler = old.mean(dim, keepdim=True) if old.is_floating_point() else old.narrow(dim, 0, 1) * 0
            before, after = old.tensor_split([old.shape[dim] - more // added * len(config.lifts)], dim)
            weights[name] = old = torch.cat([before, filler.repeat_interleave(more, dim), after], dim)
    return type(model).from_weights(config, weights)


def _crossing_trees(treebank: Dataset) -> Iterator[tuple[list[int], list[str]]]:
    for table in treebank.with_format("arrow").select_columns(["heads", "relations"]).iter(1000):
        lengths = pc.list_value_length(table["heads"]).to_numpy()
        heads = pad(pc.list_flatten(table["heads"]).to_numpy(), lengths)
        for rows in by_length(np.arange(len(lengths)), lengths, 256):
            crossing = table.take(rows[has_crossing(heads[rows, : lengths[rows[0]]]).numpy()])
            yield from zip(crossing["heads"].to_pylist(), crossing["relations"].to_pylist(), strict=True)
