"""Tree arithmetic on plain lists of heads, numbered as in CoNLL-U: from 1, with 0 above the root."""

from collections.abc import Sequence

from modeling_wordgraph.errors import InputError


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
