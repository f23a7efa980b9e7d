"""A plain softmax over the whole vocabulary, for the paper's WordGraph and its baselines."""

import torch
from torch import Tensor

from modeling_wordgraph.models.configuration import Statistics
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.text.tokenizer import PAD, UNKNOWN

CPU_ROWS = 128  # logits for this many rows stay in the cache


class WordSoftmax(Linear):
    """p(w | h) = softmax(W h + b). PAD doubles as the end of a sentence, and the unknown word is never drawn."""

    @torch.no_grad()
    def set_statistics(self, statistics: Statistics, has_end: bool) -> None:
        """Starts as the corpus's unigram distribution."""
        counts = torch.zeros_like(self.bias).index_add_(
            0, statistics.entries % len(self.bias), statistics.entry_counts.float()
        )
        counts[PAD] = statistics.length_counts.sum() * has_end
        self.bias.copy_(counts.log1p())

    def log_probability(self, hidden: Tensor, words: Tensor, temperature: float = 1.0) -> Tensor:  # -> [rows]
        size = CPU_ROWS if hidden.is_cpu else len(words)
        logits = (self(part) if temperature == 1 else self(part) / temperature for part in hidden.split(size))
        return torch.cat([pick(part, chosen) for part, chosen in zip(logits, words.split(size), strict=True)])

    def sample(self, hidden: Tensor, sampler: Sampler, may_end: Tensor | None = None) -> Tensor:  # -> [rows]
        size = CPU_ROWS if hidden.is_cpu else len(hidden)
        endings = (hidden.new_zeros(len(hidden), dtype=torch.bool) if may_end is None else may_end).split(size)
        drawn = []
        for part, ending in zip(hidden.split(size), endings, strict=True):
            logits = self(part)
            logits[:, UNKNOWN] = -torch.inf
            logits[:, PAD].masked_fill_(~ending, -torch.inf)
            drawn.append(sampler(logits))
        return torch.cat(drawn)
