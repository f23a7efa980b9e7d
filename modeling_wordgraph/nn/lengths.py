"""The distribution of sentence lengths, from which the causal WordGraph draws before it grows."""

import torch
from torch import Tensor

from modeling_wordgraph.nn.sampling import Sampler

FALL = 8.0  # nats for each word between a length and one that the corpus has


def length_log_probabilities(counts: Tensor, longest: int) -> Tensor:
    """[longest + 1]. Every length is possible, but unseen ones barely: a range without any takes its nearest end."""
    seen = torch.arange(len(counts), device=counts.device)
    lengths = torch.arange(max(longest + 1, len(counts) + 3), device=counts.device)
    weights = (counts.float().log() - FALL * (lengths[:, None] - seen).abs()).logsumexp(1)
    return weights.masked_fill(lengths == 0, -torch.inf).log_softmax(0)[: longest + 1]


def draw_lengths(counts: Tensor, shortest: Tensor, longest: Tensor, greedy: bool) -> Tensor:
    """One length a row, within its bounds. Temperature and filters leave it alone."""
    weights = length_log_probabilities(counts, max(len(counts) - 1, int(shortest.max())))
    lengths = torch.arange(len(weights), device=counts.device)
    outside = (lengths < shortest[:, None]) | (lengths > longest[:, None])
    return Sampler(0.0 if greedy else 1.0)(weights.masked_fill(outside, -torch.inf))


def live_rows(lengths: Tensor) -> list[int]:
    """How many rows still take a word at each step. With the longest rows first, they are a slice."""
    return (len(lengths) - lengths.bincount().cumsum(0)).tolist()[:-1]
