"""How a tree grows when its words must arrive in reading order.

Nodes open from the root down, and a node writes its word only when its left dependents are complete. These are the
paper's actions: OPEN is LC before the node's word, and RC after it. A step costs the backbone far more than it costs
Python, so the rules are written for one tree, and states are immutable, so that a beam can share them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT
from modeling_wordgraph.models.wordgraph.specification import ANY, MAX_KEYWORD_WORDS, Given, Specification
from modeling_wordgraph.syntax.trees import dependents

# OPEN_DUE opens the anchored node that is next on this side. PLACE + k writes the k-th keyword.
STOP, OPEN, OPEN_DUE, WRITE, PLACE = range(5)


class Move(NamedTuple):
    action: int
    relation: int = ANY  # of a node that opens
    tag: int = ANY  # of a word that is written


class Node(NamedTuple):
    head: Node | None  # as it was when this node opened
    side: int
    relation: int
    given: Given | None = None  # if it is anchored
    due: int = 0  # the position among the anchors of its next dependent on the present side
    tag: int = ANY
    place: int = 0  # of its word in the sentence, counted from 1; 0 while it waits for the word
    position: int = 0  # the row of the backbone's state after its word
    dependents: tuple[Node, ...] = ()  # those that are complete


class State(NamedTuple):
    specification: Specification
    node: Node  # the one that acts
    position: int  # the row of the backbone's state after the words so far
    keywords: tuple[int, ...]  # those that are pending
    relations: tuple[int, ...]  # likewise
    row: int = 0  # of its tree in the batch
    words: int = 0
    waiting: int = 1  # open nodes without a word
    anchors_opened: int = 0
    anchors_written: int = 0
    tail: int = 0  # words that the backbone has read, fused to the last one, and that still need nodes
    previous: Node | None = None  # the last word's
    is_whole: bool = False

    @staticmethod
    def start(specification: Specification, root_relation: int, position: int, row: int = 0) -> State:
        root = _opened(
            None, ROOT, root_relation, specification.anchors[specification.root - 1] if specification.root else None
        )
        keywords = tuple(range(len(specification.keywords)))
        return State(
            specification=specification,
            node=root,
            position=position,
            keywords=keywords,
            relations=tuple(each for each in specification.relations if each != root_relation),
            row=row,
            anchors_opened=int(bool(specification.root)),
        )

    @property
    def side(self) -> int:
        """That of the next dependent."""
        return RIGHT if self.node.place else LEFT

    @property
    def next_anchor(self) -> Given | None:
        """The first in reading order that is not yet written."""
        anchors = self.specification.anchors
        return anchors[self.anchors_written] if self.anchors_written < len(anchors) else None

    @property
    def slot(self) -> Given | None:
        """The next word's, in a pattern."""
        pattern = self.specification.pattern
        return pattern[self.words] if self.words < len(pattern) else None

    @property
    def next_literal(self) -> Given | None:
        """The first word ahead, in a pattern or among the anchors, that has its place and is given."""
        specification = self.specification
        ahead = specification.pattern[self.words :] or specification.anchors[self.anchors_written :]
        return next((each for each in ahead if each.text), None)

    @property
    def due_keyword(self) -> int | None:
        """The one that must be written next, since its phrase has begun."""
        words = self.specification.keywords
        return next((each for each in self.keywords if words[each].follows and each - 1 not in self.keywords), None)

    @property
    def certain(self) -> int:
        """How many words the sentence has, with those of its waiting nodes and of its anchors."""
        return self.words + self.waiting + len(self.specification.anchors) - self.anchors_opened

    @property
    def is_short(self) -> bool:
        """Whether the request needs more words than those."""
        return bool(self.keywords or self.relations or self.tail) or self.certain < self.specification.shortest

    def possible(self) -> list[bool]:
        """For each action, whether it makes sense at all."""
        node = self.node
        may_place = not node.place and not node.given and not self.tail
        keywords = (
            [may_place and each in self.keywords for each in range(MAX_KEYWORD_WORDS)] if self.keywords else _NONE
        )
        return [bool(node.place) and not node.due, True, bool(node.due), not node.place and not node.due, *keywords]

    def given_word(self, action: int) -> Given | None:
        """The given node whose word `action` writes."""
        return self.specification.keywords[action - PLACE] if action >= PLACE else self.node.given or self.slot

    def known_relation(self, action: int) -> int:
        return self.specification.anchors[self.node.due - 1].relation if action == OPEN_DUE else ANY

    def known_tag(self, action: int) -> int:
        given = self.given_word(action)
        return given.tag if given else ANY

    def writes_freely(self, action: int) -> bool:
        """Whether the model chooses the word's pieces."""
        given = self.given_word(action)
        return action >= WRITE and not self.tail and (given is None or given.text is None or bool(given.options))

    def after(self, move: Move, position: int = 0, tail: int = 0) -> State:
        """For a word, it also takes the backbone's new position, and how many words are fused to this one."""
        node, action = self.node, move.action
        if action == STOP:
            if node.head is None:
                return self._replace(is_whole=True)
            return self._replace(node=node.head._replace(dependents=(*node.head.dependents, node)))
        if action < WRITE:
            given = self.specification.anchors[node.due - 1] if action == OPEN_DUE else None
            child = _opened(node._replace(due=given.sibling) if given else node, self.side, move.relation, given)
            return self._replace(
                node=child,
                waiting=self.waiting + 1,
                anchors_opened=self.anchors_opened + bool(given),
                relations=self.relations and tuple(each for each in self.relations if each != child.relation),
            )
        placed = range(action - PLACE, action - PLACE + tail + 1) if action >= PLACE else ()
        node = node._replace(
            tag=move.tag, place=self.words + 1, position=position, due=node.given.right if node.given else 0
        )
        return self._replace(
            node=node,
            previous=node,
            position=position,
            words=node.place,
            waiting=self.waiting - 1,
            anchors_written=self.anchors_written + bool(node.given),
            keywords=tuple(each for each in self.keywords if each not in placed),
            tail=tail,
        )

    def nodes(self) -> list[tuple[Node, int]]:
        """Those of a whole tree in reading order, each with the place of its head."""
        found = [(self.node, 0)]
        for node, _ in found:
            found += [(child, node.place) for child in node.dependents]
        return sorted(found, key=lambda each: each[0].place)

    def tree(self) -> tuple[list[int], list[int], list[int]]:
        """The tags, heads and relations of a whole tree."""
        nodes = self.nodes()
        return [node.tag for node, _ in nodes], [head for _, head in nodes], [node.relation for node, _ in nodes]


_NONE = [False] * MAX_KEYWORD_WORDS


def _opened(head: Node | None, side: int, relation: int, given: Given | None) -> Node:
    if given is None:
        return Node(head=head, side=side, relation=relation)
    relation = relation if given.relation == ANY else given.relation
    return Node(head=head, side=side, relation=relation, given=given, due=given.left, tag=given.tag)


def traversal(heads: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The actions OPEN, WRITE and STOP that grow a projective tree, each with its word's place, counted from 0."""
    children = dependents(heads)
    pending = [(OPEN, children[0][0])]
    while pending:
        action, word = pending.pop()
        if action != OPEN or heads[word - 1]:
            yield action, word - 1
        if action == OPEN:
            inside = sorted([(WRITE, word), *((OPEN, child) for child in children[word])], key=lambda each: -each[1])
            pending += [(STOP, word), *inside]
