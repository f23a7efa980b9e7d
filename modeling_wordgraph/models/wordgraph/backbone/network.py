"""WordGraph's network over a backbone: the parallel pass over gold trees, and the step that reads one piece a row."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.backbone.constraints import ConstrainedSampling, Constraints
from modeling_wordgraph.models.wordgraph.backbone.forest import InOrderForest, Tree
from modeling_wordgraph.models.wordgraph.backbone.oracle import GoldSteps, GoldTree
from modeling_wordgraph.models.wordgraph.backbone.prompts import prompt_for
from modeling_wordgraph.models.wordgraph.backbone.scorer import Prefixes, Scorer
from modeling_wordgraph.models.wordgraph.backbone.transitions import State
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.given import GivenNodes
from modeling_wordgraph.models.wordgraph.graph import ROOT
from modeling_wordgraph.models.wordgraph.network import Network, Trees, TreeScores
from modeling_wordgraph.models.wordgraph.policy import Policy, TeacherForcing
from modeling_wordgraph.models.wordgraph.roles import Roles
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.nn.backbone import Reader, load_backbone
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import PAD


@dataclass(kw_only=True)
class BackboneCache:
    reader: Reader  # with a row for each tree that is still growing
    prefixes: Prefixes
    roles: Roles


class BackboneNetwork(Scorer, Network):
    constraints = frozenset({"keywords", "root", "label", "expand", "like", "context"})
    max_rows = 512  # the backbone keeps its keys and values for each

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__(config)
        self.register_buffer("length_counts", torch.ones(config.longest + 1, dtype=torch.long))

    @property
    def input_embeddings(self) -> nn.Embedding:
        return self.backbone.body.get_input_embeddings()

    @property
    def root_relation(self) -> int:
        return int(self.roles[ROOT].sum(1).argmax())

    def set_statistics(self, statistics: Statistics) -> None:
        assert statistics.pieces is not None
        self.lexicon.set_statistics(statistics)
        self.length_counts.copy_(statistics.length_counts)
        self.roles.copy_(statistics.roles)
        backbone = load_backbone(self.config.backbone, self.config.backbone_revision, self.roles.device)
        self.piece_counts.set_statistics(statistics.pieces, backbone)
        self.forget_backbone()
        sample = statistics.pieces.sample
        states = self.read(self.prompts([Specification()]) * len(sample), sample)[:, : len(self.state_mean)]
        self.state_mean.copy_(states.mean(0))
        self.state_scale.copy_(0.5 / (states.std(0, correction=0) + 0.05 * states.std(0, correction=0).mean() + 1e-6))

    def prompts(self, specifications: list[Specification]) -> list[tuple[int, ...]]:
        return [prompt_for(each, self.backbone.pieces) for each in specifications]

    # All the steps of gold trees.

    def forward(self, trees: Trees) -> TreeScores:
        (rows, width), device = trees.words.shape, trees.words.device
        golds = gold_trees(trees)
        specifications = [gold.specification(self.backbone.pieces) for gold in golds]
        states = trees.states
        if states is None:
            states = self.read(self.prompts(specifications), [gold.pieces for gold in golds])
        prefixes, steps, position = self.prefixes(states), GoldSteps(), 1
        for row, (gold, specification) in enumerate(zip(golds, specifications, strict=True)):
            steps.add(gold, specification, position, row * (width + 1), width)
            position += len(gold.pieces) + 1

        decisions = {name: torch.tensor(values, device=device) for name, values in steps.decisions.items()}
        policy = TeacherForcing(self.word_head, decisions.pop("hidden").bool(), **decisions)
        _, _, scores = self.decide(steps.states, prefixes, Roles(self.roles), policy)
        totals = scores.new_zeros(rows * (width + 1)).index_add(0, torch.tensor(steps.owners, device=device), scores)
        if steps.spelling:
            table = torch.from_numpy(np.array(steps.spelling)).to(device)
            following = table[:, -1]
            policy = TeacherForcing(self.word_head, more=(following >= 0).long(), word=following[following >= 0])
            totals = totals.index_add(0, table[:, 0], self.spell(table[:, 1:-1], prefixes, policy)[1])
        totals = totals.view(rows, -1)
        return TreeScores(words=totals[:, :-1], lengths=totals[:, -1], final_round=None)

    # The next piece of each growing tree.

    def new_forest(self, specifications: list[Specification], greedy: bool) -> InOrderForest:
        constraints, relation = self._constraints(specifications), self.root_relation
        trees = [
            Tree(state=State.start(each, relation, position), constraints=constraints[id(each)])
            for position, each in enumerate(specifications, 1)
        ]
        return InOrderForest(trees, self.backbone.pieces, self.config.fused_words, self.roles.device)

    def _constraints(self, specifications: list[Specification]) -> dict[int, Constraints]:
        distinct = list({id(each): each for each in specifications}.values())
        given = GivenNodes(distinct, self.config, self.roles, self.lexicon)
        tags = (
            (given.allowed_tags[:, None] & given.usual).cpu().numpy() if given.keywords.numel() else np.zeros((1, 0, 0))
        )
        relations, own_tags = given.allowed_relations.cpu().numpy(), given.allowed_tags.cpu().numpy()
        punctuation = given.is_mark.cpu().numpy()
        return {
            id(each): Constraints(
                relations[keywords],
                tags[keywords],
                punctuation if each.needs_mark else None,
                own_tags[root] if root else None,
            )
            for each, keywords, root in zip(distinct, given.keywords.cpu().numpy(), given.roots.tolist(), strict=True)
        }

    def new_policy(self, forest: InOrderForest, specifications: list[Specification], settings: Settings) -> Policy:
        constraints = {id(tree.state.specification): tree.constraints for tree in forest.trees}
        return ConstrainedSampling(self.word_head, settings, constraints)

    def new_cache(self, forest: InOrderForest, policy: Policy) -> BackboneCache:
        reader = Reader(self.backbone, self.prompts([tree.state.specification for tree in forest.trees]))
        distinct, rows = reader.first_states.unique(dim=0, return_inverse=True)
        return BackboneCache(
            reader=reader, prefixes=self.prefixes(self.with_masses(distinct)[rows]), roles=Roles(self.roles)
        )

    def step(self, forest: InOrderForest, cache: BackboneCache, policy: Policy) -> None:
        """Each tree acts until it has a piece for the backbone, or is whole. Then the backbone reads them all."""
        acting = [tree for tree in forest.growing if tree.move is None]
        while acting:
            moves, pieces, scores = self.decide([tree.state for tree in acting], cache.prefixes, cache.roles, policy)
            for row, (tree, move, score) in enumerate(zip(acting, moves, scores.tolist(), strict=True)):
                tree.scores[-1] += score
                forest.apply(tree, move, pieces.get(row))
            acting = [tree for tree in acting if tree.move is None and not tree.state.is_whole]

        rows, device = [row for row, tree in enumerate(forest.growing) if not tree.state.is_whole], self.roles.device
        if rows and len(rows) < len(forest.growing):
            cache.reader.keep(torch.tensor(rows, device=device))
        forest.growing = growing = [forest.growing[row] for row in rows]
        if not growing:
            return
        states = cache.reader.read(torch.tensor([[tree.pieces[-tree.unread]] for tree in growing], device=device))[:, 0]
        first = len(cache.prefixes.last)
        cache.prefixes = cache.prefixes.extended(self.prefixes(self.with_masses(states), first=False))

        for tree in growing:
            tree.unread -= 1
        if free := [(position, tree) for position, tree in enumerate(growing, first) if tree.is_free]:
            self._spell_on(free, forest, cache, policy)
        for position, tree in enumerate(growing, first):
            if not tree.unread:
                forest.end_word(tree, position)

    def _spell_on(
        self, free: list[tuple[int, Tree]], forest: InOrderForest, cache: BackboneCache, policy: Policy
    ) -> None:
        places = [(position, tree.move.tag, tree.state.specification.label) for position, tree in free if tree.move]
        allowed = torch.tensor([forest.may_end(tree) for _, tree in free], device=self.roles.device)
        policy.focus([tree.state for _, tree in free])
        pieces, scores = self.spell(torch.tensor(places, device=allowed.device), cache.prefixes, policy, allowed)
        for (_, tree), piece, score in zip(free, pieces.tolist(), scores.tolist(), strict=True):
            tree.scores[-1] += score
            if piece >= 0:
                tree.pieces, tree.unread = (*tree.pieces, piece), 1

    def finish(self, forest: InOrderForest, cache: BackboneCache, policy: Policy, final_round: bool) -> None:
        """Nothing waits for the end."""


def gold_trees(trees: Trees) -> list[GoldTree]:
    assert trees.pieces is not None
    assert trees.piece_counts is not None
    zeros = torch.zeros_like(trees.words)
    tensors = {
        "tags": trees.tags,
        "heads": trees.heads,
        "relations": trees.relations,
        "piece_counts": trees.piece_counts,
    }
    tensors |= {
        "hidden": zeros if trees.hidden is None else trees.hidden,
        "given": zeros if trees.given is None else trees.given,
    }
    columns, pieces, golds = {name: tensor.tolist() for name, tensor in tensors.items()}, trees.pieces.tolist(), []
    for row, (length, label) in enumerate(
        zip((trees.words != PAD).sum(1).tolist(), trees.labels.tolist(), strict=True)
    ):
        own = {name: column[row][:length] for name, column in columns.items()}
        golds.append(GoldTree(**own, pieces=pieces[row][: sum(own["piece_counts"])], label=label))
    for gold, bounds in zip(golds, [] if trees.bounds is None else trees.bounds.tolist(), strict=False):
        gold.bounds = bounds
    return golds
