"""GrammarGAN's generator, which turns noise into tags. Its symbols are tag ids plus 1, padded with 0."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.grammargan.configuration import GrammarGANConfig
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.lengths import length_log_probabilities
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.sampling import pick


class TagGenerator(nn.Module):
    """The noise is a length, and a Gumbel vector for each place. An LSTM counts down to the end."""

    length_counts: Tensor

    def __init__(self, config: GrammarGANConfig) -> None:
        super().__init__()
        self.limit, size = min(config.sequence_length, config.longest), 2 * config.tag_embedding_size
        self.symbols, self.countdown = Table(len(config.tag_sizes) + 1, size), Table(self.limit, size)
        self.lstm = nn.LSTM(size, config.generator_size, batch_first=True)
        self.output = Linear(config.generator_size, len(config.tag_sizes))
        self.register_buffer("length_counts", torch.ones(self.limit + 1, dtype=torch.long))

    def _advance(
        self, previous: Tensor, remaining: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        hidden, state = self.lstm(self.symbols(previous) + self.countdown(remaining.clamp(0, self.limit - 1)), state)
        return self.output(hidden), state

    def logits(self, symbols: Tensor) -> Tensor:
        """[rows, places, tags], for each place of finished sequences."""
        remaining = (symbols > 0).sum(1, keepdim=True) - 1 - torch.arange(symbols.shape[1], device=symbols.device)
        return self._advance(functional.pad(symbols[:, :-1], (1, 0)), remaining)[0]

    def forward(self, symbols: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of each tag, and of each row's length."""
        scores = pick(self.logits(symbols).flatten(0, 1), (symbols - 1).clamp_min(0).flatten()).view_as(symbols)
        return scores * (symbols > 0), length_log_probabilities(self.length_counts, (symbols > 0).sum(1))

    @torch.no_grad()
    def draw(self, lengths: Tensor, choose: Callable[[Tensor], Tensor]) -> Tensor:
        """One sequence of each length. `choose` takes the logits of each place in turn."""
        columns, state = [torch.zeros_like(lengths)], None
        for place in range(int(lengths.max())):
            logits, state = self._advance(columns[-1][:, None], lengths[:, None] - 1 - place, state)
            columns.append((choose(logits[:, 0]) + 1) * (place < lengths))
        return torch.stack(columns[1:], 1)

    def relaxed(self, lengths: Tensor, temperature: float) -> Tensor:
        """A draw as one-hot rows, with the gradient of a Gumbel-softmax (straight-through)."""
        shape = (len(lengths), int(lengths.max()), self.output.out_features)
        noise = -torch.empty(shape, device=lengths.device).exponential_().clamp_min(1e-20).log()
        places = iter(noise.unbind(1))
        symbols = self.draw(lengths, lambda logits: (logits + next(places)).argmax(-1))
        soft = (
            functional.pad(((self.logits(symbols) + noise) / temperature).softmax(-1), (1, 0))
            * (symbols > 0)[..., None]
        )
        return functional.one_hot(symbols, shape[-1] + 1) + (soft - soft.detach())
