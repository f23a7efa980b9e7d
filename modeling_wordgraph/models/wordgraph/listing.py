"""Keeps the causal network's nodes to lists of words, and so to the relations, tags and analyses that those have."""

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.context import NodeContext
from modeling_wordgraph.models.wordgraph.forest import Forest
from modeling_wordgraph.models.wordgraph.morphology import Morphology
from modeling_wordgraph.models.wordgraph.policy import Sampling
from modeling_wordgraph.models.wordgraph.roles import Roles, narrowed
from modeling_wordgraph.models.wordgraph.specification import Specification
from modeling_wordgraph.nn.lexicon import Lexicon
from modeling_wordgraph.nn.word_sets import Within, WordLists
from modeling_wordgraph.text.tokenizer import UNKNOWN


class Lists:
    """Those of a batch's requests and of their given nodes. List 0 has every word."""

    def __init__(
        self, by_row: list[Specification], lexicon: Lexicon, roles: Roles, morphology: Morphology | None
    ) -> None:
        requests, device = {id(each): each for each in by_row}.values(), lexicon.entries.device
        nodes = (node for each in requests for node in (*each.anchors, *each.keywords))
        found = [*(each.among for each in requests), *(node.options.mask for node in nodes if node.options)]
        masks = {id(mask): mask for mask in found if mask is not None}
        self.numbers = {key: number for number, key in enumerate(masks, 1)}
        table = functional.pad(torch.stack(list(masks.values())), (0, 0, 1, 0), value=True).to(device)
        self.words = WordLists(table, lexicon.entries)
        self.of_rows = self.numbered([each.among for each in by_row])
        listed = table[:, self.words.words] & (self.words.words != UNKNOWN)
        self.tags = torch.stack([part.any(1) for part in listed.split(lexicon.tag_sizes, 1)], 1)
        self.relations = torch.einsum("lt,srt->lsr", self.tags.float(), (roles.tags & roles.usual()).float()) > 0
        self.relations[0] = True
        self.morphology, self.analyses = morphology, morphology.of_lists(table, lexicon) if morphology else None

    def numbered(self, masks: list[Tensor | None]) -> Tensor:
        return self.words.words.new_tensor([self.numbers.get(id(mask), 0) for mask in masks])

    @staticmethod
    def are_needed(specifications: list[Specification]) -> bool:
        return any(
            each.among is not None or any(node.options for node in (*each.anchors, *each.keywords))
            for each in {id(each): each for each in specifications}.values()
        )


class ListedSampling(Sampling):
    """A list counts for more than any other constraint on a choice, since the word must be on it."""

    tags: Tensor  # that the new nodes have chosen

    def __init__(self, lexicon: Lexicon, settings: Settings, forest: Forest, lists: Lists | None) -> None:
        super().__init__(lexicon, settings)
        self.lists, self.lists_at = lists, torch.zeros_like(forest.words)  # the list of each node

    def open(self, context: NodeContext) -> None:
        self.context = context
        if self.lists:
            self.own = self.lists_at[context.nodes] = self.lists.of_rows[: len(context.nodes)]

    def all_words(self) -> list[Within]:
        """The lists of all the forest's nodes."""
        return [Within(self.lists.words, self.lists_at)] if self.lists else []

    def _settle(self, name: str, logits: Tensor, allowed: Tensor | None) -> Tensor:
        if (lists := self.lists) and allowed is not None:
            if name == "relation":
                allowed = narrowed(allowed, lists.relations[self.own, self.context.sides])
            elif name == "tag":
                allowed = narrowed(lists.tags[self.own], allowed)
            elif name == "analysis" and lists.morphology and lists.analyses is not None:
                members, is_member = lists.morphology.members[self.tags], lists.morphology.is_member[self.tags]
                allowed = narrowed(narrowed(is_member, lists.analyses[self.own].gather(1, members)), allowed)
        choices = super()._settle(name, logits, allowed)
        if name == "tag":
            self.tags = choices
        return choices

    def _settle_word(
        self, queries: Tensor, tags: Tensor, label_shift: Tensor | None, *within: Within
    ) -> tuple[Tensor, Tensor | None]:
        own = [Within(self.lists.words, self.own)] if self.lists else []
        return super()._settle_word(queries, tags, label_shift, *within, *own)
