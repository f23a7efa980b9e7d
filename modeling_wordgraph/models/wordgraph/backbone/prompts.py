"""What the backbone reads before a sentence. It holds any given words, so the backbone expects them too.

A saved adapter has learned these very words, so changing them changes the format.
"""

from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.nn.backbone import OPENING, Pieces


def prompt_for(specification: Specification, pieces: Pieces) -> tuple[int, ...]:
    return pieces.prompt(prompt_text(specification))


def prompt_text(specification: Specification) -> str:
    words: list[str] = []
    frame = specification.pattern or specification.anchors
    lemmas = [given.lemma for given in frame if given.lemma]
    last = words
    for given in specification.keywords:
        if given.follows:
            last[-1] += str(given.text)
        else:
            (last := lemmas if given.lemma else words).append(given.lemma or str(given.text).strip())
    lines = [
        f"{name}: {', '.join(sorted(each, key=str.lower))}"
        for name, each in (("Words", words), ("Lemmas", lemmas))
        if each
    ]
    texts = [None if given.lemma else given.text for given in frame]
    if any(texts):
        name = "Frame" if None in texts or specification.pattern else "Root" if len(texts) == 1 else "Shortened"
        lines.append(f"{name}:{''.join(' _' if text is None else text for text in texts)}")
    return "\n".join([*lines, specification.context or OPENING])
