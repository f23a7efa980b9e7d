"""A treebank as a backbone reads it: each word's pieces, the words that are given, and the backbone's stored states."""

import hashlib
import logging
import random
import shutil
from collections import Counter
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import torch
from datasets import Dataset
from filelock import FileLock, Timeout
from torch import Tensor
from tqdm import tqdm

from modeling_wordgraph.corpus.files import replacing
from modeling_wordgraph.corpus.treebank import sentences_in
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.encoding import by_length
from modeling_wordgraph.models.wordgraph.backbone.alignment import padded, piece_columns, tail_length
from modeling_wordgraph.models.wordgraph.backbone.network import BackboneNetwork, gold_trees
from modeling_wordgraph.models.wordgraph.backbone.prompts import prompt_for
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.network import Trees
from modeling_wordgraph.nn.backbone import load_pieces
from modeling_wordgraph.nn.statistics import PieceStatistics, Statistics
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.training.backbone_requests import draw_given
from modeling_wordgraph.training.batches import Batch, Examples

logger = logging.getLogger(__name__)

SHARD = 2048  # sentences in a file of states
SAMPLE = 64  # sentences on which the states' scale is measured


class BackboneExamples(Examples):
    """A sentence's given words are in its prompt, and so in its states. They are drawn once, and only for training."""

    def __init__(self, treebank: Dataset, tokenizer: WordGraphTokenizer, config: WordGraphConfig, guided: bool) -> None:
        super().__init__(treebank, tokenizer, config)
        assert config.backbone is not None
        self.pieces, self.tags = load_pieces(config.backbone, config.backbone_revision), config.tag_names
        self.counts: Counter[tuple[int, int]] = Counter()  # of each piece and kind
        self.fused: dict[str, list[str]] = {}
        parts: dict[str, list[np.ndarray]] = {name: [] for name in ("pieces", "piece_counts", "hidden", "given")}
        sizes: list[int] = []
        for table in treebank.with_format("arrow").iter(1000):
            sentences, first = list(sentences_in(table)), len(sizes)
            columns = piece_columns(sentences, self.pieces, not tokenizer.keep_identifiers)
            batch = {
                name: each.tolist() for name, each in super().__getitem__(first + np.arange(len(sentences))).items()
            }
            columns["given"] = []
            for row, sentence in enumerate(sentences):
                pieces, counts, hidden = (columns[name][row] for name in ("pieces", "piece_counts", "hidden"))
                self._count(sentence, batch["tags"][row], pieces, counts, hidden)
                words, heads = (batch[name][row][: len(counts)] for name in ("input_ids", "heads"))
                given = (
                    draw_given(sentence.tokens, words, heads, counts, hidden, random.Random(first + row))
                    if guided
                    else None
                )
                columns["given"].append(given or [0] * len(counts))
            for name, rows in columns.items():
                parts[name].append(np.fromiter(chain.from_iterable(rows), np.int32 if name == "pieces" else np.int16))
            sizes += map(len, columns["pieces"])
        self.columns = {name: np.concatenate(arrays) for name, arrays in parts.items()}
        self.piece_starts, self.word_starts = np.cumsum([0, *sizes]), np.cumsum([0, *self.lengths])
        self.shards: list[np.ndarray] = []

    def _count(
        self, sentence: Sentence, tags: list[int], pieces: list[int], counts: list[int], hidden: list[int]
    ) -> None:
        for place, (start, count) in enumerate(zip(accumulate(counts, initial=0), counts, strict=False)):
            tail = tail_length(counts, place)
            if count and not any(hidden[place : place + tail + 1]):
                self.counts[pieces[start], tags[place]] += 1
                for piece in pieces[start + 1 : start + count]:
                    self.counts[piece, max(len(self.tags), 1)] += 1
                if tail:
                    form = self.pieces.text(tuple(pieces[start : start + count])).strip().lower()
                    words = [word.lower() for word in sentence.tokens[place : place + tail + 1]]
                    self.fused.setdefault(f"{form}\t{tags[place]}", words)

    def statistics(self, config: WordGraphConfig, word_classes: Tensor) -> Statistics:  # type: ignore[override]
        statistics = super().statistics(config, word_classes)
        rows = self.rows[:: max(len(self.rows) // SAMPLE, 1)]
        statistics.pieces = PieceStatistics(
            entries=torch.tensor([(*key, count) for key, count in sorted(self.counts.items())]),
            fused=self.fused,
            sample=[pieces[:48].tolist() for pieces in self._rows("pieces", rows)],
        )
        return statistics

    def __getitem__(self, rows: np.ndarray) -> Batch:
        batch = super().__getitem__(rows) | padded({name: self._rows(name, rows) for name in self.columns})
        if self.shards:
            states = [self.shards[row // SHARD][self._span(row)] for row in rows]
            batch["states"] = torch.from_numpy(np.concatenate(states))
        return batch

    def _rows(self, name: str, rows: np.ndarray) -> list[np.ndarray]:
        starts = self.piece_starts if name == "pieces" else self.word_starts
        return [self.columns[name][starts[row] : starts[row + 1]] for row in rows]

    def _span(self, row: int) -> slice:
        """Of a sentence's states in their shard: one for each piece, and one before."""
        start = self.piece_starts[row] - self.piece_starts[row - row % SHARD] + row % SHARD
        return slice(start, start + self.piece_starts[row + 1] - self.piece_starts[row] + 1)

    # The stored states.

    def prepare(self, model: SentenceModel, quiet: bool) -> None:
        """Computes the states that the cache lacks. Processes share the work, and a stopped run keeps what it did."""
        network: BackboneNetwork = model.network  # type: ignore[assignment]
        width = len(network.state_mean) + network.continuation + 2
        groups = np.split(np.arange(len(self.lengths)), range(SHARD, len(self.lengths), SHARD))
        paths = [self._path(rows, network) for rows in groups]
        missing = {path: rows for path, rows in zip(paths, groups, strict=True) if not _is_whole(path)}
        if missing:
            _check_disk(paths[0].parent, sum(self._span(rows[-1]).stop for rows in missing.values()) * width * 2)
        total = sum(map(len, missing.values()))
        with tqdm(
            desc="Reading with the backbone", total=total, unit=" sentences", disable=quiet or not total or None
        ) as bar:
            for timeout in (0, -1):  # first those that no other process is at
                for path, rows in list(missing.items()):
                    try:
                        with FileLock(path.with_suffix(".lock"), timeout):
                            bar.update(len(rows)) if _is_whole(path) else self._write(path, rows, width, network, bar)
                        del missing[path]
                    except Timeout:
                        continue
        self.shards = [np.load(path, mmap_mode="r") for path in paths]

    def _requests(self, rows: np.ndarray) -> tuple[list[str], list[list[int]]]:
        batch: dict[str, Any] = self[rows]
        trees = Trees(words=batch.pop("input_ids"), labels=batch.pop("label_ids"), **batch)
        golds = gold_trees(trees)
        return [prompt_for(gold.specification(self.pieces)) for gold in golds], [gold.pieces for gold in golds]

    def _path(self, rows: np.ndarray, network: BackboneNetwork) -> Path:
        """Named by all that the states depend on, since they are too dear to compute again for every release."""
        key = hashlib.sha256(
            repr((network.config.backbone_digest, len(network.state_mean), self._requests(rows))).encode()
        )
        key.update(network.piece_counts.piece_entries.cpu().numpy().tobytes())
        return Path(datasets.config.HF_DATASETS_CACHE, "wordgraph", "states", f"{key.hexdigest()[:32]}.npy")

    def _write(self, path: Path, rows: np.ndarray, width: int, network: BackboneNetwork, bar: tqdm) -> None:
        prompts, pieces = self._requests(rows)
        states, sizes = np.zeros((self._span(rows[-1]).stop, width), np.float16), np.array(list(map(len, pieces)))
        # Sentences with the usual prompt share its reading, and the others' prompts should be of like length.
        usual = Counter(prompts).most_common(1)[0][0]
        kinds = np.array([0 if prompt == usual else 1 + len(prompt) // 24 for prompt in prompts])
        for kind in np.unique(kinds):
            for group in by_length(np.flatnonzero(kinds == kind), sizes, 32):
                read = network.read([prompts[index] for index in group], [pieces[index] for index in group])
                for index, part in zip(group, read.half().cpu().split((sizes[group] + 1).tolist()), strict=True):
                    states[self._span(rows[index])] = part.numpy()
                bar.update(len(group))
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.save(file, states)


def _is_whole(path: Path) -> bool:
    try:
        np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):  # absent, or cut short
        return False
    return True


def _check_disk(folder: Path, size: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"the backbone's states need {size / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free; "
            "set HF_DATASETS_CACHE to a larger disk, or train on fewer sentences"
        )
    logger.info("The backbone's states will take %.1f GB in %s.", size / 1e9, folder)
