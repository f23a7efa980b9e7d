"""The distribution of sentence lengths, from which a model draws one before it writes."""

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.nn.sampling import Sampler

FAR = 100.0  # nats for each word between a length and one that the corpus has


def length_log_probabilities(counts: Tensor, lengths: Tensor) -> Tensor:
    """Witten-Bell smoothing: each distinct length adds one sentence, from a geometric law with the corpus's mean."""
    total, distinct = counts.sum(), counts.count_nonzero()
    stop = (total + 1) / ((counts * torch.arange(len(counts), device=counts.device)).sum() + 2)
    backoff = distinct.log() + stop.log() + (lengths - 1) * (-stop).log1p()
    seen = functional.pad(counts, (0, 1))[lengths.clamp_max(len(counts))]
    return torch.logaddexp(seen.log(), backoff) - (total + distinct).log()


def draw_lengths(counts: Tensor, shortest: Tensor, longest: Tensor, greedy: bool) -> Tensor:
    """One of the corpus's lengths for each row, within its bounds, or else the nearest. Temperature leaves it alone."""
    lengths = torch.arange(max(len(counts), int(shortest.max()) + 1), device=counts.device)
    logits = (counts.log() - FAR * (lengths[:, None] - lengths[: len(counts)]).abs()).logsumexp(1)
    outside = (lengths < shortest[:, None]) | (lengths > longest[:, None])
    return Sampler(temperature=0.0 if greedy else 1.0)(logits.masked_fill(outside, -torch.inf))


def live_rows(lengths: Tensor) -> list[int]:
    """How many rows still take a word at each step. With the longest rows first, they are a slice."""
    return (len(lengths) - lengths.bincount().cumsum(0)).tolist()[:-1]
