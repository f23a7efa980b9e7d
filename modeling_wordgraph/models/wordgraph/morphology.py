"""Morphology as a decision: after its tag, a node chooses one of that tag's analyses, and then a word that has it.

An analysis is embedded as the sum of its features, so a rare one shares what was learned of each.
"""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.lexicon import TagCounts
from modeling_wordgraph.nn.linear import linear
from modeling_wordgraph.nn.statistics import AnalysisStatistics
from modeling_wordgraph.nn.word_sets import WeightedSets, Within
from modeling_wordgraph.text.dictionary import Analysis
from modeling_wordgraph.text.tokenizer import UNKNOWN


class Inventory:
    """Numbers the parts of a model's analyses as they first occur, so that fine-tuning only adds numbers."""

    def __init__(self, config: SentenceConfig) -> None:
        analyses = [Analysis(*columns) for columns in config.analyses]
        self.features = [analysis.features for analysis in analyses]
        self.values = list(dict.fromkeys(pair for features in self.features for pair in features.items()))
        self.names = list(dict.fromkeys(name for name, _ in self.values))
        tags = {name: index for index, name in enumerate(config.tag_names)}
        self.tags = [tags.get(getattr(analysis, config.tag_set), -1) for analysis in analyses]
        # A kind is a tag with the names of its features: it tells a finite verb from a participle.
        kinds: dict[tuple[int, frozenset[str]], int] = {}
        keys = zip(self.tags, map(frozenset, self.features), strict=True)
        self.kinds, self.kind_count = [kinds.setdefault(key, len(kinds)) for key in keys], len(kinds)

    def has_value(self) -> Tensor:  # [analyses, values]
        return torch.tensor(
            [[features.get(name) == value for name, value in self.values] for features in self.features]
        )

    def has_name(self) -> Tensor:  # [values, names]
        return torch.tensor([[name == other for other in self.names] for name, _ in self.values])


class Morphology(nn.Module):
    """The weights of the decision, and the words that have each analysis."""

    members: Tensor  # [tags, slots]: each tag's analyses that have words, padded with 0
    is_member: Tensor
    values: Tensor  # [analyses, values]
    readings: Tensor  # [2, readings]: an entry of the lexicon, ascending, and an analysis that it has
    shares: Tensor  # the log of the share of the entry's uses that have the analysis
    commonest: Tensor  # each entry's analysis

    def __init__(self, config: SentenceConfig, sizes: Sequence[int]) -> None:
        """`sizes` are those of a node's features, of the query for an analysis, and of the state of its syntax."""
        super().__init__()
        self.inventory, self.sizes = Inventory(config), list(sizes)
        analyses, values = len(config.analyses), len(self.inventory.values)
        self.embedding = Table(values, sum(sizes), std=0.1)
        self.bias = nn.Parameter(torch.zeros(analyses))
        slots = len(config.tag_names), max(Counter(self.inventory.tags).values())
        self.register_buffer("members", torch.zeros(slots, dtype=torch.long))
        self.register_buffer("is_member", torch.zeros(slots, dtype=torch.bool))
        self.register_buffer("values", torch.zeros(analyses, values, dtype=torch.bool))
        self.register_buffer("readings", torch.zeros(2, config.reading_count, dtype=torch.long))
        self.register_buffer("shares", torch.zeros(config.reading_count))
        self.register_buffer("commonest", torch.zeros(sum(config.tag_sizes), dtype=torch.long))

    @torch.no_grad()
    def set_statistics(self, statistics: AnalysisStatistics) -> None:
        """Starts as the corpus's distribution of analyses."""
        (entries, analyses), counts = statistics.readings, statistics.reading_counts
        used = analyses.unique()
        for tag in range(len(self.members)):
            own = used[torch.tensor(self.inventory.tags)[used] == tag]
            self.members[tag, : len(own)], self.is_member[tag, : len(own)] = own, True
        self.values.copy_(self.inventory.has_value())
        self.readings.copy_(statistics.readings)
        self.shares.copy_((counts / entries.bincount(counts)[entries]).log())
        order = counts.argsort(descending=True, stable=True)
        first = self.commonest.new_zeros(len(self.commonest)).scatter_reduce_(
            0, entries[order], torch.arange(len(order)), "amin", include_self=False
        )
        self.commonest.copy_(analyses[order[first]])
        self.bias.copy_(analyses.bincount(counts, len(self.bias)).log1p())

    def known(self, analyses: Tensor | None, words: Tensor, tags: Tensor, lexicon: TagCounts) -> Tensor:
        """A word's commonest analysis stands in for one that is missing, or is not one of its tag's."""
        commonest = self.commonest[lexicon.find(words, tags)]
        return commonest if analyses is None else analyses.where(self._matches(analyses, tags).any(-1), commonest)

    def slots(self, analyses: Tensor, tags: Tensor) -> Tensor:
        return self._matches(analyses, tags).byte().argmax(-1)

    def _matches(self, analyses: Tensor, tags: Tensor) -> Tensor:
        return (self.members[tags] == analyses[..., None]) & self.is_member[tags]

    def of_words(self, words: Tensor, lexicon: TagCounts) -> Tensor:
        """[words, analyses]: those that each word has. The unknown word has them all."""
        distinct, places = words.unique(return_inverse=True)
        rows = words.new_full((lexicon.vocab_size,), len(distinct))
        rows[distinct] = torch.arange(len(distinct), device=words.device)
        has = self.values.new_zeros(len(distinct) + 1, len(self.bias))
        has[rows[self._words(lexicon)], self.readings[1]] = True
        has[rows[: UNKNOWN + 1]] = True
        return has.index_select(0, places)

    def of_lists(self, masks: Tensor, lexicon: TagCounts) -> Tensor:
        """[lists, analyses]: those that some word of each list has. Takes [lists, vocabulary]."""
        words = self._words(lexicon)
        listed = (masks[:, words] & (words != UNKNOWN)).float()
        return listed.new_zeros(len(masks), len(self.bias)).index_add_(1, self.readings[1], listed) > 0

    def _words(self, lexicon: TagCounts) -> Tensor:
        return lexicon.entries[self.readings[0]] % lexicon.vocab_size


class Analyses:
    """A `Morphology` laid out for one batch, with a row of each table for each analysis."""

    def __init__(self, morphology: Morphology) -> None:
        weight, (entries, analyses) = morphology.embedding.weight, morphology.readings
        tables = (morphology.values.to(weight.dtype) @ weight).split(morphology.sizes, 1)
        self.features, self.outputs, self.syntax = (table.contiguous() for table in tables)
        self.members, self.is_member = morphology.members, morphology.is_member
        self.bias, self.words = morphology.bias, WeightedSets(len(self.features), analyses, entries, morphology.shares)

    def logits(self, queries: Tensor, members: Tensor) -> Tensor:
        """A node chooses among the few `members` of its tag, by their slots."""
        return linear(queries, self.outputs, self.bias).gather(1, members)

    def words_of(self, analyses: Tensor) -> Within:
        return Within(self.words, analyses)
