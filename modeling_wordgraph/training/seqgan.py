"""SeqGAN's adversarial stage: a policy gradient on the verdicts of a CNN."""

from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from modeling_wordgraph.models.baselines.left_to_right import LeftToRightModel
from modeling_wordgraph.nn.discriminator import Discriminator
from modeling_wordgraph.training.adversary import discriminator_terms, policy_loss, rollout_values, samples_of
from modeling_wordgraph.training.batches import Batch
from modeling_wordgraph.training.objective import Data, Objective, Share


class SeqGAN(Objective):
    """For the first `head_start` of the steps only the discriminator learns. The last weights are kept.

    The generator learns from the first `policy_rows` samples of each batch, since rollouts are the cost.
    """

    class Options(Objective.Options):
        head_start: Share = 0.5
        discriminator_rate: NonNegativeFloat = 3.0  # as a multiple of the learning rate
        discriminator_size: PositiveInt = 32
        filter_size: PositiveInt = 32
        rollouts: PositiveInt = 4
        policy_rows: PositiveInt = 16
        temperature: PositiveFloat = 1.0

    model_types = ("lstm",)
    checks = 5
    model: LeftToRightModel
    options: Options

    def __init__(self, model: LeftToRightModel, data: Data, **options: Any) -> None:
        super().__init__(model, data, **options)
        sizes = self.options.discriminator_size, self.options.filter_size
        self.discriminator = Discriminator(model.config.vocab_size, *sizes)

    def players(self) -> list[tuple[list[nn.Parameter], float]]:
        return [
            (list(self.model.parameters()), 1.0),
            (list(self.discriminator.parameters()), self.options.discriminator_rate),
        ]

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        fake = samples_of(self.model, len(batch["input_ids"]), self.options.temperature)
        figures = discriminator_terms(self.discriminator, batch["input_ids"], fake)
        generator_loss = figures["discriminator_loss"].new_zeros(())
        if progress >= self.options.head_start:
            words = fake[: self.options.policy_rows]
            values = rollout_values(
                self.model, self.discriminator, words, self.options.rollouts, self.options.temperature
            )
            generator_loss = policy_loss(self.model, words, values, self.options.temperature)
        return figures | {"loss": figures["discriminator_loss"] + generator_loss, "generator_loss": generator_loss}

    def rank(self, figures: dict[str, float]) -> float:
        return 0.0  # likelihood would always choose the weights from before the game
