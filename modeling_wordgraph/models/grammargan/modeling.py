"""GrammarGAN: a GAN invents a tag sequence, and an LSTM writes its words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.outputs import GeneratedSentences, LikelihoodOutput
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.grammargan.configuration import GrammarGANConfig
from modeling_wordgraph.models.grammargan.generator import TagGenerator
from modeling_wordgraph.models.grammargan.openings import Openings
from modeling_wordgraph.models.grammargan.writer import Writer
from modeling_wordgraph.nn.discriminator import Discriminator
from modeling_wordgraph.nn.lengths import draw_lengths
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import PAD, WordGraphTokenizer


@dataclass(kw_only=True)
class Pattern:
    shortest: int
    longest: int
    symbols: list[int]  # empty where the GAN invents them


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
        return frozenset({"tags"})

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
        return self._pattern

    def _pattern(self, request: Request) -> Pattern:
        names = self.config.tag_names
        if unknown := [tag for tag in request.tags if tag not in names]:
            raise InputError(f"unknown tag {unknown[0]!r}; the tags are {' '.join(names)}")
        if request.tags:
            shortest, longest = request.exact_length(len(request.tags))
            return Pattern(shortest=shortest, longest=longest, symbols=[names.index(tag) + 1 for tag in request.tags])
        shortest, longest = request.lengths()
        if shortest > self.generator.limit:
            raise InputError(f"the model invents at most {self.generator.limit} tags, but min_length is {shortest}")
        return Pattern(shortest=shortest, longest=min(longest, self.generator.limit), symbols=[])

    def decode(self, specifications: list[Pattern], settings: Settings) -> GeneratedSentences:
        shortest, longest = torch.tensor(
            [(each.shortest, each.longest) for each in specifications], device=self.device
        ).T
        lengths = draw_lengths(self.generator.length_counts, shortest, longest, settings.sampler.greedy)
        width = int(lengths.max())
        symbols = lengths.new_tensor([each.symbols + [0] * (width - len(each.symbols)) for each in specifications])
        if (free := symbols[:, 0] == 0).any():
            invented = self.generator.draw(lengths[free], settings.sampler)
            symbols[free] = functional.pad(invented, (0, width - invented.shape[1]))
        words = self.writer.write(symbols, self.openings.draw(symbols, settings.sampler.greedy), settings.sampler)
        tags = (symbols - 1).clamp_min(0)
        scores = self(words, tags).word_log_probabilities if settings.output_scores else None
        return GeneratedSentences(sequences=words, tags=tags, scores=scores)
