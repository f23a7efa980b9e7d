"""The final round of the causal network, which picks every word again once the whole tree stands."""

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.graph import Graph
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.scatter import scatter_sum


class Revision(nn.Module):
    """A node hears its neighbours' own features, which do not hold its word, so it cannot learn to copy."""

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        self.update = Linear(5 * config.message_size, config.hidden_size)
        self.query = Linear(config.hidden_size, config.embedding_size)

    def forward(self, graph: Graph, before: Tensor, after: Tensor, features: Tensor, roles: Tensor) -> Tensor:
        """A word query for each node. Every argument is a table over the graph."""
        features = features * (graph.depths > 0)[:, None]
        heard = [
            features[before],
            features[after],
            features[graph.heads],
            scatter_sum(features, graph.heads, len(features)),
        ]
        return self.query(self.update(torch.cat([*heard, roles], 1)).relu())
