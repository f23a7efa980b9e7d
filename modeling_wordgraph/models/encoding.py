"""Sentences as rows of ids, and rows as padded batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

WORD_COLUMNS = ("input_ids", "tags", "heads", "relations")
UNSEEN = -1  # a tag or relation that the model has no id for
WORDS_PER_ROW = 64  # a batch of longer sentences has fewer rows, so that its step costs about the same


def word_columns(config: SentenceConfig) -> tuple[str, ...]:
    return (*WORD_COLUMNS, "analyses") if config.analyses else WORD_COLUMNS


def encode(sentences: Iterable[Sentence], tokenizer: WordGraphTokenizer, config: SentenceConfig) -> dict[str, list]:
    """A list for each of `word_columns`, and `label_ids`, in which 0 is no label.

    Crossing arcs are lifted, and labelled so. A column that the model does not use holds zeros.
    """
    tag_ids = {name: index for index, name in enumerate(config.tag_names)}
    relation_ids, arc_labels = config.relation_ids, config.arc_labels
    analysis_ids = config.analysis_ids
    label_ids = {name: index for index, name in enumerate(config.label_names, 1)}
    rows: dict[str, list] = {column: [] for column in (*word_columns(config), "label_ids")}
    for sentence in sentences:
        tags, blank = getattr(sentence, config.tag_set), [0] * len(sentence.tokens)
        rows["input_ids"].append(ids := tokenizer.word_ids(sentence))
        if analysis_ids:
            rows["analyses"].append([analysis_ids.get(each, 0) for each in tokenizer.word_analyses(sentence, ids)])
        rows["tags"].append([tag_ids.get(tag, UNSEEN) for tag in tags] if config.uses_tags else blank)
        relations = [relation_ids.get(name, UNSEEN) for name in sentence.relations]
        heads, relations = arc_labels.lift(sentence.heads, relations) if config.uses_trees else (blank, blank)
        rows["heads"].append(heads)
        rows["relations"].append(relations)
        rows["label_ids"].append(label_ids.get(sentence.label, 0))
    return rows


def pad(flat: np.ndarray, lengths: np.ndarray) -> Tensor:
    """Rows laid end to end, as [rows, longest] with 0 after each."""
    padded = np.zeros((len(lengths), lengths.max()), np.int64)
    padded[np.arange(lengths.max()) < lengths[:, None]] = flat
    return torch.from_numpy(padded)


def collate(rows: Mapping[str, Sequence]) -> dict[str, Tensor]:
    """Encoded rows as the arguments of a model's `forward`."""
    lengths = np.array([len(row) for row in rows["input_ids"]])
    batch = {column: pad(np.concatenate(rows[column]), lengths) for column in rows if column != "label_ids"}
    return batch | {"label_ids": torch.tensor(rows["label_ids"])}


def by_length(rows: np.ndarray, lengths: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
    """Groups rows of like length, so that batches hold almost no padding. Ties keep their order."""
    return _groups(rows, lengths, lambda length: max(1, min(batch_size, batch_size * WORDS_PER_ROW // length)))


def passes(rows: np.ndarray, lengths: np.ndarray, batch_size: int, config: SentenceConfig) -> Iterator[np.ndarray]:
    """The same, in groups that are also small enough for the model's memory."""
    return _groups(rows, lengths, lambda length: min(batch_size, config.rows_in_a_pass(length)))


def _groups(rows: np.ndarray, lengths: np.ndarray, size: Callable[[int], int]) -> Iterator[np.ndarray]:
    rows = rows[np.argsort(-lengths[rows], kind="stable")]
    while len(rows):
        group, rows = np.split(rows, [size(int(lengths[rows[0]]))])
        yield group


def unseen_names(sentence: Sentence, tags: list[int], relations: list[int], config: SentenceConfig) -> list[str]:
    """The tags and relations of a sentence that were encoded as `UNSEEN`."""
    names = zip(getattr(sentence, config.tag_set) + sentence.relations, tags + relations, strict=False)
    return sorted({name for name, index in names if index == UNSEEN})
