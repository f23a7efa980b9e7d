"""One self-contained HTML page of sentences, with their displaCy trees and their growth."""

import re
from collections.abc import Iterable, Iterator
from html import escape

from modeling_wordgraph.syntax.growth import growth_steps
from modeling_wordgraph.syntax.sentence import Sentence

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; margin: 2rem; color: #1f2328; background: #fff }
section { border-top: 1px solid #d0d7de; margin-top: 1.5rem }
h2 { font-size: 1.15rem; font-weight: 500 }
.tree { overflow-x: auto }
.tree .displacy-label { font-size: 12px }
mark { background: #ffe28a; padding: 0 .15em; border-radius: 3px }
summary { cursor: pointer }
summary, .about { color: #57606a }
"""
HEAD = f"""<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Generated sentences</title><style>{STYLE}</style></head><body><h1>Generated sentences</h1>
"""


def tree_svg(sentence: Sentence, shown: Iterable[int] | None = None) -> str:
    """The tree, or its part with the words at the places `shown`, counted from 0."""
    from spacy import displacy  # takes a second to import

    places = {place: index for index, place in enumerate(range(len(sentence.tokens)) if shown is None else shown)}
    words = [
        {"text": sentence.tokens[place], "tag": escape(sentence.upos[place])} for place in places
    ]  # it escapes only text
    arcs = []
    for place, index in places.items():
        if (head := places.get(sentence.heads[place] - 1)) is not None:
            ends = {"start": min(index, head), "end": max(index, head), "dir": "left" if index < head else "right"}
            arcs.append(ends | {"label": escape(sentence.relations[place])})
    options = {
        "distance": 100,
        "word_spacing": 25,
        "arrow_stroke": 1.5,
        "arrow_width": 7,
        "arrow_spacing": 8,
    }
    svg = displacy.render({"words": words, "arcs": arcs}, manual=True, jupyter=False, options=options)
    # It shrinks to fit the page, but only while it stays legible.
    size = r'width="([\d.]+)" height="([\d.]+)"(.*?)max-width: none; height: [\d.]+px'
    return re.sub(size, r'viewBox="0 0 \1 \2"\3width: clamp(0.6 * \1px, 100%, \1px); max-width: none', svg, count=1)


def steps_html(sentence: Sentence, depth_first: bool) -> Iterator[str]:
    """Each partial sentence, with its newest word marked."""
    words = list(map(escape, sentence.tokens))
    for new, shown in growth_steps(sentence.heads, depth_first):
        yield " ".join(f"<mark>{words[place]}</mark>" if place == new else words[place] for place in shown)


def page(sentences: Iterable[Sentence], depth_first: bool) -> Iterator[str]:
    yield HEAD
    for number, sentence in enumerate(sentences):
        steps = "".join(f'<li dir="auto">{step}</li>' for step in steps_html(sentence, depth_first))
        about = "".join(
            f'<p class="about">{name}: {escape(str(value))}</p>' for name, value in sentence.metadata.items()
        )
        yield (
            f'<section><h2 dir="auto">{escape(sentence.text)}</h2>{about}<div class="tree">{tree_svg(sentence)}</div>'
            f"<details{' open' * (number == 0)}><summary>How it grew</summary><ol>{steps}</ol></details></section>\n"
        )
    yield "</body></html>\n"
