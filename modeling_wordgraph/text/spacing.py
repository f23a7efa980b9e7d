"""Learns where a corpus puts spaces."""

import math
from collections import Counter

import numpy as np

from modeling_wordgraph.text.spelling import Spelling

Boundaries = Counter[tuple[str, str, bool]]  # left word, right word, whether a space parts them


def learn_spacing(counts: Boundaries) -> Spelling:
    """Fits a logistic regression with one weight for each side of each word.

    The fit decides which of two touching words is the cause: the comma in "good,", the article in "l'homme".
    """
    if not counts:
        return Spelling()
    lefts, rights, spaced = zip(*counts, strict=True)
    joined, seen = ~np.array(spaced), np.fromiter(counts.values(), float)
    bias = float(np.log((seen[joined].sum() + 1) / (seen[~joined].sum() + 1)))
    sides = [_Weights(lefts, edge=-1), _Weights(rights, edge=0)]
    score = np.full(len(seen), bias)
    for _ in range(20):
        for side in sides:
            score += side.newton_step(1 / (1 + np.exp(-score)), joined, seen)
    spelling = Spelling(join_bias=round(bias, 2), join_after=sides[0].pruned(), join_before=sides[1].pruned())

    wrong = (np.array(spelling.join_scores(zip(lefts, rights, strict=True))) > 0) != joined
    for index in np.flatnonzero(wrong & (seen > 1)):
        left, right = lefts[index], rights[index]
        odds = math.log((counts[left, right, False] + 0.5) / (counts[left, right, True] + 0.5))
        if abs(odds) > 1 and (odds > 0) == joined[index]:
            spelling.join_pairs.setdefault(left, {})[right] = round(odds, 1)
    return spelling


class _Weights:
    """The weights of the words on one side of a boundary."""

    def __init__(self, words: tuple[str, ...], edge: int) -> None:
        ids: dict[str, int] = {}
        self.ids = np.array([ids.setdefault(word, len(ids)) for word in words])
        self.words = list(ids)
        self.weights = np.zeros(len(ids))
        # One sighting is enough to believe that "lorsqu'" leans on the next word, but not that "film" does.
        self.l2 = np.array([1.0 if word.partition("\t")[0][edge].isalnum() else 0.03 for word in ids])

    def newton_step(self, probability: np.ndarray, joined: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Takes one bounded step, and returns the change in each boundary's score."""
        slope = np.bincount(self.ids, seen * (joined - probability)) - self.l2 * self.weights
        curvature = np.bincount(self.ids, seen * probability * (1 - probability)) + self.l2
        step = np.clip(slope / curvature, -1.5, 1.5)
        self.weights += step
        return step[self.ids]

    def pruned(self) -> dict[str, float]:
        weights = zip(self.words, self.weights.round(1).tolist(), strict=True)
        return {word: weight for word, weight in weights if abs(weight) >= 0.5}
