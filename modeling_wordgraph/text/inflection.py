"""Inflection by analogy: the forms that a corpus's lemmas would have, from those of lemmas that end alike.

Nothing here knows a language. It follows changes at the end of a word, and derives no form where those are in doubt.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import takewhile

from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.dictionary import Analysis

ENDING = 4  # letters of a lemma that are compared, at most
STEM = 4  # letters, at least
WITNESSES, AGREEMENT = 2, 0.9  # an ending decides if so many lemmas have it, and this share of them change alike
INHERENT = 0.25  # a feature belongs to the lemma, as a noun's gender does, if it varies in under this share of them

Change = tuple[str, str]  # what comes off the end of a lemma, and what goes on


class Inflector:
    def __init__(self, readings: Iterable[tuple[str, str, Analysis]]) -> None:
        """Takes each form with its lemma and its analysis, the commonest first. Names and numbers are left out."""
        self.paradigms: dict[str, dict[str, dict[Analysis, str]]] = defaultdict(dict)  # by UPOS and lemma
        for form, lemma, analysis in readings:
            if lemma != EMPTY and form.isalpha() and (form + lemma) == (form + lemma).lower():
                self.paradigms[analysis.upos].setdefault(lemma, {}).setdefault(analysis, form)
        self.forms, self._inherent = cache(self._forms), cache(self._inherent_features)

    def _forms(self, analysis: Analysis) -> dict[str, list[tuple[str, str]]]:
        """By their first letter, the forms that have an analysis, attested or derived, each with its lemma."""
        paradigms, found = self.paradigms[analysis.upos], defaultdict(list)
        changes: dict[str, Counter[Change]] = defaultdict(Counter)
        for lemma, forms in paradigms.items():
            if analysis in forms:
                for ending in _endings(lemma):
                    changes[ending][_change(lemma, forms[analysis])] += 1
        fixed = {name: value for name, value in analysis.features.items() if name in self._inherent(analysis.upos)}
        for lemma, forms in paradigms.items():
            suits = any(fixed.items() <= each.features.items() for each in forms)
            if form := forms.get(analysis) or (suits and _derived(lemma, changes)):
                found[form[0]].append((form, lemma))
        return found

    def _inherent_features(self, upos: str) -> set[str]:
        chances, varying = Counter[str](), Counter[str]()
        for forms in self.paradigms[upos].values():
            values = defaultdict(list)
            for name, value in (pair for analysis in forms for pair in analysis.features.items()):
                values[name].append(value)
            chances.update({name: int(len(each) > 1) for name, each in values.items()})
            varying.update(name for name, each in values.items() if len(set(each)) > 1)
        return {name for name, count in chances.items() if varying[name] <= INHERENT * count}


def share_a_stem(first: str, second: str) -> bool:
    """A guess that needs no dictionary: "pass" and "passes" do, and so do "heavens" and "heavenly"."""
    stem = max(min(len(first), len(second)) - 2, STEM)
    return min(len(first), len(second)) >= STEM and first[:stem] == second[:stem]


def _endings(lemma: str) -> list[str]:
    """The longest first."""
    return [lemma[-size:] for size in range(min(ENDING, len(lemma)), 0, -1)]


def _change(lemma: str, form: str) -> Change:
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(lemma, form, strict=False))))
    return lemma[shared:], form[shared:]


def _derived(lemma: str, changes: dict[str, Counter[Change]]) -> str | None:
    """The longest ending with enough witnesses decides. A longer one with a single witness must not disagree."""
    closer: set[Change] = set()
    for seen in (changes[ending] for ending in _endings(lemma) if ending in changes):
        if seen.total() >= WITNESSES:
            [((old, new), count)] = seen.most_common(1)
            is_sure = count >= AGREEMENT * seen.total() and closer <= {(old, new)}
            return lemma.removesuffix(old) + new if is_sure and lemma[1:].endswith(old) else None
        closer |= set(seen)
    return None
