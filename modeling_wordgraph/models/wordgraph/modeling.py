"""WordGraph: grows a sentence from its root, as a dependency graph, by message passing."""

from typing import Any

import torch
from torch import Tensor, nn

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.outputs import GeneratedSentences, LikelihoodOutput
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.wordgraph.backbone.network import BackboneNetwork
from modeling_wordgraph.models.wordgraph.backbone.scoring import text_rows
from modeling_wordgraph.models.wordgraph.broadcast import BroadcastNetwork
from modeling_wordgraph.models.wordgraph.causal import CausalNetwork
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.crossing import lift
from modeling_wordgraph.models.wordgraph.decoder import grow, in_passes
from modeling_wordgraph.models.wordgraph.network import Network, Trees
from modeling_wordgraph.models.wordgraph.pairing import marks_of
from modeling_wordgraph.models.wordgraph.roles import names_in_use
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.models.wordgraph.specifier import Specifier
from modeling_wordgraph.nn.backbone import Backbone
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

NETWORKS = {"causal": CausalNetwork, "broadcast": BroadcastNetwork, "backbone": BackboneNetwork}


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

    @property
    def needs_parser(self) -> bool:
        return not self.config.backbone

    @property
    def relations_in_use(self) -> list[str]:
        return names_in_use(self.network.roles, self.config.arc_relations)

    def ranker(self, name: str | None) -> Backbone:
        return self.network.backbone if isinstance(self.network, BackboneNetwork) and not name else super().ranker(name)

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
        analyses: Tensor | None = None,
        **backbone_inputs: Tensor,
    ) -> LikelihoodOutput:
        """Scores trees, all steps at once. Tensors are [rows, words] in reading order, padded with 0.

        `label_ids` [rows] counts from 1, with 0 for no label. `given` marks the words that the model is told of
        beforehand, as `KEYWORD` or `ANCHORED`. Below 1, `teacher_forcing` is the broadcast network's scheduled
        sampling. The padding says all that `attention_mask` would. The loss includes any final round's. Without
        `analyses`, a model that chooses them takes each word's commonest.

        A model on a backbone also takes `pieces` [rows, pieces] and each word's `piece_counts`. It may take `hidden`
        for words whose spelling it must not learn, `bounds` [rows, 2] on the length, and stored `states`.
        """
        if (
            tags is None
            or heads is None
            or relations is None
            or (self.config.backbone and "pieces" not in backbone_inputs)
        ):
            raise InputError(
                "WordGraph reads trees: use model.score(text, tokenizer), or a batch from SentenceCollator"
            )
        words = self.known(input_ids)
        heads, relations = lift(heads, relations, words.count_nonzero(-1), self.config.arc_labels)
        trees = Trees(
            words=words,
            tags=tags,
            heads=heads,
            relations=relations,
            labels=torch.zeros_like(heads[:, 0]) if label_ids is None else label_ids,
            analyses=analyses,
            given=given,
            teacher_forcing=teacher_forcing,
            **backbone_inputs,
        )
        scores = self.network(trees)
        output = self.likelihood(scores.words, scores.lengths)
        if scores.final_round is not None:
            output.loss = output.loss - scores.final_round.mean()
        return output

    def score_sentences(
        self, sentences: list[Sentence], tokenizer: WordGraphTokenizer, batch_size: int
    ) -> list[dict[str, Any]]:
        """On a backbone, a sentence without a tree is scored by the sum over its trees."""
        is_plain = [not self.needs_parser and not sentence.heads for sentence in sentences]
        plain, parsed = (
            [each for each, kind in zip(sentences, is_plain, strict=True) if kind == wanted] for wanted in (True, False)
        )
        sums = iter(text_rows(self.network, plain, batch_size) if plain else ())  # type: ignore[arg-type]
        trees = iter(super().score_sentences(parsed, tokenizer, batch_size))
        return [next(sums if kind else trees) for kind in is_plain]

    def specifier(self, tokenizer: WordGraphTokenizer | None) -> Specifier:
        return Specifier(self.config, self.network, tokenizer)

    def decode(self, specifications: list[Specification], settings: Settings) -> GeneratedSentences:
        final_round = self.config.final_round and settings.final_round is not False
        labels, marks = self.config.arc_labels, marks_of(self.config, self.network) if self.constraints else {}
        parts = in_passes(specifications, self.network)
        outputs = [grow(self.network, part, settings, final_round, labels, marks) for part in parts]
        return GeneratedSentences.join(outputs) if outputs[1:] else outputs[0]
