"""What a corpus says of each word: its lemmas and its analyses, and how often it has each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from modeling_wordgraph.syntax.sentence import EMPTY, Sentence


class Analysis(NamedTuple):
    """Three columns of CoNLL-U."""

    upos: str = EMPTY
    xpos: str = EMPTY
    feats: str = EMPTY

    @property
    def features(self) -> dict[str, str]:
        """FEATS by name, with the two tags as "UPOS" and "XPOS". An empty column adds nothing."""
        pairs = [("UPOS", self.upos), ("XPOS", self.xpos)]
        pairs += [pair.partition("=")[::2] for pair in self.feats.split("|")]
        return {name: value for name, value in pairs if EMPTY not in (name, value)}

    def includes(self, other: Analysis) -> bool:
        return self.features.items() >= other.features.items()

    def contradicts(self, other: Analysis) -> bool:
        own = self.features
        return any(own.get(name, value) != value for name, value in other.features.items())

    def closest(self, candidates: Iterable[Analysis]) -> Analysis:
        """Itself, or else the first of those that contradict it least and share most with it."""
        own = self.features

        def distance(other: Analysis) -> tuple[bool, int, int]:
            same = [own[name] == value for name, value in other.features.items() if name in own]
            return other != self, same.count(False), -same.count(True)

        return min(candidates, key=distance, default=self)


def analyses_of(sentence: Sentence) -> list[Analysis]:
    return list(map(Analysis, sentence.upos, sentence.xpos, sentence.feats, strict=True))


class Reading(NamedTuple):
    word: int  # the id of a token
    lemma: str
    analysis: Analysis
    frequency: int  # 1 in a vocabulary of format 1, which has only the commonest reading of each word and tag


class Dictionary:
    """Lists are in the corpus's order: common words first, and each word's common readings first."""

    def __init__(self, rows: Sequence[Sequence[Any]], tag_set: str) -> None:
        """Takes the `readings` of a vocabulary."""
        self.tag_set = tag_set
        self.readings = [Reading(row[0], row[1], Analysis(*row[2:5]), row[5] if row[5:] else 1) for row in rows]
        self._closest: dict[tuple[int, Analysis], Analysis] = {}

    def of_word(self, word: int, tag: str | None = None) -> list[Reading]:
        return [each for each in self._by_word.get(word, ()) if tag in (None, self.tag(each.analysis))]

    def of_lemma(self, lemma: str) -> list[Reading]:
        """In any casing."""
        return self._by_lemma.get(lemma.casefold(), [])

    def of_analysis(self, analysis: Analysis) -> list[Reading]:
        return self._by_analysis.get(analysis, [])

    @property
    def analyses(self) -> list[Analysis]:
        return list(self._by_analysis)

    def tag(self, analysis: Analysis) -> str:
        return getattr(analysis, self.tag_set)

    def closest(self, word: int, analysis: Analysis) -> Analysis:
        """Of the word's own analyses under the same tag, the nearest. If it has none, then of all the tag's."""
        if (word, analysis) not in self._closest:
            tag = self.tag(analysis)
            own = [each.analysis for each in self.of_word(word, tag)]
            self._closest[word, analysis] = analysis.closest(own or self._by_tag.get(tag, ()))
        return self._closest[word, analysis]

    @cached_property
    def _by_word(self) -> dict[int, list[Reading]]:
        return _grouped(self.readings, lambda each: each.word)

    @cached_property
    def _by_lemma(self) -> dict[str, list[Reading]]:
        return _grouped((each for each in self.readings if each.lemma != EMPTY), lambda each: each.lemma.casefold())

    @cached_property
    def _by_analysis(self) -> dict[Analysis, list[Reading]]:
        return _grouped(self.readings, lambda each: each.analysis)

    @cached_property
    def _by_tag(self) -> dict[str, list[Analysis]]:
        """Those with the most words first, since a new word is likeliest to have one of them."""
        return _grouped(sorted(self.analyses, key=lambda each: -len(self.of_analysis(each))), self.tag)


def _grouped(items: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
