"""The network over a backbone: it hears the backbone's states through the tree, and adds to the backbone's logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.wordgraph.backbone.features import SENDERS, Featurizer, StepFeatures
from modeling_wordgraph.models.wordgraph.backbone.prefixes import LOWEST, PrefixEncoder, Prefixes
from modeling_wordgraph.models.wordgraph.backbone.transitions import PLACE, State
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.graph import ROOT
from modeling_wordgraph.models.wordgraph.roles import UNSEEN_ROLE, Roles, narrowed
from modeling_wordgraph.nn.layers import FeedForward, Table
from modeling_wordgraph.nn.lexicon import TagCounts
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.scatter import scatter_sum


@dataclass(kw_only=True)
class Step:
    """For each state: the hidden vector, and the logits of all that it could decide next."""

    features: StepFeatures
    hidden: Tensor
    actions: Tensor
    relations: Tensor
    seen_relations: Tensor
    tags: Tensor  # without the evidence of the word
    seen_tags: Tensor
    free_tags: Tensor  # with the backbone's evidence, for a word that is yet to be chosen


class Scorer(PrefixEncoder):
    """h = F(F(W_p prefix + W_s [the backbone's states of five nearby nodes] + their roles + the given words))

    A tag's logit gains the backbone's log-probability that a word of that tag is next. A piece's logit is the
    backbone's own, plus a residual from h. So where the corpus says little, the backbone decides.
    """

    roles: Tensor

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__(config)
        size, hidden, message = config.backbone_size, config.hidden_size, config.message_size
        tags, relations, labels = (
            max(len(config.tag_names), 1),
            max(len(config.arc_relations), 1),
            len(config.label_names),
        )
        self.featurize = Featurizer(relations, tags, labels)
        self.lexicon = TagCounts(config.vocab_size, config.tag_sizes)

        self.senders = Linear(SENDERS * message, hidden, bias=False)
        self.features = nn.ModuleList(Table(rows, hidden, std=0.1) for rows in self.featurize.sizes)
        self.given, self.given_odds = Linear(size, message), Linear(2, message, bias=False)
        self.pending = Linear(2 * message, hidden, bias=False)
        inner = hidden * 5 // 4
        self.update = nn.Sequential(
            *(FeedForward(hidden, inner, config.dropout) for _ in range(2)), nn.LayerNorm(hidden)
        )
        self.action, self.relation, self.tag = (
            Linear(hidden, PLACE + 1),
            Linear(hidden, relations),
            Linear(hidden, tags),
        )
        self.pointer = Linear(hidden, message + 1)
        self.first_tags = Table(2 * relations, tags, std=0.01)  # of the first word under each role

        self.kinds, self.labels = Table(2 * tags, hidden), Table(labels + 1, hidden, std=0.1)
        self.word_update = nn.Sequential(FeedForward(hidden, inner, config.dropout), nn.LayerNorm(hidden))
        self.residual, self.end = Linear(hidden, size + 1), Linear(hidden, 2)
        self.label_queries = Table(labels + 1, size, std=0.001)
        self.register_buffer("roles", torch.ones(3, relations, tags, dtype=torch.long))
        # Of the causal network's rules, the one that a backbone needs: sure of a noun, it would open a second object.
        self.rules = nn.Module()
        self.rules.register_buffer("siblings", torch.ones(relations, relations, dtype=torch.bool))

    @property
    def root_relation(self) -> int:
        return int(self.roles[ROOT].sum(1).argmax())

    def hear(self, states: Sequence[State], prefixes: Prefixes, seen: Roles) -> Step:
        features = self.featurize(states, self.word_head, self.roles.device)
        positions, (steps, columns) = features.positions, features.pending.T
        hidden = prefixes.hidden.index_select(0, positions)
        hidden = hidden + self.senders(
            prefixes.messages.index_select(0, features.senders.flatten()).view(len(states), -1)
        )
        table = torch.cat(list(self.features.parameters()))
        hidden = hidden + functional.embedding_bag(features.ids, table, features.starts, mode="sum")
        if len(steps):
            given, odds = self._given_words(features, prefixes)
            hidden = hidden + self.pending(
                scatter_sum(given, 2 * steps + (columns > 0), 2 * len(states)).view(len(states), -1)
            )
        hidden = self.update(self.dropout(hidden))

        actions, trust = self.action(hidden).float().split(PLACE, 1)
        trust, masses = 0.8 + 0.2 * trust, prefixes.masses.index_select(0, positions)[:, :-1]
        by_first_tag = (masses.exp() @ self.first_tags.weight.mul(4).softmax(1).T).float().log().unflatten(1, (-1, 2))
        relations = self.relation(hidden) + trust * by_first_tag[torch.arange(len(states)), :, features.sides - 1]
        tags = self.tag(hidden).float()
        free_tags = tags + trust * masses
        clashes = (~self.rules.get_buffer("siblings")[features.dependents[1]]).float()
        suits = scatter_sum(clashes, features.dependents[0], len(states)) == 0
        seen_relations = narrowed(seen.relations[features.sides], suits)
        seen_tags = seen.tags[features.own_sides, features.own_relations]

        # OPEN and WRITE are as likely as all their continuations together.
        opening, writing = (
            penalised(*pair).logsumexp(1) for pair in ((relations, seen_relations), (free_tags, seen_tags))
        )
        zeros, keywords = (
            torch.zeros_like(opening),
            actions.new_zeros(len(states), features.possible.shape[1] - PLACE + 1),
        )
        if len(steps):
            pointer = self.pointer(hidden).float().index_select(0, steps)
            matches = (pointer[:, 1:] * given).mean(1) * 4 + (0.5 + 0.2 * pointer[:, 0]) * odds
            keywords = keywords.index_put((steps, columns), matches)
        actions = torch.cat([actions + torch.stack([zeros, opening, zeros, writing], 1), keywords[:, 1:]], 1)
        return Step(
            features=features,
            hidden=hidden,
            actions=actions.masked_fill(~features.possible, -torch.inf),
            relations=relations,
            seen_relations=seen_relations,
            tags=tags,
            seen_tags=seen_tags,
            free_tags=free_tags,
        )

    def _given_words(self, features: StepFeatures, prefixes: Prefixes) -> tuple[Tensor, Tensor]:
        """A vector for each pending word of each step, and the backbone's log-probability that it is next."""
        positions, pieces = features.positions[features.pending[:, 0]], features.first_pieces
        logits = self.backbone.piece_logits(prefixes.last[positions, None, None], pieces)
        logits, forms = logits.amax(2).max(1)  # a lemma counts as the form that fits best
        odds, embeddings = (logits - prefixes.normalisers[positions]).clamp(LOWEST, 0), self.backbone.embeddings
        distinct, index = pieces[torch.arange(len(pieces)), forms, 0].unique(return_inverse=True)
        vectors = self.given(functional.normalize(embeddings[distinct].float()) * 10).index_select(0, index)
        return functional.gelu(vectors + self.given_odds(torch.stack([odds / 4 + 2, odds.exp() * 4], 1))).float(), odds

    def queries(self, hidden: Tensor, last: Tensor, discouraged: Tensor) -> Tensor:
        """For `PieceHead`, from the output of `word_update`."""
        residual = self.residual(hidden).float()
        queries = last * (1 + 0.03 * residual[:, :1]) + residual[:, 1:] * (0.5 / self.word_head.norm)
        return torch.cat([queries, discouraged], 1)

    def first_queries(
        self, states: Sequence[State], hidden: Tensor, tags: Tensor, prefixes: Prefixes
    ) -> tuple[Tensor, Tensor]:
        """The queries for the first piece of each state's word, and the label's share of them."""
        rows = [
            (each.position, each.specification.label, each.is_short, bool(each.node.given or each.slot))
            for each in states
        ]
        columns = torch.from_numpy(np.array(rows, np.int64)).to(tags.device)
        queries = self.queries(
            self.word_update(hidden + self.kinds(2 * tags)), prefixes.last[columns[:, 0]], columns[:, 2:].float()
        )
        shift = self.label_queries(columns[:, 1]) - self.label_queries.weight[0]
        return queries, functional.pad(shift, (0, 2))

    def within_word(self, positions: Tensor, tags: Tensor, labels: Tensor, prefixes: Prefixes) -> tuple[Tensor, Tensor]:
        """After a piece of a word: the hidden vector, and the logits of ending the word and of going on."""
        hidden = prefixes.hidden.index_select(0, positions) + self.kinds(2 * tags + 1) + self.labels(labels)
        hidden, mass = self.word_update(hidden), prefixes.masses[positions, -1]
        bias, trust = self.end(hidden).float().T
        odds = bias + (1 + 0.2 * trust) * (mass - torch.log1p(-0.999 * mass.exp().clamp_max(1)))
        return hidden, functional.pad(odds[:, None], (1, 0))


def penalised(logits: Tensor, seen: Tensor) -> Tensor:
    return logits - ~seen * UNSEEN_ROLE
