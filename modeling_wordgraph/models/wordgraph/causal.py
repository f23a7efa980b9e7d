"""The causal network, WordGraph's default: a node's state is computed once, from the nodes that were there before it.

A new node hears two rounds of messages and then decides what it is. `forward` does that for all the nodes of gold trees
at once, and `step` for the next node of each growing tree.
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.constraints import ConstrainedSampling, ConstraintState
from modeling_wordgraph.models.wordgraph.context import (
    NEAREST,
    SENDERS,
    Decisions,
    NodeContext,
    gold_contexts,
    sibling_edges,
)
from modeling_wordgraph.models.wordgraph.final_round import Revision
from modeling_wordgraph.models.wordgraph.forest import DepthFirstForest
from modeling_wordgraph.models.wordgraph.given import GivenNodes
from modeling_wordgraph.models.wordgraph.graph import Graph
from modeling_wordgraph.models.wordgraph.guide import GoldGuidance, Guide, GuideCache
from modeling_wordgraph.models.wordgraph.listing import ListedSampling, Lists
from modeling_wordgraph.models.wordgraph.morphology import Analyses, Morphology
from modeling_wordgraph.models.wordgraph.network import Network, Trees, TreeScores
from modeling_wordgraph.models.wordgraph.policy import Policy, Sampling, TeacherForcing
from modeling_wordgraph.models.wordgraph.roles import UNSEEN_ROLE, Roles
from modeling_wordgraph.models.wordgraph.rules import Costs, NodeRules, Rules
from modeling_wordgraph.models.wordgraph.specification import Specification, columns_of
from modeling_wordgraph.models.wordgraph.valency import VALENCIES, possible_valencies, valencies_of
from modeling_wordgraph.nn.layers import Dropout, Features, FeedForward, Table
from modeling_wordgraph.nn.lengths import draw_lengths, length_log_probabilities
from modeling_wordgraph.nn.lexicon import EMBEDDING_STD, Lexicon
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.nn.scatter import scatter_add, scatter_sum
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.nn.word_sets import Within
from modeling_wordgraph.text.tokenizer import PAD
from modeling_wordgraph.text.word_classes import WORD_CLASSES

BUCKETS = 32  # for each count that the network sees
CATEGORIES, FEATURE_SIZE = SENDERS + 6, 8
SYNTAX_SIZE = 64


class NodeHead(nn.Module):
    """The layers of `CausalNetwork.decide`."""

    def __init__(self, config: WordGraphConfig, tags: int, relations: int) -> None:
        super().__init__()
        hidden = config.hidden_size
        self.relation, self.to_syntax = Linear(hidden, relations), Linear(hidden, SYNTAX_SIZE)
        self.tag, self.valency = Linear(SYNTAX_SIZE, tags), Linear(SYNTAX_SIZE, VALENCIES)
        self.syntax_relations, self.syntax_tags = Table(relations, SYNTAX_SIZE), Table(tags, SYNTAX_SIZE)
        self.word_roles = Linear(config.message_size, hidden, bias=False)
        self.word_update = FeedForward(hidden, hidden * 7 // 5, config.dropout)
        self.extra_layers = _extra_layers(config)
        self.query = Linear(hidden, config.embedding_size)
        self.label_queries = Table(len(config.label_names) + 1, config.embedding_size, std=0.01)


class Grammar(NamedTuple):
    """What a model with morphology lays out for each batch."""

    analyses: Analyses
    costs: Costs


class CausalCache:
    """For each node: x, s, and the sum of s over its dependents so far. For each row: the sum of s over all."""

    def __init__(
        self, forest: DepthFirstForest, like: Tensor, roles: Roles, grammar: Grammar | None, guide: GuideCache | None
    ) -> None:
        shape = len(forest.words), like.shape[1]
        self.features, self.states = (like.new_empty(shape).index_fill_(0, forest.boundaries, 0) for _ in range(2))
        self.dependents, self.totals = like.new_zeros(shape), self.states[forest.boundaries]
        self.roles, self.grammar, self.guide = roles, grammar, guide

    def add(self, context: NodeContext, features: Tensor, states: Tensor) -> None:
        states = states.to(self.states.dtype)
        self.features.index_copy_(0, context.nodes, features.to(self.features.dtype))
        self.states.index_copy_(0, context.nodes, states)
        scatter_add(self.dependents, states, context.heads)
        self.totals[: len(states)].add_(states)


class CausalNetwork(Network):
    """Two rounds of messages into each new node v, with a weight matrix for each type of edge:

        a_v = F(W1 [x_head, x_sibling, x_grandparent, x_neighbours, their depths, counts])
        h_v = norm(a_v + W2 [s_head, s_sibling, s_neighbours, sum of s_siblings, master])
        s_v = relu(W3 a_v + W4 x_v)

    x is a node's own features, s the state that it keeps, and the master node sums all states so far.
    """

    constraints = frozenset({"keywords", "root", "label", "expand", "like", "lemmas", "relations", "words", "ban"})
    lexicon: Lexicon
    word_classes: Tensor

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        size, hidden = config.message_size, config.hidden_size
        tags, relations = max(len(config.tag_names), 1), max(len(config.arc_relations), 1)
        self.config = config
        self.largest_count = max(config.longest - 2, 1)  # larger ones are hardly trained
        self.lexicon = Lexicon(config.vocab_size, config.tag_sizes, config.embedding_size)
        self.shared_words = Linear(config.embedding_size, size)
        self.words = Table(config.vocab_size, size, std=0.05) if config.word_table else None
        self.initials, self.inflections = Table(WORD_CLASSES, size, std=0.2), Table(WORD_CLASSES, size, std=0.2)
        self.tags, self.relations, self.valencies = Table(tags, size), Table(relations, size), Table(VALENCIES, size)
        self.features = Features(CATEGORIES, BUCKETS, len(config.label_names) + 1, FEATURE_SIZE)
        self.first_round = Linear(SENDERS * size + CATEGORIES * FEATURE_SIZE, hidden)
        self.update = FeedForward(hidden, hidden, config.dropout)
        self.second_round = Linear((NEAREST + 2) * size, hidden)
        self.extra_layers = _extra_layers(config)
        self.to_state = Linear(hidden + size, size)
        self.norm, self.dropout = nn.LayerNorm(hidden), Dropout(config.dropout)
        self.head, self.guide = NodeHead(config, tags, relations), Guide(size, hidden)
        self.revision = Revision(config) if config.final_round else None
        self.morphology = Morphology(config, (size, SYNTAX_SIZE, SYNTAX_SIZE)) if config.analyses else None
        self.rules = Rules(config, self.morphology.inventory) if self.morphology else None
        self.register_buffer("length_counts", torch.ones(config.longest + 1, dtype=torch.long))
        self.register_buffer("word_classes", torch.zeros(config.vocab_size, 2, dtype=torch.long))
        self.register_buffer("roles", torch.ones(3, relations, tags, dtype=torch.long))

    @property
    def word_head(self) -> Lexicon:
        return self.lexicon

    @property
    def input_embeddings(self) -> nn.Embedding:
        return self.lexicon.embedding

    def set_statistics(self, statistics: Statistics) -> None:
        self.lexicon.set_statistics(statistics)
        self.length_counts.copy_(statistics.length_counts)
        self.roles.copy_(statistics.roles)
        self.word_classes.copy_(statistics.word_classes)
        if self.morphology and self.rules and statistics.analyses:
            self.morphology.set_statistics(statistics.analyses)
            self.rules.load_state_dict(statistics.analyses.rules)

    def grammar(self, seen: Roles) -> Grammar | None:
        if self.morphology is None or self.rules is None:
            return None
        return Grammar(Analyses(self.morphology), Costs(self.rules, self.morphology, seen))

    # One node.

    def word_features(self, words: Tensor) -> Tensor:
        initials, inflections = torch.embedding(self.word_classes, words).unbind(-1)
        own = self.initials(initials) + self.inflections(inflections)
        own = own + self.words(words) if self.words else own
        return own.add(self.shared_words(self.lexicon.embedding(words)), alpha=0.5 / EMBEDDING_STD)

    def role_features(self, tags: Tensor, relations: Tensor) -> Tensor:
        return self.tags(tags) + self.relations(relations)

    def hear_features(self, context: NodeContext, features: Tensor, guidance: Tensor | None) -> Tensor:
        """The first round: a_v, from the table of x."""
        depths, open_slots = context.sender_depths, context.open_slots
        heights = ((depths[:, :1] + 5 - depths).clamp_(1, 9)).mul_(depths.bool())  # over the head; 0 for nobody
        counts = torch.stack([context.remaining - open_slots, open_slots, context.steps, depths[:, 0]], 1)
        counts = counts.clamp_(0, self.largest_count)
        buckets = torch.minimum(counts, 12 + (counts >> 2)).clamp_max_(BUCKETS - 1)
        categories = torch.cat([heights, buckets, context.sides[:, None], context.labels[:, None]], 1)
        heard = self.first_round(torch.cat([_messages(features, context.senders), self.features(categories)], 1))
        return self.update(heard if guidance is None else heard + guidance)

    def hear_states(
        self, context: NodeContext, first: Tensor, states: Tensor, siblings: Tensor, totals: Tensor
    ) -> Tensor:
        """The second round: h_v, from a_v, the table of s, and two sums over it."""
        master = totals * (context.steps[:, None] + 1) ** -0.75  # between a sum and a mean
        heard = torch.cat([_messages(states, context.senders[:, :NEAREST]), siblings, master.to(states.dtype)], 1)
        return self.dropout(self.norm(self.extra_layers(first + self.second_round(heard))))

    def state(self, first: Tensor, features: Tensor) -> Tensor:
        return self.to_state(torch.cat([first, features], 1)).relu()

    def decide(
        self,
        context: NodeContext,
        hidden: Tensor,
        seen: Roles,
        analyses: Analyses | None,
        rules: NodeRules | None,
        policy: Policy,
    ) -> tuple[Decisions, Tensor]:
        """A node's relation, tag, analysis, valency and word, each knowing those before, and its role's features."""
        head, sides = self.head, context.sides
        allowed = rules.relations() if rules else seen.relations.index_select(0, sides)
        relations = policy.choose("relation", head.relation(hidden), allowed, UNSEEN_ROLE)

        syntax = head.to_syntax(hidden) + head.syntax_relations(relations)
        tags = policy.choose("tag", head.tag(syntax.relu()), seen.tags[sides, relations], UNSEEN_ROLE)

        syntax, role = syntax + head.syntax_tags(tags), self.role_features(tags, relations)
        chosen, within = None, []
        if analyses and rules:
            members, possible = analyses.members.index_select(0, tags), analyses.is_member.index_select(0, tags)
            logits, allowed = analyses.logits(syntax.relu(), members), rules.analyses(relations, tags, members)
            chosen = members.gather(1, policy.choose("analysis", logits, allowed, UNSEEN_ROLE, possible)[:, None])[:, 0]
            syntax = syntax + analyses.syntax.index_select(0, chosen)
            role, within = role + analyses.features.index_select(0, chosen), [analyses.words_of(chosen)]

        possible = possible_valencies(context.open_slots, context.remaining, sides)
        allowed = rules.valencies(possible, relations, tags) if rules else possible
        valencies = policy.choose("valency", head.valency(syntax.relu()), allowed, UNSEEN_ROLE, possible)

        role = role + self.valencies(valencies)
        no_label = head.label_queries.weight[0]
        queries = head.query(head.extra_layers(head.word_update(hidden + head.word_roles(role)))) + no_label
        words = policy.choose_word(queries, tags, head.label_queries(context.labels) - no_label, *within)
        return Decisions(relations=relations, tags=tags, analyses=chosen, valencies=valencies, words=words), role

    def revise(
        self, graph: Graph, before: Tensor, after: Tensor, valencies: Tensor, analyses: Analyses | None
    ) -> tuple[Tensor, list[Within]]:
        """The final round's word query for each node, and the words that it may take."""
        assert self.revision is not None
        roles, within = self.role_features(graph.tags, graph.relations) + self.valencies(valencies), []
        if analyses and graph.analyses is not None:
            roles, within = roles + analyses.features[graph.analyses], [analyses.words_of(graph.analyses)]
        return self.revision(graph, before, after, self.word_features(graph.words) + roles, roles), within

    # All the nodes of gold trees.

    def forward(self, trees: Trees) -> TreeScores:
        if self.morphology:
            trees = replace(
                trees, analyses=self.morphology.known(trees.analyses, trees.words, trees.tags, self.lexicon)
            )
        graph, labels = trees.graph(depth_first=True), trees.labels
        given = None if trees.given is None else trees.given.gather(1, graph.places)
        valencies, (siblings, receivers) = valencies_of(graph), sibling_edges(graph)
        context = gold_contexts(graph, valencies, labels, (siblings, receivers))
        tables = {"relation": graph.relations, "tag": graph.tags, "valency": valencies, "word": graph.words}
        gold = {name: table[context.nodes] for name, table in tables.items()}

        words, roles = self.word_features(gold["word"]), self.role_features(gold["tag"], gold["relation"])
        features, analyses, rules = words + roles + self.valencies(gold["valency"]), None, None
        seen = Roles(self.roles)
        if (grammar := self.grammar(seen)) and self.morphology and graph.analyses is not None:
            analyses, rules = grammar.analyses, NodeRules(grammar.costs, graph, context, (siblings, receivers))
            own = graph.analyses[context.nodes]
            gold["analysis"] = self.morphology.slots(own, gold["tag"])
            features = features + analyses.features.index_select(0, own)
        features = self.dropout(features)
        guide = None if given is None else GoldGuidance(self.guide, graph, given, words, roles)
        first = self.hear_features(context, graph.table(features), guide.message if guide else None)
        states = graph.table(self.state(first, features))
        sibling_sums = scatter_sum(states.index_select(0, siblings), receivers, len(words))
        totals = states.unflatten(0, (graph.rows, -1))[:, :-1].cumsum(1).flatten(0, 1)
        hidden = self.hear_states(context, first, states, sibling_sums, totals)

        policy = TeacherForcing(self.lexicon, **gold)
        if guide:
            policy = TeacherForcing(self.lexicon, guide.sources > 0, source=guide.sources, **gold)
            hidden = guide.point(hidden, policy)
        self.decide(context, hidden, seen, analyses, rules, policy)

        real, revised = graph.grid(graph.words) != PAD, None
        if self.revision is not None:
            queries, within = self.revise(graph, *graph.neighbours(), valencies, analyses)
            revised = self.lexicon.log_probability(queries, graph.words, graph.tags, *within)
            revised = (graph.grid(revised) * real).sum(1)
        lengths = length_log_probabilities(self.length_counts, real.sum(1))
        scores = graph.in_reading_order(policy.take_scores().view_as(real) * real)
        return TreeScores(words=scores, lengths=lengths, final_round=revised)

    # The next node of each growing tree.

    def new_forest(self, specifications: list[Specification], greedy: bool) -> DepthFirstForest:
        shortest, longest, labels = columns_of(specifications, self.roles.device)
        return DepthFirstForest(
            draw_lengths(self.length_counts, shortest, longest, greedy), labels, bool(self.morphology)
        )

    def new_policy(self, forest: DepthFirstForest, specifications: list[Specification], settings: Settings) -> Policy:
        has_lists, has_given = (
            Lists.are_needed(specifications),
            any(each.keywords or each.anchors or each.relations for each in specifications),
        )
        if not has_lists and not has_given:
            return Sampling(self.lexicon, settings)
        by_row, roles = [specifications[index] for index in forest.order.tolist()], Roles(self.roles)
        lists = Lists(by_row, self.lexicon, roles, self.morphology) if has_lists else None
        if not has_given:
            return ListedSampling(self.lexicon, settings, forest, lists)
        given = GivenNodes(by_row, self.config, self.roles, self.lexicon, self.morphology)
        return ConstrainedSampling(self.lexicon, settings, forest, lists, ConstraintState(given, forest, roles))

    def new_cache(self, forest: DepthFirstForest, policy: Sampling) -> CausalCache:
        guide = None
        if constraints := policy.constraints:
            given = constraints.given
            roles = self.role_features(given.tags.clamp_min(0), given.relations.clamp_min(0))
            guide = GuideCache(self.guide, constraints, self.word_features(given.words), roles)
        seen = Roles(self.roles)
        return CausalCache(forest, self.tags.weight, seen, self.grammar(seen), guide)

    def step(self, forest: DepthFirstForest, cache: CausalCache, policy: Policy) -> None:
        context, guide = forest.open_nodes(), cache.guide
        policy.open(context)
        first = self.hear_features(context, cache.features, guide.message(context) if guide else None)
        siblings, totals = cache.dependents.index_select(0, context.heads), cache.totals[: len(first)]
        hidden = self.hear_states(context, first, cache.states, siblings, totals)
        if guide:
            hidden = guide.point(hidden, policy)
        analyses, costs = cache.grammar or (None, None)
        rules = NodeRules(costs, forest, context, forest.sibling_edges(context)) if costs else None
        chosen, role = self.decide(context, hidden, cache.roles, analyses, rules, policy)

        features = self.word_features(chosen.words) + role
        cache.add(context, features, self.state(first, features))
        forest.fill(context, chosen)
        if policy.keeps_scores:
            forest.scores[context.nodes] = policy.take_scores()

    def finish(self, forest: DepthFirstForest, cache: CausalCache, policy: Policy, final_round: bool) -> None:
        if final_round:
            analyses = cache.grammar.analyses if cache.grammar else None
            queries, within = self.revise(forest, forest.before, forest.after, forest.valencies, analyses)
            within += policy.all_words() if isinstance(policy, ListedSampling) else []
            words = self.lexicon.sampler(Sampler(temperature=0))(queries, forest.tags, None, *within)
            forest.words = words * (forest.depths > 0)
        if cache.guide:
            forest.words = cache.guide.constraints.as_written(forest.words)


def _extra_layers(config: WordGraphConfig) -> nn.Sequential:
    size = config.hidden_size
    return nn.Sequential(*(FeedForward(size, size, config.dropout) for _ in range(config.extra_layers)))


def _messages(table: Tensor, senders: Tensor) -> Tensor:
    """Each type of edge has one sender, so its messages are a gather: [nodes, types] -> [nodes, types * size]."""
    return table.index_select(0, senders.flatten()).view(senders.shape[0], -1)
