"""The rows that `score` returns for plain text."""

from itertools import chain, pairwise
from typing import Any

import numpy as np

from modeling_wordgraph.models.encoding import by_length
from modeling_wordgraph.models.scoring import blank_row
from modeling_wordgraph.models.wordgraph.backbone.alignment import align
from modeling_wordgraph.models.wordgraph.backbone.beam import Beam
from modeling_wordgraph.models.wordgraph.backbone.network import BackboneNetwork
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.syntax.sentence import Sentence

WIDTH = 24


def text_rows(network: BackboneNetwork, sentences: list[Sentence], batch_size: int) -> list[dict[str, Any]]:
    config, lengths = network.config, np.array([len(sentence.tokens) for sentence in sentences])
    rows = [blank_row(sentence, config) for sentence in sentences]
    labels = {name: number for number, name in enumerate(config.label_names, 1)}
    arc_labels = config.arc_labels
    for group in by_length(np.flatnonzero(["reason" not in row for row in rows]), lengths, batch_size):
        batch = [sentences[index] for index in group]
        words = align(batch, network.backbone.pieces)
        states = network.read(network.prompts([Specification()]) * len(batch), [list(chain(*each)) for each in words])
        beam = Beam(network, words, [labels.get(each.label, 0) for each in batch], network.prefixes(states), WIDTH)
        for index, parse in zip(group, beam.parses(), strict=True):
            surprisals = [before - after for before, after in pairwise([0.0, *parse.prefixes])]
            tags, *arcs = parse.best.tree()
            heads, relations = arc_labels.lower(*arcs)
            rows[index] |= {
                "log_probability": parse.total,
                "length_log_probability": parse.total - parse.prefixes[-1],
                "word_log_probabilities": [-surprisal for surprisal in surprisals],
                "surprisals": surprisals,
                "tags": [config.tag_names[tag] for tag in tags],
                "heads": heads,
                "relations": [config.relation_names[relation] for relation in relations],
            }
    return rows
