"""Decoding with the causal network."""

import torch
from torch import Tensor

from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.causal import CausalNetwork
from modeling_wordgraph.models.wordgraph.constraints import Agenda, Placement
from modeling_wordgraph.models.wordgraph.context import BEFORE, Gaps, senders_of
from modeling_wordgraph.models.wordgraph.decoder import DepthFirstForest, allowed_roles, narrowed
from modeling_wordgraph.models.wordgraph.graph import SIDES
from modeling_wordgraph.models.wordgraph.specification import ANY, Plan
from modeling_wordgraph.models.wordgraph.valency import OpenSlots, keepable
from modeling_wordgraph.nn.lengths import draw_lengths, live_rows
from modeling_wordgraph.nn.lexicon import WordSampler
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.nn.scatter import scatter_add
from modeling_wordgraph.text.tokenizer import PAD


class CausalGrower:
    """Lengths are drawn first and rows sorted by them, so the rows still growing are always the first ones."""

    def __init__(self, network: CausalNetwork, plans: list[Plan], settings: Settings, final_round: bool) -> None:
        self.network, self.settings, self.plans, self.final_round = network, settings, plans, final_round
        device = network.roles.device
        shortest, longest, labels = torch.tensor([(p.shortest, p.longest, p.label) for p in plans], device=device).T
        lengths = draw_lengths(network.length_counts, shortest, longest, settings.sampler.greedy)
        self.lengths, self.order = lengths.sort(descending=True, stable=True)
        self.labels, self.live = labels[self.order], live_rows(self.lengths)
        self.forest = forest = DepthFirstForest(len(plans), len(self.live), device)
        self.open_slots = OpenSlots(forest.boundaries, len(forest.words))
        self.promises, self.written = torch.zeros_like(forest.words), torch.zeros_like(forest.words)
        self.youngest = forest.heads.clone()  # each node's latest dependent

        # For each node, x and s, and the sum of s over its dependents so far. For each row, the sum over all.
        shape, like = (len(forest.words), network.tags.embedding_dim), network.tags.weight
        self.features, self.states = (like.new_empty(shape).index_fill_(0, forest.boundaries, 0) for _ in range(2))
        self.dependents = like.new_zeros(shape)
        self.everyone = self.states[forest.boundaries]

        self.roles = allowed_roles(network.roles)
        self.relations = self.roles.any(-1)
        self.draw_words = WordSampler(network.lexicon, settings.sampler)
        self.agenda, self.sharpness = None, None
        if any(plan.keywords or plan.anchors for plan in plans):
            self.agenda = Agenda(network, [plans[row] for row in self.order.tolist()], forest, settings.sampler)
            # Keywords bring variety of their own, so their rows can be cooler and still be as diverse.
            self.sharpness = (1 - settings.keyword_cooling) ** -self.agenda.keywords.sum(1, keepdim=True).float()
        queries = network.head.label_queries.weight
        self.label_queries = queries[0].lerp(queries[self.labels], settings.label_strength)

    def next_slots(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        live = self.live[step]
        self.slots, self.debts = self.open_slots.pop(live)
        if self.agenda:
            self.agenda.open_slots(self.slots)
        if self.sharpness is not None:
            self.sharpness = self.sharpness[:live]
        self.heads, self.sides = self.slots // SIDES, self.slots % SIDES
        return self.forest.boundaries[:live] + (step + 1), self.heads, self.sides

    def fill(self, step: int, nodes: Tensor) -> None:
        network, gaps, everyone = self.network, self._gaps(step, nodes), self.everyone[: self.live[step]]
        context = network.listen(gaps, self.features, self.agenda.guidance() if self.agenda else None)
        hidden = network.refine(gaps, context, self.states, self.dependents.index_select(0, self.heads), everyone)
        placement = None
        if self.agenda:
            placement, hidden = self.agenda.place(gaps, hidden)
        promises, features = self._choose(gaps, hidden, placement)

        states = network.state(context, features).to(self.states.dtype)
        self.features.index_copy_(0, nodes, features.to(self.features.dtype))
        self.states.index_copy_(0, nodes, states)
        scatter_add(self.dependents, states, self.heads)
        everyone += states
        self.youngest.put_(self.heads, nodes)
        self.promises.put_(nodes, promises)
        self.open_slots.push(nodes, self.slots, promises)
        if self.agenda:
            self.agenda.record(promises)

    def _gaps(self, step: int, nodes: Tensor) -> Gaps:
        forest, live = self.forest, self.live[step]
        boundaries, before, fences = forest.boundaries[:live], [forest.before.take(nodes)], forest.after.take(nodes)
        while len(before) < BEFORE:  # the list is circular, and a walk stops at the boundary
            before.append(torch.where(before[-1] == boundaries, boundaries, forest.before.take(before[-1])))
        after = [fences, forest.fences.take(fences)]
        senders = senders_of(forest, self.heads, self.youngest.take(self.heads), before, after)
        counts = torch.full_like(nodes, step), self.lengths[:live] - (step + 1), self.debts, self.labels[:live]
        return Gaps(forest, nodes, self.sides, senders, *counts)

    def _choose(self, gaps: Gaps, hidden: Tensor, placement: Placement | None) -> tuple[Tensor, Tensor]:
        """Writes the nodes' relations, tags and words into the forest. Returns their promises and features."""
        network, head, forest, nodes = self.network, self.network.head, self.forest, gaps.nodes
        relation_logits, allowed = head.relation(hidden), self.relations.index_select(0, gaps.sides)
        if placement:
            allowed = narrowed(allowed, (placement.tags.float() @ self.roles.any(0).T.float()) > 0)
        relations = self._draw(relation_logits, allowed)
        if placement:
            relations = torch.where(placement.relations == ANY, relations, placement.relations)

        tag_logits, syntax = head.tag_logits(hidden, relations)
        allowed = self.roles[gaps.sides, relations]
        tags = self._draw(tag_logits, narrowed(placement.tags, allowed) if placement else allowed)

        promise_logits, allowed = head.promise_logits(syntax, tags), keepable(gaps.debts, gaps.remaining, gaps.sides)
        promises = self._draw(promise_logits, placement.promises if placement else allowed)

        roles = network.role_features(tags, relations) + network.valencies(promises)
        queries = head.word_queries(hidden, roles)
        words = self.draw_words(queries + self.label_queries[: nodes.shape[0]], tags, self.sharpness)
        if placement:
            words = torch.where(placement.words == PAD, words, placement.words)
            self.written.put_(nodes, placement.written)
        forest.words.put_(nodes, words)
        forest.tags.put_(nodes, tags)
        forest.relations.put_(nodes, relations)

        if self.settings.output_scores:
            scores = network.lexicon.log_probability(queries + head.label_queries(gaps.labels), words, tags)
            if placement:
                scores = scores * (placement.words == PAD) + placement.scores
            scores += pick(promise_logits.masked_fill(~allowed, -torch.inf), promises)
            forest.scores.put_(nodes, scores + pick(relation_logits, relations) + pick(tag_logits, tags))
        return promises, network.word_features(words) + roles

    def _draw(self, logits: Tensor, allowed: Tensor) -> Tensor:
        return self.settings.sampler(torch.where(allowed, logits, -torch.inf), self.sharpness)

    def finish(self) -> GeneratedSentences:
        forest = self.forest
        if self.final_round:
            real, queries = forest.depths > 0, self.network.revise(forest, forest.before, forest.after, self.promises)
            forest.words[real] = WordSampler(self.network.lexicon, Sampler(0))(queries[real], forest.tags[real])
        forest.words = torch.where(self.written == PAD, forest.words, self.written)
        output = forest.read(self.settings.output_scores).rows(self.order.argsort())
        for row, plan in enumerate(self.plans):
            if plan.heads:  # crossing arcs come back as they were given
                output["heads"][row, : len(plan.heads)] = output["heads"].new_tensor(plan.heads)
        return output
