"""WordGraph: grows a sentence from its root, as a dependency graph, by message passing."""

from typing import Any

import torch
from torch import Tensor, nn

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.outputs import GeneratedSentences, LikelihoodOutput
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.wordgraph.broadcast import BroadcastNetwork
from modeling_wordgraph.models.wordgraph.causal import CausalNetwork
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.decoder import grow
from modeling_wordgraph.models.wordgraph.graph import lay_out
from modeling_wordgraph.models.wordgraph.network import Network
from modeling_wordgraph.models.wordgraph.specification import Specification, Specifier
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

NETWORKS = {"causal": CausalNetwork, "broadcast": BroadcastNetwork}


class WordGraphModel(SentenceModel):
    config: WordGraphConfig
    config_class = WordGraphConfig

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__(config)
        self.network: Network = NETWORKS[config.propagation](config)
        self.post_init()

    @property
    def constraints(self) -> frozenset[str]:
        return self.network.constraints

    def get_input_embeddings(self) -> nn.Module:
        return self.network.input_embeddings

    def set_statistics(self, statistics: Statistics) -> None:
        self.network.set_statistics(statistics)

    def forward(
        self,
        input_ids: Tensor,
        tags: Tensor | None = None,
        heads: Tensor | None = None,
        relations: Tensor | None = None,
        label_ids: Tensor | None = None,
        given: Tensor | None = None,
        teacher_forcing: float = 1.0,
        attention_mask: Any = None,
    ) -> LikelihoodOutput:
        """Scores projective trees, all steps at once. Tensors are [rows, words] in reading order, padded with 0.

        `label_ids` [rows] counts from 1, with 0 for no label. `given` marks the words that the model is told of
        beforehand, as `KEYWORD` or `ANCHORED`. Below 1, `teacher_forcing` is the broadcast network's scheduled
        sampling. The padding says all that `attention_mask` would. The loss includes any final round's.
        """
        if tags is None or heads is None or relations is None:
            raise InputError(
                "WordGraph reads trees: use model.score(text, tokenizer), or a batch from SentenceCollator"
            )
        graph = lay_out(self.known(input_ids), tags, heads, relations, self.config.depth_first)
        labels = torch.zeros_like(heads[:, 0]) if label_ids is None else label_ids
        scores = self.network(graph, labels, None if given is None else given.gather(1, graph.places), teacher_forcing)
        output = self.likelihood(scores.nodes.gather(1, graph.places.argsort()), scores.lengths)
        if scores.final_round is not None:
            output.loss = output.loss - scores.final_round.mean()
        return output

    def specifier(self, tokenizer: WordGraphTokenizer | None) -> Specifier:
        return Specifier(self.config, self.network, tokenizer)

    def decode(self, specifications: list[Specification], settings: Settings) -> GeneratedSentences:
        return grow(self.network, self.config, specifications, settings)
