"""A softmax over words, factored by tag: the word head of the causal WordGraph and of GrammarGAN."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from modeling_wordgraph.nn.devices import waiting_is_dear
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.linear import linear
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.nn.word_sets import OUTSIDE, Within, restricted
from modeling_wordgraph.text.tokenizer import UNKNOWN

EMBEDDING_STD = 0.05
OPEN_CLASS = 12  # a tag takes new words if the largest has at most so many times its words
DENSE_LOGITS = 2**24
MANY_ROWS = 64  # in a batch; from here on, the common tags' products go to oneDNN


class TagCounts(nn.Module):
    """How often the corpus has each word under each tag. Entries are (tag, word) pairs, sorted by tag."""

    entries: Tensor  # tag * vocabulary size + word, ascending; each tag has the unknown word too
    counts: Tensor

    def __init__(self, vocab_size: int, tag_sizes: Sequence[int]) -> None:
        super().__init__()
        self.vocab_size, self.tag_sizes = vocab_size, list(tag_sizes)
        self.register_buffer("entries", torch.zeros(sum(tag_sizes), dtype=torch.long))
        self.register_buffer("counts", torch.zeros(sum(tag_sizes), dtype=torch.long))

    def set_statistics(self, statistics: Statistics) -> None:
        self.entries.copy_(statistics.entries)
        self.counts.copy_(statistics.entry_counts)

    def find(self, words: Tensor, tags: Tensor) -> Tensor:
        """The entry of each word under its tag, or else that tag's entry for the unknown word."""
        keys = tags * self.vocab_size + words
        found = torch.searchsorted(self.entries, keys).clamp_max(len(self.entries) - 1)
        return torch.where(self.entries[found] == keys, found, self._starts(tags))

    def tag_counts(self, words: Tensor) -> Tensor:  # [...] -> [..., tags]
        """How often each word had each tag. An unknown word is like those seen once, under the tags with many words."""
        tags, sizes = torch.arange(len(self.tag_sizes), device=words.device), words.new_tensor(self.tag_sizes)
        once = torch.zeros_like(tags).index_add_(0, self.entries // self.vocab_size, (self.counts == 1).long())
        counts = self.counts[self.find(words[..., None], tags)]
        return torch.where(counts.any(-1, keepdim=True), counts, (once + 1) * (sizes * OPEN_CLASS >= sizes.max()))

    def _starts(self, tags: Tensor) -> Tensor:
        return torch.searchsorted(self.entries, tags * self.vocab_size)


class Lexicon(TagCounts):
    """p(word | tag) = softmax(query . embedding[word] + bias[tag, word]), over the words that had the tag.

    A tag's words are one slice of the entries, and a row pays only for its own tag's slice. Each slice starts with the
    unknown word, which takes the probability of unseen words in a likelihood and is never drawn.

    Scoring and drawing both take any number of `Within`, each of which keeps every row to a set of words.
    """

    def __init__(self, vocab_size: int, tag_sizes: Sequence[int], size: int) -> None:
        super().__init__(vocab_size, tag_sizes)
        self.embedding = Table(vocab_size, size, EMBEDDING_STD)
        self.bias = nn.Parameter(torch.zeros(sum(tag_sizes)))
        self.bounds = [0, *accumulate(tag_sizes)]

    @torch.no_grad()
    def set_statistics(self, statistics: Statistics) -> None:
        """Starts as the corpus's unigram distribution."""
        super().set_statistics(statistics)
        self.bias.copy_(statistics.entry_counts.log1p())

    def sampler(self, sampler: Sampler) -> LexiconSampler:
        return LexiconSampler(self, sampler)

    def table(self, entries: Tensor) -> Tensor:
        """The output vector of each entry."""
        return self.embedding.weight.index_select(0, entries % self.vocab_size)

    def log_probability(self, queries: Tensor, words: Tensor, tags: Tensor, *within: Within) -> Tensor:  # -> [rows]
        """A word outside its row's sets scores as the unknown word."""
        entries, starts, table = self.find(words, tags), self._starts(tags), self.table(self.entries)
        sets, chosen = [each.sets for each in within], [each.chosen for each in within]

        def scores(logits: Tensor, places: Tensor, unknown: Tensor) -> Tensor:
            if within:
                places = places.where(logits.detach().gather(1, places[:, None])[:, 0] > OUTSIDE / 2, unknown)
            return pick(logits, places)

        if self.goes_densely(queries):
            return scores(restricted(self.dense_logits(queries, tags, table), within, 0), entries, starts)
        order, groups = by_tag(tags, queries, entries - starts, *chosen)
        weights, biases, first = table.split(self.tag_sizes), self.bias.split(self.tag_sizes), tags.new_zeros(())
        parts = [
            scores(
                restricted(linear(group, weights[tag], biases[tag]), zip(sets, own, strict=True), self.bounds[tag]),
                places,
                first,
            )
            for tag, group, places, *own in groups
        ]
        return torch.cat(parts).index_select(0, order.argsort())

    def goes_densely(self, queries: Tensor) -> bool:
        """Dividing rows by tag takes one wait for the device, which only many logits are worth."""
        return waiting_is_dear(queries) and len(queries) * len(self.entries) <= DENSE_LOGITS

    def dense_logits(self, queries: Tensor, tags: Tensor, table: Tensor) -> Tensor:
        """Every entry at once, masked by tag."""
        other_tag = self.entries // self.vocab_size != tags[:, None]
        return linear(queries, table, self.bias).masked_fill(other_tag, -torch.inf)


class LexiconSampler:
    """Draws words for one batch. A tag's output vectors are looked up once, when it first comes up.

    The temperature divides the queries and the biases, which are far fewer than the logits.
    """

    def __init__(self, lexicon: Lexicon, sampler: Sampler) -> None:
        self.lexicon, self.sampler = lexicon, sampler
        folded = max(sampler.temperature, 0.1)  # any less could overflow half precision, and is left to `rest`
        self.scale, self.rest = 1 / folded, replace(sampler, temperature=sampler.temperature / folded)
        self.known: dict[int, tuple[Tensor, Tensor, Tensor]] = {}

    def __call__(self, queries: Tensor, tags: Tensor, sharpness: Tensor | None = None, *within: Within) -> Tensor:
        if self.lexicon.goes_densely(queries):
            return self.draw_densely(queries, tags, sharpness, *within)
        sets, chosen = [each.sets for each in within], [each.chosen for each in within]
        order, groups = by_tag(tags, queries * self.scale, *chosen, *(() if sharpness is None else (sharpness,)))
        drawn = []
        for tag, group, *columns in groups:
            own, sharper = zip(sets, columns, strict=False), columns[len(sets) :]
            words, weight, bias = self._known(tag, len(tags))
            logits = restricted(linear(group, weight, bias), own, self.lexicon.bounds[tag] + 1, self.scale)
            drawn.append(words.index_select(0, self.rest(logits, *sharper)))
        return torch.empty_like(tags).index_copy_(0, order, torch.cat(drawn))

    def draw_densely(self, queries: Tensor, tags: Tensor, sharpness: Tensor | None = None, *within: Within) -> Tensor:
        words, table = self._everything
        logits = self.lexicon.dense_logits(queries, tags, table).masked_fill(words == UNKNOWN, -torch.inf)
        return words[self.sampler(restricted(logits, within, 0), sharpness)]

    @cached_property
    def _everything(self) -> tuple[Tensor, Tensor]:
        return self.lexicon.entries % self.lexicon.vocab_size, self.lexicon.table(self.lexicon.entries)

    def _known(self, tag: int, rows: int) -> tuple[Tensor, Tensor, Tensor]:
        """The words, vectors and biases of a tag, without its unknown word."""
        if tag not in self.known:
            lexicon, span = self.lexicon, slice(self.lexicon.bounds[tag] + 1, self.lexicon.bounds[tag + 1])
            table = lexicon.table(entries := lexicon.entries[span])
            if rows >= MANY_ROWS:
                table = table.T.contiguous().T  # a layout that oneDNN need not copy at each step
            self.known[tag] = entries % lexicon.vocab_size, table, lexicon.bias[span] * self.scale
        return self.known[tag]


def by_tag(tags: Tensor, *columns: Tensor) -> tuple[Tensor, Iterator[tuple[Any, ...]]]:
    """The order that sorts rows by tag, and each tag that occurs with its rows of every column."""
    counts = {tag: count for tag, count in enumerate(tags.bincount().tolist()) if count}
    order, sizes = tags.argsort(), list(counts.values())
    return order, zip(counts, *(column.index_select(0, order).split(sizes) for column in columns), strict=True)
