"""The marks that come in pairs, such as brackets and quotes, and which of them a corpus uses."""

from collections.abc import Collection

from modeling_wordgraph.text.spelling import Spelling

# Opening and closing. The low German quotes come first, since they close with what opens English ones.
_CHARACTERS = "() [] {} \"\" '' „“ \u201a\u2018 “” \u2018\u2019 «» \u2039\u203a 「」 『』 \uff08\uff09 《》 【】"
PAIRS = [*(tuple(pair) for pair in _CHARACTERS.split()), ("``", "''"), ("-LRB-", "-RRB-")]
ALL_MARKS = frozenset(mark for pair in PAIRS for mark in pair)
APOSTROPHES = frozenset("'\u2019")  # they are quotes only as punctuation


def pairs_among(forms: Collection[str], spelling: Spelling) -> list[list[str]]:
    """A mark belongs to one pair at most, and to a whole one if it can."""
    found: list[list[str]] = []
    for is_enough in (all, any):
        for pair in PAIRS:
            if is_enough(mark in forms for mark in pair) and not any(mark in other for other in found for mark in pair):
                first, second = (spelling.join_after.get(mark, 0) - spelling.join_before.get(mark, 0) for mark in pair)
                is_reversed = pair[0] in "«\u2039" and second > first + 1  # as in German and Danish books
                found.append(list(pair[::-1] if is_reversed else pair))
    return found
