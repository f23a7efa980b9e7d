"""What WordGraph asks of a network: one parallel pass over gold trees, and one step over a cache of its own."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from modeling_wordgraph.models.wordgraph.forest import Forest
from modeling_wordgraph.models.wordgraph.graph import GoldGraph
from modeling_wordgraph.nn.lexicon import Lexicon
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.nn.word_head import WordHead


@dataclass(kw_only=True)
class TreeScores:
    """Log-probabilities of gold trees."""

    nodes: Tensor  # [rows, width], in the order of growth: all the decisions of each node
    lengths: Tensor  # [rows]; 0 where no length is drawn
    final_round: Tensor | None  # [rows]


class Network(nn.Module):
    constraints: ClassVar[frozenset[str]] = frozenset()  # the fields of `Request` that it honours, apart from length

    # What it counted in its corpus, as in `Statistics`. Only a network with constraints needs the last two.
    roles: Tensor
    lexicon: Lexicon
    length_counts: Tensor

    @property
    def word_head(self) -> WordHead:
        raise NotImplementedError

    @property
    def input_embeddings(self) -> nn.Embedding:
        raise NotImplementedError

    def set_statistics(self, statistics: Statistics) -> None:
        raise NotImplementedError

    def forward(self, graph: GoldGraph, labels: Tensor, given: Tensor | None, teacher_forcing: float) -> TreeScores:
        """Takes the arguments of the model's `forward`, with `given` in the order of growth."""
        raise NotImplementedError

    def new_forest(self, shortest: Tensor, longest: Tensor, labels: Tensor, greedy: bool) -> Forest:
        """An empty tree for each row, to grow in this network's order."""
        raise NotImplementedError

    def new_cache(self, forest: Any, constraints: Any) -> Any:
        """All that the network keeps between steps. `constraints` is a `ConstraintState`, if any word is given."""
        raise NotImplementedError

    def step(self, forest: Any, cache: Any, policy: Any) -> None:
        """Adds one node to each tree that is still growing, with its decisions settled by `policy`."""
        raise NotImplementedError

    def finish(self, forest: Any, cache: Any, policy: Any, final_round: bool) -> None:
        """Whatever has to wait until the trees are whole."""
        raise NotImplementedError
