"""WordGraph: grows a sentence from its root, as a dependency graph, by message passing."""

import torch
from torch import Tensor

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.outputs import GeneratedSentences, LikelihoodOutput
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import Statistics
from modeling_wordgraph.models.wordgraph.broadcast import BroadcastNetwork
from modeling_wordgraph.models.wordgraph.broadcast_growth import BroadcastGrower
from modeling_wordgraph.models.wordgraph.causal import CausalNetwork
from modeling_wordgraph.models.wordgraph.causal_growth import CausalGrower
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.decoder import grow
from modeling_wordgraph.models.wordgraph.graph import lay_out
from modeling_wordgraph.models.wordgraph.specification import Plan, Planner
from modeling_wordgraph.nn.lengths import length_log_probabilities
from modeling_wordgraph.text.tokenizer import PAD, WordGraphTokenizer


class WordGraphModel(SentenceModel):
    config: WordGraphConfig
    config_class = WordGraphConfig

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__(config)
        self.network = CausalNetwork(config) if config.propagation == "causal" else BroadcastNetwork(config)
        self.post_init()

    @property
    def constraints(self) -> set[str]:
        return {"keywords", "root", "label", "expand", "like"} if isinstance(self.network, CausalNetwork) else set()

    def set_statistics(self, statistics: Statistics) -> None:
        self.network.set_statistics(statistics)

    def forward(
        self,
        input_ids: Tensor,
        tags: Tensor,
        heads: Tensor,
        relations: Tensor,
        label_ids: Tensor | None = None,
        given: Tensor | None = None,
        teacher_forcing: float = 1.0,
    ) -> LikelihoodOutput:
        """Scores projective trees, all steps at once. Tensors are [rows, words] in reading order, padded with 0.

        `label_ids` [rows] counts from 1, with 0 for no label. `given` marks the words that the model
        is told of beforehand, as `guidance.KEYWORD` or `guidance.ANCHORED`. Below 1, `teacher_forcing`
        is the broadcast network's scheduled sampling. The loss includes any final round's.
        """
        graph, places = lay_out(self.known(input_ids), tags, heads, relations, self.config.depth_first)
        network, revised = self.network, None
        if isinstance(network, BroadcastNetwork):
            scores, revised = network(graph, teacher_forcing, self.config.final_round)
            output = self.likelihood(scores.gather(1, places.argsort()), scores.new_zeros(len(scores)))
        else:
            labels = torch.zeros_like(input_ids[:, 0]) if label_ids is None else label_ids
            scores = network(graph, places, labels, None if given is None else given.gather(1, places))
            lengths = length_log_probabilities(network.length_counts, graph.width)[(input_ids != PAD).sum(1)]
            output = self.likelihood(scores.gather(1, places.argsort()), lengths)
            revised = network.final_scores(graph, places) if self.config.final_round else None
        if revised is not None:
            output.loss = output.loss - revised.sum(1).mean()
        return output

    def plan(self, request: Request, tokenizer: WordGraphTokenizer | None) -> Plan:
        if isinstance(self.network, BroadcastNetwork):
            plan = Plan(*request.lengths(usual_limit=self.config.longest))
        else:
            plan = Planner(self.config, self.network.lexicon, tokenizer).plan(request)
        if self.config.longest == 1:
            if plan.shortest > 1:
                raise InputError("the model was trained on single words, and knows no relation between two")
            plan.longest = 1
        return plan

    def decode(self, plans: list[Plan], settings: Settings) -> GeneratedSentences:
        final_round = self.config.final_round and settings.final_round is not False
        if isinstance(self.network, BroadcastNetwork):
            return grow(BroadcastGrower(self.network, plans, settings, final_round))
        return grow(CausalGrower(self.network, plans, settings, final_round))
