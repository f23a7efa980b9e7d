"""What a new model takes from its training corpus by counting."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(kw_only=True)
class PieceStatistics:
    """How a backbone's tokenizer cuts the corpus."""

    entries: Tensor  # [entries, 3]: a piece, the tag of the word that it starts or else one past the last, and a count
    fused: dict[str, list[str]]  # a written form, a tab and a tag -> its words, where a piece reaches across them
    sample: list[list[int]]  # the pieces of a few sentences


@dataclass(kw_only=True)
class AnalysisStatistics:
    readings: Tensor  # [2, readings]: the place of an entry, ascending, and an analysis that it has
    reading_counts: Tensor  # a tag's unknown word has each of its analyses
    rules: dict[str, Tensor]  # the tables of `Rules`


@dataclass(kw_only=True)
class Statistics:
    entries: Tensor  # tag * vocabulary size + word, ascending; each tag has the unknown word too
    entry_counts: Tensor
    length_counts: Tensor  # sentences of each length, from 0 to the longest
    roles: Tensor  # [side, relation, tag]: how often the three occur together; format 1 says only whether they do
    word_classes: Tensor  # [words, 2], from `text.word_classes`
    openings: Tensor  # [patterns, words]: the entries that sentences start with, or 0 past their end
    opening_counts: Tensor
    pieces: PieceStatistics | None = None
    analyses: AnalysisStatistics | None = None
