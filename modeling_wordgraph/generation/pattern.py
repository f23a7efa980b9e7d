"""Descriptions of words, as a pattern and a keyword write them: `cat`, `run/VERB`, `NOUN[Number=Plur]` or `_`."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.dictionary import Analysis

ITEM = re.compile(r"[^\s\[]*\[[^\]=]*=(?:[^\[\]]|\[\w+\])*\]\S*|\S+")  # features may have spaces between them
WITH_FEATURES = re.compile(r"(.*?)\[(.*=.*)\]")
FEATURE = re.compile(r"([\w\[\]]+)\s*=\s*(\w+(?:,\w+(?![\w\[\]]*\s*=))*)[\s,|;]*")


@dataclass(frozen=True, kw_only=True)
class Description:
    """Each part that is given must hold."""

    form: str = ""
    tag: str = ""  # of either set
    features: tuple[tuple[str, str], ...] = ()
    may_be_a_tag: bool = False  # it is a bare word in capitals

    def admits(self, analysis: Analysis) -> bool:
        own = analysis.features
        return self.tag in ("", analysis.upos, analysis.xpos) and all(
            own.get(name) == value for name, value in self.features
        )

    def __str__(self) -> str:
        features = "|".join(map("=".join, self.features))
        return ("/".join(filter(None, (self.form, self.tag))) or EMPTY) + f"[{features}]" * bool(features)


def split_items(text: str) -> list[str]:
    return ITEM.findall(text)


def describe(text: str, tags: Collection[str]) -> Description:
    """A word, perhaps with a tag after a slash. Any other slash, as in "and/or", is part of the word."""
    body, features = _features(text)
    form, _, tag = body.rpartition("/")
    if form and (tag in tags or tag == EMPTY):
        return Description(form=form, tag="" if tag == EMPTY else tag, features=features)
    return Description(form=body, features=features, may_be_a_tag=len(body) > 1 and body.isupper() and body.isalpha())


def parse_pattern(pattern: str, tags: Collection[str]) -> list[Description]:
    """An item with a letter is a tag if there is one of its name. So "." is a word, and "IN/_" is too."""
    items = []
    for item in split_items(pattern):
        body, features = _features(item)
        if body in (EMPTY, "") or (body in tags and any(map(str.isalpha, body))):
            items.append(Description(tag=body if body in tags else "", features=features))
        elif (
            item[-1] in ",.;:!?" and len(item) > 1 and (item[-2] in "_]" or (item[-2].isalpha() and item[:-1] in tags))
        ):
            items += [*parse_pattern(item[:-1], tags), Description(form=item[-1])]  # as in "is ADJ."
        else:
            items.append(describe(item, tags))
    return items


def _features(text: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    if not (match := WITH_FEATURES.fullmatch(text)):
        if re.search(r"\[[^\]]*=[^\]]*$", text):
            raise InputError(f"the bracket in {text!r} is not closed")
        return text, ()
    if FEATURE.sub("", match[2].strip()):
        raise InputError(f"write the features of {text!r} as [Name=Value|Name=Value]")
    return match[1], tuple(FEATURE.findall(match[2]))
