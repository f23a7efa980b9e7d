"""WordGraph's network over a backbone: the parallel pass over gold trees, and the step that reads one piece a row."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.backbone.analyser import Analyser
from modeling_wordgraph.models.wordgraph.backbone.backtracking import DEPTHS, Backtracking
from modeling_wordgraph.models.wordgraph.backbone.constraints import Constraints
from modeling_wordgraph.models.wordgraph.backbone.decisions import decide, spell, spelling_scores
from modeling_wordgraph.models.wordgraph.backbone.filters import FIRST, SPACED, trie
from modeling_wordgraph.models.wordgraph.backbone.forest import InOrderForest, Tree
from modeling_wordgraph.models.wordgraph.backbone.oracle import GoldSteps, GoldTree
from modeling_wordgraph.models.wordgraph.backbone.prefixes import LOWEST, Prefixes
from modeling_wordgraph.models.wordgraph.backbone.prompts import prompt_for
from modeling_wordgraph.models.wordgraph.backbone.reparsing import reparse
from modeling_wordgraph.models.wordgraph.backbone.sampling import ConstrainedSampling
from modeling_wordgraph.models.wordgraph.backbone.scorer import Scorer
from modeling_wordgraph.models.wordgraph.backbone.transitions import State
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.given import GivenNodes
from modeling_wordgraph.models.wordgraph.network import Network, Trees, TreeScores
from modeling_wordgraph.models.wordgraph.policy import Policy, TeacherForcing
from modeling_wordgraph.models.wordgraph.roles import Roles
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.nn.backbone import Reader, load_backbone, surprise
from modeling_wordgraph.nn.sampling import pick
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import PAD, UNKNOWN


@dataclass(kw_only=True)
class BackboneCache:
    reader: Reader  # with a row for each tree that is still growing
    prefixes: Prefixes
    roles: Roles
    backtracking: Backtracking | None


class BackboneNetwork(Scorer, Network):
    constraints = frozenset(
        {"keywords", "root", "label", "expand", "like", "context", "lemmas", "pattern", "relations", "words", "ban"}
    )
    max_nodes = 2**14

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__(config)
        self.register_buffer("length_counts", torch.ones(config.longest + 1, dtype=torch.long))
        self.analyser = Analyser(config) if config.analyses else None

    @property
    def input_embeddings(self) -> nn.Embedding:
        return self.backbone.body.get_input_embeddings()

    def set_statistics(self, statistics: Statistics) -> None:
        assert statistics.pieces is not None
        self.lexicon.set_statistics(statistics)
        self.length_counts.copy_(statistics.length_counts)
        self.roles.copy_(statistics.roles)
        backbone = load_backbone(self.config.backbone, self.config.backbone_revision, self.roles.device)
        self.piece_counts.set_statistics(statistics.pieces, backbone)
        self.forget_backbone()
        if self.analyser and statistics.analyses:
            self.analyser.morphology.set_statistics(statistics.analyses)
            self.rules.get_buffer("siblings").copy_(statistics.analyses.rules["siblings"])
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
        _, _, scores = decide(self, steps.states, prefixes, Roles(self.roles), policy)
        totals = scores.new_zeros(rows * (width + 1)).index_add(0, torch.tensor(steps.owners, device=device), scores)
        if steps.spelling:
            table = torch.from_numpy(np.array(steps.spelling)).to(device)
            totals = totals.index_add(0, table[:, 0], spelling_scores(self, table[:, 1:], prefixes))
        totals, analysed = totals.view(rows, -1), None
        if self.analyser:
            real = trees.words != PAD
            known = self.analyser.morphology.known(trees.analyses, trees.words, trees.tags, self.lexicon)
            logits, tags = self.analyser(steps.trees, prefixes)
            scores = pick(logits, self.analyser.morphology.slots(known[real], tags))
            analysed = scores.new_zeros(real.shape).masked_scatter(real, scores).sum(1)
        return TreeScores(words=totals[:, :-1], lengths=totals[:, -1], final_round=analysed)

    # The next piece of each growing tree.

    def room(self, specification: Specification) -> int:
        """The backbone keeps keys and values for each row's prompt too, and for the words that it takes back."""
        return len(prompt_for(specification, self.backbone.pieces)) + specification.longest + sum(DEPTHS[:2])

    def new_forest(self, specifications: list[Specification], greedy: bool) -> InOrderForest:
        constraints, relation = self._constraints(specifications), self.root_relation
        trees = [
            Tree(state=State.start(each, relation, row + 1, row), constraints=constraints[id(each)], position=row + 1)
            for row, each in enumerate(specifications)
        ]
        return InOrderForest(trees, self.backbone.pieces, self.config.fused_words, self.roles.device)

    def _constraints(self, specifications: list[Specification]) -> dict[int, Constraints]:
        distinct = list({id(each): each for each in specifications}.values())
        given = GivenNodes(distinct, self.config, self.roles, self.lexicon)
        relations, tags, usual, marks, roles = (
            each.cpu().numpy()
            for each in (
                given.allowed_relations,
                given.allowed_tags,
                given.usual,
                given.is_mark,
                Roles(self.roles).tags,
            )
        )
        return {
            id(each): Constraints(
                relations=relations[keywords],
                tags=tags[keywords, None] & usual,
                roles=roles,
                closing=marks if each.needs_mark else None,
                root_tags=tags[root] if root else None,
            )
            for each, keywords, root in zip(distinct, given.keywords.cpu().numpy(), given.roots.tolist(), strict=True)
        }

    def new_policy(self, forest: InOrderForest, specifications: list[Specification], settings: Settings) -> Policy:
        return ConstrainedSampling(self.word_head, settings, forest)

    def new_cache(self, forest: InOrderForest, policy: ConstrainedSampling) -> BackboneCache:
        reader = Reader(self.backbone, self.prompts([tree.state.specification for tree in forest.trees]))
        distinct, rows = reader.first_states.unique(dim=0, return_inverse=True)
        prefixes, backtracking = self.prefixes(self.with_masses(distinct)[rows]), None
        self._heed_word_lists(forest, prefixes)
        if policy.settings.max_strain and not policy.settings.sampler.greedy:
            open_classes = self.lexicon.tag_counts(self.lexicon.entries.new_tensor(UNKNOWN)).nonzero()[:, 0]
            backtracking = Backtracking(forest.trees, reader, policy.settings.max_strain, set(open_classes.tolist()))
        return BackboneCache(reader=reader, prefixes=prefixes, roles=Roles(self.roles), backtracking=backtracking)

    def step(self, forest: InOrderForest, cache: BackboneCache, policy: Policy) -> None:
        """Each tree acts until it has a piece for the backbone, or is whole. Then the backbone reads them all."""
        acting = [tree for tree in forest.growing if tree.move is None]
        while acting:
            moves, pieces, scores = decide(self, [tree.state for tree in acting], cache.prefixes, cache.roles, policy)
            for row, (tree, move, score) in enumerate(zip(acting, moves, scores.tolist(), strict=True)):
                tree.scores[-1] += score
                forest.apply(tree, move, pieces.get(row))
            acting = [tree for tree in acting if tree.move is None and not tree.state.is_whole]

        rows = [row for row, tree in enumerate(forest.growing) if not tree.state.is_whole]
        if rows and len(rows) < len(forest.growing):
            cache.reader.keep(torch.tensor(rows, device=self.roles.device))
        forest.growing = [forest.growing[row] for row in rows]
        if rows:
            self._read_pieces(forest, cache)
            self._spell_on(forest, cache, policy)
        for row, tree in enumerate(forest.growing):
            if not tree.unread:
                forest.end_word(tree)
                if cache.backtracking:
                    cache.backtracking.after_word(tree, row)

    def _read_pieces(self, forest: InOrderForest, cache: BackboneCache) -> None:
        growing, prefixes = forest.growing, cache.prefixes
        columns = [(tree.pieces[-tree.unread], tree.position) for tree in growing]
        pieces, positions = torch.tensor(columns, device=self.roles.device).T
        if cache.backtracking:
            logits = self.backbone.piece_logits(prefixes.last[positions], pieces) - prefixes.normalisers[positions]
            for tree, nats in zip(growing, surprise(pieces, logits).tolist(), strict=True):
                tree.strain += nats * bool(tree.words)  # any first word is as good as another
        states = cache.reader.read(pieces[:, None])[:, 0]
        for position, tree in enumerate(growing, len(prefixes.last)):
            tree.position, tree.unread = position, tree.unread - 1
            tree.positions += (position,)
        cache.prefixes = prefixes.extended(self.prefixes(self.with_masses(states), first=False))
        self._heed_word_lists(forest, cache.prefixes)

    def _heed_word_lists(self, forest: InOrderForest, prefixes: Prefixes) -> None:
        """Makes a tag as likely as its words on the list are, so that the tree grows towards those."""
        groups = defaultdict(list)
        for tree in forest.growing:
            if words := tree.state.specification.words:
                groups[words, SPACED if tree.pieces else FIRST].append(tree.position)
        for (words, style), positions in groups.items():
            filters = {tag: trie(words, tag, style, forest.pieces).filter for tag in words.tags}
            masses = self.word_head.masses_among(prefixes.last[positions], filters)
            prefixes.masses[positions, :-1] = masses.clamp_min(LOWEST)

    def _spell_on(self, forest: InOrderForest, cache: BackboneCache, policy: Policy) -> None:
        if not (free := [tree for tree in forest.growing if tree.is_free]):
            return
        places = [(tree.position, tree.move.tag, tree.state.specification.label) for tree in free if tree.move]
        allowed = torch.tensor(list(map(forest.may_end, free)), device=self.roles.device)
        policy.focus([tree.state for tree in free])
        pieces, scores = spell(self, torch.tensor(places, device=allowed.device), cache.prefixes, policy, allowed)
        for tree, piece, score in zip(free, pieces.tolist(), scores.tolist(), strict=True):
            tree.scores[-1] += score
            if piece >= 0:
                forest.extend(tree, piece)

    def finish(self, forest: InOrderForest, cache: BackboneCache, policy: Policy, final_round: bool) -> None:
        cache.prefixes = reparse(self, forest.trees, cache.prefixes)
        if self.analyser:
            allowed = [word.analyses for tree in forest.trees for word in tree.words]
            forest.analyses = self.analyser.choose([tree.state for tree in forest.trees], cache.prefixes, allowed)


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
        "wanted": zeros if trees.wanted is None else trees.wanted,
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
