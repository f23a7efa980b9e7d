"""The causal network: a node's state is computed once, from the nodes that were there before it."""

import torch
from torch import Tensor, nn

from modeling_wordgraph.models.configuration import Statistics
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.context import NEAREST, SENDERS, Gaps, gold_gaps
from modeling_wordgraph.models.wordgraph.final_round import Revision
from modeling_wordgraph.models.wordgraph.graph import Graph, final_neighbours
from modeling_wordgraph.models.wordgraph.guide import FREE, Guide
from modeling_wordgraph.models.wordgraph.valency import PROMISES, keepable, promises_of
from modeling_wordgraph.nn.layers import Dropout, Features, FeedForward, Table
from modeling_wordgraph.nn.lexicon import EMBEDDING_STD, Lexicon
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.sampling import pick
from modeling_wordgraph.nn.scatter import scatter_sum
from modeling_wordgraph.text.tokenizer import PAD
from modeling_wordgraph.text.word_classes import WORD_CLASSES

BUCKETS = 32  # for each count that the network sees
CATEGORIES, FEATURE_SIZE = SENDERS + 6, 8
SYNTAX_SIZE = 64


class NodeHead(nn.Module):
    """Chooses a node's relation, its tag, its promise and its word, each knowing those before."""

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        hidden, tags, relations = config.hidden_size, max(len(config.tag_names), 1), max(len(config.relation_names), 1)
        self.relation, self.to_syntax = Linear(hidden, relations), Linear(hidden, SYNTAX_SIZE)
        self.tag, self.valency = Linear(SYNTAX_SIZE, tags), Linear(SYNTAX_SIZE, PROMISES)
        self.syntax_relations, self.syntax_tags = Table(relations, SYNTAX_SIZE), Table(tags, SYNTAX_SIZE)
        self.word_roles = Linear(config.message_size, hidden, bias=False)
        self.word_update = FeedForward(hidden, hidden * 7 // 5, config.dropout)
        self.query = Linear(hidden, config.embedding_size)
        self.label_queries = Table(len(config.label_names) + 1, config.embedding_size, std=0.01)

    def tag_logits(self, hidden: Tensor, relations: Tensor) -> tuple[Tensor, Tensor]:
        syntax = self.to_syntax(hidden) + self.syntax_relations(relations)
        return self.tag(syntax.relu()), syntax

    def promise_logits(self, syntax: Tensor, tags: Tensor) -> Tensor:
        return self.valency((syntax + self.syntax_tags(tags)).relu())

    def word_queries(self, hidden: Tensor, roles: Tensor) -> Tensor:
        """Before the label's query is added."""
        return self.query(self.word_update(hidden + self.word_roles(roles)))


class CausalNetwork(nn.Module):
    """Two rounds of messages into each new node v, with a weight matrix for each type of edge:

        a_v = F(W1 [x_head, x_elder, x_grandparent, x_neighbours, their depths, counts])
        h_v = norm(a_v + W2 [s_head, s_elder, s_neighbours, sum of s_siblings, master])
        s_v = relu(W3 a_v + W4 x_v)

    x is a node's own features, s the state that it keeps, and the master node sums all states so far.
    """

    length_counts: Tensor
    roles: Tensor
    word_classes: Tensor

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        size, hidden = config.message_size, config.hidden_size
        tags, relations = max(len(config.tag_names), 1), max(len(config.relation_names), 1)
        self.largest_count = max(config.longest - 2, 1)  # larger ones are hardly trained
        self.lexicon = Lexicon(config.vocab_size, config.tag_sizes, config.embedding_size)
        self.shared_words, self.words = Linear(config.embedding_size, size), Table(config.vocab_size, size, std=0.05)
        self.initials, self.inflections = Table(WORD_CLASSES, size, std=0.2), Table(WORD_CLASSES, size, std=0.2)
        self.tags, self.relations, self.valencies = Table(tags, size), Table(relations, size), Table(PROMISES, size)
        self.features = Features(CATEGORIES, BUCKETS, len(config.label_names) + 1, FEATURE_SIZE)
        self.first_round = Linear(SENDERS * size + CATEGORIES * FEATURE_SIZE, hidden)
        self.update = FeedForward(hidden, hidden, config.dropout)
        self.second_round = Linear((NEAREST + 2) * size, hidden)
        self.to_state = Linear(hidden + size, size)
        self.norm, self.dropout = nn.LayerNorm(hidden), Dropout(config.dropout)
        self.head, self.guide = NodeHead(config), Guide(size, hidden)
        self.revision = Revision(config) if config.final_round else None
        self.register_buffer("length_counts", torch.ones(config.longest + 1, dtype=torch.long))
        self.register_buffer("word_classes", torch.zeros(config.vocab_size, 2, dtype=torch.long))
        self.register_buffer("roles", torch.ones(3, relations, tags, dtype=torch.bool))

    def set_statistics(self, statistics: Statistics) -> None:
        self.lexicon.set_statistics(statistics.entries, statistics.entry_counts)
        self.length_counts.copy_(statistics.length_counts)
        self.roles.copy_(statistics.roles)
        self.word_classes.copy_(statistics.word_classes)

    def word_features(self, words: Tensor) -> Tensor:
        initials, inflections = torch.embedding(self.word_classes, words).unbind(-1)
        own = self.words(words) + self.initials(initials) + self.inflections(inflections)
        return own.add(self.shared_words(self.lexicon.embedding(words)), alpha=0.5 / EMBEDDING_STD)

    def role_features(self, tags: Tensor, relations: Tensor) -> Tensor:
        return self.tags(tags) + self.relations(relations)

    def listen(self, gaps: Gaps, features: Tensor, guidance: Tensor | None) -> Tensor:
        """The first round: a_v, from the table of x."""
        depths = gaps.graph.depths.take(gaps.senders)
        heights = ((depths[:, :1] + 5 - depths).clamp_(1, 9)).mul_(depths.bool())  # over the head; 0 for nobody
        counts = torch.stack([gaps.remaining - gaps.debts, gaps.debts, gaps.steps, depths[:, 0]], 1)
        counts = counts.clamp_(0, self.largest_count)
        buckets = torch.minimum(counts, 12 + (counts >> 2)).clamp_max_(BUCKETS - 1)
        categories = torch.cat([heights, buckets, gaps.sides[:, None], gaps.labels[:, None]], 1)
        heard = self.first_round(torch.cat([_messages(features, gaps.senders), self.features(categories)], 1))
        return self.update(heard if guidance is None else heard + guidance)

    def refine(self, gaps: Gaps, context: Tensor, states: Tensor, siblings: Tensor, everyone: Tensor) -> Tensor:
        """The second round: h_v, from a_v, the table of s, and two sums over it."""
        master = everyone * (gaps.steps[:, None] + 1) ** -0.75  # between a sum and a mean
        heard = torch.cat([_messages(states, gaps.senders[:, :NEAREST]), siblings, master.to(states.dtype)], 1)
        return self.dropout(self.norm(context + self.second_round(heard)))

    def state(self, context: Tensor, features: Tensor) -> Tensor:
        return self.to_state(torch.cat([context, features], 1)).relu()

    def revise(self, graph: Graph, before: Tensor, after: Tensor, promises: Tensor) -> Tensor:
        assert self.revision is not None
        roles = self.role_features(graph.tags, graph.relations) + self.valencies(promises)
        return self.revision(graph, before, after, self.word_features(graph.words) + roles, roles)

    def final_scores(self, graph: Graph, places: Tensor) -> Tensor:
        """The log-probability of every word of gold trees in the final round, [rows, width]."""
        queries = self.revise(graph, *final_neighbours(graph, places), promises_of(graph))
        return graph.grid(self.lexicon.log_probability(queries, graph.words, graph.tags) * (graph.words != PAD))

    def forward(self, graph: Graph, places: Tensor, labels: Tensor, given: Tensor | None) -> Tensor:
        """The log-probability of every node of gold trees, [rows, width], in one pass."""
        promises = graph.grid(promises_of(graph))
        gaps, siblings, receivers = gold_gaps(graph, places, promises, labels)
        words, tags, relations = (column.take(gaps.nodes) for column in (graph.words, graph.tags, graph.relations))
        promises = promises.flatten()

        spoken, named = self.word_features(words), self.role_features(tags, relations)
        roles = named + self.valencies(promises)
        features = self.dropout(spoken + roles)
        wanted = None if given is None else self.guide.lay_out(graph, given, spoken, named)
        context = self.listen(gaps, graph.table(features), wanted.guidance if wanted else None)
        states = graph.table(self.state(context, features))
        everyone = states.unflatten(0, (graph.rows, -1))[:, :-1].cumsum(1).flatten(0, 1)
        sibling_sums = scatter_sum(states.index_select(0, siblings), receivers, len(words))
        hidden = self.refine(gaps, context, states, sibling_sums, everyone)

        scores: Tensor | float = 0.0
        if wanted:
            scores, hidden = self.guide.score(hidden, wanted)
        tag_logits, syntax = self.head.tag_logits(hidden, relations)
        allowed = keepable(gaps.debts, gaps.remaining, gaps.sides)
        promise_logits = self.head.promise_logits(syntax, tags).masked_fill(~allowed, -torch.inf)
        queries = self.head.word_queries(hidden, roles) + self.head.label_queries(gaps.labels)
        word_scores = self.lexicon.log_probability(queries, words, tags)
        scores += pick(self.head.relation(hidden), relations) + pick(tag_logits, tags) + pick(promise_logits, promises)
        scores = scores + (word_scores if given is None else word_scores * (given.flatten() == FREE))
        return (scores * (words != PAD)).view_as(places)


def _messages(table: Tensor, senders: Tensor) -> Tensor:
    """A fixed slot is a gather: [nodes, slots] -> [nodes, slots * size]."""
    return table.index_select(0, senders.flatten()).view(senders.shape[0], -1)
