"""GrammarGAN: a GAN invents a tag sequence, and an LSTM writes its words."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.outputs import GeneratedSentences, LikelihoodOutput
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.grammargan.configuration import GrammarGANConfig
from modeling_wordgraph.models.grammargan.generator import TagGenerator
from modeling_wordgraph.models.grammargan.openings import Openings
from modeling_wordgraph.models.grammargan.patterns import Grid, Pattern, PatternReader
from modeling_wordgraph.models.grammargan.writer import Writer
from modeling_wordgraph.nn.discriminator import Discriminator
from modeling_wordgraph.nn.lengths import draw_lengths
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import PAD, WordGraphTokenizer


def symbols_of(input_ids: Tensor, tags: Tensor) -> Tensor:
    """The zero-padded tag sequences that the GAN works on."""
    return (tags + 1) * (input_ids != PAD)


class GrammarGANModel(SentenceModel):
    config: GrammarGANConfig
    config_class = GrammarGANConfig

    def __init__(self, config: GrammarGANConfig) -> None:
        super().__init__(config)
        self.generator, self.openings, self.writer = TagGenerator(config), Openings(config), Writer(config)
        self.discriminator = Discriminator(len(config.tag_sizes) + 1, config.tag_embedding_size, config.filter_size)
        self.post_init()

    @property
    def constraints(self) -> frozenset[str]:
        return frozenset({"tags", "pattern"})

    def get_input_embeddings(self) -> nn.Module:
        return self.writer.lexicon.embedding

    def set_statistics(self, statistics: Statistics) -> None:
        self.generator.length_counts.copy_(statistics.length_counts[: self.generator.limit + 1])
        if not self.generator.length_counts.any():
            raise InputError(
                f"no training sentence is within the sequence_length of {self.config.sequence_length} words"
            )
        self.openings.set_statistics(statistics)
        self.writer.lexicon.set_statistics(statistics)

    def forward(
        self, input_ids: Tensor, tags: Tensor | None = None, return_loss: bool = True, **unused: Any
    ) -> LikelihoodOutput:
        """Scores tagged sentences, [rows, words] padded with 0. The LSTM scores the opening words too."""
        if tags is None:
            raise InputError(
                "GrammarGAN reads tags: use model.score(text, tokenizer), or a batch from SentenceCollator"
            )
        symbols = symbols_of(input_ids, tags)
        tag_scores, length_scores = self.generator(symbols)
        return self.likelihood(tag_scores + self.writer(self.known(input_ids), symbols), length_scores)

    def specifier(self, tokenizer: WordGraphTokenizer | None) -> Callable[[Request], Pattern]:
        return PatternReader(self.config, self.writer.lexicon, self.generator.limit, tokenizer)

    def decode(self, specifications: list[Pattern], settings: Settings) -> GeneratedSentences:
        sampler, bounds = settings.sampler, [(each.shortest, each.longest) for each in specifications]
        shortest, longest = torch.tensor(bounds, device=self.device).T
        lengths = draw_lengths(self.generator.length_counts, shortest, longest, sampler.greedy)
        if any(each.places for each in specifications):
            grid = Grid(specifications, int(lengths.max()), self.writer.lexicon)
            symbols = self._within(grid, lengths, sampler)
            words = self.writer.write(
                symbols, grid.given(self.openings.draw(symbols, sampler.greedy)), sampler, *grid.lists
            )
            sequences = grid.written.where(grid.written != PAD, words)
        else:
            symbols = self.generator.draw(lengths, sampler)
            sequences = words = self.writer.write(symbols, self.openings.draw(symbols, sampler.greedy), sampler)
        tags = (symbols - 1).clamp_min(0)
        scores = self(words, tags).word_log_probabilities if settings.output_scores else None
        return GeneratedSentences(sequences=sequences, tags=tags, scores=scores)

    def _within(self, grid: Grid, lengths: Tensor, sampler: Sampler) -> Tensor:
        """The GAN chooses a tag wherever a pattern leaves a choice."""
        masks = iter(grid.tags.unbind(1))
        return self.generator.draw(lengths, lambda logits: sampler(logits.where(next(masks), -torch.inf)))
