"""A batch of trees while they grow in reading order."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.models.encoding import pad
from modeling_wordgraph.models.wordgraph.backbone.constraints import Constraints
from modeling_wordgraph.models.wordgraph.backbone.filters import ATTACHED, FIRST, SPACED, Branch, Filter, ban, trie
from modeling_wordgraph.models.wordgraph.backbone.transitions import WRITE, Move, State
from modeling_wordgraph.models.wordgraph.specification import Given
from modeling_wordgraph.nn.backbone import Pieces
from modeling_wordgraph.text.tokenizer import private_id

MAX_PIECES = 12  # of a word that the model writes
BROKEN = "\ufffd"  # part of a character
OPENING_MARKS = frozenset([' "', " '", " (", " [", " \u201c", " \u2018", "-", "/"])  # no space follows them


class Word(NamedTuple):
    id: int
    text: str  # as the backbone read it; empty if it is fused to the word before
    analyses: tuple[int, ...] = ()  # those that it may have, if not any
    is_free: bool = False  # whether the model chose it, and it is a whole written word
    pieces: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()  # of the backbone's state after each


@dataclass(kw_only=True)
class Tree:
    state: State
    constraints: Constraints
    words: list[Word] = field(default_factory=list)
    scores: list[float] = field(default_factory=lambda: [0.0])  # of each word, and of the next
    position: int  # the row of the backbone's latest state
    strain: float = 0.0  # see `backtracking`
    # The word that the backbone is reading.
    move: Move | None = None
    pieces: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()
    unread: int = 0
    is_free: bool = False
    branch: Branch | None = None  # of a free word that must be one of a set

    @property
    def style(self) -> int:
        if not any(character.isalnum() for word in self.words for character in word.text):
            return ATTACHED if self.words and self.words[-1].text in OPENING_MARKS else FIRST
        return ATTACHED if self.words[-1].text in OPENING_MARKS else SPACED


class InOrderForest:
    def __init__(self, trees: list[Tree], pieces: Pieces, fused: dict[str, list[str]], device: torch.device) -> None:
        self.trees = self.growing = trees
        self.pieces, self.fused, self.device = pieces, fused, device
        self.analyses: Tensor | None = None  # of all the words, end to end

    @property
    def is_growing(self) -> bool:
        return bool(self.growing)

    def first_filter(self, tree: Tree, action: int, tag: int) -> Filter | None:
        """For the first piece of a free word."""
        options, tree.pieces = tree.constraints.options(tree.state, action), ()
        tree.branch = trie(options, tag, tree.style, self.pieces) if options else None
        return self.next_filter(tree)

    def next_filter(self, tree: Tree) -> Filter | None:
        if tree.branch:
            return tree.branch.filter
        banned = tree.state.specification.banned
        return ban(banned, self._form(tree).casefold(), self.pieces) if banned else None

    def apply(self, tree: Tree, move: Move, piece: int | None) -> None:
        """Takes a move, and the first piece of a free word. A word with pieces then waits for the backbone."""
        state = tree.state
        if move.action < WRITE:
            tree.state = state.after(move)
        elif piece is not None:
            tree.move, tree.pieces, tree.is_free = move, (), True
            self.extend(tree, piece)
        elif (given := state.given_word(move.action)) and given.text:
            text = {FIRST: given.capitalised, SPACED: given.text, ATTACHED: given.text.lstrip(" ")}[tree.style]
            tree.move, tree.pieces, tree.is_free = move, self.pieces.of(text), False
            tree.unread = len(tree.pieces)
        else:  # the backbone has read it, fused to the word before
            tree.words += [Word(given.written, "", given.analyses)] if given else []
            tree.state = state.after(move, state.position, max(state.tail - 1, 0))
            tree.scores.append(0.0)

    def extend(self, tree: Tree, piece: int) -> None:
        tree.pieces, tree.unread = (*tree.pieces, piece), 1
        tree.branch = tree.branch and tree.branch.children[piece]

    def may_end(self, tree: Tree) -> tuple[bool, bool]:
        """Whether a free word may end here, and whether it may go on."""
        if tree.branch:
            return tree.branch.word is not None, bool(tree.branch.children)
        text, has_room = self.pieces.text(tree.pieces), len(tree.pieces) < MAX_PIECES
        if (banned := tree.state.specification.banned) and self._form(tree).casefold() in banned:
            return False, True
        return not has_room or (bool(text.strip()) and not text.endswith(BROKEN)), has_room

    def end_word(self, tree: Tree) -> None:
        state, move, text = tree.state, tree.move, self.pieces.text(tree.pieces)
        assert move is not None
        if tree.is_free and move.action == WRITE and not state.node.given:
            move = move._replace(action=tree.constraints.placing(state, text, move.tag) or WRITE)
        given = state.given_word(move.action)
        if given and given.text and not given.options:
            words = [Word(each.written, text * (each is given), each.analyses) for each in _with_fused(state, given)]
        else:
            words = self._free_words(tree, text, move.tag)
        if tree.words and (tree.branch or (given and given.text and not tree.is_free)):
            self._suit_previous_word(tree)
        tree.words += [words[0]._replace(pieces=tree.pieces, positions=tree.positions), *words[1:]]
        tree.positions = ()
        tree.state, tree.move = state.after(move, tree.position, len(words) - 1), None
        tree.scores.append(0.0)

    def _suit_previous_word(self, tree: Tree) -> None:
        """The backbone may have written "a" before it knew that "apple" had to come."""
        request, before, node = tree.state.specification, tree.words[-1], tree.state.previous
        if request.alternate and node and before.is_free:
            form = request.alternate(before.text.strip(), node.tag, self._form(tree))
            is_listed = not request.words or any(each.form == form.lower() for each in request.words.words)
            if is_listed and form.casefold() not in request.banned:
                tree.words[-1] = before._replace(id=private_id(form + "\t"))

    def _free_words(self, tree: Tree, text: str, tag: int) -> list[Word]:
        form = self._form(tree) or "\u2026"
        parts = self.fused.get(f"{form.lower()}\t{tag}", [])
        if parts and tree.constraints.may_fuse(tree.state, len(parts) - 1):
            return [Word(private_id(part), text * (not place)) for place, part in enumerate(_cased(parts, form))]
        word = tree.branch and tree.branch.word
        return [Word(private_id(form + "\t"), text, word.analyses if word else (), is_free=True)]

    def _form(self, tree: Tree) -> str:
        return unicodedata.normalize("NFC", " ".join(self.pieces.text(tree.pieces).replace(BROKEN, "").split()))

    def read_anchored(self) -> Tensor:
        return self._column([[node.given is not None for node, _ in tree.state.nodes()] for tree in self.trees]).bool()

    def read(self, with_scores: bool) -> GeneratedSentences:
        tags, heads, relations = map(self._column, zip(*(tree.state.tree() for tree in self.trees), strict=True))
        words, scores, analyses = self._column([[word.id for word in tree.words] for tree in self.trees]), None, None
        if with_scores:
            scores = torch.nn.utils.rnn.pad_sequence([torch.tensor(tree.scores[:-1]) for tree in self.trees], True)
            scores = scores.to(self.device)
        if self.analyses is not None:
            analyses = torch.zeros_like(words).masked_scatter_(words != 0, self.analyses)
        return GeneratedSentences(
            sequences=words, tags=tags, heads=heads, relations=relations, analyses=analyses, scores=scores
        )

    def _column(self, rows: Sequence[list]) -> Tensor:
        return pad(np.concatenate(rows), np.array(list(map(len, rows)))).to(self.device)


def _with_fused(state: State, given: Given) -> list[Given]:
    """A keyword takes with it those that share its pieces. Other given words write theirs in turn."""
    keywords = state.specification.keywords
    after = next((keywords[place + 1 :] for place, each in enumerate(keywords) if each is given), [])
    return [given, *takewhile(lambda each: each.text == "", after)]


def _cased(parts: list[str], form: str) -> list[str]:
    """Fused words, with the capitals of their written form."""
    if form.isupper() and len(form) > 2:
        return [part.upper() for part in parts]
    return [parts[0].capitalize() if form[0].isupper() else parts[0], *parts[1:]]
