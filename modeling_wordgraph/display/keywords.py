"""Finds the words of a sentence that its request asked for, so that they can stand out."""

from collections.abc import Iterator
from html import escape

from modeling_wordgraph.generation.pattern import describe, split_items
from modeling_wordgraph.syntax.sentence import UNIVERSAL_TAGS, Sentence


def keyword_places(sentence: Sentence) -> set[int]:
    """A keyword is looked for as it is written, then as its separate words, and then as a lemma."""
    written, tags, places = _written(sentence), UNIVERSAL_TAGS.union(sentence.xpos), set()
    readings = (written, written), (sentence.tokens, sentence.tokens), (sentence.lemmas, written)
    for keyword in sentence.keywords:
        text = "".join(describe(item, tags).form for item in split_items(keyword)).casefold()
        places |= next(filter(None, (set(_matches(text, *reading)) for reading in readings)), set())
    return places


def marked_text(sentence: Sentence) -> str:
    """The sentence as HTML, with its keywords in bold."""
    keywords, parts = keyword_places(sentence), []
    inside = {place for each in sentence.multiwords for place in range(each["start"], each["end"] - 1)}
    for place, (form, space) in enumerate(zip(_written(sentence), sentence.spaces, strict=True)):
        parts.append(f'<b class="keyword">{escape(form)}</b>' if form and place in keywords else escape(form))
        parts.append(" " * (space and place not in inside))
    return "".join(parts).rstrip(" ")


def _written(sentence: Sentence) -> list[str]:
    """A multiword token stands at its first word, and leaves the others empty."""
    forms = list(sentence.tokens)
    for each in sentence.multiwords:
        forms[each["start"] : each["end"]] = [each["form"]] + [""] * (each["end"] - each["start"] - 1)
    return forms


def _matches(text: str, firsts: list[str], others: list[str]) -> Iterator[int]:
    """The places of each run of words that spells `text`, spaces aside."""
    for start, first in enumerate(firsts):
        run, end = first.casefold(), start + 1
        while run and end < len(others) and text.startswith(run) and (run != text or not others[end]):
            run, end = run + others[end].casefold(), end + 1
        if run == text:
            yield from range(start, end)
