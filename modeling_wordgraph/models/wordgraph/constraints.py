"""Constraints by construction: which given nodes are pending, and which choices would still leave room for them."""

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.context import NodeContext
from modeling_wordgraph.models.wordgraph.forest import Forest
from modeling_wordgraph.models.wordgraph.given import GivenNodes
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, SIDES, slot
from modeling_wordgraph.models.wordgraph.policy import Sampling
from modeling_wordgraph.models.wordgraph.roles import narrowed
from modeling_wordgraph.models.wordgraph.valency import SIBLING, VALENCIES, possible_valencies, slots_opened
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.nn.word_head import WordHead
from modeling_wordgraph.nn.word_sets import Within
from modeling_wordgraph.text.tokenizer import PAD

WORDS_PER_CHANCE = 3.0  # about how many words pass between two places that would suit a keyword


class ConstraintState:
    """Its tensors have one row for each tree that is still growing, and those are the first rows of the batch.

    A step's first decision is its "source": a free word, one of the row's keywords, or the anchored node that is due.
    """

    def __init__(self, given: GivenNodes, forest: Forest) -> None:
        self.given, self.keywords, self.anchors = given, given.keywords, given.anchor_counts  # those that are pending
        self.free_slots = (given.roots == 0).long()  # open slots that no anchored node will fill
        self.due_in_slot = forest.words.new_zeros(len(forest.words) * SIDES)
        self.due_in_slot[slot(forest.boundaries, ROOT)] = given.roots
        self.placed_at = torch.zeros_like(forest.words)  # the given node that each of the forest's is
        self.anchored = forest.anchored

    def open(self, context: NodeContext) -> None:
        """Starts a step. `candidates` [rows, keywords + 1] are then the given nodes that it could place, or 0."""
        live = len(context.nodes)
        self.context, self.slots = context, slot(context.heads, context.sides)
        self.due = self.due_in_slot[self.slots]
        self.keywords, self.anchors = self.keywords[:live], self.anchors[:live]
        self.free_slots = self.free_slots[:live] - (self.due == 0).long()
        self.candidates = torch.cat([self.keywords, self.due[:, None]], 1)

    def steer_source(self, logits: Tensor) -> Tensor:
        given, context, is_due = self.given, self.context, self.due > 0
        spare = context.remaining + 1 - self.anchors  # words, from this one on, that no anchored node will be
        has_room = ~is_due | ((spare > self.free_slots) & (context.sides != ROOT))
        pending = self.keywords.count_nonzero(1)
        slack = spare - pending - (given.needs_mark[: len(spare)] & (pending > 0)).long()
        may_be_free = has_room & (slack > 0)
        may_be_due = is_due & ~(given.is_last[self.due] & has_room)
        keywords, fits = (self.keywords > 0) & has_room[:, None], given.fits[self.keywords, context.sides[:, None]]
        keywords = torch.where((may_be_free | may_be_due)[:, None], keywords & fits, narrowed(keywords, fits))

        # The network waits for a better place, so a free word is weighted by the chance that each keyword gets one.
        chance = -torch.expm1(slack.clamp_min(1) / -WORDS_PER_CHANCE)
        logits = torch.cat([logits[:, :1] + (pending * chance.log())[:, None], logits[:, 1:]], 1)
        return logits.where(torch.cat([may_be_free[:, None], keywords, may_be_due[:, None]], 1), -torch.inf)

    def place(self, choices: Tensor) -> None:
        """Takes each row's source. `placed` is then the given node that the row's new node is, or 0."""
        given, nodes = self.given, self.context.nodes
        self.placed = placed = functional.pad(self.candidates, (1, 0)).gather(1, choices[:, None])[:, 0]
        self.placed_at[nodes] = placed
        self.anchored[nodes] = anchored = choices == self.candidates.shape[1]
        self.keywords, self.anchors = self.keywords * (self.keywords != placed[:, None]), self.anchors - anchored.long()
        self.due_in_slot[self.slots] = sibling = torch.where(anchored, given.sibling[placed], self.due)
        self.due_in_slot[slot(nodes, LEFT)] = left = given.left[placed]
        self.due_in_slot[slot(nodes, RIGHT)] = right = given.right[placed]
        self.required = (left > 0) * LEFT + (right > 0) * RIGHT + (sibling > 0) * SIBLING

    def narrow(self, name: str, allowed: Tensor) -> Tensor:
        """What the new nodes may choose, given what they are. `allowed` is what a free node may."""
        context, needs_mark = self.context, self.given.needs_mark[: len(self.placed)]
        if name == "relation":
            is_end = needs_mark & (context.remaining == 0) & (self.placed == 0)
            own = self.given.allowed_relations[self.placed, context.sides]
            is_forced = ~self.given.fits[self.placed, context.sides]  # onto a side where it has no role
            return narrowed(narrowed(own, self.given.is_mark | ~is_end[:, None]), allowed | is_forced[:, None])
        if name == "tag":
            usual = self.given.usual[self.relations] | (self.placed == 0)[:, None]
            return narrowed(narrowed(self.given.allowed_tags[self.placed], usual), allowed)
        if name == "analysis":
            return narrowed(self.given.analyses_of(self.placed, self.tags), allowed)
        remaining = context.remaining - self.anchors
        possible = possible_valencies(self.free_slots, remaining, context.sides, self.required, self.anchors > 0)
        # The final mark is the root's last dependent, so a slot stays open there.
        is_outer = (context.sender_depths[:, 0] == 1) & (context.sides == RIGHT)
        kept = ((context.sides == ROOT) * RIGHT + is_outer * SIBLING)[:, None] * needs_mark[:, None]
        return narrowed(narrowed(possible, torch.arange(VALENCIES, device=kept.device) & kept == kept), allowed)

    def record(self, name: str, choices: Tensor) -> None:
        if name == "relation":
            self.relations = choices
        elif name == "tag":
            self.tags = choices
        elif name == "valency":
            self.free_slots = self.free_slots + slots_opened(choices & ~self.required)

    def as_written(self, words: Tensor) -> Tensor:
        """A forest's words, with each given one spelled as it was given."""
        written = self.given.written[self.placed_at]
        return torch.where(written == PAD, words, written)


class ConstrainedSampling(Sampling):
    def __init__(self, word_head: WordHead, settings: Settings, constraints: ConstraintState) -> None:
        super().__init__(word_head, settings)
        self.constraints = constraints
        # Keywords bring variety of their own, so their rows can be cooler and still be as diverse.
        self.sharpness = (1 - settings.keyword_cooling) ** -constraints.keywords.count_nonzero(1)[:, None].float()
        # Cooling the source would favour free words, and leave keywords to be forced in at the end.
        self.draw_source = settings.sampler if settings.sampler.greedy else Sampler()

    def _settle(self, name: str, logits: Tensor, allowed: Tensor | None) -> Tensor:
        if name == "source":
            assert self.sharpness is not None
            self.sharpness = self.sharpness[: len(logits)]
            self.constraints.place(choices := self.draw_source(self.constraints.steer_source(logits)))
            return choices
        assert allowed is not None
        choices = super()._settle(name, logits, self.constraints.narrow(name, allowed))
        self.constraints.record(name, choices)
        return choices

    def _settle_word(
        self, queries: Tensor, tags: Tensor, label_shift: Tensor | None, *within: Within
    ) -> tuple[Tensor, Tensor | None]:
        nodes, placed = self.constraints.given, self.constraints.placed
        given, within = nodes.words[placed], (*within, *nodes.words_of(placed))
        return torch.where(
            given == PAD, super()._settle_word(queries, tags, label_shift, *within)[0], given
        ), given != PAD
