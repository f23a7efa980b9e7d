"""Keeps a word that is spelled piece by piece inside a set of words, or outside one."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from modeling_wordgraph.generation.word_options import Option, Options
from modeling_wordgraph.nn.backbone import Pieces

FIRST, SPACED, ATTACHED = range(3)  # a word opens its sentence, or follows a word, or an opening mark


@dataclass(eq=False)
class Filter:
    """The only pieces of one kind that may come next, or those that may not."""

    pieces: Tensor
    is_ban: bool = False


@dataclass(eq=False)
class Branch:
    """A node of a trie: the ways in which some words go on after the same pieces."""

    children: dict[int, Branch] = field(default_factory=dict)
    word: Option | None = None  # that ends here

    @cached_property
    def filter(self) -> Filter:
        return Filter(torch.tensor(list(self.children)))


_TRIES: WeakKeyDictionary[Options, dict[tuple[int, int], Branch]] = WeakKeyDictionary()


def trie(options: Options, tag: int, style: int, pieces: Pieces) -> Branch:
    """The words of one tag."""
    tries = _TRIES.setdefault(options, {})
    if (tag, style) not in tries:
        words = [
            (text, each) for each in options.words if each.tag == tag for text in _texts(each.form, style, options)
        ]
        root = Branch()
        for cut, (_, word) in zip(pieces.of_all([text for text, _ in words]), words, strict=True):
            branch = root
            for piece in cut:
                branch = branch.children.setdefault(piece, Branch())
            branch.word = branch.word or word
        tries[tag, style] = root
    return tries[tag, style]


def _texts(form: str, style: int, options: Options) -> list[str]:
    if style == FIRST:
        return [f" {form[0].upper()}{form[1:]}" if options.has_capitals else f" {form}"]
    if not form.isalnum() and len(form) <= 3:  # a mark or a clitic, whose spacing the backbone knows
        return [form, f" {form}"]
    return [form if style == ATTACHED or not options.has_spaces else f" {form}"]


@lru_cache(4096)
def ban(banned: frozenset[str], start: str, pieces: Pieces) -> Filter | None:
    """The pieces that would make a banned word of one that has begun with `start`."""
    by_text = _pieces_by_text(pieces)
    found = [piece for word in banned if word.startswith(start) for piece in by_text.get(word[len(start) :], ())]
    return Filter(torch.tensor(found), is_ban=True) if found else None


@cache
def _pieces_by_text(pieces: Pieces) -> dict[str, list[int]]:
    by_text = defaultdict(list)
    for piece, text in enumerate(pieces.texts):
        by_text[text.strip().casefold()].append(piece)
    return {text: each for text, each in by_text.items() if text}
