"""What a user can ask of one sentence."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.syntax.conllu import parse_conllu
from modeling_wordgraph.syntax.sentence import MAX_WORDS, Sentence
from modeling_wordgraph.syntax.trees import check_tree

MAX_KEYWORDS = 6
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # and lone surrogates
LISTS = ("keywords", "lemmas", "tags", "relations", "words", "ban")  # the fields that hold several strings
EACH = "each"  # as a label: all of the model's, in turn


class WordSet(frozenset[str]):
    """Words that have been checked."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """Constraints on one sentence. A tree is a `Sentence`, a JSON row, CoNLL-U, or text for spaCy to parse."""

    keywords: Sequence[str] = ()
    lemmas: Sequence[str] = ()  # keywords in any inflection
    root: str | None = None
    label: str | None = None
    expand: Sentence | Mapping[str, Any] | str | None = None
    like: Sentence | Mapping[str, Any] | str | None = None
    tags: Sequence[str] | str = ()
    pattern: str | None = None
    relations: Sequence[str] = ()  # each occurs in the tree
    words: Collection[str] = ()  # the only ones to choose from
    ban: Collection[str] = ()
    context: str | None = None  # text that comes before the sentence
    min_length: int | None = None
    max_length: int | None = None
    id: str | int | None = None  # any name for the request, which its sentences carry
    spacy: str | None = None  # the pipeline that parses text, if not the model's own
    place: str | None = None  # where the request was written, for messages

    def __post_init__(self) -> None:
        for name in LISTS:
            object.__setattr__(self, name, _strings(name, getattr(self, name)))
        for name in ("root", "pattern"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _word(name, getattr(self, name)))
        if self.label is not None:
            object.__setattr__(self, "label", str(self.label))
        if (
            self.id is not None
            and type(self.id) is not int
            and not (isinstance(self.id, str) and _is_one_line(self.id))
        ):
            raise InputError(f"id must be a whole number or one line of text, not {self.id!r}")
        if self.context is not None:
            if not isinstance(self.context, str):
                raise InputError(f"context must be text, not {self.context!r}")
            object.__setattr__(self, "context", unicodedata.normalize("NFC", self.context.strip()))
        if (count := len(self.keywords) + len(self.lemmas)) > MAX_KEYWORDS:
            raise InputError(f"at most {MAX_KEYWORDS} keywords can be placed, not {count}")
        for name, least in (("min_length", 0), ("max_length", 1)):
            length = getattr(self, name)
            if length is not None and (not isinstance(length, int) or length < least):
                raise InputError(f"{name} must be a whole number of at least {least}, not {length!r}")

    @property
    def constraints(self) -> set[str]:
        """The names of the constraints in use, apart from length."""
        return {
            name for name in (*LISTS, "root", "label", "expand", "like", "pattern", "context") if getattr(self, name)
        }

    def by_label(self, labels: Sequence[str]) -> list[Request]:
        """The request itself, or one for each of `labels` if it asks for `EACH` and that is not one of them."""
        if self.label == EACH and labels and EACH not in labels:
            return [replace(self, label=label) for label in labels]
        return [self]

    def lengths(self, needed: int = 1, usual_limit: int = MAX_WORDS) -> tuple[int, int]:
        """The shortest and longest allowed length of a sentence that has to hold `needed` words."""
        shortest = max(self.min_length or 1, needed)
        longest = min(self.max_length or max(usual_limit, shortest), MAX_WORDS)
        if shortest > MAX_WORDS:
            raise InputError(f"a sentence has at most {MAX_WORDS} words, not {shortest}")
        if needed > longest:
            raise InputError(f"the request needs {needed} words, but max_length is {longest}")
        if shortest > longest:
            raise InputError(f"min_length is {shortest}, but max_length is {longest}")
        return shortest, longest

    def exact_length(self, length: int) -> tuple[int, int]:
        if self.lengths(length)[0] > length:
            raise InputError(f"the request fixes the length at {length}, but min_length is {self.min_length}")
        return length, length

    def tree(self, name: str, parse: Callable[[str], Sentence]) -> Sentence:
        """The tree given as `expand` or as `like`."""
        given = getattr(self, name)
        if isinstance(given, str) and "\t" in given:
            trees = list(parse_conllu(given.split("\n"), name, need_trees=True))
            if len(trees) != 1:
                raise InputError(f"{name} takes one tree, not {len(trees)}")
            return trees[0]
        if isinstance(given, str):
            given = parse(given)
        elif isinstance(given, Mapping):
            with located(name):
                given = Sentence.from_row(given)
        if not isinstance(given, Sentence) or not given.heads:
            raise InputError(f"{name} needs a sentence with its tree")
        check_tree(given.heads)
        for token in given.tokens:
            _word(name, token)
        return given


def _strings(name: str, value: Any) -> Collection[str]:
    if isinstance(value, WordSet):  # requests share a long list, which is checked once
        return value
    if isinstance(value, str):
        value = [value] if name in ("keywords", "lemmas") else value.split()
    if not isinstance(value, Collection) or isinstance(value, Mapping):
        raise InputError(f"{name} must be a list of strings, not {value!r}")
    return (WordSet if name in ("words", "ban") else tuple)(_word(name, each) for each in value)


def _is_one_line(text: str) -> bool:
    return not any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text)


def _word(name: str, word: object) -> str:
    if not isinstance(word, str) or not word.strip() or CONTROL.search(word):
        raise InputError(f"{name} takes words, not {word!r}")
    return unicodedata.normalize("NFC", word.strip())


REQUEST_FIELDS = tuple(field.name for field in fields(Request) if field.name != "place")


def gather(requests: Sequence[Request] | None, constraints: dict[str, Any], **lengths: Any) -> Sequence[Request]:
    """The requests of a call: those given, or else those that its constraints make. Their own lengths come first."""
    if requests is None:
        return spread(**constraints, **lengths)
    if constraints:
        raise InputError("give constraints either inside `requests` or beside it, not both")
    if not any(lengths.values()):
        return requests
    return [
        replace(each, **{name: getattr(each, name) or length for name, length in lengths.items()}) for each in requests
    ]


def spread(**constraints: Any) -> list[Request]:
    """One request, or one for each row where any constraint is a list with a value per row."""

    def per_row(name: str, value: Any) -> bool:
        is_list = isinstance(value, list | tuple) and len(value) > 0
        if is_list and name in LISTS:
            return not all(isinstance(each, str) and (name != "tags" or " " not in each) for each in value)
        return is_list

    varying = {name: value for name, value in constraints.items() if per_row(name, value)}
    sizes = {len(value) for value in varying.values()}
    if len(sizes) > 1:
        found = ", ".join(f"{len(value)} for {name}" for name, value in varying.items())
        raise InputError(f"the constraints differ in their number of rows: {found}")
    constraints |= {
        name: _strings(name, constraints[name])
        for name in ("words", "ban")
        if constraints.get(name) and name not in varying
    }
    rows = (constraints | {name: value[row] for name, value in varying.items()} for row in range(max(sizes, default=1)))
    return [Request(**{name: value for name, value in row.items() if value not in (None, [])}) for row in rows]
