"""GrammarGAN's LSTM, which writes a word for each tag, from left to right."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.grammargan.configuration import GrammarGANConfig
from modeling_wordgraph.nn.layers import Dropout, Table
from modeling_wordgraph.nn.lengths import live_rows
from modeling_wordgraph.nn.lexicon import EMBEDDING_STD, Lexicon
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.nn.word_sets import Within
from modeling_wordgraph.text.tokenizer import PAD


class Writer(nn.Module):
    """p(word | the previous words in the window, the tag that is due, and the tags in the lookahead)."""

    def __init__(self, config: GrammarGANConfig) -> None:
        super().__init__()
        self.window, self.lookahead = config.window, config.lookahead
        self.lexicon = Lexicon(config.vocab_size, config.tag_sizes, config.embedding_size)
        self.symbols = Table(len(config.tag_sizes) + 1, config.tag_embedding_size)
        size = config.embedding_size + (1 + config.lookahead) * config.tag_embedding_size
        self.lstm = nn.LSTM(size, config.hidden_size, batch_first=True)
        self.dropout, self.query = Dropout(config.dropout), Linear(config.hidden_size, config.embedding_size)

    def _upcoming(self, symbols: Tensor) -> Tensor:
        return functional.pad(symbols, (0, self.lookahead)).unfold(1, 1 + self.lookahead, 1)

    def _inputs(self, previous: Tensor, upcoming: Tensor) -> Tensor:
        words = self.lexicon.embedding(previous) * (0.3 / EMBEDDING_STD)
        return self.dropout(torch.cat([words, self.symbols(upcoming).flatten(-2)], -1))

    def forward(self, words: Tensor, symbols: Tensor) -> Tensor:
        """The log-probability of each word, [rows, words]."""
        inputs = self._inputs(functional.pad(words[:, :-1], (1, 0)), self._upcoming(symbols))
        if self.window:  # every word gets a run of its own
            windows = functional.pad(inputs, (0, 0, self.window - 1, 0)).unfold(1, self.window, 1).mT
            hidden = self.lstm(windows.flatten(0, 1))[0][:, -1]
        else:
            hidden = self.lstm(inputs)[0].flatten(0, 1)
        tags = (symbols - 1).clamp_min(0).flatten()
        return self.lexicon.log_probability(self.query(self.dropout(hidden)), words.flatten(), tags).view_as(words) * (
            symbols > 0
        )

    def write(self, symbols: Tensor, given: Tensor, sampler: Sampler, *within: Within) -> Tensor:
        """Words for each tag sequence. `given` holds the first ones, or PAD, and `within` a set for each place."""
        lengths, order = (symbols > 0).sum(1).sort(descending=True, stable=True)
        symbols, given, draw = symbols[order], given[order], self.lexicon.sampler(sampler)
        upcoming, words = self._upcoming(symbols), symbols.new_zeros(len(symbols), symbols.shape[1] + 1)
        recent, state = self.lexicon.bias.new_zeros(len(symbols), self.window, self.lstm.input_size), None
        for place, live in enumerate(live_rows(lengths)):
            inputs = self._inputs(words[:live, place, None], upcoming[:live, place, None])
            if self.window:
                recent = torch.cat([recent[:live, 1:], inputs], 1)
                hidden = self.lstm(recent)[0]
            else:
                hidden, state = self.lstm(inputs, state and (state[0][:, :live], state[1][:, :live]))
            own = (Within(sets, chosen[order[:live], place]) for sets, chosen in within)
            drawn = draw(self.query(hidden[:, -1]), symbols[:live, place] - 1, None, *own)
            if place < given.shape[1]:
                drawn = torch.where(given[:live, place] == PAD, drawn, given[:live, place])
            words[:live, place + 1] = drawn
        return words[order.argsort(), 1:]
