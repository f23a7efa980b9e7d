"""One self-contained HTML page of sentences, with their trees and their growth."""

from collections.abc import Iterable, Iterator
from html import escape

from modeling_wordgraph.display import tree
from modeling_wordgraph.display.keywords import marked_text
from modeling_wordgraph.syntax.growth import growth_steps
from modeling_wordgraph.syntax.sentence import Sentence

STYLE = """
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; margin: min(2rem, 4vw); overflow-wrap: break-word }
section { border-top: 1px solid #8886; margin-top: 1.5rem; break-inside: avoid }
h2 { font-size: 1.15rem; font-weight: 400 }
mark { background: #ffe28a; color: #1f2328; padding: 0 .15em; border-radius: 3px }
summary { cursor: pointer; margin-top: .5rem }
summary, .about { opacity: .75 }
"""
HEAD = f"""<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Generated sentences</title><style>{STYLE}{tree.STYLE}</style></head><body><h1>Generated sentences</h1>
"""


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
            f'<section><h2 dir="auto">{marked_text(sentence)}</h2>{about}{tree.tree_html(sentence)}'
            f"<details{' open' * (number == 0)}><summary>How it grew</summary><ol>{steps}</ol></details></section>\n"
        )
    yield "</body></html>\n"
