"""A request in ids: a range of lengths, a label, and the nodes that are given."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import Columns
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT
from modeling_wordgraph.syntax.trees import dependents
from modeling_wordgraph.text.tokenizer import PAD

# A keyword may go anywhere, and an anchored node has its place in the tree. A shape is such a node without its word.
# The words of a pattern have their places in the sentence: each is a literal, a tag, or a blank.
FREE, KEYWORD, ANCHORED, SHAPE, LITERAL, TAGGED, BLANK = range(7)
ANY = -1  # the model chooses the tag or the relation


@dataclass(kw_only=True)
class Given:
    kind: int = FREE  # as the causal network sees it: it is not shown the nodes of `like`
    word: int = PAD  # as the network reads it, or PAD if the model chooses
    written: int = PAD  # as the tokenizer spells it
    text: str | None = None  # as a backbone reads it, with any space before it; empty if it is fused to the word before
    capitalised: str = ""  # the same, at the start of a sentence
    lemma: str = ""  # if any of its inflections will do
    follows: bool = False  # it comes straight after the keyword before it, in one phrase
    is_word: bool = False  # it has a letter or a digit, and so is never punctuation
    is_last: bool = False  # it ends the sentence
    tag: int = ANY
    relation: int = ANY
    analyses: tuple[int, ...] = ()  # those that it may have; by default any
    among: Tensor | None = None  # a mask of the words that it may take; nodes should share the same tensor
    # The anchored nodes that come next, by their position among the anchors, counted from 1.
    sibling: int = 0
    left: int = 0
    right: int = 0


@dataclass(kw_only=True)
class Specification:
    shortest: int = 1
    longest: int = 1
    label: int = 0
    context: str = ""
    keywords: list[Given] = field(default_factory=list)
    needs_mark: bool = False  # whether the last word is kept for a full stop or its like
    anchors: list[Given] = field(default_factory=list)  # in reading order
    pattern: list[Given] = field(default_factory=list)  # one for each word
    relations: list[int] = field(default_factory=list)  # that must occur
    root: int = 0  # the position of the anchored root
    heads: list[int] = field(default_factory=list)  # of the anchors, as they were given
    is_lifted: bool = False  # whether any of those had to change, to make the anchors' tree projective
    columns: Columns | None = None  # the cells of `like` that hold


def link_anchors(nodes: list[Given], heads: Sequence[int]) -> int:
    """Joins nodes into the projective tree of `heads`, and returns the position of its root."""
    top, *families = dependents(heads)
    for head, (node, children) in enumerate(zip(nodes, families, strict=True), 1):
        first = {LEFT: 0, RIGHT: 0}
        for child in reversed(children):
            side = LEFT if child < head else RIGHT
            nodes[child - 1].sibling, first[side] = first[side], child
        node.left, node.right = first[LEFT], first[RIGHT]
    return top[0]


def columns_of(specifications: list[Specification], device: torch.device) -> Tensor:
    """[3, rows]: the shortest length, the longest, and the label."""
    return torch.tensor([(each.shortest, each.longest, each.label) for each in specifications], device=device).T
