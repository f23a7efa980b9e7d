"""The given nodes of a batch of specifications, as flat tables, with the roles that each may take."""

import torch
from torch import Tensor

from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT
from modeling_wordgraph.models.wordgraph.roles import Roles, narrowed
from modeling_wordgraph.models.wordgraph.specification import ANY, Given, Specification
from modeling_wordgraph.nn.lexicon import Lexicon
from modeling_wordgraph.text.tokenizer import PAD


class GivenNodes:
    """Node 0 stands for none: a word that the model chooses freely. Rows with one specification share its nodes."""

    def __init__(self, by_row: list[Specification], config: WordGraphConfig, seen: Tensor, lexicon: Lexicon) -> None:
        def tensor(values: list) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=seen.device)

        distinct = list({id(each): each for each in by_row}.values())
        numbers = {id(each): number for number, each in enumerate(distinct)}
        nodes = [Given(), *(node for each in distinct for node in (*each.anchors, *each.keywords))]
        self.specifications = tensor([numbers[id(each)] for each in by_row])  # of each row
        anchors, keywords = tensor([(len(each.anchors), len(each.keywords)) for each in distinct]).T
        offsets = (anchors + keywords).cumsum(0) - anchors - keywords
        self.owners = torch.cat([tensor([0]), torch.repeat_interleave(anchors + keywords)])  # of each node

        def column(name: str) -> Tensor:
            return tensor([getattr(node, name) for node in nodes])

        def links(positions: Tensor, offsets: Tensor) -> Tensor:
            return torch.where(positions > 0, positions + offsets, 0)

        self.kinds, self.words, self.written = column("kind"), column("word"), column("written")
        self.tags, self.relations, self.is_last = column("tag"), column("relation"), column("is_last").bool()
        self.sibling, self.left, self.right = (
            links(column(name), offsets[self.owners]) for name in ("sibling", "left", "right")
        )

        # For each row.
        ranks = torch.arange(1, int(keywords.max()) + 1, device=seen.device)
        self.keywords = links(ranks * (ranks <= keywords[:, None]), (offsets + anchors)[:, None])[self.specifications]
        self.roots = links(tensor([each.root for each in distinct]), offsets)[self.specifications]
        self.anchor_counts = anchors[self.specifications]
        self.needs_mark = tensor([each.needs_mark for each in distinct])[self.specifications]

        self.allowed_tags, self.allowed_relations, self.fits = self._roles(
            column("is_word").bool(), config, Roles(seen), lexicon
        )

    def _roles(
        self, is_word: Tensor, config: WordGraphConfig, roles: Roles, lexicon: Lexicon
    ) -> tuple[Tensor, Tensor, Tensor]:
        """[nodes, tags], [nodes, sides, relations], and [nodes, sides]: whether the corpus has a role for it there."""
        every_relation, every_tag = (torch.arange(size, device=is_word.device) for size in roles.tags.shape[1:])

        def not_punctuation(names: list[str]) -> Tensor:
            return ~(is_word[:, None] & is_word.new_tensor([name.lower() == "punct" for name in names] or [False]))

        tags = narrowed(
            (lexicon.tag_counts(self.words) > 0) | (self.words == PAD)[:, None], not_punctuation(config.tag_names)
        )
        tags = torch.where((self.tags == ANY)[:, None], tags, every_tag == self.tags[:, None])

        possible = narrowed(roles.relations, not_punctuation(config.relation_names)[:, None])
        seen = torch.einsum("nt,srt->nsr", tags.float(), roles.tags.float()) > 0
        # A word that is forced onto the wrong side of a head still takes a relation of its tag, from the other side.
        mirrored = seen[:, [0, RIGHT, LEFT]] & not_punctuation(config.relation_names)[:, None]
        mirrored[:, 0] = False
        fits = (possible & seen).any(-1, keepdim=True)
        relations = torch.where(fits, possible & seen, torch.where(mirrored.any(-1, keepdim=True), mirrored, possible))
        exact = (every_relation == self.relations[:, None])[:, None]
        return tags, torch.where((self.relations == ANY)[:, None, None], relations, exact), fits[..., 0]
