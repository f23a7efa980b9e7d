"""The first words of training sentences, indexed by their tags. GrammarGAN's paper calls them seed patterns."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.grammargan.configuration import GrammarGANConfig
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import PAD


class Openings(nn.Module):
    words: Tensor  # [patterns, words], sorted by key and then from the most frequent down
    keys: Tensor
    totals: Tensor  # how many sentences start with the patterns before each

    def __init__(self, config: GrammarGANConfig) -> None:
        super().__init__()
        self.length, self.vocab_size, self.base = config.seed_length, config.vocab_size, len(config.tag_sizes) + 1
        self.register_buffer("words", torch.zeros(config.seed_patterns, config.seed_length, dtype=torch.long))
        self.register_buffer("keys", torch.zeros(config.seed_patterns, dtype=torch.long))
        self.register_buffer("totals", torch.arange(config.seed_patterns + 1))

    def set_statistics(self, statistics: Statistics) -> None:
        order = statistics.opening_counts.argsort(descending=True, stable=True)
        words = statistics.openings % self.vocab_size
        keys = self._keys((statistics.openings // self.vocab_size + 1) * (words != PAD))
        order = order[keys[order].argsort(stable=True)]
        self.words.copy_(words[order])
        self.keys.copy_(keys[order])
        self.totals[1:] = statistics.opening_counts[order].cumsum(0)

    def _keys(self, symbols: Tensor) -> Tensor:
        keys = symbols.new_zeros(len(symbols))
        for column in functional.pad(symbols, (0, self.length))[:, : self.length].unbind(1):
            keys = keys * (2 * self.base + 1) + column  # an odd base stays a good hash if long patterns overflow
        return keys

    def draw(self, symbols: Tensor, greedy: bool) -> Tensor:
        """For each tag sequence, the start of a sentence with those first tags, or PAD if there is none."""
        if not len(self.keys):
            return symbols[:, :0]
        keys = self._keys(symbols)
        low, high = (self.totals[torch.searchsorted(self.keys, keys, right=right)] for right in (False, True))
        sentences = low if greedy else low + torch.randint_like(low, 2**62) % (high - low).clamp_min(1)
        patterns = (torch.searchsorted(self.totals, sentences, right=True) - 1).clamp_max(len(self.keys) - 1)
        return self.words[patterns] * (high > low)[:, None]
