"""The network over a backbone: it hears the backbone's states through the tree, and adds to the backbone's logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.wordgraph.backbone.features import SENDERS, Featurizer, StepFeatures
from modeling_wordgraph.models.wordgraph.backbone.piece_head import PieceCounts, PieceHead
from modeling_wordgraph.models.wordgraph.backbone.transitions import OPEN, OPEN_DUE, PLACE, WRITE, Move, State
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.policy import Policy
from modeling_wordgraph.models.wordgraph.roles import UNSEEN_ROLE, Roles
from modeling_wordgraph.models.wordgraph.specification import ANY
from modeling_wordgraph.nn.adapter import Adapter
from modeling_wordgraph.nn.backbone import Backbone, Reader, load_backbone
from modeling_wordgraph.nn.layers import Dropout, FeedForward, Table
from modeling_wordgraph.nn.lexicon import TagCounts
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.scatter import scatter_sum

LOWEST = -14.0  # log-probabilities below this are all alike to the network


@dataclass(kw_only=True)
class Prefixes:
    """What the network makes of the backbone's state at each position. Position 0 is that of no word."""

    last: Tensor  # the backbone's last layer
    masses: Tensor  # its log-probability that the next piece is of each kind
    normalisers: Tensor
    hidden: Tensor
    messages: Tensor  # what the word that ends here sends

    def extended(self, more: "Prefixes") -> "Prefixes":
        return Prefixes(**{name: torch.cat([table, getattr(more, name)]) for name, table in vars(self).items()})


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


