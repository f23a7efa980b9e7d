"""A dependency tree as HTML. The browser's grid lays it out, so every word has the room that it needs.

A tree runs across the page where it fits, and down the page where it does not. The style names its edges by the flow of
text, so `writing-mode` alone turns it, and a right-to-left script mirrors it.
"""

from collections.abc import Collection, Iterator, Sequence
from html import escape
from unicodedata import east_asian_width

from modeling_wordgraph.display.keywords import keyword_places
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence

WIDTHS = range(10, 151, 5)  # in ems: each has a rule that lays a tree across a container so wide
LETTER, LABEL_LETTER, PADDING = 0.56, 0.41, 0.5  # in ems, about
STYLE = """
.tree { container-type: inline-size; overflow-x: auto; font: 16px/1.3 system-ui, sans-serif }
.tree .arcs { display: grid; width: max-content; writing-mode: vertical-lr; direction: ltr; position: relative;
  grid-template-rows: repeat(var(--levels), min(.8em, 20cqw / var(--levels))) .5em auto auto auto }
.tree .word, .tree .note { writing-mode: horizontal-tb; place-self: start center; padding: .1em .25em }
.tree .word { max-width: calc(80cqw - 9.5em); overflow-wrap: anywhere; unicode-bidi: plaintext; grid-row: -3 }
.tree .note { font-size: 12px; opacity: .8 }
.tree .relation { grid-row: -4 }
.tree .tag { grid-row: -2 }
.tree .arc { position: absolute; inset: 0; grid-row-end: -4; border: 1.5px solid; border-block-end: 0; opacity: .65;
  border-start-start-radius: .5em; border-start-end-radius: .5em }
.tree .arc::after { content: ""; position: absolute; inset-block-end: -1px; border: 4px solid transparent;
  border-block-start: 7px solid; border-block-end: 0 }
.tree .forward { margin-inline-start: .4em }
.tree .forward::after { inset-inline-end: -4.5px }
.tree .backward { margin-inline-end: .4em }
.tree .backward::after, .tree .root::after { inset-inline-start: -4.5px }
.tree .root { border-inline-end: 0; border-block-start: 0; border-radius: 0 }
.tree .tagged { display: flex; flex-wrap: wrap; gap: .6em .2em }
.tree .tagged > span { display: flex; flex-direction: column; align-items: center }
.tree .tagged .word { max-width: 90cqw }
.tree .later { visibility: hidden }
.keyword, .tree .keyword { font-weight: 700; text-decoration: underline #2f81f7 .15em; text-underline-offset: .2em }
.tree .word.newest { background: #ffe28a; color: #1f2328; border-radius: 3px }
""" + "".join(
    f"@container (width >= {width}em) {{ .tree .fits-{width} {{ writing-mode: inherit; direction: inherit }} }}\n"
    for width in WIDTHS
)


def tree_html(sentence: Sentence, shown: Collection[int] | None = None, newest: int | None = None) -> str:
    """The tree, or else the words with any tags. A word that is not `shown` keeps its room. Places count from 0."""
    places = range(len(sentence.tokens))
    shown, keywords, words = set(places if shown is None else shown), keyword_places(sentence), []
    tags = sentence.xpos if set(sentence.upos) == {EMPTY} or not sentence.heads else sentence.upos
    for place in places:
        kinds = {"word" + " keyword" * (place in keywords) + " newest" * (place == newest): sentence.tokens[place]}
        kinds |= {"note relation": sentence.relations[place]} if sentence.heads else {}
        kinds |= {"note tag": tags[place]} if tags[place] != EMPTY else {}
        later, column = " later" * (place not in shown), f"grid-column: {2 * place + 1} / span 2"
        words.append(
            "".join(
                f'<span class="{kind}{later}" style="{column}">{escape(text)}</span>' for kind, text in kinds.items()
            )
        )
    if not sentence.heads:
        tagged = "".join(f"<span>{word}</span>" for word in words)
        return f'<div class="tree" dir="auto"><div class="tagged">{tagged}</div></div>'
    levels = arc_levels(sentence.heads)
    grid = f'<div class="arcs fits-{_width(sentence, tags)}" style="--levels: {max(levels)}">'
    return f'<div class="tree" dir="auto">{grid}{"".join([*words, *_arcs(sentence.heads, levels, shown)])}</div></div>'


def arc_levels(heads: Sequence[int]) -> list[int]:
    """How high each word's arc stands: above all the shorter ones that it overlaps. The root's is the highest."""
    spans = {place: sorted((place, head - 1)) for place, head in enumerate(heads) if head}
    heights, levels = [0] * len(heads), {}
    for place, (start, end) in sorted(spans.items(), key=lambda each: each[1][1] - each[1][0]):
        levels[place] = max(heights[start:end]) + 1
        heights[start:end] = [levels[place]] * (end - start)
    return [levels.get(place, max(heights) + 1) for place in range(len(heads))]


def _arcs(heads: Sequence[int], levels: list[int], shown: set[int]) -> Iterator[str]:
    """A word has two columns, so the line between them is its middle."""
    top = max(levels)
    for place, (head, level) in enumerate(zip(heads, levels, strict=True)):
        own = 2 * place + 2
        kind, other = ("root", own + 1) if not head else ("forward" if head <= place else "backward", 2 * head)
        later = " later" * (place not in shown or (head > 0 and head - 1 not in shown))
        style = f"grid-column: {min(own, other)} / {max(own, other)}; grid-row-start: {top - level + 1}"
        yield f'<span class="arc {kind}{later}" style="{style}"></span>'


def _width(sentence: Sentence, tags: list[str]) -> int:
    """The first of `WIDTHS` that the tree should fit across, or 0. Too small a guess only costs a scroll bar."""
    needed = sum(
        PADDING + max(LETTER * _letters(form), LABEL_LETTER * max(len(relation), 1.25 * len(tag)))
        for form, relation, tag in zip(sentence.tokens, sentence.relations, tags, strict=True)
    )
    return next((width for width in WIDTHS if width >= needed), 0)


def _letters(form: str) -> int:
    """A character of Chinese or Japanese is as wide as two."""
    return sum(1 + (east_asian_width(character) in "WF") for character in form)
