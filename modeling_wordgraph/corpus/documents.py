"""What every reader yields, and how its raw text is cleaned and cut."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from modeling_wordgraph.syntax.conllu import Block

PARAGRAPH_BREAK = re.compile(r"(?:<\s*/?\s*(?:br|p)\s*/?\s*>\s*){2,}|</?p>|\n\s*\n", re.IGNORECASE)
LINE_BREAK = re.compile(r"<\s*/?\s*br\s*/?\s*>", re.IGNORECASE)
STYLING = re.compile(r"</?(?:b|i|u|em|strong)>|\x1b\[[\d;]*m", re.IGNORECASE)  # of HTML or a terminal
ENTITY = re.compile(r"&(?:amp|quot|apos|lt|gt|nbsp|#\d{1,6});")
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\u200b]")
MARKS, CLOSERS = ".!?\u2026\u3002\uff01\uff1f\u0964\u061f", "\"'\u2019\u201d\u00bb)\\]"
PIECE = re.compile(f"[^{MARKS}]+[{MARKS}]*[{CLOSERS}]*")
MAX_PIECES = 6  # in one sentence, as in "Mr. J. R. Ewing left the U.S.A."
# A parser's memory grows with its text, so a long paragraph is cut: at a sentence's end, or failing that a word's.
MAX_STRETCH = 20_000
STRETCH = re.compile(
    "|".join(f".{{1,{MAX_STRETCH}}}{end}" for end in ("$", f"[{MARKS}][{CLOSERS}]* ", f"[{MARKS}]", " ", ""))
)


@dataclass(slots=True, kw_only=True)
class Document:
    """A line or paragraph of a text file, a row of a table, or a sentence of a treebank."""

    place: str  # the file and line, for messages
    text: str = ""  # raw text, or else
    block: Block | None = None  # words that are already apart
    label: str = ""
    columns: Mapping[str, Any] = field(default_factory=dict)  # the rest of its row


@dataclass(frozen=True, kw_only=True)
class Source:
    """One file or Hub dataset, with every choice about how to read it made."""

    name: str
    documents: Callable[[], Iterator[Document]]
    is_treebank: bool = False
    reading: str = ""  # those choices, in words


def paragraphs(text: str) -> list[str]:
    """The text without HTML breaks or styling, and with single spaces. No sentence runs across two paragraphs."""
    parts = (
        STYLING.sub("", LINE_BREAK.sub(" ", part)) for part in PARAGRAPH_BREAK.split(re.sub(r"[^\S\n]+", " ", text))
    )
    parts = (UNPRINTABLE.sub(" ", ENTITY.sub(lambda match: html.unescape(match[0]), part)) for part in parts)
    texts = (unicodedata.normalize("NFC", " ".join(words)) for part in parts if (words := part.split()))
    return [piece.strip() for text in texts for piece in (STRETCH.findall(text) if len(text) > MAX_STRETCH else [text])]


def possible_sentences(text: str) -> Iterator[str]:
    """All that a parser might take for a sentence: each paragraph, and each short run of its pieces between marks."""
    for paragraph in paragraphs(text):
        yield paragraph
        pieces = PIECE.findall(paragraph)
        for size in range(1, min(MAX_PIECES + 1, len(pieces))):
            yield from ("".join(pieces[start : start + size]) for start in range(len(pieces) - size + 1))
