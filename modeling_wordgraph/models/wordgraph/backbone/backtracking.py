"""Takes back the last words of a tree that has gone wrong, and lets it draw them again.

A tree's *strain* sums three signs of that, in nats, and fades with each word: pieces that surprise the backbone, the
probability that constraints have masked away, and content words that repeat. Constraints hold with or without this.
"""

from typing import NamedTuple

from modeling_wordgraph.models.wordgraph.backbone.forest import Tree
from modeling_wordgraph.models.wordgraph.backbone.transitions import State
from modeling_wordgraph.nn.backbone import Reader
from modeling_wordgraph.text.inflection import share_a_stem

FADING = 0.85
REPEAT = 5.0
DEPTHS = (3, 6, 12)  # words that a tree's first, second and third try take back
WORDS_PER_TRY = 8  # a long sentence earns more


class Mark(NamedTuple):
    """A tree between two words."""

    state: State
    words: int
    strain: float
    columns: int  # that the reader had read


class Backtracking:
    def __init__(self, trees: list[Tree], reader: Reader, limit: float, content_tags: set[int]) -> None:
        self.reader, self.limit, self.content_tags = reader, limit, content_tags
        self.marks, self.tries = [[self._mark(tree)] for tree in trees], [0] * len(trees)

    def after_word(self, tree: Tree, row: int) -> None:
        """`row` is the tree's in the reader."""
        marks, tries, node = self.marks[tree.state.row], self.tries[tree.state.row], tree.state.previous
        *before, last = (word.text.strip().lower() for word in tree.words if word.text)
        if tree.is_free and node and node.tag in self.content_tags:
            # After "touched", the keyword "touch" would still have to come.
            pending = (tree.state.specification.keywords[each].form.lower() for each in tree.state.keywords)
            tree.strain += REPEAT * (last in before or any(share_a_stem(last, each) for each in (*before, *pending)))
        if (
            tree.strain <= self.limit
            or tries >= len(DEPTHS) + len(marks) // WORDS_PER_TRY
            or not self.reader.can_forget
        ):
            tree.strain = min(tree.strain, self.limit) * FADING
            marks.append(self._mark(tree))
            return
        del marks[max(len(marks) - DEPTHS[tries % len(DEPTHS)] + 1, 1) :]
        mark, self.tries[tree.state.row] = marks[-1], tries + 1
        tree.state, tree.position, tree.strain = mark.state, mark.state.position, mark.strain
        tree.words, tree.scores = tree.words[: mark.words], [*tree.scores[: mark.state.words], 0.0]
        self.reader.forget(row, mark.columns)

    def _mark(self, tree: Tree) -> Mark:
        return Mark(tree.state, len(tree.words), tree.strain, self.reader.mask.shape[1])
