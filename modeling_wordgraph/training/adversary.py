"""What the adversarial objectives share."""

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.models.baselines.left_to_right import LeftToRightModel, taken
from modeling_wordgraph.nn.discriminator import Discriminator
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.text.tokenizer import PAD


def discriminator_terms(discriminator: Discriminator, real: Tensor, fake: Tensor) -> dict[str, Tensor]:
    on_real, on_fake = discriminator(real), discriminator(fake)
    return {
        "discriminator_loss": functional.softplus(-on_real).mean() + functional.softplus(on_fake).mean(),
        "discriminator_accuracy": ((on_real > 0).float().mean() + (on_fake <= 0).float().mean()) / 2,
    }


def samples_of(model: LeftToRightModel, rows: int, temperature: float) -> Tensor:
    return model.complete(
        torch.zeros(rows, model.config.longest, dtype=torch.long, device=model.device), Sampler(temperature=temperature)
    )


@torch.no_grad()
def rollout_values(
    model: LeftToRightModel, discriminator: Discriminator, words: Tensor, rollouts: int, temperature: float
) -> Tensor:
    """[rows, words + 1]: Q of each word and of the end, as the mean verdict on Monte Carlo completions.

    Every prefix of every row is completed in one batch.
    """
    real = words != PAD
    rows, places = real.nonzero().repeat(rollouts, 1).T
    prefixes = words[rows] * (torch.arange(words.shape[1], device=words.device) <= places[:, None])
    finished = model.complete(prefixes, Sampler(temperature=temperature))
    verdicts = torch.cat([discriminator(part) for part in finished.split(256)]).float().sigmoid()
    values = discriminator(words).float().sigmoid()[:, None].repeat(1, words.shape[1] + 1)
    values[:, :-1][real] = verdicts.view(rollouts, -1).mean(0)
    return values


def policy_loss(model: LeftToRightModel, words: Tensor, rewards: Tensor, temperature: float) -> Tensor:
    """REINFORCE, with a reward for each word and for the end."""
    advantages = rewards - rewards[taken(words)].mean()  # a baseline lowers the variance
    return -(advantages * model.step_scores(words, temperature)).sum(1).mean()
