"""The rows that `score` returns for plain text."""

from itertools import pairwise
from typing import Any

import numpy as np

from modeling_wordgraph.models.encoding import by_length
from modeling_wordgraph.models.scoring import blank_row
from modeling_wordgraph.models.wordgraph.backbone.alignment import align
from modeling_wordgraph.models.wordgraph.backbone.beam import Beam
from modeling_wordgraph.models.wordgraph.backbone.network import BackboneNetwork
from modeling_wordgraph.syntax.sentence import Sentence


def text_rows(network: BackboneNetwork, sentences: list[Sentence], batch_size: int) -> list[dict[str, Any]]:
    config, lengths = network.config, np.array([len(sentence.tokens) for sentence in sentences])
    rows = [blank_row(sentence, config) for sentence in sentences]
    labels = {name: number for number, name in enumerate(config.label_names, 1)}
    arc_labels = config.arc_labels
    for group in by_length(np.flatnonzero(["reason" not in row for row in rows]), lengths, batch_size):
        batch = [sentences[index] for index in group]
        beam = Beam(network, align(batch, network.backbone.pieces), [labels.get(each.label, 0) for each in batch])
        for index, parse in zip(group, beam.parses(), strict=True):
            surprisals = [before - after for before, after in pairwise([0.0, *parse.prefixes])]
            heads, relations = arc_labels.lower(parse.heads, parse.relations)
            rows[index] |= {
                "log_probability": parse.total,
                "length_log_probability": parse.total - parse.prefixes[-1],
                "word_log_probabilities": [-surprisal for surprisal in surprisals],
                "surprisals": surprisals,
                "tags": [config.tag_names[tag] for tag in parse.tags],
                "heads": heads,
                "relations": [config.relation_names[relation] for relation in relations],
            }
    return rows
