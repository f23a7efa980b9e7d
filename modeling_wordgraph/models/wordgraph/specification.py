"""A request in ids: a range of lengths, a label, and the nodes that are given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import Columns
from modeling_wordgraph.generation.word_options import Options
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT
from modeling_wordgraph.models.wordgraph.valency import SIBLING
from modeling_wordgraph.syntax.trees import breadth_first, dependents
from modeling_wordgraph.text.tokenizer import PAD

# A keyword may go anywhere, and an anchored node has its place in the tree. A shape is such a node without its word.
# The words of a pattern have their places in the sentence: each is a literal, a tag, or a blank.
FREE, KEYWORD, ANCHORED, SHAPE, LITERAL, TAGGED, BLANK = range(7)
MAX_KEYWORD_WORDS = 12  # in all of a request's keywords and phrases
ANY = -1  # the model chooses the tag or the relation


@dataclass(kw_only=True, slots=True)
class Given:
    kind: int = FREE  # as the causal network sees it: it is not shown the nodes of `like`
    form: str = ""
    word: int = PAD  # as the network reads it
    written: int = PAD  # as the tokenizer spells it, or PAD if the model chooses
    text: str | None = None  # as a backbone reads it, with any space before it; empty if it is fused to the word before
    capitalised: str = ""  # the same, at the start of a sentence
    options: Options | None = None  # the words that the model may choose from
    lemma: str = ""  # if those are its inflections
    follows: bool = False  # nothing may come between it and the keyword, or the anchored node, before it
    is_word: bool = False  # it has a letter or a digit, and so is never punctuation
    is_last: bool = False  # it ends the sentence
    tag: int = ANY
    relation: int = ANY
    analyses: tuple[int, ...] = ()  # those that it may have; by default any
    # The anchored nodes that come next, by their position among the anchors, counted from 1.
    sibling: int = 0
    left: int = 0
    right: int = 0
    # So that nothing parts a written word.
    is_tight: bool = False  # no free node may come before it in its slot
    closed: int = 0  # the slots, as in a valency, that it may not open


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
    # What a free node may be: a mask over a closed vocabulary, or else a list and the case-folded forms to avoid.
    among: Tensor | None = None
    words: Options | None = None
    banned: frozenset[str] = frozenset()
    # On a backbone: from a form, its tag and the next word, to the form that is right there.
    alternate: Callable[[str, int, str], str] | None = None
    root_place: int = 0  # in the pattern, counted from 1
    root: int = 0  # the position of the anchored root
    heads: list[int] = field(default_factory=list)  # of the anchors, as they were given
    is_lifted: bool = False  # whether any of those had to change, to make the anchors' tree projective
    columns: Columns | None = None  # the cells of `like` that hold

    @cached_property
    def phrases(self) -> int:
        """How many keywords there are, of one word or more."""
        return sum(not each.follows for each in self.keywords)


def link_anchors(nodes: list[Given], heads: Sequence[int]) -> int:
    """Joins nodes into the projective tree of `heads`, and returns the position of its root."""
    top, *families = dependents(heads)
    for head, (node, children) in enumerate(zip(nodes, families, strict=True), 1):
        first = {LEFT: 0, RIGHT: 0}
        for child in reversed(children):
            side = LEFT if child < head else RIGHT
            nodes[child - 1].sibling, first[side] = first[side], child
        node.left, node.right = first[LEFT], first[RIGHT]
    if any(node.follows for node in nodes):
        _close_gaps(nodes, heads, families)
    return top[0]


def _close_gaps(nodes: list[Given], heads: Sequence[int], families: list[list[int]]) -> None:
    """Shuts every slot that lies just before a node which follows its neighbour."""
    is_tied = [False, *(node.follows for node in nodes), False]
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for word in reversed(breadth_first(heads)):
        node, children = nodes[word - 1], families[word - 1]
        first[word] = min([word, *(first[child] for child in children)])
        last[word] = max([word, *(last[child] for child in children)])
        node.is_tight = is_tied[first[word]]
        gaps = {LEFT: (node.left, word), RIGHT: (node.right, word + 1), SIBLING: (node.sibling, last[word] + 1)}
        node.closed = sum(side for side, (taken, gap) in gaps.items() if is_tied[gap] and not taken)


def columns_of(specifications: list[Specification], device: torch.device) -> Tensor:
    """[3, rows]: the shortest length, the longest, and the label."""
    return torch.tensor([(each.shortest, each.longest, each.label) for each in specifications], device=device).T
