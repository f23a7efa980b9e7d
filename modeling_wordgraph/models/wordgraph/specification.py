"""Turns a request into a plan: a range of lengths, a label, and the nodes that are given."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.request import MAX_KEYWORDS, Request
from modeling_wordgraph.models.parsers import parse_for
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.graph import LEFT, RIGHT
from modeling_wordgraph.models.wordgraph.guide import ANCHORED, FREE, KEYWORD
from modeling_wordgraph.nn.lexicon import Lexicon
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.syntax.trees import dependents, projectivize
from modeling_wordgraph.text.spelling import first_word
from modeling_wordgraph.text.tokenizer import PAD, WordGraphTokenizer

ANY = -1  # the model chooses the tag or the relation
FIRST_ANCHOR = 1 + MAX_KEYWORDS  # given nodes are numbered: 0 for none, then keywords, then anchored nodes


@dataclass
class Given:
    kind: int = FREE  # as the network sees it: it does not see the nodes of a shape
    word: int = PAD  # as the network reads it, or PAD if the model chooses
    written: int = PAD  # as the tokenizer spells it
    tag: int = ANY
    relation: int = ANY
    # The numbers of the anchored nodes that come next.
    sibling: int = 0
    left: int = 0
    right: int = 0


@dataclass
class Plan:
    shortest: int
    longest: int
    label: int = 0
    keywords: list[Given] = field(default_factory=list)
    anchors: list[Given] = field(default_factory=list)  # in reading order
    root: int = 0  # the number of the anchored root
    heads: list[int] = field(default_factory=list)  # of a shape whose arcs had to be lifted


class Planner:
    def __init__(self, config: WordGraphConfig, lexicon: Lexicon, tokenizer: WordGraphTokenizer | None) -> None:
        self.config, self.lexicon, self.tokenizer = config, lexicon, tokenizer

    def plan(self, request: Request) -> Plan:
        if request.expand and request.like:
            raise InputError("expand grows a tree and like fixes one, so they do not combine")
        plan = self._shape(request) if request.like else self._growth(request)
        if request.label is not None:
            if request.label not in self.config.label_names:
                known = (
                    f"the labels are {', '.join(self.config.label_names)}" if self.config.label_names else "it has none"
                )
                raise InputError(f"the model has no label {request.label!r}; {known}")
            plan.label = 1 + self.config.label_names.index(request.label)
        return plan

    def _growth(self, request: Request) -> Plan:
        """Keywords, around a root or a sentence to expand."""
        plan, placed = Plan(1, 1), []
        if request.expand:
            tree = self._tree(request, "expand")
            placed, first = list(tree.tokens), first_word(tree.tokens)
            if request.root and request.root.lower() != (root := tree.tokens[tree.heads.index(0)]).lower():
                raise InputError(f"the sentence to expand has the root {root!r}, not {request.root!r}")
            tags = getattr(tree, self.config.tag_set)
            placed[first] = self._mid_sentence(placed[first], tags[first])
            self._anchor(plan, tree, [self._word(ANCHORED, form) for form in placed])
        elif request.root:
            plan.anchors, plan.root, placed = [self._word(ANCHORED, request.root)], FIRST_ANCHOR, [request.root]
        plan.keywords = [self._word(KEYWORD, keyword) for keyword in request.keywords if keyword not in placed]
        needed = len(plan.keywords) + len(plan.anchors)
        plan.shortest, plan.longest = request.lengths(max(needed, 1))
        # Left to the corpus's lengths alone, a long sentence would hardly grow.
        plan.shortest = min(max(plan.shortest, needed + needed // 4 + 1 if needed else 1), plan.longest)
        return plan

    def _shape(self, request: Request) -> Plan:
        """New words on a given tree. Keywords take nodes with a tag that they had in the corpus."""
        tree = self._tree(request, "like")
        plan = Plan(*request.exact_length(len(tree.heads)))
        self._anchor(plan, tree, [Given() for _ in tree.heads])
        for node, tag, relation, head in zip(
            plan.anchors, getattr(tree, self.config.tag_set), tree.relations, tree.heads, strict=True
        ):
            if node.tag == ANY or (node.relation == ANY and head):
                raise InputError(
                    f"the model has never seen {f'the tag {tag}' if node.tag == ANY else f'the relation {relation}'}"
                )
        if projectivize(tree.heads) != tree.heads:
            plan.heads = tree.heads
        fixed = {tree.heads.index(0): request.root} if request.root else {}
        keywords = [keyword for keyword in request.keywords if keyword != request.root]
        homes = next(_assignments([self._homes(keyword, plan.anchors) for keyword in keywords], set(fixed)), None)
        if homes is None:
            raise InputError(f"the tree has too few words with the tags of {', '.join(keywords)}")
        for place, form in (fixed | dict(zip(homes, keywords, strict=True))).items():
            word = self._word(FREE, form)
            plan.anchors[place].word, plan.anchors[place].written = word.word, word.written
        return plan

    def _tree(self, request: Request, name: str) -> Sentence:
        return request.tree(name, lambda text: parse_for(self.config, self._tokenizer(), text, request.spacy))

    def _homes(self, keyword: str, nodes: list[Given]) -> list[int]:
        """The places whose tag the keyword has had, at random but with its usual tags first."""
        word = torch.tensor(self._word(FREE, keyword).word, device=self.lexicon.entries.device)
        weights = self.lexicon.tag_counts(word).cpu()[[node.tag for node in nodes]]
        order = (weights / torch.empty(len(nodes)).exponential_()).argsort(descending=True)
        return order[weights[order] > 0][: MAX_KEYWORDS + 1].tolist()

    def _anchor(self, plan: Plan, tree: Sentence, nodes: list[Given]) -> None:
        tags, relations = self.config.tag_names, self.config.relation_names
        for node, tag, relation in zip(nodes, getattr(tree, self.config.tag_set), tree.relations, strict=True):
            node.tag = tags.index(tag) if tag in tags else ANY
            node.relation = relations.index(relation) if relation in relations else ANY
        top, *families = dependents(projectivize(tree.heads))
        for head, (node, children) in enumerate(zip(nodes, families, strict=True), 1):
            eldest = {LEFT: 0, RIGHT: 0}
            for child in reversed(children):
                side = LEFT if child < head else RIGHT
                nodes[child - 1].sibling, eldest[side] = eldest[side], FIRST_ANCHOR + child - 1
            node.left, node.right = eldest[LEFT], eldest[RIGHT]
        plan.anchors, plan.root = nodes, FIRST_ANCHOR + top[0] - 1

    def _word(self, kind: int, form: str) -> Given:
        tokenizer = self._tokenizer()
        written = tokenizer.verbatim_id(form)
        return Given(kind, written if written < self.config.vocab_size else tokenizer.word_id(form), written)

    def _mid_sentence(self, form: str, tag: str) -> str:
        """A first word without the capital that it only had for being first."""
        usual = self._tokenizer().forms[self._tokenizer().word_id(form, tag)]
        return usual if usual == form[0].lower() + form[1:] else form

    def _tokenizer(self) -> WordGraphTokenizer:
        if self.tokenizer is None:
            raise InputError("placing words needs the model's tokenizer: pass tokenizer=...")
        return self.tokenizer


def _assignments(options: list[list[int]], taken: set[int]) -> Iterator[list[int]]:
    """Every way to give each keyword a place of its own."""
    if not options:
        yield []
        return
    for place in options[0]:
        if place not in taken:
            yield from ([place, *rest] for rest in _assignments(options[1:], taken | {place}))
