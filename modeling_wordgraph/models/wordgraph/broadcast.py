"""The paper's network: after each insertion, messages spread from the new node until they reach every node."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.configuration import Statistics
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.decoder import BreadthFirstForest
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, Graph
from modeling_wordgraph.models.wordgraph.schedule import Edges, Wave, edges_of, waves_of
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.nn.scatter import scatter_sum
from modeling_wordgraph.nn.softmax import WordSoftmax
from modeling_wordgraph.text.tokenizer import PAD

STOP = ROOT  # the actions are STOP, LEFT and RIGHT


@dataclass
class Memory:
    """Tables over the nodes of a graph."""

    states: Tensor  # h
    spoken: Tensor  # the share of x in each type of message
    messages: Tensor  # what each node now sends along each type of edge


class BroadcastNetwork(nn.Module):
    """m_uv = tanh(W_e h_u + U_e x_u + b_e)  (4);    h_v = f(the sum of m_uv, h_v)  (5)"""

    roles: Tensor
    word_tags: Tensor

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        size, tags, relations = config.hidden_size, max(len(config.tag_names), 1), max(len(config.relation_names), 1)
        self.size, self.types, self.max_children = size, 3 + config.upward_edges, config.max_children
        self.embedding, self.root = Table(config.vocab_size, config.embedding_size, std=0.1), Table(1, size)
        self.initial = nn.Linear(config.embedding_size, size)  # h = x in the paper, whose sizes differ
        self.from_word = nn.Linear(config.embedding_size, self.types * size)
        self.from_state = nn.Linear(size, self.types * size, bias=False)
        self.cell = (nn.GRUCell if config.update_function == "recurrent" else nn.RNNCell)(
            size, size
        )  # tanh(A m + B h + c)
        self.action, self.output = nn.Linear(size, 3), WordSoftmax(size, config.vocab_size)
        # The paper has no tags or relations. These layers read its network, and do not train it.
        self.annotator = nn.Linear(3 * size + 3, 4 * size)
        self.tag, self.relation = nn.Linear(4 * size, tags), nn.Linear(4 * size, relations)
        self.register_buffer("roles", torch.ones(3, relations, tags, dtype=torch.bool))
        self.register_buffer("word_tags", torch.ones(config.vocab_size, tags, dtype=torch.bool))

    def set_statistics(self, statistics: Statistics) -> None:
        self.output.set_statistics(statistics, has_end=False)
        self.roles.copy_(statistics.roles)
        words = len(self.word_tags)
        self.word_tags.zero_()[statistics.entries % words, statistics.entries // words] = True

    def blank(self, nodes: int) -> Memory:
        return Memory(*(self.root.weight.new_zeros(nodes, self.size * types) for types in (1, self.types, self.types)))

    def message(self, states: Tensor, spoken: Tensor) -> Tensor:
        """Equation 4, for every type of edge."""
        return torch.addmm(spoken, states, self.from_state.weight.T).tanh()

    def aggregate(self, messages: Tensor, edges: Edges, receivers: int) -> Tensor:
        return scatter_sum(messages.view(-1, self.size).index_select(0, edges.channels), edges.receivers, receivers)

    def listen(self, memory: Memory, wave: Wave) -> tuple[Tensor, Tensor]:
        """Line 12: the state from which each new node picks its word, and what stands to be heard in the wave."""
        standing = self.aggregate(memory.messages, wave.standing, len(wave.nodes))
        if len(wave.sizes) == 1:
            return self.root.weight.expand(len(wave.nodes), -1), standing
        return self.cell(standing[: wave.sizes[0]]), standing

    def broadcast(
        self, memory: Memory, wave: Wave, standing: Tensor, embedded: Tensor, in_place: bool = False
    ) -> Memory:
        """Line 14. Each node is updated once, from all its neighbours, when the news reaches it."""
        dtype, write = memory.states.dtype, Tensor.index_copy_ if in_place else Tensor.index_copy
        spoken = write(memory.spoken, 0, wave.nodes[: wave.sizes[0]], self.from_word(embedded).to(dtype))
        voices, olds = (table.index_select(0, wave.nodes).split(wave.sizes) for table in (spoken, memory.states))
        states = [self.initial(embedded).to(dtype)]
        messages = [self.message(states[0], voices[0]).to(dtype)]
        for edges, heard, old, voice in zip(
            wave.hops, standing.split(wave.sizes)[1:], olds[1:], voices[1:], strict=True
        ):
            states.append(self.cell(heard + self.aggregate(messages[-1], edges, old.shape[0]), old).to(dtype))
            messages.append(self.message(states[-1], voice).to(dtype))
        return Memory(
            write(memory.states, 0, wave.nodes, torch.cat(states)),
            spoken,
            write(memory.messages, 0, wave.nodes, torch.cat(messages)),
        )

    def final_round(self, memory: Memory, forest: BreadthFirstForest) -> Tensor:
        """Line 19, for all nodes at once."""
        senders, receivers, kinds = edges_of(
            forest.before, forest.after, forest.heads, forest.depths[None] > 0, self.types
        )
        heard = self.aggregate(memory.messages, Edges(senders * self.types + kinds, receivers), len(memory.states))
        return self.cell(heard, memory.states)

    def action_logits(self, states: Tensor, has_right_child: Tensor) -> Tensor:
        """Equation 6. LC is illegal after RC."""
        illegal = has_right_child[:, None] & (torch.arange(3, device=states.device) == LEFT)
        return self.action(states).masked_fill(illegal, -torch.inf)

    def annotate(self, graph: Graph, states: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each node's tag and relation, from its word, its head's word, its last state and its side."""
        words = self.initial(self.embedding(graph.words))
        inputs = torch.cat([words, words[graph.heads], states, functional.one_hot(graph.sides, 3)], 1).detach()
        hidden = self.annotator(inputs).relu()
        return self.tag(hidden), self.relation(hidden)

    def forward(self, graph: Graph, teacher_forcing: float, final_round: bool) -> tuple[Tensor, Tensor | None]:
        """The terms of equation 8 for each node of gold trees, [rows, width]: as it grows, and in the final round.

        Each word that messages carry is the gold one with probability `teacher_forcing`, or else the likeliest.
        """
        forest, waves = self._replay(graph)
        table, memory = _DenseGradient.apply(self.embedding.weight), self.blank(len(graph.words))
        history, choosers, inserted = [], [], []
        for wave in waves:
            hidden, standing = self.listen(memory, wave)
            new = wave.nodes[: wave.sizes[0]]
            words = graph.words.take(new)
            if teacher_forcing < 1 and len(
                own := (torch.rand(len(new), device=new.device) >= teacher_forcing).nonzero()[:, 0]
            ):
                with torch.no_grad():
                    words[own] = self.output.sample(hidden[own], Sampler(0))
            memory = self.broadcast(memory, wave, standing, functional.embedding(words, table, sparse=True))
            history.append(memory.states)
            choosers.append(hidden.to(memory.states.dtype))
            inserted.append(new)

        nodes = torch.cat(inserted)
        words, (tag_logits, relation_logits) = graph.words.take(nodes), self.annotate(graph, memory.states)
        scores = (
            pick(tag_logits, graph.tags)
            + pick(relation_logits, graph.relations)
            + self._action_scores(graph, torch.stack(history))
        )
        scores = scores.index_add(0, nodes, self.output.log_probability(torch.cat(choosers), words)) * (
            graph.words != PAD
        )
        if not final_round:
            return graph.grid(scores), None
        revised = self.output.log_probability(self.final_round(memory, forest)[nodes], words)
        return graph.grid(scores), graph.grid(torch.zeros_like(scores).index_add(0, nodes, revised))

    def _replay(self, graph: Graph) -> tuple[BreadthFirstForest, list[Wave]]:
        """Grows the gold trees without their words, and notes the graph after each insertion."""
        forest, real = BreadthFirstForest(graph.rows, graph.width, graph.words.device), graph.grid(graph.words) != PAD
        snapshots = []
        for step in range(int(real.sum(1).max())):
            nodes = forest.boundaries[real[:, step]] + step + 1
            forest.insert(nodes, graph.heads.take(nodes), graph.sides.take(nodes))
            snapshots.append(forest.snapshot(nodes))
        before, after, present, new = map(torch.stack, zip(*snapshots, strict=True))
        return forest, waves_of(before, after, forest.heads, present, new, self.types)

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


class _DenseGradient(torch.autograd.Function):
    """Lets many small lookups pool their sparse gradients, where each would fill a table the size of the vocabulary."""

    @staticmethod
    def forward(ctx: Any, table: Tensor) -> Tensor:
        return table.view_as(table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient.to_dense()
