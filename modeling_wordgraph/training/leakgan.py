"""LeakGAN's two stages. The discriminator learns throughout, since the manager reads its features."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.baselines.leakgan import LeakGANModel
from modeling_wordgraph.models.baselines.left_to_right import taken
from modeling_wordgraph.training.adversary import discriminator_terms, policy_loss, rollout_values, samples_of
from modeling_wordgraph.training.batches import Batch
from modeling_wordgraph.training.objective import Likelihood, Share

RESCALING = 12.0  # the slope of the sigmoid that turns ranks into rewards


class LeakStage(Likelihood):
    """What both stages share: the worker imitates real sentences, and the manager learns where their features go."""

    class Options(Likelihood.Options):
        discriminator_rate: NonNegativeFloat = 0.2  # as a multiple of the learning rate
        temperature: PositiveFloat = 1.0

    model_types = ("leakgan",)
    model: LeakGANModel
    options: Options

    def players(self) -> list[tuple[list[nn.Parameter], float]]:
        critic = list(self.model.discriminator.parameters())
        return [
            ([parameter for parameter in self.model.parameters() if parameter not in set(critic)], 1.0),
            (critic, self.options.discriminator_rate),
        ]

    def _imitation(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        words = self.inputs(batch, progress)["input_ids"]
        features, goals, _ = self.model.manage(functional.pad(words, (1, 0)))
        return {
            "worker_loss": self.model(words).loss,
            "manager_loss": -self._foresight(words, features, goals).sum(1).mean(),
        }

    def _foresight(self, words: Tensor, features: Tensor, goals: Tensor) -> Tensor:
        """cos(f_{t+c} - f_t, g_t), where the features stay put after the last word."""
        steps = torch.arange(features.shape[1], device=words.device)
        later = torch.minimum(steps + self.model.config.horizon_size, words.count_nonzero(1)[:, None])
        change = features.gather(1, later[..., None].expand_as(features)) - features
        return functional.cosine_similarity(change, goals, dim=-1) * taken(words)


class LeakLikelihood(LeakStage):
    """Imitation alone. The discriminator meets `fake_rows` samples of each batch, since sampling is the cost."""

    class Options(LeakStage.Options):
        fake_rows: PositiveInt = 16

    options: Options

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        real = batch["input_ids"][: self.options.fake_rows]
        figures = discriminator_terms(
            self.model.discriminator, real, samples_of(self.model, len(real), self.options.temperature)
        )
        return _summed(figures | self._imitation(batch, progress))


class LeakGAN(LeakStage):
    """The manager follows rescaled rollout values, and the worker its intrinsic reward weighted by them.

    Every so often (`interleave` of the steps) a step of likelihood takes their place. The last weights are kept.
    """

    class Options(LeakStage.Options):
        discriminator_rate: NonNegativeFloat = 1.0
        rollouts: PositiveInt = 4
        policy_rows: PositiveInt = 16
        interleave: Share = 0.25

    checks = 5
    options: Options

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        model, real = self.model, batch["input_ids"]
        fake = samples_of(model, len(real), self.options.temperature)
        figures = discriminator_terms(model.discriminator, real, fake)
        if torch.rand(()) < self.options.interleave:
            return _summed(figures | self._imitation(batch, progress))
        words = fake[: self.options.policy_rows]
        values = rescaled(
            rollout_values(model, model.discriminator, words, self.options.rollouts, self.options.temperature)
        )
        features, goals, _ = model.manage(functional.pad(words, (1, 0)))
        rewards = values * self._intrinsic_rewards(features, goals.detach())
        figures["worker_loss"] = policy_loss(model, words, rewards, self.options.temperature)
        figures["manager_loss"] = -(values * self._foresight(words, features, goals)).sum(1).mean()
        return _summed(figures)

    def _intrinsic_rewards(self, features: Tensor, goals: Tensor) -> Tensor:
        """For the word chosen at t: the mean over i < c of cos(f_{t+1} - f_{t-i}, g_{t-i})."""
        reached, horizon = torch.cat([features[:, 1:], features[:, -1:]], 1), self.model.config.horizon_size
        rewards = features.new_zeros(features.shape[:2])
        for back in range(min(horizon, steps := features.shape[1])):
            rewards[:, back:] += functional.cosine_similarity(
                reached[:, back:] - features[:, : steps - back], goals[:, : steps - back], dim=-1
            )
        return rewards / horizon

    def rank(self, figures: dict[str, float]) -> float:
        return 0.0  # likelihood would always choose the weights from before the game


def rescaled(values: Tensor) -> Tensor:
    """Bootstrapped rescaled activation: at each step, a row's reward depends only on its rank in the batch."""
    ranks = values.argsort(0, descending=True).argsort(0) + 1
    return torch.sigmoid(RESCALING * (0.5 - ranks / len(values)))


def _summed(figures: dict[str, Tensor]) -> dict[str, Tensor]:
    return figures | {"loss": figures["discriminator_loss"] + figures["worker_loss"] + figures["manager_loss"]}
