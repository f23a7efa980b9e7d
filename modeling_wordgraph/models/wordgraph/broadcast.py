"""The paper's network: after each insertion, messages spread from the new node until they reach every node."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.forest import STOP, BreadthFirstForest
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, Graph
from modeling_wordgraph.models.wordgraph.network import Network, Trees, TreeScores
from modeling_wordgraph.models.wordgraph.policy import Policy, TeacherForcing
from modeling_wordgraph.models.wordgraph.roles import UNSEEN_ROLE, Roles, narrowed
from modeling_wordgraph.models.wordgraph.schedule import Edges, Schedule, edges_of, schedules_of
from modeling_wordgraph.models.wordgraph.specification import Specification, columns_of
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.nn.scatter import scatter_sum
from modeling_wordgraph.nn.softmax import WordSoftmax
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import PAD

GREEDY = Sampler(temperature=0)


@dataclass(kw_only=True)
class BroadcastCache:
    """Tables over the nodes of a graph."""

    states: Tensor  # h
    word_terms: Tensor  # the share of x in each type of message
    messages: Tensor  # what each node now sends along each type of edge


class BroadcastNetwork(Network):
    """m_uv = tanh(W_e h_u + U_e x_u + b_e)  (4);    h_v = f(the sum of m_uv, h_v)  (5)"""

    word_tags: Tensor

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        size, tags, relations = config.hidden_size, max(len(config.tag_names), 1), max(len(config.arc_relations), 1)
        self.size, self.types, self.max_children = size, 3 + config.upward_edges, config.max_children
        self.has_final_round = config.final_round
        self.embedding, self.root = Table(config.vocab_size, config.embedding_size, std=0.1), Table(1, size)
        self.initial = nn.Linear(config.embedding_size, size)  # h = x in the paper, whose sizes differ
        self.from_word = nn.Linear(config.embedding_size, self.types * size)
        self.from_state = nn.Linear(size, self.types * size, bias=False)
        cell = nn.GRUCell if config.update_function == "recurrent" else nn.RNNCell  # tanh(A m + B h + c)
        self.cell = cell(size, size)
        self.action, self.output = nn.Linear(size, 3), WordSoftmax(size, config.vocab_size, has_end=False)
        # The paper has no tags or relations. These layers read its network, and do not train it.
        self.annotator = nn.Linear(3 * size + 3, 4 * size)
        self.tag, self.relation = nn.Linear(4 * size, tags), nn.Linear(4 * size, relations)
        self.register_buffer("roles", torch.ones(3, relations, tags, dtype=torch.long))
        self.register_buffer("word_tags", torch.ones(config.vocab_size, tags, dtype=torch.bool))

    @property
    def word_head(self) -> WordSoftmax:
        return self.output

    @property
    def input_embeddings(self) -> nn.Embedding:
        return self.embedding

    def set_statistics(self, statistics: Statistics) -> None:
        self.output.set_statistics(statistics)
        self.roles.copy_(statistics.roles)
        words = len(self.word_tags)
        self.word_tags.zero_()[statistics.entries % words, statistics.entries // words] = True

    # The equations.

    def message(self, states: Tensor, word_terms: Tensor) -> Tensor:
        """Equation 4, for every type of edge."""
        return torch.addmm(word_terms, states, self.from_state.weight.T).tanh()

    def aggregate(self, messages: Tensor, edges: Edges, receivers: int) -> Tensor:
        return scatter_sum(messages.view(-1, self.size).index_select(0, edges.channels), edges.receivers, receivers)

    def listen(self, cache: BroadcastCache, schedule: Schedule) -> tuple[Tensor, Tensor]:
        """Line 12: the state from which each new node picks its word, and what stands to be heard in the schedule."""
        standing = self.aggregate(cache.messages, schedule.standing, len(schedule.nodes))
        if len(schedule.sizes) == 1:
            return self.root.weight.expand(len(schedule.nodes), -1), standing
        return self.cell(standing[: schedule.sizes[0]]), standing

    def broadcast(
        self, cache: BroadcastCache, schedule: Schedule, standing: Tensor, embedded: Tensor, in_place: bool = False
    ) -> BroadcastCache:
        """Line 14. Each node is updated once, from all its neighbours, when the news reaches it."""
        dtype, write = cache.states.dtype, Tensor.index_copy_ if in_place else Tensor.index_copy
        word_terms = write(cache.word_terms, 0, schedule.nodes[: schedule.sizes[0]], self.from_word(embedded).to(dtype))
        terms, olds = (
            table.index_select(0, schedule.nodes).split(schedule.sizes) for table in (word_terms, cache.states)
        )
        states = [self.initial(embedded).to(dtype)]
        messages = [self.message(states[0], terms[0]).to(dtype)]
        for edges, heard, old, term in zip(
            schedule.hops, standing.split(schedule.sizes)[1:], olds[1:], terms[1:], strict=True
        ):
            states.append(self.cell(heard + self.aggregate(messages[-1], edges, old.shape[0]), old).to(dtype))
            messages.append(self.message(states[-1], term).to(dtype))
        return BroadcastCache(
            states=write(cache.states, 0, schedule.nodes, torch.cat(states)),
            word_terms=word_terms,
            messages=write(cache.messages, 0, schedule.nodes, torch.cat(messages)),
        )

    def final_round(self, cache: BroadcastCache, forest: BreadthFirstForest) -> Tensor:
        """Line 19, for all nodes at once."""
        senders, receivers, kinds = edges_of(
            forest.before, forest.after, forest.heads, forest.depths[None] > 0, self.types
        )
        edges = Edges(channels=senders * self.types + kinds, receivers=receivers)
        heard = self.aggregate(cache.messages, edges, len(cache.states))
        return self.cell(heard, cache.states)

    def action_logits(self, states: Tensor, has_right_child: Tensor) -> Tensor:
        """Equation 6. LC is illegal after RC."""
        illegal = has_right_child[:, None] & (torch.arange(3, device=states.device) == LEFT)
        return self.action(states).masked_fill(illegal, -torch.inf)

    def annotate(self, graph: Graph, states: Tensor, policy: Policy) -> tuple[Tensor, Tensor]:
        """Each node's tag and relation, from its word, its head's word, its last state and its side."""
        words, seen = self.initial(self.embedding(graph.words)), Roles(self.roles)
        inputs = torch.cat([words, words[graph.heads], states, functional.one_hot(graph.sides, 3)], 1).detach()
        hidden = self.annotator(inputs).relu()
        allowed = self.word_tags[graph.words] | (graph.words == PAD)[:, None]
        tags = policy.choose("tag", self.tag(hidden), allowed, UNSEEN_ROLE)
        allowed = narrowed(seen.relations[graph.sides], seen.tags[graph.sides, :, tags])
        return tags, policy.choose("relation", self.relation(hidden), allowed, UNSEEN_ROLE)

    # All the nodes of gold trees.

    def forward(self, trees: Trees) -> TreeScores:
        """Equation 8. A word that messages carry is gold with probability `teacher_forcing`, or else the likeliest."""
        graph, teacher_forcing = trees.graph(depth_first=False), trees.teacher_forcing
        forest, schedules = self._replay(graph)
        table, cache = _DenseGradient.apply(self.embedding.weight), self.new_cache(forest, None)
        history, queries, inserted = [], [], []
        for schedule in schedules:
            hidden, standing = self.listen(cache, schedule)
            new = schedule.nodes[: schedule.sizes[0]]
            words = graph.words[new]
            if teacher_forcing < 1 and (own := torch.rand(len(new), device=new.device) >= teacher_forcing).any():
                words[own] = self.output.sample(hidden[own], GREEDY)
            cache = self.broadcast(cache, schedule, standing, functional.embedding(words, table, sparse=True))
            history.append(cache.states)
            queries.append(hidden.to(cache.states.dtype))
            inserted.append(new)

        nodes, policy = torch.cat(inserted), TeacherForcing(self.output, tag=graph.tags, relation=graph.relations)
        self.annotate(graph, cache.states, policy)
        scores = policy.take_scores() + self._action_scores(graph, torch.stack(history))
        scores = scores.index_add(0, nodes, self.output.log_probability(torch.cat(queries), graph.words[nodes]))
        zeros, revised = scores.new_zeros(graph.rows), None
        if self.has_final_round:
            again = self.output.log_probability(self.final_round(cache, forest)[nodes], graph.words[nodes])
            revised = zeros.index_add(0, nodes // (graph.width + 1), again)
        scores = graph.in_reading_order(graph.grid(scores * (graph.words != PAD)))
        return TreeScores(words=scores, lengths=zeros, final_round=revised)

    def _replay(self, graph: Graph) -> tuple[BreadthFirstForest, list[Schedule]]:
        """Grows the gold trees without their words, and notes the graph after each insertion."""
        real = graph.grid(graph.words) != PAD
        lengths, snapshots = real.sum(1), []
        forest = BreadthFirstForest(lengths, torch.full_like(lengths, graph.width))
        for step in range(int(lengths.max())):
            nodes = forest.boundaries[real[:, step]] + step + 1
            forest.insert(nodes, graph.heads[nodes], graph.sides[nodes])
            snapshots.append(forest.snapshot(nodes))
        before, after, present, new = map(torch.stack, zip(*snapshots, strict=True))
        return forest, schedules_of(before, after, forest.heads, present, new, self.types)

    def _action_scores(self, graph: Graph, history: Tensor) -> Tensor:
        """For each node: its head's action that inserted it, and its own STOP. `history` is [steps, nodes, size]."""
        nodes = torch.arange(len(graph.words), device=graph.words.device)
        steps, is_child = nodes % (graph.width + 1) - 1, graph.sides != ROOT
        after_right = (graph.heads.roll(1) == graph.heads) & (graph.sides.roll(1) == RIGHT)
        states = history.flatten(0, 1)

        def state(step: Tensor, node: Tensor) -> Tensor:
            return states.index_select(0, step.clamp(0, len(history) - 1) * len(nodes) + node)

        insertions = pick(self.action_logits(state(steps - 1, graph.heads), after_right), graph.sides)
        # A node stops once it and all the nodes before it have their children.
        children, rights = (
            torch.zeros_like(nodes).index_add_(0, graph.heads, kind.long()) for kind in (is_child, graph.sides == RIGHT)
        )
        stop_steps = children.view(graph.rows, -1).cumsum(1).flatten()
        stops = pick(self.action_logits(state(stop_steps, nodes), rights > 0), torch.full_like(nodes, STOP))
        return insertions * is_child + stops * (children < self.max_children)

    # The next node of each growing tree: Algorithm 1.

    def new_forest(self, specifications: list[Specification], greedy: bool) -> BreadthFirstForest:
        shortest, longest, _ = columns_of(specifications, self.roles.device)
        return BreadthFirstForest(shortest, longest)

    def new_cache(self, forest: BreadthFirstForest, policy: Policy | None) -> BroadcastCache:
        states = self.root.weight.new_zeros(len(forest.words), self.size)
        return BroadcastCache(
            states=states, word_terms=states.repeat(1, self.types), messages=states.repeat(1, self.types)
        )

    def step(self, forest: BreadthFirstForest, cache: BroadcastCache, policy: Policy) -> None:
        def record(nodes: Tensor) -> None:
            if policy.keeps_scores:
                forest.scores.index_add_(0, nodes, policy.take_scores())

        def act(nodes: Tensor, newest: Tensor, may_stop: Tensor) -> Tensor:
            has_child, is_stop = forest.heads[newest] == nodes, torch.arange(3, device=nodes.device) == STOP
            is_full = has_child & (forest.ranks[newest] + 1 >= self.max_children)
            logits = self.action_logits(cache.states[nodes], has_child & (forest.sides[newest] == RIGHT))
            logits = logits.masked_fill(is_full[:, None] & ~is_stop, -torch.inf)
            actions = policy.choose("action", logits, may_stop[:, None] | ~is_stop, penalty=0.0)
            record(torch.where(actions == STOP, nodes, newest + 1))
            return actions

        if not len(nodes := forest.open_nodes(act)):
            return
        before, after, present, new = forest.snapshot(nodes)
        [schedule] = schedules_of(before, after, forest.heads, present[None], new[None], self.types)
        hidden, standing = self.listen(cache, schedule)
        forest.words[nodes] = words = policy.choose_word(hidden, forest.tags[nodes])
        record(nodes)
        self.broadcast(cache, schedule, standing, self.embedding(words), in_place=True)

    def finish(self, forest: BreadthFirstForest, cache: BroadcastCache, policy: Policy, final_round: bool) -> None:
        real = forest.depths > 0
        if final_round:
            forest.words[real] = self.output.sample(self.final_round(cache, forest)[real], GREEDY)
        forest.tags, forest.relations = (choices * real for choices in self.annotate(forest, cache.states, policy))
        if policy.keeps_scores:
            forest.scores += policy.take_scores() * real


class _DenseGradient(torch.autograd.Function):
    """Lets many small lookups pool their sparse gradients, where each would fill a table the size of the vocabulary."""

    @staticmethod
    def forward(ctx: Any, table: Tensor) -> Tensor:
        return table.view_as(table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient.to_dense()
