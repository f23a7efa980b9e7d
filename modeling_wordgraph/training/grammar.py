"""GrammarGAN's two stages: a warm start by likelihood, and the adversarial game over tag sequences."""

import logging
import math
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.grammargan.modeling import GrammarGANModel, symbols_of
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.training.adversary import discriminator_terms
from modeling_wordgraph.training.batches import Batch
from modeling_wordgraph.training.objective import Data, Likelihood, Objective, Share

logger = logging.getLogger(__name__)

SAMPLES = 1000  # on which diversity is measured
MIN_DIVERSITY, MAX_LOSS = 0.9, 1.05  # as multiples of the figures at the start of the adversarial stage


class GrammarLikelihood(Likelihood):
    """The LSTM learns from every sentence, and the generator from those within its sequence length."""

    class Options(Likelihood.Options):
        words: bool = True  # if not, only the generator trains: enough to study tag sequences

    model_types = ("grammargan",)
    model: GrammarGANModel
    options: Options

    def __init__(self, model: GrammarGANModel, data: Data, **options: Any) -> None:
        super().__init__(model, data, **options)
        if not self.options.words:
            self.data = data.within(model.generator.limit)

    def players(self) -> list[tuple[list[nn.Parameter], float]]:
        writer = self.model.writer.parameters() if self.options.words else ()
        return [([*self.model.generator.parameters(), *writer], 1.0)]

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        words, symbols = self.inputs(batch, progress)["input_ids"], symbols_of(batch["input_ids"], batch["tags"])
        fits = (symbols > 0).sum(1) <= self.model.generator.limit
        tag_loss = -(self.model.generator(symbols)[0].sum(1) * fits).mean()
        word_loss = -self.model.writer(words, symbols).sum(1).mean() if self.options.words else tag_loss.new_zeros(())
        return {"loss": tag_loss + word_loss, "tag_loss": tag_loss, "word_loss": word_loss}

    def validate(self) -> dict[str, float]:
        return super().validate() if self.options.words else {"valid_loss": _held_out_tag_loss(self.model, self.data)}


class GrammarAdversarial(Objective):
    """The generator learns through a straight-through Gumbel-softmax, with the non-saturating loss.

    For the first `head_start` of the steps only the discriminator learns. Weights that have
    collapsed onto fewer sequences, or lost likelihood, are never kept; the latest of the others are.
    """

    class Options(Objective.Options):
        head_start: Share = 0.2
        discriminator_rate: NonNegativeFloat = 10.0  # as a multiple of the learning rate
        likelihood_weight: NonNegativeFloat = 0.1
        gumbel_temperature: PositiveFloat = 1.0

    model_types = ("grammargan",)
    checks = 5
    keeps_start = True
    model: GrammarGANModel
    options: Options
    start: Tensor  # diversity and held-out loss before the game

    def __init__(self, model: GrammarGANModel, data: Data, **options: Any) -> None:
        super().__init__(model, data.within(model.generator.limit), **options)
        self.all_data = data
        self.register_buffer("start", torch.zeros(2))

    def players(self) -> list[tuple[list[nn.Parameter], float]]:
        return [
            (list(self.model.generator.parameters()), 1.0),
            (list(self.model.discriminator.parameters()), self.options.discriminator_rate),
        ]

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        generator, discriminator = self.model.generator, self.model.discriminator
        real = symbols_of(batch["input_ids"], batch["tags"])
        fake = generator.relaxed((real > 0).sum(1), self.options.gumbel_temperature)
        figures = discriminator_terms(discriminator, real, fake.argmax(-1))
        fixed = {name: parameter.detach() for name, parameter in discriminator.named_parameters()}
        generator_loss = functional.softplus(-torch.func.functional_call(discriminator, fixed, fake)).mean()
        loss = figures["discriminator_loss"]
        if progress >= self.options.head_start:
            loss = loss + generator_loss - self.options.likelihood_weight * generator(real)[0].sum(1).mean()
        return figures | {"loss": loss, "generator_loss": generator_loss}

    def validate(self) -> dict[str, float]:
        generator = self.model.generator
        lengths = torch.multinomial(generator.length_counts.float(), SAMPLES, replacement=True)
        distinct = len(generator.draw(lengths, Sampler()).unique(dim=0)) / SAMPLES
        whole = Objective(self.model, self.all_data).validate()
        return whole | {"valid_tag_loss": _held_out_tag_loss(self.model, self.data), "distinct": distinct}

    def rank(self, figures: dict[str, float]) -> float:
        if not self.start.any():
            self.start.copy_(self.start.new_tensor([figures["distinct"], figures["valid_tag_loss"]]))
        distinct, loss = self.start.tolist()
        if figures["distinct"] >= MIN_DIVERSITY * distinct and figures["valid_tag_loss"] <= MAX_LOSS * loss:
            return 0.0
        logger.info("The generator has lost diversity or likelihood, so these weights are not kept.")
        return math.inf


def _held_out_tag_loss(model: GrammarGANModel, data: Data) -> float:
    batches = (symbols_of(batch["input_ids"], batch["tags"]) for batch in data.valid.batches(device=model.device))
    return -sum(model.generator(symbols)[0].sum().item() for symbols in batches) / len(data.valid)
