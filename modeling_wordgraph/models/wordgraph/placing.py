"""Finds places for keywords where every word's place is fixed already: in a given tree, or in a pattern."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import torch

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.word_options import WordFinder
from modeling_wordgraph.models.wordgraph.specification import ANY, MAX_KEYWORD_WORDS, Given
from modeling_wordgraph.text.dictionary import Analysis


class Slot(NamedTuple):
    tags: list[int]  # none, if it is taken
    analyses: tuple[Analysis, ...] | None = None  # if not any
    is_mark: bool = False


def place(phrases: list[list[Given]], slots: list[Slot], finder: WordFinder) -> dict[int, Given]:
    """Each word in a slot whose tag and features it had in the corpus: at random, but with its usual tags first."""
    spans = []
    for phrase in phrases:
        weights = torch.ones(max(len(slots) - len(phrase) + 1, 0))
        for offset, node in enumerate(phrase):
            own = slots[offset : offset + len(weights)]  # a slot of one tag comes before a blank, which has them all
            weights *= torch.tensor([_weight(node, slot, finder) / max(len(slot.tags), 1) ** 4 for slot in own])
        order = (weights / torch.empty_like(weights).exponential_()).argsort(descending=True)
        starts = order[weights[order] > 0][: MAX_KEYWORD_WORDS + 1].tolist()
        spans.append([range(start, start + len(phrase)) for start in starts])
    if (chosen := next(_assignments(spans, set()), None)) is None:
        names = ", ".join(" ".join(node.lemma or node.form for node in phrase) for phrase in phrases)
        raise InputError(f"too few open places have the tags and features of {names}")
    return {
        at: _within(node, slots[at], finder)
        for phrase, span in zip(phrases, chosen, strict=True)
        for node, at in zip(phrase, span, strict=True)
    }


def fits(node: Given, slot: Slot, finder: WordFinder) -> bool:
    return _weight(node, slot, finder) > 0


def _weight(node: Given, slot: Slot, finder: WordFinder) -> float:
    """A word that the corpus lacks may have any analysis."""
    if node.is_word and slot.is_mark:
        return 0.0
    if options := _within(node, slot, finder).options:
        return float(sum(finder.tag_counts(each.word)[each.tag] for each in options.words))
    if node.tag != ANY:
        return float(node.tag in slot.tags)
    total = 0
    for tag in slot.tags:
        name = finder.config.tag_names[tag]
        own = finder.dictionary.of_word(finder.tokenizer.word_id(node.form, name), name)
        if slot.analyses is None or not own or any(each.analysis in slot.analyses for each in own):
            total += finder.tag_counts(node.word)[tag]
    return float(total)


def _within(node: Given, slot: Slot, finder: WordFinder) -> Given:
    """A lemma keeps the forms that suit its slot."""
    if not node.options:
        return node
    readings = (
        reading
        for each in node.options.words
        if each.tag in slot.tags
        for reading in finder.dictionary.of_word(each.word, finder.config.tag_names[each.tag])
    )
    return replace(
        node, options=finder.options(each for each in readings if each.analysis in (slot.analyses or [each.analysis]))
    )


def _assignments(spans: list[list[range]], taken: set[int]) -> Iterator[list[range]]:
    """Every way to give each phrase a span of its own."""
    if not spans:
        yield []
    elif len({at for own in spans for span in own for at in span} - taken) >= len(spans):
        for span in filter(taken.isdisjoint, spans[0]):
            yield from ([span, *rest] for rest in _assignments(spans[1:], taken.union(span)))
