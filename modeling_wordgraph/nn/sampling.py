"""One draw per row of logits, shared by every model's decoder."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """A temperature of 0 takes the most likely choice. The filters act as they do in transformers."""

    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0

    @property
    def greedy(self) -> bool:
        return self.temperature == 0 or self.top_k == 1 or self.top_p == 0

    def __call__(self, logits: Tensor, sharpness: Tensor | None = None) -> Tensor:
        """[rows, choices] -> [rows]. `sharpness` [rows, 1] divides the temperature row by row."""
        if self.greedy:
            return logits.argmax(-1)
        weights = self.weights(logits.float() if sharpness is None else logits.float() * sharpness)
        if weights.is_cuda:  # a parallel scan is not exactly monotonic, and could land on a weight of 0
            return (weights / torch.empty_like(weights).exponential_()).argmax(-1)
        # Inverting the distribution function is several times faster than torch.multinomial.
        cumulative = weights.cumsum_(-1)
        total = cumulative[:, -1:]
        return torch.searchsorted(cumulative, torch.rand_like(total).mul_(total), right=True)[:, 0]

    def weights(self, logits: Tensor) -> Tensor:
        """Proportional to the probability of drawing each choice."""
        if 0 < self.top_k < logits.shape[-1]:
            logits = logits.masked_fill(logits < logits.topk(self.top_k).values[:, -1:], -torch.inf)
        weights = (logits if self.temperature == 1 else logits * (1 / max(self.temperature, 1e-6))).softmax(-1)
        if self.top_p < 1:
            ranked = weights.sort(descending=True).values
            kept = (ranked.cumsum(-1) - ranked < self.top_p).sum(-1, keepdim=True)
            weights = weights.masked_fill_(weights < ranked.gather(-1, kept - 1), 0)
        if self.min_p > 0:
            weights = weights.masked_fill_(weights < self.min_p * weights.amax(-1, keepdim=True), 0)
        return weights


def pick(logits: Tensor, choices: Tensor) -> Tensor:
    """The log-probability of one choice per row."""
    return -torch.nn.functional.cross_entropy(logits.float(), choices, reduction="none")
