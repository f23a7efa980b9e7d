"""A batch of trees while they grow in reading order, and the constraints on them."""

import unicodedata
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.models.encoding import pad
from modeling_wordgraph.models.wordgraph.backbone.constraints import Constraints
from modeling_wordgraph.models.wordgraph.backbone.transitions import Move, State
from modeling_wordgraph.nn.backbone import Pieces
from modeling_wordgraph.text.tokenizer import private_id

MAX_PIECES = 12  # of a word that the model writes
BROKEN = "\ufffd"  # part of a character
OPENING_MARKS = frozenset([' "', " '", " (", " [", " \u201c", " \u2018", "-", "/"])  # no space follows them


@dataclass(kw_only=True)
class Tree:
    state: State
    constraints: Constraints
    words: list[int] = field(default_factory=list)
    anchored: set[int] = field(default_factory=set)  # the places of the anchored words, counted from 0
    scores: list[float] = field(default_factory=lambda: [0.0])  # of each word, and of the next
    text: str = ""  # of the last word
    has_begun: bool = False  # whether a word has had the chance of the first capital
    # The word that the backbone is reading.
    move: Move | None = None
    pieces: tuple[int, ...] = ()
    unread: int = 0
    is_free: bool = False


class InOrderForest:
    def __init__(self, trees: list[Tree], pieces: Pieces, fused: dict[str, list[str]], device: torch.device) -> None:
        self.trees = self.growing = trees
        self.pieces, self.fused, self.device = pieces, fused, device

    @property
    def is_growing(self) -> bool:
        return bool(self.growing)

    def apply(self, tree: Tree, move: Move, piece: int | None) -> None:
        """Takes a move, and the first piece of a free word. A word with pieces then waits for the backbone."""
        state = tree.state
        if move.tag >= 0 and state.node.given:
            tree.anchored.add(state.words)
        if move.tag < 0:
            tree.state = state.after(move)
        elif piece is not None:
            tree.move, tree.pieces, tree.unread, tree.is_free = move, (piece,), 1, True
        elif (given := state.given_word(move.action)) and given.text:
            text = given.text if tree.has_begun else given.capitalised
            pieces = self.pieces.of(text.lstrip(" ") if tree.text in OPENING_MARKS else text)
            tree.move, tree.pieces, tree.unread, tree.is_free = move, pieces, len(pieces), False
            tree.words.append(given.written)
        else:  # the backbone has read it, fused to the word before
            tree.words += [given.written] if given else []
            tree.state = state.after(move, state.position, max(state.tail - 1, 0))
            tree.scores.append(0.0)

    def may_end(self, tree: Tree) -> tuple[bool, bool]:
        """Whether a free word may end here, and whether it may go on."""
        text, has_room = self.pieces.text(tree.pieces), len(tree.pieces) < MAX_PIECES
        return not has_room or (bool(text.strip()) and not text.endswith(BROKEN)), has_room

    def end_word(self, tree: Tree, position: int) -> None:
        assert tree.move is not None
        tree.text, tail = self.pieces.text(tree.pieces), 0
        if tree.is_free:
            form = unicodedata.normalize("NFC", " ".join(tree.text.replace(BROKEN, "").split())) or "\u2026"
            parts = self.fused.get(f"{form.lower()}\t{tree.move.tag}", [])
            if tail := len(parts) - 1 if parts and tree.constraints.may_fuse(tree.state, len(parts) - 1) else 0:
                tree.words += map(private_id, _cased(parts, form))
            else:
                tree.words.append(private_id(form + "\t"))
        tree.has_begun |= any(map(str.isalnum, tree.text))
        tree.state, tree.move = tree.state.after(tree.move, position, tail), None
        tree.scores.append(0.0)

    def read_anchored(self) -> Tensor:
        width = max(len(tree.words) for tree in self.trees)
        return torch.tensor([[place in tree.anchored for place in range(width)] for tree in self.trees])

    def read(self, with_scores: bool) -> GeneratedSentences:
        lengths = np.array([len(tree.words) for tree in self.trees])

        def column(rows: tuple[list[int], ...] | list[list[int]]) -> Tensor:
            return pad(np.concatenate(rows), lengths).to(self.device)

        tags, heads, relations = map(column, zip(*(tree.state.tree() for tree in self.trees), strict=True))
        scores = None
        if with_scores:
            scores = torch.nn.utils.rnn.pad_sequence([torch.tensor(tree.scores[:-1]) for tree in self.trees], True)
            scores = scores.to(self.device)
        words = column([tree.words for tree in self.trees])
        return GeneratedSentences(sequences=words, tags=tags, heads=heads, relations=relations, scores=scores)


def _cased(parts: list[str], form: str) -> list[str]:
    """Fused words, with the capitals of their written form."""
    if form.isupper() and len(form) > 2:
        return [part.upper() for part in parts]
    return [parts[0].capitalize() if form[0].isupper() else parts[0], *parts[1:]]
