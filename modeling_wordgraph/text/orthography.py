"""Learns how a corpus writes its words down: where spaces fall, and what contracts."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.spelling import Spelling, spacing_keys

Words = tuple[str, ...]
Gaps = Counter[tuple[str, str, bool]]  # left word, right word, whether a space parts them


def gaps(sentence: Sentence) -> Iterator[tuple[str, str, bool]]:
    words, spaces = list(map(str.lower, sentence.tokens)), sentence.spaces
    keys = spacing_keys(words)
    found = zip(keys, keys[1:], spaces, strict=False)
    # "du" says nothing of how "de" and "le" are spaced, but "don't" does of "do" and "n't".
    respelled = {
        place
        for multiword in sentence.multiwords
        if multiword["form"].lower() != "".join(words[multiword["start"] : multiword["end"]])
        for place in range(multiword["start"], multiword["end"] - 1)
    }
    return (gap for place, gap in enumerate(found) if place not in respelled) if respelled else found


def learn_spacing(counts: Gaps) -> Spelling:
    """Fits a logistic regression with one weight for each side of each word.

    The fit decides which of two touching words is the cause: the comma in "good,", the article in "l'homme".
    """
    if not counts:
        return Spelling()
    lefts, rights, spaced = zip(*counts, strict=True)
    touching, seen = ~np.array(spaced), np.fromiter(counts.values(), float)
    glue = float(np.log((seen[touching].sum() + 1) / (seen[~touching].sum() + 1)))
    sides = [_Side(lefts, edge=-1), _Side(rights, edge=0)]
    score = np.full(len(seen), glue)
    for _ in range(20):
        for side in sides:
            score += side.improve(1 / (1 + np.exp(-score)), touching, seen)
    spelling = Spelling(glue=round(glue, 2), glue_after=sides[0].notable(), glue_before=sides[1].notable())

    wrong = (np.array(spelling.scores(zip(lefts, rights, strict=True))) > 0) != touching
    for index in np.flatnonzero(wrong & (seen > 1)):
        left, right = lefts[index], rights[index]
        odds = math.log((counts[left, right, False] + 0.5) / (counts[left, right, True] + 0.5))
        if abs(odds) > 1 and (odds > 0) == touching[index]:
            spelling.exceptions.setdefault(left, {})[right] = round(odds, 1)
    return spelling


class _Side:
    """The weights for one side of a gap."""

    def __init__(self, words: Words, edge: int) -> None:
        ids: dict[str, int] = {}
        self.ids = np.array([ids.setdefault(word, len(ids)) for word in words])
        self.words = list(ids)
        self.weights = np.zeros(len(ids))
        # One sighting is enough to believe that "lorsqu'" leans on the next word, but not that "film" does.
        self.caution = np.array([1.0 if word.partition("\t")[0][edge].isalnum() else 0.03 for word in ids])

    def improve(self, probability: np.ndarray, touching: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Takes one bounded Newton step, and returns the change in each gap's score."""
        slope = np.bincount(self.ids, seen * (touching - probability)) - self.caution * self.weights
        curvature = np.bincount(self.ids, seen * probability * (1 - probability)) + self.caution
        step = np.clip(slope / curvature, -1.5, 1.5)
        self.weights += step
        return step[self.ids]

    def notable(self) -> dict[str, float]:
        weights = zip(self.words, self.weights.round(1).tolist(), strict=True)
        return {word: weight for word, weight in weights if abs(weight) >= 0.5}


@dataclass
class Contractions:
    """The multiword tokens of a corpus."""

    forms: defaultdict[Words, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    members: set[tuple[str, str]] = field(default_factory=set)  # each word and tag seen inside one

    def add(self, sentence: Sentence, tags: list[str]) -> None:
        for multiword in sentence.multiwords:
            span = slice(multiword["start"], multiword["end"])
            words = tuple(map(str.lower, sentence.tokens[span]))
            self.forms[words][multiword["form"].lower()] += 1
            self.members.update(zip(words, tags[span], strict=True))

    def learn(self, sentences: Iterable[Sentence], tag_set: str) -> tuple[list[list[str]], set[tuple[str, str]]]:
        """Returns the word sequences that usually contract, and the tagged words that block them."""
        if not self.forms:
            return [], set()
        apart = Counter(self._written_apart(sentences, tag_set))
        outsiders: Counter[tuple[str, str]] = Counter()
        for (words, tags), count in apart.items():
            if "".join(words) not in self.forms[words]:
                outsiders.update(dict.fromkeys(set(zip(words, tags, strict=True)) - self.members, count))
        blockers = {word for word, count in outsiders.items() if count > 1}

        against: Counter[Words] = Counter()
        for (words, tags), count in apart.items():
            against[words] += count * blockers.isdisjoint(zip(words, tags, strict=True))
        usual = [(forms, words) for words, forms in self.forms.items() if forms.total() > against[words]]
        return [[forms.most_common(1)[0][0], *words] for forms, words in usual], blockers

    def clitics(self, frequency: Counter[str]) -> list[str]:
        """The words that are mostly found as the unchanged end of a multiword token."""
        endings: Counter[str] = Counter()
        for words, forms in self.forms.items():
            endings[words[-1]] += forms["".join(words)]
        return sorted(word for word, count in endings.items() if count > 1 and 2 * count > frequency[word])

    def _written_apart(self, sentences: Iterable[Sentence], tag_set: str) -> Iterator[tuple[Words, Words]]:
        sizes = sorted(set(map(len, self.forms)))
        for sentence in sentences:
            words, tags = tuple(map(str.lower, sentence.tokens)), tuple(getattr(sentence, tag_set))
            inside = {
                place for multiword in sentence.multiwords for place in range(multiword["start"], multiword["end"])
            }
            for size in sizes:
                for start in range(len(words) - size + 1):
                    if words[start : start + size] in self.forms and start not in inside:
                        yield words[start : start + size], tags[start : start + size]
