"""The configuration of GrammarGAN."""

from typing import ClassVar

from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.nn.statistics import Statistics


class GrammarGANConfig(SentenceConfig):
    model_type = "grammargan"
    uses_tags: ClassVar[bool] = True
    counted: ClassVar[frozenset[str]] = frozenset({"seed_patterns"})

    tag_set: str = "xpos"  # Penn tags in English; "upos" for universal ones
    sequence_length: int = 64  # the most tags that the GAN invents
    window: int = 0  # how many previous words the LSTM sees; 0 for the whole prefix
    lookahead: int = 2  # how many tags it sees past the one that is due; the paper's sees none
    seed_length: int = 1  # how many first words come from the corpus
    embedding_size: int = 160
    hidden_size: int = 288
    tag_embedding_size: int = 32
    generator_size: int = 160
    filter_size: int = 32
    dropout: float = 0.0
    seed_patterns: int = 0  # counted from the corpus

    @property
    def opening_length(self) -> int:
        return self.seed_length

    def fit(self, statistics: Statistics) -> None:
        super().fit(statistics)
        self.seed_patterns = len(statistics.openings)
