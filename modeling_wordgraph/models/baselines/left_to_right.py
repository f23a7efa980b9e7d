"""What the baselines share: they write words from left to right, until they write the end."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.generation.outputs import GeneratedSentences, LikelihoodOutput
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.nn.devices import waiting_is_dear
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.nn.softmax import WordSoftmax
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import PAD, WordGraphTokenizer

State = tuple[Tensor, ...]  # each with one row a sentence
STEPS_PER_WAIT = 8


def run_lstm(lstm: torch.nn.LSTM, inputs: Tensor, state: State) -> tuple[Tensor, State]:
    """Runs a one-layer LSTM from a state whose rows come first, or from none."""
    outputs, (hidden, cell) = lstm(inputs, (state[0][None], state[1][None]) if state else None)
    return outputs, (hidden[0], cell[0])


def taken(words: Tensor) -> Tensor:
    """[rows, words + 1]: the steps at which a row chose a word or its end."""
    return functional.pad(words != PAD, (1, 0), value=True)


class LeftToRightModel(SentenceModel):
    """A subclass provides `advance` and `output`. A sentence that reaches `max_length` is cut there."""

    _input_embed_layer = "embedding"
    output: WordSoftmax

    def advance(self, previous: Tensor, state: State = ()) -> tuple[Tensor, State]:
        """Reads words [rows, steps], of which a sentence's first is PAD. Returns the hidden state after each."""
        raise NotImplementedError

    def set_statistics(self, statistics: Statistics) -> None:
        self.output.set_statistics(statistics)

    def step_scores(self, words: Tensor, temperature: float = 1.0) -> Tensor:
        """[rows, words + 1]: the log-probability of each word and of the end, and 0 after that."""
        hidden, _ = self.advance(functional.pad(words, (1, 0)))
        targets = functional.pad(words, (0, 1))
        scores = self.output.log_probability(hidden.flatten(0, 1), targets.flatten(), temperature=temperature)
        return scores.view_as(targets) * taken(words)

    def forward(self, input_ids: Tensor, return_loss: bool = True, **unused: Any) -> LikelihoodOutput:
        words = self.known(input_ids)
        scores = self.step_scores(words)
        ends = scores.gather(1, (words != PAD).sum(1, keepdim=True))[:, 0]
        return self.likelihood(scores[:, :-1] * (words != PAD), ends)

    def specifier(self, tokenizer: WordGraphTokenizer | None) -> Callable[[Request], tuple[int, int]]:
        return lambda request: request.lengths(usual_limit=self.config.longest)

    def decode(self, specifications: list[tuple[int, int]], settings: Settings) -> GeneratedSentences:
        shortest, longest = torch.tensor(specifications, device=self.device).T
        words = self.complete(shortest.new_zeros(len(longest), int(longest.max())), settings.sampler, shortest, longest)
        scores = self(words).word_log_probabilities if settings.output_scores else None
        return GeneratedSentences(sequences=words, scores=scores)

    @torch.no_grad()
    def complete(
        self, prefixes: Tensor, sampler: Sampler, shortest: Tensor | None = None, longest: Tensor | None = None
    ) -> Tensor:
        """Writes on from each row's prefix, which may be empty, in at most the width of `prefixes`."""
        words = functional.pad(prefixes, (1, 0))
        rows = torch.arange(len(words), device=words.device)
        state: State = ()
        # Leaving out the rows that need no word means asking the device which they are, so a GPU does it seldom.
        is_lazy, live = waiting_is_dear(words), torch.ones_like(rows, dtype=torch.bool)
        for place in range(prefixes.shape[1]):
            hidden, state = self.advance(words[rows, place, None], state)
            free = slice(None) if is_lazy else words[rows, place + 1] == PAD
            if len(drawing := rows[free]):
                may_end = torch.full_like(drawing, place) >= (1 if shortest is None else shortest[drawing])
                drawn, given = self.output.sample(hidden[free, 0], sampler, may_end), words[drawing, place + 1]
                words[drawing, place + 1] = given.where(given != PAD, drawn * live[free])
            live = words[rows, place + 1] != PAD
            if longest is not None:
                live &= longest[rows] > place + 1
            if not is_lazy or (place + 1) % STEPS_PER_WAIT == 0:
                if not len(kept := live.nonzero()[:, 0]):
                    break
                rows, live, state = rows[kept], live[kept], tuple(tensor[kept] for tensor in state)
        return words[:, 1:]
