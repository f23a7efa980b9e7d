"""The configuration of WordGraph."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, ClassVar

import torch
from torch import Tensor

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.wordgraph.backbone.alignment import padded, piece_columns
from modeling_wordgraph.nn.adapter import adapted_sizes
from modeling_wordgraph.nn.backbone import load_backbone, load_pieces
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.syntax.sentence import Sentence


class WordGraphConfig(SentenceConfig):
    """`propagation` is "causal", the fast default, "broadcast", the paper's, or "backbone", on a language model."""

    model_type = "wordgraph"
    uses_tags: ClassVar[bool] = True
    uses_trees: ClassVar[bool] = True
    counted: ClassVar[frozenset[str]] = frozenset(
        {"backbone_digest", "backbone_size", "backbone_state_size", "adapted_sizes", "piece_entries", "fused_words"}
    )

    propagation: str = "causal"
    embedding_size: int = 128
    hidden_size: int = 160
    final_round: bool = False  # whether every word is picked again, greedily, once the tree is whole
    # Causal, and on a backbone.
    morphology: bool = True  # whether the model chooses each word's XPOS and FEATS
    message_size: int = 80
    dropout: float = 0.0
    # Causal only. A large corpus is better served by layers than by a second vector for each word.
    extra_layers: int = 0  # after the second round of messages, and as many again before the word
    word_table: bool = True  # whether a word sends a vector of its own, beside the one that predicts it
    # Broadcast only.
    update_function: str = "linear"  # equation 5: "linear" is fully connected, and "recurrent" a GRU
    upward_edges: bool = False  # whether dependents also send messages to their head
    max_children: int = 16
    # On a backbone only.
    backbone: str | None = None  # a Hub id or a folder
    backbone_revision: str | None = None  # a commit; by default the latest when training starts
    adapter_rank: int = 0  # of the update to the backbone's linear layers
    keyword_share: float = 0.3  # of the training sentences, those whose prompt gives some of their words
    keyword_counts: list[int] = field(default_factory=lambda: [1, 1, 1, 1, 2, 2, 3, 3, 3, 4, 5, 6])  # to draw from
    lemma_share: float = 0.4  # of those, the ones that give lemmas in place of forms
    backbone_digest: str | None = None
    backbone_size: int = 0
    backbone_state_size: int = 0
    adapted_sizes: list[int] = field(default_factory=lambda: [0, 0])
    piece_entries: int = 0
    fused_words: dict[str, list[str]] = field(default_factory=dict)

    @property
    def depth_first(self) -> bool:
        """The order of growth. The paper's is breadth first."""
        return self.propagation != "broadcast"

    @property
    def has_morphology(self) -> bool:
        return self.morphology and self.propagation != "broadcast"

    def rows_in_a_pass(self, length: int) -> int:
        """The paper's network keeps every node's state after every insertion, and a backbone's steps are wide."""
        cost = {"causal": 1, "broadcast": max(length // 8, 1), "backbone": 8}[self.propagation]
        return super().rows_in_a_pass(length * cost)

    def __post_init__(self, **kwargs: Any) -> None:
        self.require("propagation", "causal", "broadcast", "backbone")
        if (self.propagation == "backbone") != bool(self.backbone):
            raise InputError('a backbone goes with propagation = "backbone", as in the recipe wordgraph-backbone')
        if self.backbone and self.final_round:
            raise InputError("a model on a backbone has no final round")
        if min(self.keyword_counts, default=0) < 1:
            raise InputError("keyword_counts must list numbers of 1 or more")
        self.require("update_function", "linear", "recurrent")
        super().__post_init__(**kwargs)

    def fit(self, statistics: Statistics) -> None:
        super().fit(statistics)
        if self.backbone and statistics.pieces:
            backbone = load_backbone(self.backbone, self.backbone_revision, torch.device("cpu"))
            self.backbone_size, self.backbone_state_size = backbone.size, backbone.state_size
            self.backbone_digest, self.adapted_sizes = backbone.digest, list(adapted_sizes(backbone.body))
            self.piece_entries, self.fused_words = len(statistics.pieces.entries), statistics.pieces.fused

    def text_inputs(self, sentences: Sequence[Sentence], hide_identifiers: bool) -> dict[str, Tensor]:
        if not self.backbone:
            return {}
        return padded(piece_columns(sentences, load_pieces(self.backbone, self.backbone_revision), hide_identifiers))
