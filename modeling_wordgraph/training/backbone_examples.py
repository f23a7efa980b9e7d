"""A treebank as a backbone reads it: each word's pieces, the words that are given, and the prompt that gives them."""

import random
from collections import Counter, defaultdict
from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor

from modeling_wordgraph.corpus.treebank import sentences_in
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.wordgraph.backbone.alignment import padded, piece_columns, tail_length
from modeling_wordgraph.models.wordgraph.backbone.network import gold_trees
from modeling_wordgraph.models.wordgraph.backbone.prompts import prompt_for
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.network import Trees
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.nn.backbone import load_pieces
from modeling_wordgraph.nn.statistics import PieceStatistics, Statistics
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.training.backbone_requests import draw_request
from modeling_wordgraph.training.batches import Batch, Examples
from modeling_wordgraph.training.stored_states import StoredStates, Texts

SAMPLE = 64  # sentences on which the states' scale is measured


class BackboneExamples(Examples):
    """A sentence's given words are in its prompt, and so in its states. They are drawn once, and only for training."""

    def __init__(self, treebank: Dataset, tokenizer: WordGraphTokenizer, config: WordGraphConfig, guided: bool) -> None:
        super().__init__(treebank, tokenizer, config)
        assert config.backbone is not None
        self.pieces, self.tags = load_pieces(config.backbone, config.backbone_revision), config.tag_names
        self.counts: Counter[tuple[int, int]] = Counter()  # of each piece and kind
        self.fused: dict[str, list[str]] = {}
        parts: dict[str, list[np.ndarray]] = defaultdict(list)
        sizes: dict[str, list[int]] = defaultdict(list)
        for table in treebank.with_format("arrow").iter(1000):
            sentences, first = list(sentences_in(table)), len(sizes["pieces"])
            columns = piece_columns(sentences, self.pieces, not tokenizer.keep_identifiers)
            batch: dict[str, Any] = super().__getitem__(first + np.arange(len(sentences))) | padded(columns)
            columns |= {"given": [], "prompts": []}
            trees = gold_trees(Trees(words=batch.pop("input_ids"), labels=batch.pop("label_ids"), **batch))
            for row, (sentence, tree) in enumerate(zip(sentences, trees, strict=True), first):
                self._count(sentence, tree.tags, tree.pieces, tree.piece_counts, tree.hidden)
                draws = random.Random(row)
                request = draw_request(tree, sentence, self.pieces, config, draws) if guided else Specification()
                columns["given"].append(tree.given)
                columns["prompts"].append(list(prompt_for(request, self.pieces)))
            for name, rows in columns.items():
                kind = np.int32 if name in ("pieces", "prompts") else np.int16
                parts[name].append(np.fromiter(chain.from_iterable(rows), kind))
                sizes[name] += map(len, rows)
        self.columns = {name: np.concatenate(arrays) for name, arrays in parts.items()}
        self.starts = {name: np.cumsum([0, *each]) for name, each in sizes.items()}
        self.states: StoredStates | None = None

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
            sample=[pieces[:48].tolist() for pieces in self.column("pieces", rows)],
        )
        return statistics

    def __getitem__(self, rows: np.ndarray) -> Batch:
        names = ("pieces", "piece_counts", "hidden", "given")
        batch = super().__getitem__(rows) | padded({name: self.column(name, rows) for name in names})
        return batch | ({"states": self.states[rows]} if self.states else {})

    def column(self, name: str, rows: np.ndarray) -> list[np.ndarray]:
        starts = self.starts[name]
        return [self.columns[name][starts[row] : starts[row + 1]] for row in rows]

    def check_disk(self, model: SentenceModel) -> None:
        self._stored(model).check_disk()

    def prepare(self, model: SentenceModel, quiet: bool) -> None:
        self.states = self._stored(model)
        self.states.compute(quiet)

    def _stored(self, model: SentenceModel) -> StoredStates:
        def texts(rows: np.ndarray) -> Texts:
            prompts, pieces = ([each.tolist() for each in self.column(name, rows)] for name in ("prompts", "pieces"))
            return list(map(tuple, prompts)), pieces

        return StoredStates(model.network, np.diff(self.starts["pieces"]), texts)  # type: ignore[arg-type]
