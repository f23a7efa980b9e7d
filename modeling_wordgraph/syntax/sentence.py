"""A sentence with its syntax: what a treebank holds, and what a model writes."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from modeling_wordgraph.errors import InputError

MAX_WORDS = 1024
EMPTY = "_"
UNIVERSAL_TAGS = frozenset("ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split())  # noqa: SIM905


class Multiword(TypedDict):
    """Words `start:end` are written as the single token `form`, as "de le" is written "du"."""

    start: int
    end: int
    form: str


@dataclass(slots=True, kw_only=True)
class Sentence:
    """One list per CoNLL-U column. A sentence without a tree has no heads and no relations."""

    tokens: list[str]
    lemmas: list[str]
    upos: list[str]
    xpos: list[str]
    feats: list[str]
    spaces: list[bool]  # whether a space follows each word
    heads: list[int] = field(default_factory=list)  # counted from 1; 0 marks the root
    relations: list[str] = field(default_factory=list)
    multiwords: list[Multiword] = field(default_factory=list)
    label: str = ""
    id: str | int | None = None  # that of the request for which it was written
    keywords: tuple[str, ...] = field(default=(), compare=False)  # that request's, with its lemmas and its root

    def written(self) -> Iterator[tuple[str, bool]]:
        """Yields each token as it is written, and whether a space follows it."""
        start = 0
        for multiword in self.multiwords:
            yield from zip(self.tokens[start : multiword["start"]], self.spaces[start:], strict=False)
            start = multiword["end"]
            yield multiword["form"], self.spaces[start - 1]
        yield from zip(self.tokens[start:], self.spaces[start:], strict=True)

    @property
    def text(self) -> str:
        return "".join([form + " " if space else form for form, space in self.written()]).rstrip(" ")

    @staticmethod
    def from_row(row: Mapping[str, Any]) -> Sentence:
        """Reads the fields of a JSON line. Its `tags` are taken as universal if they all are."""
        columns = {"tokens": str, "lemmas": str, "tags": str, "feats": str, "heads": int, "relations": str}
        for name, kind in columns.items():
            if name in row or name == "tokens" or (name == "relations" and "heads" in row):
                cells = row.get(name)
                if not isinstance(cells, list) or not cells or not all(isinstance(cell, kind) for cell in cells):
                    raise InputError(f"{name} must be a list of {'numbers' if kind is int else 'strings'}")
                if len(cells) != len(row["tokens"]):
                    raise InputError(f"{name} must have one entry for each token")
        tokens = [unicodedata.normalize("NFC", token) for token in row["tokens"]]
        blank = [EMPTY] * len(tokens)
        tags = row.get("tags", blank)
        upos, xpos = (tags, blank) if UNIVERSAL_TAGS.issuperset(tags) else (blank, tags)
        return Sentence(
            tokens=tokens,
            lemmas=[unicodedata.normalize("NFC", lemma) for lemma in row.get("lemmas", blank)],
            upos=upos,
            xpos=xpos,
            feats=row.get("feats", blank),
            spaces=[True] * len(tokens),
            heads=row.get("heads", []),
            relations=row.get("relations", []),
            label="" if row.get("label") is None else str(row["label"]),
            id=row.get("id"),
        )

    def as_row(self, tag_set: str | None = "upos") -> dict[str, Any]:
        """The fields of a JSON line: only those that the sentence has."""
        row = {"text": self.text, "tokens": self.tokens, "tags": tag_set and getattr(self, tag_set)}
        row |= {"heads": self.heads, "relations": self.relations, "lemmas": self.lemmas, "feats": self.feats}
        return {name: value for name, value in row.items() if value} | self.metadata

    @property
    def metadata(self) -> dict[str, Any]:
        """Its label and its id, where it has them."""
        return {name: value for name, value in (("label", self.label), ("id", self.id)) if value not in (None, "")}
