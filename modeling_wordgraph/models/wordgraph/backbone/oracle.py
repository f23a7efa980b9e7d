"""The states and moves that grow gold trees: what the network's parallel pass learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress

from modeling_wordgraph.models.wordgraph.backbone.alignment import tail_length
from modeling_wordgraph.models.wordgraph.backbone.transitions import (
    OPEN,
    OPEN_DUE,
    PLACE,
    WRITE,
    Move,
    State,
    traversal,
)
from modeling_wordgraph.models.wordgraph.specification import (
    ANCHORED,
    ANY,
    BLANK,
    KEYWORD,
    LITERAL,
    SHAPE,
    TAGGED,
    Given,
    Specification,
    link_anchors,
)
from modeling_wordgraph.nn.backbone import Pieces
from modeling_wordgraph.syntax.sentence import MAX_WORDS


@dataclass(kw_only=True)
class GoldTree:
    """One row of a batch, without its padding."""

    tags: list[int]
    heads: list[int]
    relations: list[int]
    pieces: list[int]
    piece_counts: list[int]
    hidden: list[int]
    given: list[int]
    wanted: Sequence[int] = ()  # for each word, whether the request names its relation
    label: int = 0
    bounds: Sequence[int] = (1, MAX_WORDS)  # on the length, as the network is told

    def rarity(self, place: int) -> int:
        """Tokenizers number their pieces about by frequency."""
        start = sum(self.piece_counts[:place])
        return sum(self.pieces[start : start + self.piece_counts[place]])

    def specification(self, pieces: Pieces) -> Specification:
        """The request that this tree answers."""
        result = Specification(shortest=self.bounds[0], longest=self.bounds[1], label=self.label)
        result.relations = sorted(set(compress(self.relations, self.wanted)))
        ends, anchored = list(accumulate(self.piece_counts, initial=0)), []
        for place, kind in enumerate(self.given):
            node = Given(kind=kind)
            if kind in (KEYWORD, ANCHORED, LITERAL):
                node.text = node.capitalised = pieces.text(tuple(self.pieces[ends[place] : ends[place + 1]]))
                # A first capital would tell the network where the word goes.
                node.text = (
                    node.text.lower() if not place and node.text[1:].istitle() and node.text != " I" else node.text
                )
                node.capitalised = node.capitalised[:2].upper() + node.capitalised[2:]
            if kind == KEYWORD:
                result.keywords.append(node)
            elif kind in (LITERAL, TAGGED, BLANK):
                node.tag = self.tags[place] if kind == TAGGED else ANY
                result.pattern.append(node)
            elif kind in (ANCHORED, SHAPE):
                node.tag, node.relation = self.tags[place], self.relations[place]
                result.anchors.append(node)
                anchored.append(place + 1)
        if anchored:
            numbers = {0: 0} | {word: number for number, word in enumerate(anchored, 1)}
            result.root = link_anchors(result.anchors, [numbers[self.heads[word - 1]] for word in anchored])
        if len(anchored) == 1 and result.anchors[0].text:
            result.anchors[0].tag = ANY  # a root is given as a bare word
        return result


@dataclass
class GoldSteps:
    """The steps of a batch, end to end. An owner is a place in the batch's [rows, words + 1], with the end last."""

    states: list[State] = field(default_factory=list)
    trees: list[State] = field(default_factory=list)  # when they are whole
    owners: list[int] = field(default_factory=list)
    decisions: dict[str, list[int]] = field(
        default_factory=lambda: {name: [] for name in ("action", "relation", "tag", "word", "hidden")}
    )
    # After each piece of a free word: its owner, its position, its tag, the label, and the next piece or else -1.
    spelling: list[tuple[int, int, int, int, int]] = field(default_factory=list)

    def add(self, tree: GoldTree, specification: Specification, position: int, owner: int, width: int) -> None:
        """`position` is the row of the backbone's state before the tree's first word."""
        state = State.start(specification, tree.relations[tree.heads.index(0)], position)
        ends, decisions = list(accumulate(tree.piece_counts, initial=0)), self.decisions
        for action, place in traversal(tree.heads):
            kind, end, tail = tree.given[place], position + ends[place + 1], 0
            if action == OPEN and kind in (ANCHORED, SHAPE):
                action = OPEN_DUE
            elif action == WRITE and kind == KEYWORD:
                action = PLACE + tree.given[:place].count(KEYWORD)
            self.states.append(state)
            self.owners.append(owner + (state.words if state.words < len(tree.heads) else width))
            decisions["action"].append(action)
            if action == OPEN:
                decisions["relation"].append(tree.relations[place])
            elif action >= WRITE:
                tail = 0 if kind in (ANCHORED, KEYWORD) else tail_length(tree.piece_counts, place)
                if state.known_tag(action) == ANY:
                    decisions["tag"].append(tree.tags[place])
                if state.writes_freely(action):
                    self._spell(tree, place, tree.pieces[ends[place] : ends[place + 1]], state.position)
            state = state.after(Move(action=action, relation=tree.relations[place], tag=tree.tags[place]), end, tail)
        self.trees.append(state)

    def _spell(self, tree: GoldTree, place: int, pieces: list[int], position: int) -> None:
        self.decisions["word"].append(pieces[0])
        self.decisions["hidden"].append(tree.hidden[place])
        if not tree.hidden[place]:
            for offset, following in enumerate([*pieces[1:], -1], 1):
                self.spelling.append((self.owners[-1], position + offset, tree.tags[place], tree.label, following))
