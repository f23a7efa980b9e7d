"""A plain softmax over the whole vocabulary: the word head of the paper's WordGraph and of its baselines."""

import torch
from torch import Tensor

from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.nn.word_head import WordSampler
from modeling_wordgraph.text.tokenizer import PAD, UNKNOWN

CPU_ROWS = 128  # logits for this many rows stay in the cache
GPU_LOGITS = 2**26


class WordSoftmax(Linear):
    """p(word | query) = softmax(W query + b). With `has_end`, PAD stands for the end of a sentence."""

    def __init__(self, size: int, vocab_size: int, has_end: bool) -> None:
        super().__init__(size, vocab_size)
        self.has_end = has_end

    @torch.no_grad()
    def set_statistics(self, statistics: Statistics) -> None:
        words = statistics.entries % len(self.bias)
        counts = torch.zeros_like(self.bias).index_add_(0, words, statistics.entry_counts.float())
        counts[PAD] = statistics.length_counts.sum() * self.has_end
        self.bias.copy_(counts.log1p())

    def log_probability(
        self, queries: Tensor, words: Tensor, tags: Tensor | None = None, temperature: float = 1.0
    ) -> Tensor:
        size = self._rows(queries)
        logits = (self(part) if temperature == 1 else self(part) / temperature for part in queries.split(size))
        return torch.cat([pick(part, chosen) for part, chosen in zip(logits, words.split(size), strict=True)])

    def sampler(self, sampler: Sampler) -> WordSampler:
        return lambda queries, tags, sharpness=None: self.sample(queries, sampler, sharpness=sharpness)

    @torch.no_grad()
    def sample(
        self, queries: Tensor, sampler: Sampler, may_end: Tensor | None = None, sharpness: Tensor | None = None
    ) -> Tensor:
        size, drawn = self._rows(queries), []
        for start in range(0, len(queries), size):
            rows = slice(start, start + size)
            logits = self(queries[rows])
            logits[:, UNKNOWN] = -torch.inf
            logits[:, PAD] = -torch.inf if may_end is None else logits[:, PAD].where(may_end[rows], -torch.inf)
            drawn.append(sampler(logits, None if sharpness is None else sharpness[rows]))
        return torch.cat(drawn)

    def _rows(self, queries: Tensor) -> int:
        return CPU_ROWS if queries.is_cpu else max(GPU_LOGITS // len(self.bias), 1)
