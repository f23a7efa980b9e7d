"""Pseudo-projective labels (Nivre and Nilsson, 2005), with which a model of projective trees writes crossing arcs.

A crossing arc is lifted until it crosses nothing, and its label also names the relation of the word's true head. That
is their Head scheme. Lowering searches below the lifted arc for a word with that relation.
"""

from collections.abc import Iterator, Sequence

from modeling_wordgraph.syntax.trees import dependents, projectivize

SINGLE = ("nsubj", "nsubj:pass", "nsubjpass", "obj", "dobj")  # a head has at most one of each


class ArcLabels:
    """The ids by which a network knows arcs: one for each relation, and then one for each kind of lift."""

    def __init__(self, relations: Sequence[str], lifts: Sequence[Sequence[str]]) -> None:
        """A lift is the relation of the lifted word, and that of its true head."""
        self.size = len(relations)
        self.lifts = [(relations.index(own), relations.index(above)) for own, above in lifts]
        self.ids = {lift: label for label, lift in enumerate(self.lifts, self.size)}
        self.relations = [*range(self.size), *(own for own, _ in self.lifts)]  # of each label
        self.single = {label for label, name in enumerate(relations) if name in SINGLE}

    def lift(self, heads: Sequence[int], relations: Sequence[int]) -> tuple[list[int], list[int]]:
        """A projective tree, and its labels. A lift that has no label of its own takes the word's relation."""
        lifted, labels = projectivize(heads), list(relations)
        if self.ids and lifted != heads:
            for word in lifted_words(heads, lifted):
                labels[word] = self.ids.get((relations[word], relations[heads[word] - 1]), relations[word])
        return lifted, labels

    def lower(self, heads: Sequence[int], labels: Sequence[int]) -> tuple[list[int], list[int]]:
        """The tree that `lift` most likely came from, and its relations. A word that finds no head stays lifted."""
        lowered, relations = list(heads), [self.relations[label] for label in labels]
        pending = [word for word, label in enumerate(labels, 1) if label >= self.size and heads[word - 1]]
        # A word's head may have been lifted too, so the search is repeated. Only then will another kind of head do,
        # since a model can draw a label whose head it has not written.
        for exact in (True, True, False):
            for word in list(pending):
                own, above = self.lifts[labels[word - 1] - self.size]
                wanted = {above} if exact else {other for relation, other in self.lifts if relation == own}
                full = {head for head, other in zip(lowered, relations, strict=True) if other == own in self.single}
                found = [head for head in _below(lowered, word) if relations[head - 1] in wanted and head not in full]
                if found:
                    lowered[word - 1] = next((head for head in found if _is_apart(heads, word, head)), found[0])
                    pending.remove(word)
        return lowered, relations


def lifted_words(heads: Sequence[int], lifted: Sequence[int]) -> list[int]:
    """The places, counted from 0, at which two trees differ."""
    return [word for word, (before, after) in enumerate(zip(heads, lifted, strict=True)) if before != after]


def _below(heads: Sequence[int], word: int) -> Iterator[int]:
    """The descendants of a word's head, apart from the word's own subtree: level by level, and the nearest first."""
    children, level = dependents(heads), [heads[word - 1]]
    while level := [child for head in level for child in children[head] if child != word]:
        yield from sorted(level, key=lambda child: abs(child - word))


def _is_apart(projective: Sequence[int], word: int, head: int) -> bool:
    """Whether something from outside both subtrees stands between two words, so that their arc would cross."""

    def is_outside(position: int) -> bool:
        while position not in (0, word, head):
            position = projective[position - 1]
        return not position

    return any(map(is_outside, range(min(word, head) + 1, max(word, head))))
