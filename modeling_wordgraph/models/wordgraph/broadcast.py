"""The paper's network: after each insertion, messages spread from the new node until they reach every node."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.forest import STOP, BreadthFirstForest
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, Graph
from modeling_wordgraph.models.wordgraph.network import Network, Trees, TreeScores
from modeling_wordgraph.models.wordgraph.policy import Policy, TeacherForcing
from modeling_wordgraph.models.wordgraph.roles import UNSEEN_ROLE, Roles, narrowed
from modeling_wordgraph.models.wordgraph.schedule import Schedule, edges_of, schedule_of
from modeling_wordgraph.models.wordgraph.specification import Specification, columns_of
from modeling_wordgraph.models.wordgraph.unwinding import Unwinding
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.nn.scatter import scatter_sum
from modeling_wordgraph.nn.softmax import WordSoftmax
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import PAD

GREEDY = Sampler(temperature=0)


class BroadcastCache(NamedTuple):
    """Tables whose first rows are the nodes of a graph. Any after those are the updates of a `Schedule`."""

    states: Tensor  # h
    messages: Tensor  # what is sent along each type of edge
    word_terms: Tensor  # the share of x in each type of message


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

    def aggregate(self, messages: Tensor, channels: Tensor, receivers: Tensor, count: int) -> Tensor:
        return scatter_sum(messages.view(-1, self.size).index_select(0, channels), receivers, count)

    def start(self, words: Tensor) -> BroadcastCache:
        """Line 13: nodes as they are when they have just got their words."""
        embedded = self.embedding(words)
        states, word_terms = self.initial(embedded), self.from_word(embedded)
        rows = states, self.message(states, word_terms), word_terms
        return BroadcastCache(*(each.to(embedded.dtype) for each in rows))

    def query(self, states: Tensor, rows: Tensor, is_root: Tensor) -> Tensor:
        """Line 12: the state from which each new node picks its word."""
        return torch.where(is_root[:, None], self.root.weight, states.index_select(0, rows))

    @torch.no_grad()
    def broadcast(
        self, cache: BroadcastCache, schedule: Schedule, sides: Tensor, speak: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        """Line 14. Each node is updated once, from all its neighbours, when the news reaches it.

        It fills the tables, and returns what each update heard. `speak` takes new nodes and their queries.
        """
        (states, messages, word_terms), heard = cache, []
        for wave in schedule.waves:
            heard.append(self.aggregate(messages, wave.channels, wave.receivers, len(wave.nodes)))
            states[wave.rows] = self.cell(heard[-1], states.index_select(0, wave.previous))
            messages[wave.rows] = self.message(states[wave.rows], word_terms.index_select(0, wave.nodes))
            if len(wave.speakers):
                nodes = wave.nodes[wave.speakers - wave.rows.start]
                words = speak(nodes, self.query(states, wave.speakers, sides[nodes] == ROOT))
                for table, rows in zip(cache, self.start(words), strict=True):
                    table.index_copy_(0, nodes, rows)
        return torch.cat(heard)

    def final_round(self, states: Tensor, messages: Tensor, forest: BreadthFirstForest) -> Tensor:
        """Line 19, for all nodes at once."""
        edges = edges_of(forest.before, forest.after, forest.heads, forest.depths[None] > 0, self.types)
        senders, receivers, kinds = (each.to(states.device) for each in edges)
        return self.cell(self.aggregate(messages, senders * self.types + kinds, receivers, len(states)), states)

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
        graph, device = trees.graph(depth_first=False), trees.words.device
        forest, snapshots, nodes = _replay(graph)
        is_own = torch.rand(len(nodes)) >= trees.teacher_forcing if trees.teacher_forcing < 1 else nodes < 0
        schedule, nodes = schedule_of(snapshots, is_own, self.types, device), nodes.to(device)
        states, messages = self._trained_broadcast(graph, schedule)
        steps = (graph.grid(graph.words).count_nonzero(1) - 1).repeat_interleave(graph.width + 1)
        last = schedule.rows.gather(0, steps[None])[0]
        final, queries = states.index_select(0, last), self.query(states, schedule.queries, graph.sides[nodes] == ROOT)

        policy = TeacherForcing(self.output, tag=graph.tags, relation=graph.relations)
        self.annotate(graph, final, policy)
        scores = policy.take_scores() + self._action_scores(graph, states, schedule.rows)
        scores = scores.index_add(0, nodes, self.output.log_probability(queries, graph.words[nodes]))
        zeros, revised = scores.new_zeros(graph.rows), None
        if self.has_final_round:
            queries = self.final_round(final, messages.index_select(0, last), forest)
            again = self.output.log_probability(queries[nodes], graph.words[nodes])
            revised = zeros.index_add(0, nodes // (graph.width + 1), again)
        scores = graph.in_reading_order(graph.grid(scores * (graph.words != PAD)))
        return TreeScores(words=scores, lengths=zeros, final_round=revised)

    def _trained_broadcast(self, graph: Graph, schedule: Schedule) -> tuple[Tensor, Tensor]:
        """The tables of states and messages, with gradients."""
        words, real = graph.words.clone(), (graph.depths > 0)[:, None]

        def speak(nodes: Tensor, queries: Tensor) -> Tensor:
            words[nodes] = own = self.output.sample(queries, GREEDY)
            return own

        with torch.autocast(words.device.type, enabled=False):
            first = [each * real for each in self.start(graph.words)]
            rooms = (len(schedule.whole.nodes),) * 2 + (0,)
            cache = BroadcastCache(
                *(functional.pad(each.detach(), (0, 0, 0, room)) for each, room in zip(first, rooms, strict=True))
            )
            heard = self.broadcast(cache, schedule, graph.sides, speak)
            if len(schedule.whole.speakers):
                first = [each * real for each in self.start(words)]
            weights = self.from_state.weight, *self.cell.parameters()
            return Unwinding.apply(schedule, self.cell, [*cache[:2], heard], *first, *weights)

    def _action_scores(self, graph: Graph, states: Tensor, history: Tensor) -> Tensor:
        """For each node: its head's action that inserted it, and its own STOP. `history` is `Schedule.rows`."""
        nodes = torch.arange(len(graph.words), device=graph.words.device)
        steps, is_child = nodes % (graph.width + 1) - 1, graph.sides != ROOT
        after_right = (graph.heads.roll(1) == graph.heads) & (graph.sides.roll(1) == RIGHT)

        def state(step: Tensor, node: Tensor) -> Tensor:
            return states.index_select(0, history[step.clamp(0, len(history) - 1), node])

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

    def new_cache(self, forest: BreadthFirstForest, policy: Policy) -> BroadcastCache:
        """With room for one insertion's updates."""
        states = self.root.weight.new_zeros(2 * len(forest.words), self.size)
        return BroadcastCache(states, states.repeat(1, self.types), states[: len(forest.words)].repeat(1, self.types))

    def step(self, forest: BreadthFirstForest, cache: BroadcastCache, policy: Policy) -> None:
        def act(nodes: Tensor, newest: Tensor, may_stop: Tensor) -> tuple[Tensor, Tensor | None]:
            has_child, is_stop = forest.heads[newest] == nodes, torch.arange(3, device=nodes.device) == STOP
            is_full = has_child & (forest.ranks[newest] + 1 >= self.max_children)
            logits = self.action_logits(cache.states[nodes], has_child & (forest.sides[newest] == RIGHT))
            logits = logits.masked_fill(is_full[:, None] & ~is_stop, -torch.inf)
            actions = policy.choose("action", logits, may_stop[:, None] | ~is_stop, penalty=0.0)
            return actions, policy.take_scores() if policy.keeps_scores else None

        def speak(nodes: Tensor, queries: Tensor) -> Tensor:
            forest.words[nodes] = words = policy.choose_word(queries, forest.tags[nodes])
            if policy.keeps_scores:
                forest.scores.index_add_(0, nodes, policy.take_scores())
            return words

        if len(nodes := forest.open_nodes(act)):
            is_own = torch.ones(len(nodes), dtype=torch.bool)
            schedule = schedule_of(forest.snapshot(nodes)[None], is_own, self.types, nodes.device)
            self.broadcast(cache, schedule, forest.sides, speak)
            for table in cache[:2]:
                table[schedule.whole.nodes] = table[schedule.rows[0, schedule.whole.nodes]]

    def finish(self, forest: BreadthFirstForest, cache: BroadcastCache, policy: Policy, final_round: bool) -> None:
        real, (states, messages) = forest.depths > 0, (table[: len(forest.words)] for table in cache[:2])
        if final_round:
            forest.words[real] = self.output.sample(self.final_round(states, messages, forest)[real], GREEDY)
        forest.tags, forest.relations = (choices * real for choices in self.annotate(forest, states, policy))
        if policy.keeps_scores:
            forest.scores += policy.take_scores() * real


def _replay(graph: Graph) -> tuple[BreadthFirstForest, Tensor, Tensor]:
    """Grows gold trees on the CPU, without words. Also returns each insertion's snapshot, and the nodes in turn."""
    heads, sides, depths = torch.stack([graph.heads, graph.sides, graph.depths]).cpu()
    lengths, snapshots, inserted = graph.grid(depths).count_nonzero(1), [], []
    forest = BreadthFirstForest(lengths, torch.full_like(lengths, graph.width))
    for step in range(int(lengths.max())):
        inserted.append(nodes := forest.boundaries[lengths > step] + step + 1)
        forest.insert(nodes, heads[nodes], sides[nodes])
        snapshots.append(forest.snapshot(nodes))
    return forest, torch.stack(snapshots), torch.cat(inserted)
