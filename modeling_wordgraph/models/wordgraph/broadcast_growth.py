"""Decoding with the paper's network: Algorithm 1, for a whole batch."""

import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.broadcast import STOP, BroadcastNetwork
from modeling_wordgraph.models.wordgraph.decoder import BreadthFirstForest, allowed_roles, narrowed
from modeling_wordgraph.models.wordgraph.graph import RIGHT, ROOT
from modeling_wordgraph.models.wordgraph.schedule import waves_of
from modeling_wordgraph.models.wordgraph.specification import Plan
from modeling_wordgraph.nn.sampling import Sampler, pick


class BroadcastGrower:
    """Nodes are numbered breadth first, so each row's queue is just a count: its operating node.

    At `max_length` every node left must stop, and before `min_length` the last one cannot.
    """

    def __init__(self, network: BroadcastNetwork, plans: list[Plan], settings: Settings, final_round: bool) -> None:
        self.network, self.settings, self.final_round = network, settings, final_round
        device = network.roles.device
        self.shortest, self.longest = torch.tensor([(plan.shortest, plan.longest) for plan in plans], device=device).T
        self.forest = BreadthFirstForest(len(plans), max(plan.longest for plan in plans), device)
        self.memory = network.blank(len(self.forest.words))
        self.rows, self.operating = torch.arange(len(plans), device=device), self.forest.boundaries + 1

    def next_slots(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        forest = self.forest
        if step == 0:
            return forest.boundaries + 1, forest.boundaries, torch.full_like(self.rows, ROOT)
        sides, newest = torch.zeros_like(self.operating), forest.boundaries + step
        deciding = self.rows[self.longest[self.rows] > step]
        while len(deciding):
            nodes, last = self.operating[deciding], newest[deciding]
            has_child = forest.heads[last] == nodes
            is_full = has_child & (forest.ranks[last] + 1 >= self.network.max_children)
            logits = self.network.action_logits(self.memory.states[nodes], has_child & (forest.sides[last] == RIGHT))
            too_soon = (nodes == last) & (self.shortest[deciding] > step)
            allowed = ~too_soon[:, None] | (torch.arange(3, device=nodes.device) != STOP)
            actions = self.settings.sampler(logits.masked_fill(~allowed, -torch.inf)).masked_fill(is_full, STOP)
            stopped = actions == STOP
            forest.scores.index_add_(0, torch.where(stopped, nodes, last + 1), pick(logits, actions) * ~is_full)
            sides[deciding] = actions
            self.operating[deciding] += stopped
            deciding = deciding[stopped & (nodes < last)]
        self.rows = sides.nonzero()[:, 0]
        return newest[self.rows] + 1, self.operating[self.rows], sides[self.rows]

    def fill(self, step: int, nodes: Tensor) -> None:
        network, forest = self.network, self.forest
        before, after, present, new = forest.snapshot(nodes)
        [wave] = waves_of(before, after, forest.heads, present[None], new[None], network.types)
        hidden, standing = network.listen(self.memory, wave)
        words = network.output.sample(hidden, self.settings.sampler)
        forest.words.put_(nodes, words)
        if self.settings.output_scores:
            forest.scores.index_add_(0, nodes, network.output.log_probability(hidden, words))
        network.broadcast(self.memory, wave, standing, network.embedding(words), in_place=True)

    def finish(self) -> GeneratedSentences:
        network, forest, draw = self.network, self.forest, self.settings.sampler
        real = forest.depths > 0
        if self.final_round:
            forest.words[real] = network.output.sample(network.final_round(self.memory, forest)[real], Sampler(0))
        tag_logits, relation_logits = network.annotate(forest, self.memory.states)
        roles = allowed_roles(network.roles)
        forest.tags = draw(tag_logits.masked_fill(~network.word_tags[forest.words] & real[:, None], -torch.inf)) * real
        allowed = narrowed(roles.any(-1)[forest.sides], roles[forest.sides, :, forest.tags])
        forest.relations = draw(relation_logits.masked_fill(~allowed, -torch.inf)) * real
        forest.scores += (pick(tag_logits, forest.tags) + pick(relation_logits, forest.relations)) * real
        return forest.read(self.settings.output_scores)
