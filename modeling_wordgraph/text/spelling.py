"""From words to running text: spaces, contractions and the first capital, as a corpus has them."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from modeling_wordgraph.syntax.sentence import Multiword

# The same character opens and closes, so its spacing depends on which of the two it does.
SYMMETRIC_QUOTES = frozenset("\"'")
# Between two words, these have a space on both sides or on neither.
BALANCED = frozenset(["-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "/"])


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


@dataclass
class Spelling:
    """Two words touch when `glue + glue_after[left] + glue_before[right]` is above zero.

    Every word here is in lower case.
    """

    capitalise: bool = True
    glue: float = -1.0
    glue_after: dict[str, float] = field(default_factory=dict)
    glue_before: dict[str, float] = field(default_factory=dict)
    # Pairs that the sum gets wrong: left word -> right word -> the score to use instead.
    exceptions: dict[str, dict[str, float]] = field(default_factory=dict)
    # Each is the written form and then its tokens, such as ["du", "de", "le"].
    contractions: list[list[str]] = field(default_factory=list)
    # Endings that form a multiword token with any word they touch, such as "'s".
    clitics: list[str] = field(default_factory=list)
    # Tokens that give way before some letters, as "le" does to "l'": token -> letter -> the tokens to use.
    alternations: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    @cached_property
    def _contractions_by_start(self) -> dict[str, list[tuple[list[str], str]]]:
        index: dict[str, list[tuple[list[str], str]]] = {}
        for form, *parts in sorted(self.contractions, key=len, reverse=True):
            index.setdefault(parts[0], []).append((parts, form))
        return index

    @cached_property
    def fused(self) -> set[str]:
        """The tokens that a contraction can write differently."""
        return {part for form, *parts in self.contractions if form != "".join(parts) for part in parts}

    def scores(self, pairs: Iterable[tuple[str, str]]) -> list[float]:
        after, before, glue, exceptions = self.glue_after.get, self.glue_before.get, self.glue, self.exceptions
        return [
            exceptions[left][right]
            if left in exceptions and right in exceptions[left]
            else glue + after(left, 0.0) + before(right, 0.0)
            for left, right in pairs
        ]

    def spaces(self, words: Sequence[str]) -> list[bool]:
        """Whether a space follows each word."""
        scores = self.scores(pairwise(spacing_keys(words)))
        if not BALANCED.isdisjoint(words):
            for place in range(1, len(words) - 1):
                if words[place] in BALANCED and words[place - 1][-1].isalnum() and words[place + 1][0].isalnum():
                    scores[place - 1] = scores[place] = scores[place - 1] + scores[place]
        return [score <= 0 for score in scores] + [True] * bool(words)

    def write(self, tokens: list[str], forms: list[str]) -> tuple[list[bool], list[Multiword]]:
        """Capitalises `forms` in place, and returns their spaces and multiword tokens."""
        spaces = self.spaces(list(map(str.lower, forms)))
        if self.capitalise and forms:
            first = first_word(forms)
            forms[first] = _capitalised(forms[first])
        if not self.contractions and not self.clitics:
            return spaces, []
        return spaces, list(self._contract(list(map(str.lower, tokens)), forms, spaces))

    def _contract(self, tokens: list[str], forms: list[str], spaces: list[bool]) -> Iterator[Multiword]:
        start = 0
        while start < len(tokens):
            end, form = start + 1, forms[start]
            for parts, contracted in self._contractions_by_start.get(tokens[start], ()):
                if tokens[start : start + len(parts)] == parts:
                    end = start + len(parts)
                    joined = "".join(forms[start:end])
                    if joined.lower() == contracted:
                        form = joined
                    else:
                        form = _capitalised(contracted) if form[0].isupper() else contracted
                    break
            while end < len(tokens) and not spaces[end - 1] and form.isalnum() and tokens[end] in self.clitics:
                end, form = end + 1, form + forms[end]
            if end > start + 1:
                spaces[start : end - 1] = [False] * (end - 1 - start)
                yield {"start": start, "end": end, "form": form}
            start = end


def _capitalised(form: str) -> str:
    return form[0].title() + form[1:] if form.islower() else form  # "iPhone" stays as it is
