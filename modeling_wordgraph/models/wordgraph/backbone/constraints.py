"""Constraints by construction, in reading order: the moves after which a request can still be met."""

from dataclasses import dataclass

import numpy as np

from modeling_wordgraph.generation.word_options import Options
from modeling_wordgraph.models.wordgraph.backbone.transitions import OPEN, OPEN_DUE, PLACE, STOP, WRITE, State
from modeling_wordgraph.models.wordgraph.specification import ANY


@dataclass(kw_only=True)
class Constraints:
    """Of one request. Each pending keyword or relation keeps a word in reserve, and so always finds a node."""

    relations: np.ndarray  # [keywords, sides, relations]: those that each keyword may have
    tags: np.ndarray  # [keywords, relations, tags]
    roles: np.ndarray  # [sides, relations, tags]: those that the corpus has
    closing: np.ndarray | None  # the relation of a final mark, if the last word is to be kept for one
    root_tags: np.ndarray | None

    def slack(self, state: State) -> int:
        """How many more free nodes may open. At -1, the node that has just opened must take a word in reserve."""
        reserved = len(state.keywords) + len(state.relations) + state.tail + (self.closing is not None)
        return state.specification.longest - state.certain - reserved

    def may_fuse(self, state: State, words: int) -> bool:
        return self.slack(state) >= words and not state.slot

    def actions(self, state: State) -> list[bool]:
        node, allowed, slack, anchor = state.node, state.possible(), self.slack(state), state.next_anchor
        anchors, is_short = state.specification.anchors, state.is_short
        is_owed = bool(state.keywords or state.relations or state.tail)
        is_tied = anchor is not None and (anchor.follows or anchor.text == "")
        has_ended = anchor is None and bool(anchors) and anchors[-1].is_last and not is_short
        may_close = self.closing is not None and node.head is None and bool(node.place)
        due = state.due_keyword if state.keywords else None
        is_unfinished = bool(state.tail) or due is not None

        allowed[STOP] &= node.head is not None or not is_short
        allowed[OPEN] = not is_tied and not has_ended and (slack > 0 or (slack == 0 and (is_owed or may_close)))
        if node.due and (is_unfinished or (anchors[node.due - 1].is_last and is_short and allowed[OPEN])):
            allowed[OPEN_DUE] = False
        if node.given:
            allowed[WRITE] &= not is_unfinished
        elif not state.tail:
            allowed[WRITE] &= due is None and (slack >= 0 or not state.keywords)
        if any(allowed[PLACE:]):
            self._narrow_keywords(state, allowed, due, slack)
        if state.words < (root := state.specification.root_place):
            allowed[OPEN] &= state.words + state.waiting < root
            allowed[WRITE] &= node.head is not None or state.words + 1 == root
        # Where there is a choice, no node is left with words or relations that do not suit it.
        if allowed[WRITE] and allowed[OPEN] and (tags := self._wanted_tags(state)):
            allowed[WRITE] = bool(self.roles[node.side, node.relation, tags].any())
        if allowed[OPEN] and state.relations and not slack and (allowed[WRITE] or allowed[STOP]):
            allowed[OPEN] = bool(state.keywords or self.roles[state.side, list(state.relations)].any())
        return allowed

    def _narrow_keywords(self, state: State, allowed: list[bool], due: int | None, slack: int) -> None:
        node, keywords = state.node, state.specification.keywords
        ready = [each for each in state.keywords if not keywords[each].follows] if due is None else [due]
        fitting = [each for each in ready if self.relations[each, node.side, node.relation]]
        if not fitting and (slack < 0 or due is not None):
            fitting = ready
        for keyword in state.keywords:
            allowed[PLACE + keyword] = keyword in fitting

    def relation(self, state: State, action: int) -> np.ndarray | None:
        """The relations that a new node may take, if it is for something in reserve."""
        if action == OPEN_DUE or state.tail or self.slack(state) > 0:
            return None
        if (due := state.due_keyword) is not None:
            return self.relations[due, state.side]
        if state.keywords:
            return self.relations[list(state.keywords), state.side].max(0)
        return _mask(state.relations, self.roles.shape[1]) if state.relations else self.closing

    def tag(self, state: State, action: int) -> np.ndarray | None:
        options = self.options(state, action) if state.writes_freely(action) else None
        if options:
            return _mask(options.tags, self.roles.shape[2])
        if action >= PLACE:
            return self.tags[action - PLACE, state.node.relation]
        return self.root_tags if state.node.given and state.node.head is None else None

    def options(self, state: State, action: int) -> Options | None:
        """All that a word which the model spells may be."""
        given = state.given_word(action)
        return (given and given.options) or state.specification.words

    def placing(self, state: State, text: str, tag: int) -> int | None:
        """The action that places a pending keyword which the model has just written of its own accord."""
        keywords = state.specification.keywords
        for each in state.keywords:
            given, is_alone = keywords[each], not any(other.follows for other in keywords[each : each + 2])
            if given.options:
                is_it = any((word.form, word.tag) == (text.strip(), tag) for word in given.options.words)
            else:
                is_it = text in (given.text, given.capitalised) and given.tag in (ANY, tag)
            if is_alone and is_it:
                return PLACE + each
        return None

    def _wanted_tags(self, state: State) -> list[int]:
        if (tag := state.known_tag(WRITE)) != ANY:
            return [] if state.node.given else [tag]
        options = self.options(state, WRITE) if state.writes_freely(WRITE) else None
        return options.tags if options else []


def _mask(members: list[int] | tuple[int, ...], size: int) -> np.ndarray:
    mask = np.zeros(size, bool)
    mask[list(members)] = True
    return mask
