"""What the backbone reads before a sentence. It holds any given words, so the backbone expects them too."""

from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.nn.backbone import OPENING


def prompt_for(specification: Specification) -> str:
    lines = []
    if keywords := sorted((str(given.text).strip() for given in specification.keywords), key=str.lower):
        lines.append(f"Words: {', '.join(keywords)}")
    if anchors := "".join(given.text or "" for given in specification.anchors):
        lines.append(f"{'Words' if len(specification.anchors) == 1 else 'Shortened'}:{anchors}")
    return "\n".join([*lines, specification.context or OPENING])
