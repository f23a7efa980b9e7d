"""Learns which forms of a word alternate with the first letter of the next: "a" and "an", "le" and "l'".

WordGraph often writes a word before the one that will follow it, so it cannot always know.
"""

from collections import Counter, defaultdict
from itertools import permutations
from typing import Any

from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.orthography import Gaps
from modeling_wordgraph.text.spelling import initial

MIN_COUNT = 15  # of each form
ODDS = 10  # how many times likelier a letter must be after one form than after the other


def learn_alternations(tokens: list[str], readings: list[list[Any]], gaps: Gaps) -> dict[str, dict[str, list[str]]]:
    """Forms alternate if they share a lemma, a tag and a first letter, and the next word's tells them apart."""
    letters: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (left, right, _), count in gaps.items():
        if right[0].isalpha():
            letters[left][initial(right)] += count
    families = defaultdict(list)
    for index, lemma, upos, _, feats in readings:  # the most frequent first
        before = letters.get(tokens[index].partition("\t")[0], Counter())
        if lemma != EMPTY and before.total() >= MIN_COUNT:
            families[lemma, upos, initial(tokens[index])].append(
                (tokens[index], set(feats.split("|")) - {EMPTY}, before)
            )

    rules: dict[str, dict[str, list[str]]] = {}
    for family in families.values():
        for (token, features, own), (other, other_features, theirs) in permutations(family, 2):
            if (
                (features <= other_features or features >= other_features)
                and _apart(own, theirs)
                and _apart(theirs, own)
            ):
                # Both "la hanche" and "l'homme" are right, so a letter that both forms take is left alone.
                for letter in (letter for letter in _owned(theirs, own) if 2 * ODDS * own[letter] < theirs[letter]):
                    if other not in (choices := rules.setdefault(token, {}).setdefault(letter, [])):
                        choices.append(other)
    return rules


def _owned(own: Counter[str], other: Counter[str]) -> list[str]:
    """The letters that follow one form, and hardly ever the other, for all its size."""
    return [
        letter
        for letter, count in own.items()
        if count > 1 and count / own.total() > ODDS * other[letter] / other.total()
    ]


def _apart(own: Counter[str], other: Counter[str]) -> bool:
    return sum(own[letter] for letter in _owned(own, other)) >= 0.8 * own.total()
