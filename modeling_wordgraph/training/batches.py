"""An encoded treebank, and the order in which training sees it."""

import copy
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from datasets import Dataset
from torch import Tensor

from modeling_wordgraph.corpus.cache import cache_folder
from modeling_wordgraph.corpus.files import replacing
from modeling_wordgraph.corpus.treebank import ROWS, sentences_in
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.encoding import UNSEEN, by_length, encode, pad, passes, word_columns
from modeling_wordgraph.models.wordgraph.graph import sides_of
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.identity import fingerprints
from modeling_wordgraph.text.tokenizer import PAD, UNKNOWN, WordGraphTokenizer

Batch = dict[str, Tensor]

# A sentence is one list, in which each word has its `word_columns` in turn: a batch is then one lookup.
SCHEMA = pa.schema({"words": pa.list_(pa.int32()), "label": pa.int32(), "fingerprints": pa.list_(pa.uint64())})


class Examples:
    """The sentences of a treebank as ids, memory-mapped. Only their lengths and labels are held in memory.

    `rows` leaves out any sentence with a tag or a relation that the model has no id for.
    """

    def __init__(self, treebank: Dataset, tokenizer: WordGraphTokenizer, config: SentenceConfig) -> None:
        self.config, self.word_columns = config, word_columns(config)
        names = [config.tag_set, config.tag_names, config.relation_names, config.lifts, config.label_names]
        key = json.dumps([treebank._fingerprint, tokenizer.vocabulary, config.model_type, names, config.analyses])
        path = cache_folder(key) / "ids.arrow"
        try:
            table = _mapped(path)
        except OSError, pa.ArrowInvalid:  # absent, or cut short
            with replacing(path) as scratch, pa.ipc.new_file(str(scratch), SCHEMA) as writer:
                for part in treebank.with_format("arrow").iter(ROWS):
                    writer.write_table(_encoded(list(sentences_in(part)), tokenizer, config))
            table = _mapped(path)
        self._fingerprints, self.labels = table["fingerprints"], table["label"].to_numpy()

        content, lengths, usable, self._chunks = hashlib.sha256(), [], [], []
        for chunk in table.to_batches():
            values, starts = chunk["words"].flatten().to_numpy(), chunk["words"].offsets.to_numpy()
            self._chunks.append((values, starts))
            lengths.append(np.diff(starts) // len(self.word_columns))
            usable.append(np.minimum.reduceat(values, starts[:-1]) != UNSEEN)
            content.update(values.tobytes() + lengths[-1].tobytes() + chunk["label"].to_numpy().tobytes())
        self.digest = content.hexdigest()
        self.lengths, self.rows = np.concatenate(lengths), np.flatnonzero(np.concatenate(usable))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> Batch:
        words = np.concatenate([self._words(row) for row in rows.tolist()]).reshape(-1, len(self.word_columns))
        batch = {column: pad(words[:, index], self.lengths[rows]) for index, column in enumerate(self.word_columns)}
        return batch | {"label_ids": torch.tensor(self.labels[rows], dtype=torch.long)}

    def _words(self, row: int) -> np.ndarray:
        values, starts = self._chunks[row // ROWS]
        return values[starts[row % ROWS] : starts[row % ROWS + 1]]

    def rows_in_a_pass(self, length: int) -> int:
        return self.config.rows_in_a_pass(length)

    def prepare(self, model: SentenceModel, quiet: bool) -> None:
        """Any slow work that must precede the first batch."""

    def among(self, wanted: set[int]) -> set[int]:
        """Those of the `wanted` fingerprints that a sentence of the treebank has."""
        own = pc.list_flatten(self._fingerprints)
        return set(own.filter(pc.is_in(own, pa.array(wanted, pa.uint64()))).unique().to_pylist())

    def within(self, longest: int) -> Examples:
        subset = copy.copy(self)
        subset.rows = self.rows[self.lengths[self.rows] <= longest]
        return subset

    def epoch(self, batch_size: int, seed: tuple[int, ...]) -> list[np.ndarray]:
        """The rows of each batch. Every sentence comes once, in an order that depends on `seed` alone."""
        random = np.random.default_rng(seed)
        batches = list(by_length(random.permutation(self.rows), self.lengths, batch_size))
        return [batches[index] for index in random.permutation(len(batches))]

    def batches(self, batch_size: int = 256, device: torch.device | str = "cpu") -> Iterator[Batch]:
        """Every sentence once, longest first."""
        for rows in passes(self.rows, self.lengths, batch_size, self.config):
            yield {name: tensor.to(device) for name, tensor in self[rows].items()}

    def statistics(self, config: SentenceConfig, word_classes: Tensor) -> Statistics:
        tags, relations = max(len(config.tag_names), 1), max(len(config.arc_relations), 1)
        counts = torch.zeros(tags * config.vocab_size, dtype=torch.long)
        roles = torch.zeros(3, relations, tags, dtype=torch.long)
        openings: Counter[tuple[int, ...]] = Counter()
        for batch in self.batches(2048):
            real, keys = batch["input_ids"] != PAD, batch["tags"] * config.vocab_size + batch["input_ids"]
            counts.index_add_(0, keys.flatten(), real.flatten().long())
            roles.index_put_(
                (sides_of(batch["heads"]), batch["relations"], batch["tags"]), real.long(), accumulate=True
            )
            if size := config.opening_length:
                first = torch.nn.functional.pad(batch["input_ids"], (0, size))[:, :size]
                starts = torch.nn.functional.pad(keys, (0, size))[:, :size]
                openings.update(map(tuple, starts[(first != UNKNOWN).all(1)].tolist()))
        entries = ((counts > 0) | (torch.arange(len(counts)) % config.vocab_size == UNKNOWN)).nonzero()[:, 0]
        patterns = torch.tensor(list(openings), dtype=torch.long).view(len(openings), config.opening_length)
        length_counts = torch.from_numpy(np.bincount(self.lengths[self.rows]))
        return Statistics(
            entries=entries,
            entry_counts=counts[entries],
            length_counts=length_counts,
            roles=roles,
            word_classes=word_classes,
            openings=patterns,
            opening_counts=torch.tensor(list(openings.values())),
        )


def _mapped(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def _encoded(sentences: list[Sentence], tokenizer: WordGraphTokenizer, config: SentenceConfig) -> pa.Table:
    rows, columns = encode(sentences, tokenizer, config), word_columns(config)
    words = np.stack([np.fromiter(chain.from_iterable(rows[column]), np.int32) for column in columns], 1)
    offsets = np.cumsum([0, *map(len, rows["input_ids"])], dtype=np.int32) * len(columns)
    identities = [list(fingerprints(sentence)) for sentence in sentences]
    return pa.table([pa.ListArray.from_arrays(offsets, words.ravel()), rows["label_ids"], identities], schema=SCHEMA)
