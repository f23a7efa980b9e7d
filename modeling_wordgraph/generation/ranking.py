"""Best-of-N: a language model picks one of several candidates for each request.

Ranking by probability would pick "I don't know." every time. So a candidate gains nothing for being predictable, and
only loses for each piece that is unlikely *even for so rare a piece*. It also loses for stems and word pairs
that recur.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.nn.backbone import Backbone, surprise
from modeling_wordgraph.text.inflection import share_a_stem
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

DEFAULT_RANKER = "HuggingFaceTB/SmolLM2-135M"
REPEAT_COST = 4.0  # of a sentence in which every pair of words is a repeat
ECHO_COST = 2.5  # of two words with one stem, which a small language model finds only too likely
MEMORY = 100  # sentences whose word pairs count as repeats


class Ranking:
    def __init__(self, ranker: Backbone, tokenizer: WordGraphTokenizer, candidates: int) -> None:
        self.ranker, self.tokenizer, self.candidates = ranker, tokenizer, candidates
        self.recent: deque[set[tuple[int, int]]] = deque()
        self.pairs: Counter[tuple[int, int]] = Counter()

    def best(self, specifications: list, draw: Callable[[list], GeneratedSentences], size: int) -> GeneratedSentences:
        """One sentence for each specification. It draws `size` candidates at once, or else one request's."""
        parts, count = [], max(size // self.candidates, 1)
        for start in range(0, len(specifications), count):
            asked = [each for each in specifications[start : start + count] for _ in range(self.candidates)]
            drawn = draw(asked)
            rows = [[word for word in row if word] for row in drawn.sequences.tolist()]
            texts = [self.tokenizer.sentence(row).text for row in rows]
            scores = self.scores(texts, [getattr(each, "context", "") for each in asked])
            parts.append(drawn.rows(list(self._choices(rows, scores))))
        return GeneratedSentences.join(parts)

    def scores(self, texts: Sequence[str], contexts: Sequence[str]) -> list[float]:
        """At most 0. Dividing by the root of the length, and not by the length, keeps padding from paying."""
        return [
            # Without a context, any first word is as good as another.
            -float(surprise(pieces, scores)[0 if context else 1 :].sum()) / len(pieces) ** 0.5
            - ECHO_COST * _echoes(text)
            for (pieces, scores), text, context in zip(self.ranker.score(texts, contexts), texts, contexts, strict=True)
        ]

    def _choices(self, rows: list[list[int]], scores: list[float]) -> Iterator[int]:
        def merit(row: int) -> float:
            pairs = list(pairwise(rows[row]))
            repeats = len(pairs) - len({pair for pair in pairs if not self.pairs[pair]})
            return scores[row] - REPEAT_COST * repeats / max(len(pairs), 1)

        for first in range(0, len(rows), self.candidates):
            yield (best := max(range(first, first + self.candidates), key=merit))
            self.recent.append(set(pairwise(rows[best])))
            self.pairs.update(self.recent[-1])
            if len(self.recent) > MEMORY:
                self.pairs -= Counter(self.recent.popleft())


def _echoes(text: str) -> bool:
    return any(share_a_stem(*pair) for pair in combinations(re.findall(r"\w+", text.lower()), 2))
