"""The given nodes of a batch of specifications, as flat tables, with the roles that each may take."""

from operator import attrgetter

import numpy as np
import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT
from modeling_wordgraph.models.wordgraph.morphology import Morphology
from modeling_wordgraph.models.wordgraph.roles import Roles, narrowed
from modeling_wordgraph.models.wordgraph.specification import ANY, Given, Specification
from modeling_wordgraph.nn.lexicon import TagCounts
from modeling_wordgraph.text.tokenizer import PAD


class GivenNodes:
    """Node 0 stands for none: a word that the model chooses freely. Rows with one specification share its nodes."""

    def __init__(
        self,
        by_row: list[Specification],
        config: WordGraphConfig,
        counts: Tensor,
        lexicon: TagCounts,
        morphology: Morphology | None = None,
    ) -> None:
        def tensor(values: list) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=counts.device)

        distinct = list({id(each): each for each in by_row}.values())
        numbers = {id(each): number for number, each in enumerate(distinct)}
        nodes = [Given(), *(node for each in distinct for node in (*each.anchors, *each.keywords))]
        self.nodes, self.lexicon, self.counts = nodes, lexicon, counts
        self.specifications = tensor([numbers[id(each)] for each in by_row])  # of each row
        anchors, keywords = tensor([(len(each.anchors), len(each.keywords)) for each in distinct]).T
        offsets = (anchors + keywords).cumsum(0) - anchors - keywords
        self.owners = torch.cat([tensor([0]), torch.repeat_interleave(anchors + keywords)])  # of each node

        def column(name: str) -> Tensor:
            return torch.from_numpy(np.fromiter(map(attrgetter(name), nodes), np.int64)).to(counts.device)

        def links(positions: Tensor, offsets: Tensor) -> Tensor:
            return torch.where(positions > 0, positions + offsets, 0)

        self.kinds, self.words, self.written = column("kind"), column("word"), column("written")
        self.tags, self.relations, self.is_last = column("tag"), column("relation"), column("is_last").bool()
        self.fixed = self.words * (self.written != PAD)  # a lemma is read as a word, but its form is open
        self.follows, self.is_tight, self.closed = column("follows").bool(), column("is_tight").bool(), column("closed")
        self.sibling, self.left, self.right = (
            links(column(name), offsets[self.owners]) for name in ("sibling", "left", "right")
        )

        # For each row.
        ranks = torch.arange(1, int(keywords.max()) + 1, device=counts.device)
        self.keywords = links(ranks * (ranks <= keywords[:, None]), (offsets + anchors)[:, None])[self.specifications]
        self.roots = links(tensor([each.root for each in distinct]), offsets)[self.specifications]
        self.anchor_counts = anchors[self.specifications]
        self.wanted = counts.new_zeros(len(distinct), counts.shape[1], dtype=torch.bool)  # relations
        for row, each in enumerate(distinct):
            for relation in each.relations:
                self.wanted[row, relation] = True
        self.wanted = self.wanted[self.specifications]
        self.needs_mark = tensor([each.needs_mark for each in distinct]).bool()[self.specifications]

        roles, is_word = Roles(counts), column("is_word").bool()
        self.usual, self.is_mark = roles.usual(), ~_not_punctuation(is_word.new_ones(1), config.arc_relations)[0]
        self.allowed_tags = self._tags(lexicon, _not_punctuation(is_word, config.tag_names))
        self.allowed_relations, self.fits = self._relations(roles, _not_punctuation(is_word, config.arc_relations))
        if morphology:
            self.morphology, self.allowed_analyses = morphology, self._analyses(nodes, morphology, lexicon)

    def left_shares(self) -> Tensor:
        """For each node: how often a word with its tags stands to the left of its head."""
        uses = (self.lexicon.tag_counts(self.words) + 1e-3) * self.allowed_tags
        sides = self.counts.sum(1)
        return (uses * sides[LEFT] / sides.sum(0).clamp_min(1)).sum(1) / uses.sum(1)

    def analyses_of(self, nodes: Tensor, tags: Tensor) -> Tensor:
        """[nodes, slots]: those of its tag's analyses that each node may have."""
        own = self.allowed_analyses.index_select(0, nodes).gather(1, self.morphology.members.index_select(0, tags))
        return narrowed(self.morphology.is_member.index_select(0, tags), own)

    def _analyses(self, nodes: list[Given], morphology: Morphology, lexicon: TagCounts) -> Tensor:
        """[nodes, analyses]: those that were asked for, and of those the ones that the word has."""
        allowed = morphology.of_words(self.fixed, lexicon)
        rows: dict[tuple[int, ...], int] = {}
        own = self.words.new_tensor([rows.setdefault(node.analyses, len(rows)) for node in nodes])
        asked = allowed.new_zeros(len(rows), allowed.shape[1])
        for row, analyses in enumerate(rows):
            asked[row, list(analyses) or slice(None)] = True
        return narrowed(asked.index_select(0, own), allowed)

    def _tags(self, lexicon: TagCounts, sensible: Tensor) -> Tensor:
        """[nodes, tags]: the given tag, or else those that the word had in the corpus."""
        seen = narrowed((lexicon.tag_counts(self.words) > 0) | (self.words == PAD)[:, None], sensible)
        for row, node in enumerate(self.nodes):
            if node.lemma and node.options:
                seen[row] = seen.new_zeros(seen.shape[1]).index_fill_(0, self.words.new_tensor(node.options.tags), True)
        exact = torch.arange(seen.shape[1], device=seen.device) == self.tags[:, None]
        return torch.where((self.tags == ANY)[:, None], seen, exact)

    def _relations(self, roles: Roles, sensible: Tensor) -> tuple[Tensor, Tensor]:
        """[nodes, sides, relations]: the given one, or else those of the node's tags. Also [nodes, sides]: if any."""
        of_tags = torch.einsum("nt,srt->nsr", self.allowed_tags.float(), (roles.tags & self.usual).float()) > 0
        of_tags &= sensible[:, None]
        # A word that is forced onto the wrong side of a head still takes a relation of its tag, from the other side.
        either_side = of_tags.clone()
        either_side[:, [LEFT, RIGHT]] |= of_tags[:, [RIGHT, LEFT]]
        anything = narrowed(roles.relations, sensible[:, None])
        allowed = narrowed(torch.where(either_side.any(-1, keepdim=True), either_side, anything), of_tags)
        allowed[0] = roles.relations
        exact = torch.arange(allowed.shape[2], device=allowed.device) == self.relations[:, None, None]
        return torch.where((self.relations == ANY)[:, None, None], allowed, exact), of_tags.any(-1)


def _not_punctuation(is_word: Tensor, names: list[str]) -> Tensor:
    """[nodes, names]: false for a word under the tag or the relation of punctuation."""
    return ~(is_word[:, None] & is_word.new_tensor([name.lower() == "punct" for name in names] or [False]))
