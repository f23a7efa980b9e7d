"""Restricts each row of a batch to one of several sets of words, by adding a row of a table to its logits."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

# The log-weight of a word outside a set. It is finite, so that a row whose sets share no word still draws one.
OUTSIDE = -1e4


class WordSets:
    """Numbered sets of a lexicon's entries. The table for a span of entries, such as a tag's, is built on first use."""

    def __init__(self) -> None:
        self._tables: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}

    def log_weights(self, sets: Tensor, start: int, stop: int) -> Tensor:  # [rows] -> [rows, stop - start]
        if (start, stop) not in self._tables:
            self._tables[start, stop] = self._table(start, stop)
        rows, table = self._tables[start, stop]
        return table.index_select(0, rows.index_select(0, sets))

    def _table(self, start: int, stop: int) -> tuple[Tensor, Tensor]:
        """The row of each set, and the rows of log-weights."""
        raise NotImplementedError


class WordLists(WordSets):
    """Sets of words, under whatever tag."""

    def __init__(self, masks: Tensor, entries: Tensor) -> None:
        """Takes a mask [sets, vocabulary], and the lexicon's entries."""
        super().__init__()
        self.masks, self.words = masks, entries % masks.shape[1]

    def _table(self, start: int, stop: int) -> tuple[Tensor, Tensor]:
        inside = self.masks[:, self.words[start:stop]]
        return torch.arange(len(inside), device=inside.device), torch.where(inside, 0.0, OUTSIDE)


class WeightedSets(WordSets):
    """Many small sets, such as the words of each analysis. A table has rows only for those in its span."""

    def __init__(self, count: int, sets: Tensor, entries: Tensor, log_weights: Tensor) -> None:
        """The three tensors have one value for each member of a set, and are sorted by entry."""
        super().__init__()
        self.count, self.sets, self.entries, self.weights = count, sets, entries, log_weights

    def _table(self, start: int, stop: int) -> tuple[Tensor, Tensor]:
        members = slice(*torch.searchsorted(self.entries, self.entries.new_tensor([start, stop])).tolist())
        sets = self.sets[members]
        present = sets.new_zeros(self.count).index_fill_(0, sets, 1)
        rows = present.cumsum(0) * present  # the others share row 0
        table = self.weights.new_full((int(present.sum()) + 1, stop - start), OUTSIDE)
        return rows, table.index_put_((rows[sets], self.entries[members] - start), self.weights[members])


class Within(NamedTuple):
    sets: WordSets
    chosen: Tensor  # [rows]: the number of each row's set


def restricted(logits: Tensor, within: Iterable[tuple[WordSets, Tensor]], start: int, scale: float = 1.0) -> Tensor:
    """Takes the logits of the entries from `start` on. `scale` is the inverse of a temperature that they hold."""
    for sets, chosen in within:
        weights = sets.log_weights(chosen, start, start + logits.shape[1]).to(logits.dtype)
        logits = weights.mul_(scale).add_(logits) if scale > 1 else weights.add_(logits)
    return logits
