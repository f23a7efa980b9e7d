"""Batches for the `Trainer` of transformers."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from torch import Tensor

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.encoding import collate, encode, unseen_names
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer


class SentenceCollator:
    """Turns `Sentence`s, or the rows of a treebank dataset, into the arguments of a model's `forward`."""

    def __init__(self, tokenizer: WordGraphTokenizer, config: SentenceConfig) -> None:
        self.tokenizer, self.config = tokenizer, config

    def __call__(self, examples: Sequence[Sentence | Mapping[str, Any]]) -> dict[str, Tensor]:
        sentences = [example if isinstance(example, Sentence) else _sentence(example) for example in examples]
        if self.config.uses_trees and not all(sentence.heads for sentence in sentences):
            raise InputError("the model learns from trees, and a sentence has no heads")
        rows = encode(sentences, self.tokenizer, self.config)
        for sentence, tags, relations in zip(sentences, rows["tags"], rows["relations"], strict=True):
            if unseen := unseen_names(sentence, tags, relations, self.config):
                raise InputError(f"the model has no tag or relation {unseen[0]}, which is in: {sentence.text}")
        return collate(rows) | self.config.text_inputs(sentences, not self.tokenizer.keep_identifiers)


def _sentence(row: Mapping[str, Any]) -> Sentence:
    if "tokens" not in row:
        raise InputError("a row has no tokens; give the Trainer's arguments remove_unused_columns=False")
    if "upos" not in row:
        return Sentence.from_row(row)
    return Sentence(**{field.name: row[field.name] for field in fields(Sentence) if field.name in row})
