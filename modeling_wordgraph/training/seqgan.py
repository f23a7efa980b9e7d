"""SeqGAN's adversarial stage: a policy gradient on the verdicts of a CNN."""

from torch import Tensor, nn

from modeling_wordgraph.models.baselines.left_to_right import LeftToRightModel
from modeling_wordgraph.nn.discriminator import Discriminator
from modeling_wordgraph.training.adversary import discriminator_terms, policy_loss, rollout_values, samples_of
from modeling_wordgraph.training.batches import Batch
from modeling_wordgraph.training.objective import Data, Objective


class SeqGAN(Objective):
    """For the first `head_start` of the steps only the discriminator learns. The last weights are kept.

    The generator learns from the first `policy_rows` samples of each batch, since rollouts are the cost.
    """

    model_types = ("lstm",)
    checks = 5
    model: LeftToRightModel

    def __init__(
        self,
        model: LeftToRightModel,
        data: Data,
        *,
        head_start: float = 0.5,
        discriminator_rate: float = 3.0,
        discriminator_size: int = 32,
        filter_size: int = 32,
        rollouts: int = 4,
        policy_rows: int = 16,
        temperature: float = 1.0,
    ) -> None:
        super().__init__(model, data)
        self.discriminator = Discriminator(model.config.vocab_size, discriminator_size, filter_size)
        self.head_start, self.discriminator_rate, self.temperature = head_start, discriminator_rate, temperature
        self.rollouts, self.policy_rows = rollouts, policy_rows

    def players(self) -> list[tuple[list[nn.Parameter], float]]:
        return [(list(self.model.parameters()), 1.0), (list(self.discriminator.parameters()), self.discriminator_rate)]

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        fake = samples_of(self.model, len(batch["input_ids"]), self.temperature)
        figures = discriminator_terms(self.discriminator, batch["input_ids"], fake)
        generator_loss = figures["discriminator_loss"].new_zeros(())
        if progress >= self.head_start:
            words = fake[: self.policy_rows]
            values = rollout_values(self.model, self.discriminator, words, self.rollouts, self.temperature)
            generator_loss = policy_loss(self.model, words, values, self.temperature)
        return figures | {"loss": figures["discriminator_loss"] + generator_loss, "generator_loss": generator_loss}

    def rank(self, figures: dict[str, float]) -> float:
        return 0.0  # likelihood would always choose the weights from before the game
