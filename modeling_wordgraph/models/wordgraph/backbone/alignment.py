"""Which of the backbone's pieces belong to which word.

The backbone reads a sentence as its own tokenizer cuts the text. Where a piece reaches across words, as in "don" "'t"
or French "du", those words are *fused*: the first has all their pieces, and the others, its *tail*, have none.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from torch import Tensor

from modeling_wordgraph.models.encoding import pad
from modeling_wordgraph.nn.backbone import Pieces
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.identifiers import identifier_places


def align(sentences: Sequence[Sentence], pieces: Pieces) -> list[list[list[int]]]:
    """The pieces of each word of each sentence."""
    cuts = pieces.with_spans([" " + sentence.text for sentence in sentences])
    return [_aligned(_ends(sentence), cut) for sentence, cut in zip(sentences, cuts, strict=True)]


def _ends(sentence: Sentence) -> list[int]:
    """Where each word ends in the text. A word's space comes before it, and "du" belongs to "de" alone."""
    sizes = list(map(len, sentence.tokens))
    spaces = [True, *sentence.spaces[:-1]]
    for multiword in sentence.multiwords:
        start, end = multiword["start"], multiword["end"]
        spaces[start + 1 : end] = [False] * (end - start - 1)
        if "".join(sentence.tokens[start:end]) != multiword["form"]:
            sizes[start:end] = [len(multiword["form"])] + [0] * (end - start - 1)
    return list(accumulate(size + space for size, space in zip(sizes, spaces, strict=True)))


def _aligned(ends: list[int], cut: list[tuple[int, int, int]]) -> list[list[int]]:
    words: list[list[int]] = [[] for _ in ends]
    owner, reached = 0, 0  # the first of the words that the last piece touched, and the last
    for piece, start, end in cut:
        if (first := min(bisect_right(ends, start), len(ends) - 1)) > reached:
            owner = first
        words[owner].append(piece)
        reached = max(first, bisect_right(ends, end - 1))
    return words


def piece_columns(sentences: Sequence[Sentence], pieces: Pieces, hide_identifiers: bool) -> dict[str, list[list[int]]]:
    """`pieces` of each sentence, and for each word its `piece_counts` and whether its spelling is `hidden`."""
    aligned, hidden = align(sentences, pieces), []
    for sentence in sentences:
        places = set(identifier_places(sentence)) if hide_identifiers else ()
        hidden.append([int(place in places) for place in range(len(sentence.tokens))])
    return {
        "pieces": [[piece for word in words for piece in word] for words in aligned],
        "piece_counts": [list(map(len, words)) for words in aligned],
        "hidden": hidden,
    }


def padded(columns: dict[str, list]) -> dict[str, Tensor]:
    return {name: pad(np.concatenate(rows), np.array(list(map(len, rows)))) for name, rows in columns.items()}


def tail_length(piece_counts: Sequence[int], place: int) -> int:
    """How many words are fused to the one at `place`."""
    end = place + 1
    while end < len(piece_counts) and not piece_counts[end]:
        end += 1
    return end - place - 1
