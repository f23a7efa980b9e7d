"""Tree arithmetic on plain lists of heads, numbered as in CoNLL-U: from 1, with 0 above the root."""

from bisect import insort
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from modeling_wordgraph.errors import InputError


class Action(Enum):
    ROOT = "root"
    LC = "left child"
    RC = "right child"
    STOP = "stop"


class Event(NamedTuple):
    """One move of the paper's Algorithm 1. Every action but STOP inserts a word."""

    action: Action
    word: str | None = None


def dependents(heads: Sequence[int]) -> list[list[int]]:
    """The dependents of each position, left to right. Position 0 holds the root."""
    children: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for position, head in enumerate(heads, 1):
        children[head].append(position)
    return children


def breadth_first(heads: Sequence[int]) -> list[int]:
    """The positions that the root reaches, level by level."""
    children = dependents(heads)
    order = children[0]
    for position in order:
        order += children[position]
    return order


def growth_order(heads: Sequence[int], depth_first: bool) -> list[int]:
    """The positions of a tree, in the order in which a model inserts them."""
    if not depth_first:
        return breadth_first(heads)
    children, order, waiting = dependents(heads), [], [0]
    while waiting:
        order.append(waiting.pop())
        waiting += reversed(children[order[-1]])
    return order[1:]


def check_tree(heads: Sequence[int]) -> None:
    for position, head in enumerate(heads, 1):
        if not 0 <= head <= len(heads):
            raise InputError(f"word {position} has head {head}, but the sentence has {len(heads)} words")
    if (roots := heads.count(0)) != 1:
        raise InputError(f"the sentence has {roots or 'no'} roots; exactly one word must have head 0")
    if len(reached := breadth_first(heads)) < len(heads):
        stranded = min(set(range(1, len(heads) + 1)).difference(reached))
        raise InputError(f"the heads of word {stranded} form a cycle and never reach the root")


def projectivize(heads: Sequence[int]) -> list[int]:
    """Lifts crossing arcs towards the root, no further than needed. Word order is kept."""
    if _is_projective(heads):
        return list(heads)
    lifted = [0, *heads]
    children = dependents(heads)
    first, last = list(range(len(lifted))), list(range(len(lifted)))
    for head in reversed(breadth_first(heads)):
        if not children[head]:
            continue
        # Each subtree below is already one unbroken span. The head keeps those that touch its own.
        for child in sorted(children[head], key=lambda child: abs(child - head)):
            if last[child] + 1 == first[head]:
                first[head] = first[child]
            elif first[child] - 1 == last[head]:
                last[head] = last[child]
            else:
                lifted[child] = lifted[head]
                children[lifted[head]].append(child)
    return lifted[1:]


def _is_projective(heads: Sequence[int]) -> bool:
    """Whether the arcs nest like brackets, the root's included. Most trees pass, and this is quicker than lifting."""
    ends = [len(heads)]
    for start, end in sorted([(head, -word) if head < word else (word, -head) for word, head in enumerate(heads, 1)]):
        while ends[-1] <= start:
            ends.pop()
        if -end > ends[-1]:
            return False
        ends.append(-end)
    return True


def growth_steps(heads: Sequence[int], depth_first: bool) -> Iterator[tuple[int, list[int]]]:
    """After each insertion: the new word's place, and those of all the words so far, counted from 0."""
    shown: list[int] = []
    for position in growth_order(heads, depth_first):
        insort(shown, position - 1)
        yield position - 1, shown.copy()


def tree_to_events(words: Sequence[str], heads: Sequence[int]) -> list[Event]:
    """The moves that grow a projective tree: each node in turn adds its children, then stops."""
    children = dependents(heads)
    events = [Event(Action.ROOT, words[children[0][0] - 1])]
    for head in breadth_first(heads):
        events += [Event(Action.LC if child < head else Action.RC, words[child - 1]) for child in children[head]]
        events.append(Event(Action.STOP))
    return events


def events_to_tree(events: Iterable[Event]) -> tuple[list[str], list[int]]:
    """Replays moves into words and heads. Any prefix of a tree's moves gives its partial sentence."""
    words: list[str] = []
    parents: list[int] = []
    reading: list[int] = []
    queue: deque[int] = deque()
    for action, word in events:
        if word is None:
            queue.popleft()
            continue
        node, parent = len(words), queue[0] if queue else -1
        if action is Action.ROOT:
            place = 0
        elif action is Action.LC:
            place = reading.index(parent)
        else:  # after the head, or after the right child that it has just added
            place = max(reading.index(parent), reading.index(node - 1) if parents[-1] == parent else 0) + 1
        reading.insert(place, node)
        words.append(word)
        parents.append(parent)
        queue.append(node)
    position = {-1: 0} | {node: index for index, node in enumerate(reading, 1)}
    return [words[node] for node in reading], [position[parents[node]] for node in reading]
