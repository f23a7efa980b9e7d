"""What a step hears of its state: ids to embed, the backbone's states of nearby words, and the pending given words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.backbone.piece_head import PieceHead
from modeling_wordgraph.models.wordgraph.backbone.transitions import Node, State
from modeling_wordgraph.models.wordgraph.graph import RIGHT, SIDES
from modeling_wordgraph.models.wordgraph.specification import ANY, Given
from modeling_wordgraph.nn.backbone import Pieces

SENDERS = 5  # the node, its latest dependent, its head, its previous sibling and its grandparent
NEIGHBOURS = SENDERS + 1  # and the node of the last word
ANCHORS = 3  # the anchored nodes that are next: on this side, on the node's right, and beside the node
EDGES = NEIGHBOURS + ANCHORS
# Over the node's dependents, siblings and waiting ancestors, the pending relations, and its anchored right dependents.
SUMS = 5
AHEAD = 7  # words of a pattern
FORMS = 8  # of a lemma, that are weighed as the next word
COUNTS, BUCKETS = 9, 20
NEAREST = 8  # terms of a sum


@dataclass(kw_only=True)
class StepFeatures:
    ids: Tensor  # of all steps, end to end
    starts: Tensor  # of each step's ids
    senders: Tensor  # [steps, SENDERS]: positions, or 0 for a node without a word
    positions: Tensor
    sides: Tensor  # of the next dependent
    own_sides: Tensor
    own_relations: Tensor
    dependents: Tensor  # [2, dependents]: a step, and the relation of a dependent that its node has
    possible: Tensor  # [steps, actions]
    pending: Tensor  # for each pending word of each step: the step, and 0 for the next literal or else 1 + the keyword
    first_pieces: Tensor  # [pending words, forms, 2]: without and with a capital


class Featurizer:
    """Each type of edge has its own vectors for the sender's role and for its tag.

    Ids index three tables, end to end: the counts and labels, the tags, and the roles. A new label, tag or relation
    adds rows at the end of its table, so fine-tuning keeps the others.
    """

    def __init__(self, relations: int, tags: int, labels: int) -> None:
        self.sizes = COUNTS * BUCKETS + labels + 1, (tags + 1) * (EDGES + AHEAD), 2 * relations * (EDGES + SUMS)
        # tag_ids[edge][tag], with ANY last, and role_ids[edge][side][relation].
        self.tag_ids = [
            [self.sizes[0] + (tag + 1) * (EDGES + AHEAD) + edge for tag in (*range(tags), ANY)]
            for edge in range(EDGES + AHEAD)
        ]
        self.role_ids = [
            [
                [
                    sum(self.sizes[:2]) + (2 * relation + (side == RIGHT)) * (EDGES + SUMS) + edge
                    for relation in range(relations)
                ]
                for side in range(SIDES)
            ]
            for edge in range(EDGES + SUMS)
        ]

    def __call__(self, states: Sequence[State], head: PieceHead, device: torch.device) -> StepFeatures:
        def tensor(rows: Sequence | np.ndarray, dtype: type = np.int64) -> Tensor:
            return torch.from_numpy(np.array(rows, dtype)).to(device)

        ids, senders = zip(*(self._heard(state, head) for state in states), strict=True)
        pending = [
            ((step, column), _first_pieces(given, head.backbone.pieces))
            for step, state in enumerate(states)
            if state.keywords or state.specification.anchors or state.specification.pattern
            for column, given in (
                (0, state.next_literal),
                *((1 + k, state.specification.keywords[k]) for k in state.keywords),
            )
            if given and given.text
        ]
        forms = max((len(firsts) for _, firsts in pending), default=1)
        columns = tensor([(each.position, each.side, each.node.side, each.node.relation) for each in states])
        positions, sides, own_sides, own_relations = columns.T
        return StepFeatures(
            ids=tensor(list(chain.from_iterable(ids))),
            starts=tensor(np.cumsum([0, *map(len, ids[:-1])])),
            senders=tensor(senders),
            positions=positions,
            sides=sides,
            own_sides=own_sides,
            own_relations=own_relations,
            dependents=tensor(
                [(step, each.relation) for step, state in enumerate(states) for each in state.node.dependents]
            )
            .view(-1, 2)
            .T,
            possible=tensor([state.possible() for state in states], bool),
            pending=tensor([place for place, _ in pending]).view(-1, 2),
            first_pieces=tensor([(firsts * forms)[:forms] for _, firsts in pending]).view(-1, forms, 2),
        )

    def _heard(self, state: State, word_head: PieceHead) -> tuple[list[int], list[int]]:
        node, specification = state.node, state.specification
        head, anchors = node.head, specification.anchors
        siblings = head.dependents if head else ()
        neighbours = (
            node,
            node.dependents[-1] if node.dependents else None,
            head,
            siblings[-1] if siblings else None,
            head and head.head,
            state.previous,
        )
        ids: list[int] = []
        for sender, roles, tags in zip(neighbours, self.role_ids, self.tag_ids, strict=False):
            if sender:
                ids += roles[sender.side][sender.relation], tags[sender.tag]
        waiting: list[Node] = []
        ancestor = head
        while ancestor and len(waiting) < min(state.waiting - (not node.place), NEAREST):
            waiting += [] if ancestor.place else [ancestor]
            ancestor = ancestor.head
        for nodes, roles in zip(
            (node.dependents[-NEAREST:], siblings[-NEAREST:], waiting), self.role_ids[EDGES:], strict=False
        ):
            ids += [roles[each.side][each.relation] for each in nodes]
        if anchors:
            ids += self._anchors(node, anchors)
        ids += [self.role_ids[-2][RIGHT][relation] for relation in state.relations]
        ahead = specification.pattern[state.words : state.words + AHEAD]
        for slot, tags in zip(ahead, self.tag_ids[EDGES:], strict=False):
            ids.append(tags[_likely_tag(slot, word_head)])

        own = node.given or state.slot
        counts = (
            bool(node.place) + 2 * bool(state.tail) + 4 * (0 if own is None else 1 if own.text is None else 2),
            state.words // 2,
            state.waiting,
            specification.shortest - state.words - 1,
            specification.longest - state.words,
            specification.longest - state.certain,
            len(state.keywords),
            len(anchors) - state.anchors_written,
            next((distance for distance, slot in enumerate(ahead, 1) if slot.text), 0),
        )
        ids += [number * BUCKETS + min(max(count, 0), BUCKETS - 1) for number, count in enumerate(counts)]
        ids.append(COUNTS * BUCKETS + specification.label)
        return ids, [sender.position if sender else 0 for sender in neighbours[:SENDERS]]

    def _anchors(self, node: Node, anchors: list[Given]) -> list[int]:
        right = node.due if node.place or not node.given else node.given.right
        ids = []
        for edge, position in enumerate((node.due, right, node.head.due if node.head else 0), NEIGHBOURS):
            if position:
                given = anchors[position - 1]
                ids += [self.tag_ids[edge][given.tag]] + [self.role_ids[edge][RIGHT][given.relation]] * (
                    given.relation != ANY
                )
        for _ in range(NEAREST):
            if right:
                given = anchors[right - 1]
                ids += [self.role_ids[-1][RIGHT][given.relation]] * (given.relation != ANY)
                right = given.sibling
        return ids


def _first_pieces(given: Given, pieces: Pieces) -> list[tuple[int, int]]:
    texts = [(str(given.text), given.capitalised)]
    if given.options:
        space, forms = " " * given.options.has_spaces, dict.fromkeys(each.form for each in given.options.words)
        texts = [(space + form, f" {form[0].upper()}{form[1:]}") for form in forms][:FORMS]
    return [(pieces.of(text)[0], pieces.of(capitalised)[0]) for text, capitalised in texts]


def _likely_tag(slot: Given, head: PieceHead) -> int:
    if slot.tag == ANY and slot.text:
        return head.usual_tags[head.backbone.pieces.of(slot.text)[0]]
    return slot.tag
