"""Teaches a backbone its corpus's style and how to follow a prompt of given words, through its adapter."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.encoding import pad
from modeling_wordgraph.models.wordgraph.backbone.network import BackboneNetwork
from modeling_wordgraph.nn.backbone import load_backbone
from modeling_wordgraph.nn.sampling import pick
from modeling_wordgraph.training.backbone_examples import BackboneExamples
from modeling_wordgraph.training.batches import Batch, Examples
from modeling_wordgraph.training.objective import Data, Objective

REQUEST_WEIGHT = 3.0  # a sentence with given words has more to teach, and is so much likelier to be chosen
PIECES_IN_A_PASS = 384  # each keeps about 2 MB for the backward pass of a small backbone
VALID_PIECES = 2000
ROWS = 8  # that are validated at once


class PromptedTexts(Examples):
    """Sentences after their prompts, as the backbone's pieces: as many of `examples` as fit in `budget` pieces."""

    def __init__(self, examples: BackboneExamples, budget: int) -> None:
        self.examples, prompts = examples, np.diff(examples.starts["prompts"])
        self.config = examples.config
        self.lengths, rows = prompts + np.diff(examples.starts["pieces"]), examples.rows
        weights = np.where(prompts[rows] > prompts.min(), REQUEST_WEIGHT, 1.0)
        rows = rows[np.argsort(np.random.default_rng(0).exponential(size=len(rows)) / weights)]
        self.rows = rows[: max(np.searchsorted(self.lengths[rows].cumsum(), budget), 1)]

    def __getitem__(self, rows: np.ndarray) -> Batch:
        """Neither a prompt nor the spelling of a hidden word is learned."""
        texts: list[np.ndarray] = []
        learned: list[np.ndarray] = []
        columns = (self.examples.column(name, rows) for name in ("prompts", "pieces", "piece_counts", "hidden"))
        for prompt, pieces, counts, hidden in zip(*columns, strict=True):
            is_hidden = np.maximum.reduceat(hidden, np.flatnonzero(counts))  # fused words share their pieces
            texts += prompt, pieces
            learned += np.zeros_like(prompt), np.repeat(1 - is_hidden, counts[counts > 0])
        lengths = self.lengths[rows]
        return {"pieces": pad(np.concatenate(texts), lengths), "learned": pad(np.concatenate(learned), lengths).bool()}

    def rows_in_a_pass(self, length: int) -> int:
        return max(PIECES_IN_A_PASS // length, 1)

    def prepare(self, model: SentenceModel, quiet: bool) -> None:
        self.examples.check_disk(model)  # now, and not only when this stage is over


class Adaptation(Objective):
    """Plain language modelling. A pass through the backbone is dear, so an epoch reads only so many `pieces`."""

    class Options(Objective.Options):
        pieces: PositiveInt = 60_000

    model_types = ("wordgraph",)
    options: Options

    def __init__(self, model: SentenceModel, data: Data, **options: Any) -> None:
        super().__init__(model, data, **options)
        if not isinstance(data.train, BackboneExamples) or not isinstance(data.valid, BackboneExamples):
            raise InputError("the objective adaptation needs a backbone")
        train, valid = PromptedTexts(data.train, self.options.pieces), PromptedTexts(data.valid, VALID_PIECES)
        self.data = replace(data, train=train, valid=valid)

    @property
    def network(self) -> BackboneNetwork:
        return self.model.network  # type: ignore[return-value]

    def players(self) -> list[tuple[list[nn.Parameter], float]]:
        return [([each for each in self.network.adapter.parameters() if each.numel()], 1.0)]

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        config, pieces, learned = self.model.config, batch["pieces"], batch["learned"][:, 1:]
        backbone = load_backbone(config.backbone, config.backbone_revision, pieces.device)
        pieces, learned = pieces[:, : backbone.limit], learned[:, : backbone.limit - 1]
        with self.network.adapter.attached(backbone.body), torch.autocast(pieces.device.type, enabled=False):
            states = backbone.body(pieces[:, :-1], use_cache=False).last_hidden_state
            return {"loss": -pick(backbone.logits(states[learned]), pieces[:, 1:][learned]).sum() / len(pieces)}

    def validate(self) -> dict[str, float]:
        batches = self.data.valid.batches(ROWS, self.model.device)
        total = sum(self(batch, 1.0)["loss"].item() * len(batch["pieces"]) for batch in batches)
        return {"text_loss": total / len(self.data.valid)}

    def rank(self, figures: dict[str, float]) -> float:
        return figures["text_loss"]
