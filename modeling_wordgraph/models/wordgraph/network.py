"""What WordGraph asks of a network: one parallel pass over gold trees, and one step over a cache of its own."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.graph import GoldGraph, lay_out
from modeling_wordgraph.models.wordgraph.policy import Policy, Sampling
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.nn.lexicon import TagCounts
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.nn.word_head import WordHead


@dataclass(kw_only=True)
class Trees:
    """The arguments of the model's `forward`, which describes them."""

    words: Tensor
    tags: Tensor
    heads: Tensor
    relations: Tensor
    labels: Tensor
    analyses: Tensor | None = None
    given: Tensor | None = None
    teacher_forcing: float = 1.0
    pieces: Tensor | None = None
    piece_counts: Tensor | None = None
    hidden: Tensor | None = None
    states: Tensor | None = None
    bounds: Tensor | None = None
    wanted: Tensor | None = None

    def graph(self, depth_first: bool) -> GoldGraph:
        return lay_out(self.words, self.tags, self.heads, self.relations, depth_first, self.analyses)


@dataclass(kw_only=True)
class TreeScores:
    """Log-probabilities of gold trees."""

    words: Tensor  # [rows, words] in reading order: each word with its syntax
    lengths: Tensor  # [rows]; the length or the end, or else 0
    final_round: Tensor | None  # [rows]


class Network(nn.Module):
    constraints: ClassVar[frozenset[str]] = frozenset()  # the fields of `Request` that it honours, apart from length
    max_nodes: ClassVar[int] = 2**17  # that it makes room for at once, whatever the batch

    # What it counted in its corpus, as in `Statistics`. Only a network with constraints needs the last two.
    roles: Tensor
    lexicon: TagCounts
    length_counts: Tensor

    @property
    def word_head(self) -> WordHead:
        raise NotImplementedError

    @property
    def input_embeddings(self) -> nn.Embedding:
        raise NotImplementedError

    def set_statistics(self, statistics: Statistics) -> None:
        raise NotImplementedError

    def forward(self, trees: Trees) -> TreeScores:
        raise NotImplementedError

    def room(self, specification: Specification) -> int:
        """The share of `max_nodes` that a row takes."""
        return specification.longest

    def new_forest(self, specifications: list[Specification], greedy: bool) -> Any:
        """An empty tree for each row, in this network's order. Like `Forest`, it has `is_growing` and `read`."""
        raise NotImplementedError

    def new_policy(self, forest: Any, specifications: list[Specification], settings: Settings) -> Policy:
        """One that draws within the constraints on this kind of forest."""
        return Sampling(self.word_head, settings)

    def new_cache(self, forest: Any, policy: Any) -> Any:
        """All that the network keeps between steps."""
        raise NotImplementedError

    def step(self, forest: Any, cache: Any, policy: Any) -> None:
        """Advances each tree that is still growing, with its decisions settled by `policy`."""
        raise NotImplementedError

    def finish(self, forest: Any, cache: Any, policy: Any, final_round: bool) -> None:
        """Whatever has to wait until the trees are whole."""
        raise NotImplementedError
