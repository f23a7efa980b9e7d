"""Cuts running text into the words of a vocabulary, whether or not the language writes spaces."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from modeling_wordgraph.text.spelling import Spelling

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han: a word may end after any letter.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
# What an unknown word may be: a number, a run of letters, or any other character. Accents are "\0" by then.
ATOM = re.compile(rf"\d+(?:[.,:]\d+)*\0*|(?:[^\W\d_{UNSPACED}]\0*)+|[^ ]\0*")
# Costs are in nats.
WORD_COST = 8.0  # of any word, so that even a rare one is cheaper than two common ones
UNKNOWN_COST = 40.0  # more than two rare words
FULL_STOP = re.compile(r"\w\.$")


class Path(NamedTuple):
    """The cheapest way found to read the text up to `end`."""

    cost: float
    start: int  # of its last word
    end: int
    known: bool
    before: Path | None


class Segmenter:
    """Finds the likeliest words by the Viterbi algorithm, in time linear in the text.

    A word costs by its rank, as Zipf's law has it, and a boundary by how well the spacing model expects it.
    """

    def __init__(self, words: Iterable[str], spelling: Spelling) -> None:
        """`words` are in lower case, the most frequent first."""
        self.spelling = spelling
        self.costs: dict[str, float] = {}
        self.edges: dict[str, tuple[str, str]] = {}  # the first and the last word of what is written
        for rank, word in enumerate(words):
            if (key := self._key(word)) not in self.costs:
                self.costs[key], self.edges[key] = WORD_COST + math.log(rank + 3), (word, word)
        multiwords = {form: parts for form, *parts in spelling.contractions}
        for form, parts in (multiwords | {form: each[""] for form, each in spelling.expansions.items()}).items():
            cost = max(self.costs.get(self._key(part), UNKNOWN_COST) for part in parts)
            key = self._key(form)
            self.costs[key], self.edges[key] = min(cost, self.costs.get(key, cost)), (parts[0], parts[-1])
        self.keys = sorted(self.costs)
        # The letters on both sides of each space within a word, such as "500 000".
        self.bridges = {(left[-1], right[0]) for key in self.keys for left, right in pairwise(key.split())}

    def __call__(self, text: str) -> list[str]:
        """The words and multiword tokens of a text, as it writes them."""
        runs: list[list[str]] = []  # no word reaches from one into the next
        for chunk in text.split():
            if runs and self.bridges and (self._key(runs[-1][-1])[-1], self._key(chunk)[0]) in self.bridges:
                runs[-1].append(chunk)
            else:
                runs.append([chunk])
        texts = list(map(" ".join, runs))
        # A text's last full stop is a word of its own, even in "etc.", if the rest is known.
        if texts and FULL_STOP.search(last := texts[-1]) and self._key(last[:-1]) in self.costs:
            texts[-1:] = last[:-1], "."
        return [word for run in texts for word in ([run] if self._key(run) in self.costs else self._viterbi(run))]

    def _viterbi(self, text: str) -> list[str]:
        shape = "".join("\0" if unicodedata.category(letter)[0] == "M" else letter for letter in text)
        atoms = dict(match.span() for match in ATOM.finditer(shape))
        paths = {0: {"": Path(0.0, 0, 0, True, None)}}  # by where the next word starts, and by the last word
        for start in range(len(text)):
            if not (arrived := paths.pop(start, None)):
                continue
            spaced = text[start - 1] == " "
            for end, cost, (first, last) in self._words_at(text, start, atoms.get(start)):
                if shape[end : end + 1] == "\0":
                    continue
                scores = self.spelling.join_scores((left, first) for left in arrived)
                for before, score in zip(arrived.values(), scores, strict=True):
                    if start in atoms or score > 0:  # only a word that is known to join, as "n't" is, cuts an atom
                        total = before.cost + cost + math.log1p(math.exp(score if spaced else -score))
                        ending = paths.setdefault(end + text.startswith(" ", end), {})
                        if last not in ending or total < ending[last].cost:
                            ending[last] = Path(total, start, end, bool(last), before)
        return _words_of(min(paths[len(text)].values(), key=lambda path: path.cost), text)

    def _words_at(self, text: str, start: int, atom_end: int | None) -> Iterator[tuple[int, float, tuple[str, str]]]:
        if atom_end:
            yield atom_end, UNKNOWN_COST, ("", "")
        for end in range(start + 1, len(text) + 1):
            key = self._key(text[start:end])
            place = bisect_left(self.keys, key)
            if place == len(self.keys) or not self.keys[place].startswith(key):
                return
            if self.keys[place] == key:
                yield end, self.costs[key], self.edges[key]

    def _key(self, text: str) -> str:
        return self.spelling.casing.folded(text)


def _words_of(path: Path, text: str) -> list[str]:
    spans: list[list[int]] = []
    after = None
    while path.before is not None:
        if after and not after.known and not path.known and path.end == after.start:  # one unknown word, not two
            spans[-1][0] = path.start
        else:
            spans.append([path.start, path.end])
        after, path = path, path.before
    return [text[start:end] for start, end in reversed(spans)]
