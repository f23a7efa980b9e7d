"""From words to running text: spaces, contractions and the first capital, as a corpus has them."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

from modeling_wordgraph.syntax.sentence import Multiword
from modeling_wordgraph.text.casing import Casing

# The same character opens and closes, so its spacing depends on which of the two it does.
SYMMETRIC_QUOTES = frozenset("\"'")
OPENING_QUOTES = SYMMETRIC_QUOTES | frozenset("«„“\N{LEFT SINGLE QUOTATION MARK}")
# Between two words, these have a space on both sides or on neither.
BALANCED = frozenset(["-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "/"])
FINAL_MARKS = frozenset(".!?\u2026\u3002\uff01\uff1f\u0964\u061f\u06d4\u1362\u0589")  # in the scripts that have them
START = "\tstart"  # what comes before the first word
FORMAT_1_NAMES = {
    "glue": "join_bias",
    "glue_after": "join_after",
    "glue_before": "join_before",
    "exceptions": "join_pairs",
}


def spacing_keys(tokens: Sequence[str]) -> Sequence[str]:
    """The tokens, with paired quotes renamed to say whether they open or close."""
    if SYMMETRIC_QUOTES.isdisjoint(tokens):
        return tokens
    keys = list(tokens)
    for quote in SYMMETRIC_QUOTES:
        places = [place for place, token in enumerate(tokens) if token == quote]
        for opening, closing in zip(places[::2], places[1::2], strict=False):
            keys[opening], keys[closing] = f"{quote}\topening", f"{quote}\tclosing"
    return keys


def initial(word: str) -> str:
    """The first letter, in lower case and without accents."""
    return unicodedata.normalize("NFD", word[0].lower())[0]


def first_word(tokens: Sequence[str]) -> int:
    """The place of the word that takes the sentence's capital, past any opening punctuation."""
    return next((place for place, token in enumerate(tokens) if any(map(str.isalnum, token))), 0)


# Says what a token becomes before a word (the key "homme\tword"), else before a first letter ("h"), else before
# anything (""). An empty list leaves it as it is.
Alternation = dict[str, list[str]]


def replacements(alternation: Alternation, following: str) -> list[str]:
    """The tokens that may replace one before the word `following`, which is in lower case."""
    if (tokens := alternation.get(f"{following}\tword")) is None:
        tokens = alternation.get(initial(following))
    return alternation.get("", []) if tokens is None else tokens


@dataclass(kw_only=True)
class Spelling:
    """How a corpus writes its words down. Words are in lower case here; tokens are as the tokenizer names them."""

    capitalise: bool = True  # whether a sentence opens with a capital
    capitalise_after: list[str] = field(default_factory=list)  # the marks that end a sentence inside an utterance
    capitals: dict[str, str] = field(default_factory=dict)  # see `Casing`
    # The log-odds that no space parts two words are join_bias + join_after[left] + join_before[right],
    # or join_pairs[left][right] for the pairs that this sum gets wrong.
    join_bias: float = -1.0
    join_after: dict[str, float] = field(default_factory=dict)
    join_before: dict[str, float] = field(default_factory=dict)
    join_pairs: dict[str, dict[str, float]] = field(default_factory=dict)
    # Each is the written form and then its words, such as ["du", "de", "le"].
    contractions: list[list[str]] = field(default_factory=list)
    # Endings that form a multiword token with any word they touch, such as "'s".
    clitics: list[str] = field(default_factory=list)
    # The tokens whose form depends on the next word, as that of "le" and "l'" does.
    alternations: dict[str, Alternation] = field(default_factory=dict)
    # For reading text: a written form -> the word before it, or "" for any other -> the words that it stands for.
    expansions: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{FORMAT_1_NAMES.get(name, name): table for name, table in stored.items()})

    @cached_property
    def casing(self) -> Casing:
        return Casing(self.capitals)

    @cached_property
    def _contractions_by_start(self) -> dict[str, list[tuple[tuple[str, ...], str]]]:
        index: dict[str, list[tuple[tuple[str, ...], str]]] = {}
        for form, *parts in sorted(self.contractions, key=len, reverse=True):
            index.setdefault(parts[0], []).append((tuple(parts), unicodedata.normalize("NFC", form)))
        return index

    @cached_property
    def respelled_parts(self) -> set[str]:
        """The words that a contraction writes differently: "de" and "le", but not "do" and "n't"."""
        return {part for form, *parts in self.contractions if form != "".join(parts) for part in parts}

    def join_scores(self, pairs: Iterable[tuple[str, str]]) -> list[float]:
        after, before, bias, exceptions = self.join_after.get, self.join_before.get, self.join_bias, self.join_pairs
        return [
            exceptions[left][right]
            if left in exceptions and right in exceptions[left]
            else bias + after(left, 0.0) + before(right, 0.0)
            for left, right in pairs
        ]

    def spaces(self, words: Sequence[str]) -> list[bool]:
        """Whether a space follows each word."""
        scores = self.join_scores(pairwise(spacing_keys(words)))
        if not BALANCED.isdisjoint(words):
            for place in range(1, len(words) - 1):
                if words[place] in BALANCED and words[place - 1][-1].isalnum() and words[place + 1][0].isalnum():
                    scores[place - 1] = scores[place] = scores[place - 1] + scores[place]
        return [score <= 0 for score in scores] + [True] * bool(words)

    def write(
        self, forms: list[str], words: Sequence[str], keys: tuple[str, ...]
    ) -> tuple[list[bool], list[Multiword]]:
        """Capitalises `forms` in place, and returns their spaces and multiword tokens.

        `words` are the forms in lower case. So are `keys`, except where a word must not contract.
        """
        spaces = self.spaces(words)
        if self.capitalise:
            first = first_word(forms)
            forms[first] = self.casing.capitalised(forms[first])
        for place, word in enumerate(words[:-1] if self.capitalise_after else ()):
            if word in self.capitalise_after and spaces[place]:
                first = place + 1 + first_word(forms[place + 1 :])
                forms[first] = self.casing.capitalised(forms[first])
        if not unicodedata.is_normalized("NFC", "".join(forms)):  # a word that is a bare accent would merge
            for place, (left, right) in enumerate(pairwise(forms)):
                spaces[place] |= not unicodedata.is_normalized("NFC", left + right)
        if not self.contractions and not self.clitics:
            return spaces, []
        return spaces, list(self._contract(keys, forms, spaces))

    def _contract(self, keys: tuple[str, ...], forms: list[str], spaces: list[bool]) -> Iterator[Multiword]:
        start = 0
        while start < len(keys):
            end, form = start + 1, forms[start]
            for parts, contracted in self._contractions_by_start.get(keys[start], ()):
                if keys[start : start + len(parts)] == parts:
                    end = start + len(parts)
                    joined = "".join(forms[start:end])
                    if self.casing.lower(joined) == contracted:
                        form = joined
                    else:
                        form = self.casing.capitalised(contracted) if form[0].isupper() else contracted
                    break
            while end < len(keys) and not spaces[end - 1] and form.isalnum() and keys[end] in self.clitics:
                end, form = end + 1, form + forms[end]
            if end > start + 1:
                spaces[start : end - 1] = [False] * (end - 1 - start)
                yield {"start": start, "end": end, "form": form}
            start = end
