"""Best-of-N: a language model picks one of several candidates for each request."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.models.encoding import by_length
from modeling_wordgraph.nn.backbone import OPENING, Backbone, Reader
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

DEFAULT_RANKER = "HuggingFaceTB/SmolLM2-135M"
ENTROPY_WEIGHT = 0.5
REPEAT_COST = 1.0
MEMORY = 100  # sentences whose word pairs count as repeats


class Ranking:
    def __init__(self, ranker: Backbone, tokenizer: WordGraphTokenizer, candidates: int) -> None:
        self.ranker, self.tokenizer, self.candidates = ranker, tokenizer, candidates
        self.recent: list[set[tuple[int, int]]] = []
        self.pairs: Counter[tuple[int, int]] = Counter()

    def best(self, specifications: list, draw: Callable[[list], GeneratedSentences], size: int) -> GeneratedSentences:
        """One sentence for each specification, with at most `size` candidates, or one request's, drawn at once."""
        parts, count = [], max(size // self.candidates, 1)
        for start in range(0, len(specifications), count):
            asked = [each for each in specifications[start : start + count] for _ in range(self.candidates)]
            drawn = draw(asked)
            rows = [[word for word in row if word] for row in drawn.sequences.tolist()]
            texts = [self.tokenizer.sentence(row).text for row in rows]
            scores = self.scores(texts, [getattr(each, "context", "") for each in asked])
            groups = (range(first, first + self.candidates) for first in range(0, len(rows), self.candidates))
            parts.append(drawn.rows([self._choose(group, rows, scores) for group in groups]))
        return GeneratedSentences.join(parts)

    def _choose(self, group: range, rows: list[list[int]], scores: list[float]) -> int:
        def merit(row: int) -> float:
            pairs = list(pairwise(rows[row]))
            repeats = len(pairs) - len({pair for pair in pairs if not self.pairs[pair]})
            return scores[row] - REPEAT_COST * repeats / max(len(pairs), 1)

        best = max(group, key=merit)
        self.recent.append(set(pairwise(rows[best])))
        self.pairs.update(self.recent[-1])
        if len(self.recent) > MEMORY:
            self.pairs -= Counter(self.recent.pop(0))
        return best

    def scores(self, texts: Sequence[str], contexts: Sequence[str]) -> list[float]:
        return [float((each[0] + ENTROPY_WEIGHT * each[1]).mean()) for each in self.measure(texts, contexts)]

    @torch.no_grad()
    def measure(self, texts: Sequence[str], contexts: Sequence[str]) -> list[Tensor]:
        """For each text, [2, pieces]: each piece's log-probability, and the entropy of the choice that it was."""
        ranker, measured = self.ranker, [torch.empty(0)] * len(texts)
        pieces = [[piece for piece, _, _ in cut] for cut in ranker.pieces.with_spans([" " + text for text in texts])]
        for group in by_length(np.arange(len(texts)), np.array(list(map(len, pieces))), 32):
            reader = Reader(ranker, [ranker.pieces.prompt(contexts[row] or OPENING) for row in group])
            ids = nn.utils.rnn.pad_sequence([torch.tensor(pieces[row]) for row in group], True).to(ranker.device)
            states = torch.cat([reader.first_states[:, None], reader.read(ids)], 1)
            for row, own_states, own in zip(group, states, ids, strict=True):
                size = len(pieces[row])
                scores = ranker.logits(own_states[:size]).log_softmax(1)
                measured[row] = torch.stack([scores.gather(1, own[:size, None])[:, 0], -(scores.exp() * scores).sum(1)])
        return measured
