"""The rows that `score` returns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.outputs import LikelihoodOutput
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.encoding import collate, encode, passes, unseen_names
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

FIGURES = ("log_probability", "length_log_probability", "word_log_probabilities")


def blank_row(sentence: Sentence, config: SentenceConfig) -> dict[str, Any]:
    """A row without figures. It has a `reason` if the sentence's label rules them out."""
    row: dict[str, Any] = {"text": sentence.text, "tokens": sentence.tokens} | dict.fromkeys(FIGURES)
    if sentence.label and config.label_names and sentence.label not in config.label_names:
        row["reason"] = f"never seen: the label {sentence.label}; the labels are {', '.join(config.label_names)}"
    return row


def score_rows(
    forward: Callable[[dict[str, Tensor]], LikelihoodOutput],
    sentences: Sequence[Sentence],
    tokenizer: WordGraphTokenizer,
    config: SentenceConfig,
    batch_size: int,
) -> list[dict[str, Any]]:
    if config.uses_trees and not all(sentence.heads for sentence in sentences):
        raise InputError("the model scores trees, and a sentence has no heads")
    encoded = encode(sentences, tokenizer, config)
    rows: list[dict[str, Any]] = []
    for sentence, tags, relations in zip(sentences, encoded["tags"], encoded["relations"], strict=True):
        rows.append(blank_row(sentence, config))
        if unseen := unseen_names(sentence, tags, relations, config):
            rows[-1]["reason"] = f"never seen: {', '.join(unseen)}"

    lengths = np.array([len(sentence.tokens) for sentence in sentences])
    for group in passes(np.flatnonzero(["reason" not in row for row in rows]), lengths, batch_size, config):
        batch = collate({name: [column[index] for index in group] for name, column in encoded.items()})
        output = forward(batch | config.text_inputs([sentences[index] for index in group], hide_identifiers=False))
        for index, total, length, words in zip(group, *(output[name].tolist() for name in FIGURES), strict=True):
            rows[index] |= zip(FIGURES, (total, length, words[: lengths[index]]), strict=True)
    return rows
