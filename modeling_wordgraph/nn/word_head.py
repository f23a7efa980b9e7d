"""The last layer of every model: from a query vector to a word."""

from typing import Protocol

from torch import Tensor

from modeling_wordgraph.nn.sampling import Sampler


class WordSampler(Protocol):
    def __call__(self, queries: Tensor, tags: Tensor, sharpness: Tensor | None = None) -> Tensor:
        """A word for each row, and never the unknown word. `sharpness` [rows, 1] multiplies each row's logits."""


class WordHead(Protocol):
    """p(word | query, tag). Queries are [rows, size], and words and tags [rows]. A head may ignore the tag."""

    def log_probability(self, queries: Tensor, words: Tensor, tags: Tensor) -> Tensor: ...

    def sampler(self, sampler: Sampler) -> WordSampler:
        """Draws words for one batch of sentences, and may keep what it has looked up until that ends."""
