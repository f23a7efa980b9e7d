"""Constraints by construction: which given nodes are pending, and which choices would still leave room for them."""

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.models.wordgraph.context import NodeContext
from modeling_wordgraph.models.wordgraph.forest import Forest
from modeling_wordgraph.models.wordgraph.given import GivenNodes
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT, ROOT, SIDES, slot
from modeling_wordgraph.models.wordgraph.listing import ListedSampling, Lists
from modeling_wordgraph.models.wordgraph.phrases import Phrases
from modeling_wordgraph.models.wordgraph.roles import Roles, narrowed
from modeling_wordgraph.models.wordgraph.specification import KEYWORD
from modeling_wordgraph.models.wordgraph.valency import SIBLING, VALENCIES, possible_valencies, slots_opened
from modeling_wordgraph.nn.lexicon import Lexicon
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.nn.word_sets import Within
from modeling_wordgraph.text.tokenizer import PAD

WORDS_PER_CHANCE = 3.0  # about how many words pass between two places that would suit a keyword
URGENCY = 1.5  # 1 would be Bayes' rule, if every word gave a relation the same chance


class ConstraintState:
    """Its tensors have one row for each tree that is still growing, and those are the first rows of the batch.

    A step's first decision is its "source": a free word, one of the row's keywords, or the anchored node that is due.
    """

    def __init__(self, given: GivenNodes, forest: Forest, roles: Roles) -> None:
        self.given, self.keywords, self.anchors = given, given.keywords, given.anchor_counts  # those that are pending
        self.free_slots = (given.roots == 0).long()  # open slots that no anchored node will fill
        self.due_in_slot = forest.words.new_zeros(len(forest.words) * SIDES)
        self.due_in_slot[slot(forest.boundaries, ROOT)] = given.roots
        self.placed_at = torch.zeros_like(forest.words)  # the given node that each of the forest's is
        self.anchored = forest.anchored
        # What few requests need is left out of the others' steps.
        self.phrases = Phrases(given) if given.follows[given.keywords].any() else None
        self.wanted = given.wanted if given.wanted.any() else None  # the relations that are pending
        self.rates = roles.counts.sum((0, 2)).clamp_min(1) / roles.counts.sum()  # of each relation, per word
        self.openings = None  # how many pending anchored nodes can open a slot, if not all can
        if given.closed.any():
            taken = (given.left > 0) * LEFT + (given.right > 0) * RIGHT + (given.sibling > 0) * SIBLING
            taken[given.roots] |= SIBLING
            self.can_open = ((taken | given.closed) != VALENCIES - 1) & (given.kinds != KEYWORD)
            self.can_open[0] = False
            self.openings = given.owners[self.can_open].bincount(minlength=len(given.keywords))[given.specifications]

    def open(self, context: NodeContext) -> None:
        """Starts a step. `candidates` [rows, keywords + 1] are then the given nodes that it could place, or 0."""
        live = len(context.nodes)
        self.context, self.slots = context, slot(context.heads, context.sides)
        self.due = self.due_in_slot[self.slots]
        self.keywords, self.anchors, self.is_due = self.keywords[:live], self.anchors[:live], self.due > 0
        if self.phrases:
            self.phrases.open(self.keywords, self.slots)
            self.is_due |= self.phrases.is_due
        self.free_slots = self.free_slots[:live] - (~self.is_due).long()
        self.candidates = torch.cat([self.keywords, self.due[:, None]], 1)

    def _counts(self) -> tuple[Tensor, Tensor]:
        """How many keywords still need a free slot, and how many words have slots of their own."""
        pending = self.keywords.count_nonzero(1)
        if self.phrases:
            return (phrases := self.phrases.phrases), self.anchors + pending - phrases
        return pending, self.anchors

    def steer_source(self, logits: Tensor) -> Tensor:
        given, context, phrases = self.given, self.context, self.phrases
        pending, reserved = self._counts()
        spare = context.remaining + 1 - reserved  # words, from this one on, that free slots are for
        is_tight = given.is_tight[self.due]
        is_tight = is_tight.where(~phrases.is_due, phrases.is_tight) if phrases else is_tight
        has_room = ~self.is_due | ((spare > self.free_slots) & (context.sides != ROOT) & ~is_tight)
        self.free_words = spare - pending
        slack = self.free_words - (given.needs_mark[: len(spare)] & (pending > 0)).long()
        may_be_free = has_room & (slack > 0)
        if self.wanted is not None:  # the root cannot have one of them
            may_be_free &= (context.sides != ROOT) | (self.free_words > self.wanted[: len(spare)].sum(1))
        may_be_due = (self.due > 0) & ~(given.is_last[self.due] & has_room)
        keywords, fits = (self.keywords > 0) & has_room[:, None], given.fits[self.keywords, context.sides[:, None]]
        if phrases:
            may_be_due &= ~phrases.is_due
            keywords = torch.where(phrases.is_due[:, None], narrowed(phrases.due, fits), keywords & phrases.unbegun)
            fits |= phrases.due
            logits = logits + functional.pad(phrases.preference(context.sides), (0, 1))
        keywords = torch.where((may_be_free | may_be_due)[:, None], keywords & fits, narrowed(keywords, fits))

        # The network waits for a better place, so a free word is weighted by the chance that each keyword gets one.
        chance = -torch.expm1(slack.clamp_min(1) / -WORDS_PER_CHANCE)
        logits = torch.cat([logits[:, :1] + (pending * chance.log())[:, None], logits[:, 1:]], 1)
        return logits.where(torch.cat([may_be_free[:, None], keywords, may_be_due[:, None]], 1), -torch.inf)

    def steer_relation(self, logits: Tensor) -> Tensor:
        """Likewise, a pending relation gains by the chance that it would not come later of its own accord."""
        if self.wanted is None:
            return logits
        chance = -torch.expm1(-self.rates * (self.free_words[:, None] - 2).clamp_min(0.5))
        return logits - URGENCY * chance.log() * self.wanted[: len(logits)]

    def place(self, choices: Tensor) -> None:
        """Takes each row's source. `placed` is then the given node that the row's new node is, or 0."""
        given, nodes = self.given, self.context.nodes
        self.placed = placed = functional.pad(self.candidates, (1, 0)).gather(1, choices[:, None])[:, 0]
        self.placed_at[nodes] = placed
        self.anchored[nodes] = anchored = choices == self.candidates.shape[1]
        chosen = self.keywords == placed[:, None]
        self.keywords, self.anchors = self.keywords * ~chosen, self.anchors - anchored.long()
        self.due_in_slot[self.slots] = sibling = torch.where(anchored, given.sibling[placed], self.due)
        self.due_in_slot[slot(nodes, LEFT)] = left = given.left[placed]
        self.due_in_slot[slot(nodes, RIGHT)] = right = given.right[placed]
        self.required = (left > 0) * LEFT + (right > 0) * RIGHT + (sibling > 0) * SIBLING
        self.closed = None
        if self.openings is not None:
            self.openings, self.closed = (
                self.openings[: len(placed)] - self.can_open[placed].long(),
                given.closed[placed],
            )
        if self.phrases:
            required, closed = self.phrases.place(chosen & (placed > 0)[:, None], nodes)
            self.required, self.closed = (
                self.required | required,
                closed if self.closed is None else closed | self.closed,
            )

    def narrow(self, name: str, allowed: Tensor) -> Tensor:
        """What the new nodes may choose, given what they are. `allowed` is what a free node may."""
        context, needs_mark = self.context, self.given.needs_mark[: len(self.placed)]
        if name == "relation":
            is_end = needs_mark & (context.remaining == 0) & (self.placed == 0)
            own = self.given.allowed_relations[self.placed, context.sides]
            is_forced = ~self.given.fits[self.placed, context.sides]  # onto a side where it has no role
            if self.wanted is not None:
                wanted = self.wanted[: len(own)]
                is_last_chance = (self.free_words - needs_mark.long() <= wanted.sum(1)) & (context.sides != ROOT)
                own = torch.where((is_last_chance & (self.placed == 0) & wanted.any(1))[:, None], wanted, own)
            return narrowed(narrowed(own, self.given.is_mark | ~is_end[:, None]), allowed | is_forced[:, None])
        if name == "tag":
            usual = self.given.usual[self.relations] | (self.placed == 0)[:, None]
            return narrowed(narrowed(self.given.allowed_tags[self.placed], usual), allowed)
        if name == "analysis":
            return narrowed(self.given.analyses_of(self.placed, self.tags), allowed)
        # The final mark is the root's last dependent, so a slot stays open there.
        is_outer = (context.sender_depths[:, 0] == 1) & (context.sides == RIGHT)
        kept = ((context.sides == ROOT) * RIGHT + is_outer * SIBLING)[:, None] * needs_mark[:, None]
        return narrowed(
            narrowed(self._valencies(), torch.arange(VALENCIES, device=kept.device) & kept == kept), allowed
        )

    def _valencies(self) -> Tensor:
        """Those after which the request can still be met."""
        context, phrases = self.context, self.phrases
        remaining, more = (
            context.remaining - self._counts()[1],
            (self.anchors if self.openings is None else self.openings) > 0,
        )
        more = more | phrases.has_edges if phrases else more

        def possible(required: Tensor, closed: Tensor | None) -> Tensor:
            found = possible_valencies(self.free_slots, remaining, context.sides, required, more)
            return (
                found
                if closed is None
                else found & (torch.arange(VALENCIES, device=more.device) & closed[:, None] == 0)
            )

        if not phrases or self.closed is None:
            return possible(self.required, self.closed)
        below, beside = (
            possible(self.required | required, self.closed | closed) for required, closed in phrases.ways()
        )
        return below | beside

    def record(self, name: str, choices: Tensor) -> None:
        if name == "relation":
            self.relations = choices
            if self.wanted is not None:
                self.wanted = self.wanted[: len(choices)].scatter(1, choices[:, None], False)
        elif name == "tag":
            self.tags = choices
        elif name == "valency":
            filled = self.required | self.phrases.settle(choices) if self.phrases else self.required
            self.free_slots = self.free_slots + slots_opened(choices & ~filled)

    def as_written(self, words: Tensor) -> Tensor:
        """A forest's words, with each given one spelled as it was given."""
        written = self.given.written[self.placed_at]
        return torch.where(written == PAD, words, written)