class Scorer(nn.Module):
    """h = F(F(W_p prefix + W_s [the backbone's states of five nearby nodes] + their roles + the given words))

    A tag's logit gains the backbone's log-probability that a word of that tag is next. A piece's logit is the
    backbone's own, plus a residual from h. So where the corpus says little, the backbone decides.
    """

    roles: Tensor
    state_mean: Tensor
    state_scale: Tensor

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        size, hidden, message = config.backbone_size, config.hidden_size, config.message_size
        tags, relations, labels = (
            max(len(config.tag_names), 1),
            max(len(config.arc_relations), 1),
            len(config.label_names),
        )
        self.config, self.continuation, self.featurize = config, tags, Featurizer(relations, tags, labels)
        self.lexicon = TagCounts(config.vocab_size, config.tag_sizes)
        self.piece_counts = PieceCounts(config.piece_entries, size, tags + 1)

        self.prefix, self.masses = Linear(config.backbone_state_size, hidden), Linear(tags + 1, hidden, bias=False)
        self.message, self.senders = Linear(hidden, message), Linear(SENDERS * message, hidden, bias=False)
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
        self.dropout = Dropout(config.dropout)
        self.register_buffer("roles", torch.ones(3, relations, tags, dtype=torch.long))
        self.register_buffer("state_mean", torch.zeros(config.backbone_state_size))
        self.register_buffer("state_scale", torch.ones(config.backbone_state_size))
        self.adapter = Adapter(config.adapter_rank, *config.adapted_sizes)
        self._word_head: PieceHead | None = None
        self.register_load_state_dict_post_hook(Scorer.forget_backbone)

    @property
    def backbone(self) -> Backbone:
        """With the adapter merged in."""
        return self.word_head.backbone

    @property
    def word_head(self) -> PieceHead:
        config, device = self.config, self.roles.device
        if self._word_head is None or self._word_head.backbone.device != device:
            backbone = load_backbone(
                config.backbone, config.backbone_revision, device, *filter(None, [self.adapter.update()])
            )
            if backbone.digest != config.backbone_digest:
                raise InputError(f"{backbone.name} is no longer the language model that this model was trained on")
            with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
                self._word_head = PieceHead(backbone, self.piece_counts, config.fused_words)
        return self._word_head

    def forget_backbone(self, *unused: object) -> None:
        """Must follow any change to the adapter or to the counts of pieces."""
        self._word_head = None

    def __getstate__(self) -> dict:
        return super().__getstate__() | {"_word_head": None}  # a copy shares the backbone

    # From the backbone.

    @torch.no_grad()
    def with_masses(self, states: Tensor) -> Tensor:
        """All that the network needs of the backbone at each position, which is what training stores."""
        with torch.autocast(states.device.type, enabled=False):
            return torch.cat([states, self.word_head.masses(states)], 1)

    def read(self, prompts: Sequence[tuple[int, ...]], sentences: Sequence[Sequence[int]]) -> Tensor:
        """`with_masses` before each sentence's first piece and after each of its pieces, end to end."""
        backbone = self.backbone
        reader = Reader(backbone, prompts)
        pieces = nn.utils.rnn.pad_sequence([torch.tensor(each, dtype=torch.long) for each in sentences], True)
        states = torch.cat([reader.first_states[:, None], reader.read(pieces.to(backbone.device))], 1)
        return self.with_masses(torch.cat([row[: len(each) + 1] for row, each in zip(states, sentences, strict=True)]))

    def prefixes(self, stored: Tensor, first: bool = True) -> Prefixes:
        """Takes rows of `with_masses`. The `first` ones of a batch get position 0 before them."""
        stored, size = functional.pad(stored.float(), (0, 0, int(first), 0)), len(self.state_mean)
        states, masses = stored[:, :size], stored[:, size:-1].clamp_min(LOWEST)
        hidden = self.prefix(self.dropout((states - self.state_mean) * self.state_scale)) + self.masses(
            masses.roll(1, 1) / 4 + 1
        )
        messages = self.message(functional.gelu(hidden))
        if first:
            messages = functional.pad(messages[1:], (0, 0, 1, 0))
        last = states[:, : self.config.backbone_size]
        return Prefixes(last=last, masses=masses, normalisers=stored[:, -1], hidden=hidden, messages=messages)

    # One step.

    def hear(self, states: Sequence[State], prefixes: Prefixes, seen: Roles) -> Step:
        features = self.featurize(states, self.backbone.pieces, self.roles.device)
        positions, (steps, columns, _, _) = features.positions, features.pending.T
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
        seen_relations, seen_tags = (
            seen.relations[features.sides],
            seen.tags[features.own_sides, features.own_relations],
        )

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
        positions, pieces = features.positions[features.pending[:, 0]], features.pending[:, 2:]
        distinct, index = pieces[:, 0].unique(return_inverse=True)
        embeddings = self.backbone.embeddings
        logits = (embeddings[pieces].float() * prefixes.last[positions, None]).sum(-1) + self.backbone.bias[pieces]
        odds = (logits.amax(1) - prefixes.normalisers[positions]).clamp(LOWEST, 0)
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
        rows = [(each.position, each.specification.label, each.is_short, bool(each.node.given)) for each in states]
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

    # The decisions.

    def decide(
        self, states: Sequence[State], prefixes: Prefixes, seen: Roles, policy: Policy
    ) -> tuple[list[Move], dict[int, int], Tensor]:
        """Each state's action; then a relation, or a tag and a first piece. Returns the moves, pieces and scores."""
        step, device = self.hear(states, prefixes, seen), self.roles.device
        scores = torch.zeros(len(states), device=device)

        def among(rows: list[int]) -> Tensor:
            policy.focus([states[row] for row in rows], [actions[row] for row in rows])
            return torch.tensor(rows, device=device)

        def settle(values: list[int], rows: list[int], choices: Tensor) -> None:
            for row, choice in zip(rows, choices.tolist(), strict=True):
                values[row] = choice
            if policy.keeps_scores:
                scores.index_add_(0, torch.tensor(rows, device=device), policy.take_scores())

        actions, pieces = [0] * len(states), [0] * len(states)
        policy.focus(states)
        settle(actions, list(range(len(states))), policy.choose("action", step.actions))

        relations = [state.known_relation(action) for state, action in zip(states, actions, strict=True)]
        if rows := [row for row, action in enumerate(actions) if action in (OPEN, OPEN_DUE) and relations[row] == ANY]:
            index = among(rows)
            settle(
                relations,
                rows,
                policy.choose("relation", step.relations[index], step.seen_relations[index], UNSEEN_ROLE),
            )

        tags = [state.node.tag if action >= WRITE else ANY for state, action in zip(states, actions, strict=True)]
        if rows := [row for row, action in enumerate(actions) if action >= WRITE and tags[row] == ANY]:
            index = among(rows)
            logits = self._tag_logits(step, index, [states[row] for row in rows], [actions[row] for row in rows])
            settle(tags, rows, policy.choose("tag", logits, step.seen_tags[index], UNSEEN_ROLE))

        if rows := [row for row, action in enumerate(actions) if action == WRITE and states[row].writes_freely(action)]:
            index, chosen = among(rows), torch.tensor([tags[row] for row in rows], device=device)
            queries, shift = self.first_queries([states[row] for row in rows], step.hidden[index], chosen, prefixes)
            settle(pieces, rows, policy.choose_word(queries, chosen, shift))
        moves = [
            Move(action=action, relation=relation, tag=tag)
            for action, relation, tag in zip(actions, relations, tags, strict=True)
        ]
        return moves, {row: pieces[row] for row in rows}, scores

    def _tag_logits(self, step: Step, index: Tensor, states: list[State], actions: list[int]) -> Tensor:
        """A given word is its own evidence, and a fused one has none but the backbone's state."""
        given = [state.given_word(action) for state, action in zip(states, actions, strict=True)]
        pieces = index.new_tensor(
            [self.backbone.pieces.of(each.text)[0] if each and each.text else -1 for each in given]
        )
        is_free = index.new_tensor(list(map(State.writes_freely, states, actions)), dtype=torch.bool)
        evidence = self.word_head.log_shares[pieces, :-1] * (pieces >= 0)[:, None]
        return torch.where(is_free[:, None], step.free_tags[index], step.tags[index] + evidence)

    def spell(
        self, places: Tensor, prefixes: Prefixes, policy: Policy, allowed: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """After a piece of each free word: the next piece, or -1 at its end, and the score of that.

        `places` is [words, 3]: the position, the tag and the label.
        """
        positions, tags, labels = places.T
        hidden, logits = self.within_word(positions, tags, labels, prefixes)
        rows = policy.choose("more", logits, allowed, penalty=0.0).nonzero()[:, 0]
        pieces, scores = torch.full_like(tags, -1), policy.take_scores() if policy.keeps_scores else logits[:, 0]
        if len(rows):
            policy.focus_within(rows)
            queries = self.queries(hidden[rows], prefixes.last[positions[rows]], logits.new_zeros(len(rows), 2))
            pieces[rows] = policy.choose_word(queries, torch.full_like(rows, self.continuation))
            scores = scores.index_add(0, rows, policy.take_scores()) if policy.keeps_scores else scores
        return pieces, scores


def penalised(logits: Tensor, seen: Tensor) -> Tensor:
    return logits - ~seen * UNSEEN_ROLE