class ConstrainedSampling(ListedSampling):
    def __init__(
        self, lexicon: Lexicon, settings: Settings, forest: Forest, lists: Lists | None, constraints: ConstraintState
    ) -> None:
        super().__init__(lexicon, settings, forest, lists)
        self.constraints, given = constraints, constraints.given
        # Keywords bring variety of their own, so their rows can be cooler and still be as diverse.
        keywords = (given.keywords * ~given.follows[given.keywords]).count_nonzero(1)
        self.sharpness = (1 - settings.keyword_cooling) ** -keywords[:, None].float()
        # Cooling the source would favour free words, and leave keywords to be forced in at the end.
        self.draw_source = settings.sampler if settings.sampler.greedy else Sampler()
        if lists:
            self.given_lists = lists.numbered([node.options.mask if node.options else None for node in given.nodes])
            self.has_own_list = (self.given_lists > 0) | (given.fixed != PAD)

    def _settle(self, name: str, logits: Tensor, allowed: Tensor | None) -> Tensor:
        constraints = self.constraints
        if name == "source":
            assert self.sharpness is not None
            self.sharpness = self.sharpness[: len(logits)]
            constraints.place(choices := self.draw_source(constraints.steer_source(logits)))
            if self.lists:
                own = self.given_lists[constraints.placed].where(self.has_own_list[constraints.placed], self.own)
                self.own = self.lists_at[self.context.nodes] = own
            return choices
        assert allowed is not None
        logits = constraints.steer_relation(logits) if name == "relation" else logits
        choices = super()._settle(name, logits, constraints.narrow(name, allowed))
        constraints.record(name, choices)
        return choices

    def _settle_word(
        self, queries: Tensor, tags: Tensor, label_shift: Tensor | None, *within: Within
    ) -> tuple[Tensor, Tensor | None]:
        given = self.constraints.given.fixed[self.constraints.placed]
        drawn = super()._settle_word(queries, tags, label_shift, *within)[0]
        return drawn.where(given == PAD, given), given != PAD
