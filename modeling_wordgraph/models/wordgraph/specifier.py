"""Checks a request, and turns it into a specification."""

from collections.abc import Iterator
from functools import cache, cached_property

import torch

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.request import MAX_KEYWORDS, Request
from modeling_wordgraph.models.parsers import parse_for
from modeling_wordgraph.models.wordgraph.backbone.alignment import align
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.graph import RIGHT
from modeling_wordgraph.models.wordgraph.network import Network
from modeling_wordgraph.models.wordgraph.roles import names_in_use
from modeling_wordgraph.models.wordgraph.specification import (
    ANCHORED,
    ANY,
    FREE,
    KEYWORD,
    Given,
    Specification,
    link_anchors,
)
from modeling_wordgraph.models.wordgraph.templates import Fit, Fitter, held_columns, kept_places, unfilled
from modeling_wordgraph.nn.backbone import load_pieces
from modeling_wordgraph.syntax.lifting import ArcLabels
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence
from modeling_wordgraph.text.spelling import FINAL_MARKS, first_word
from modeling_wordgraph.text.tokenizer import UNKNOWN, WordGraphTokenizer


class Specifier:
    def __init__(self, config: WordGraphConfig, network: Network, tokenizer: WordGraphTokenizer | None) -> None:
        self.config, self.network, self._tokenizer = config, network, tokenizer
        self._kept_word = cache(self._in_sentence)

    @property
    def tokenizer(self) -> WordGraphTokenizer:
        if self._tokenizer is None:
            raise InputError("placing words needs the model's tokenizer: pass tokenizer=...")
        return self._tokenizer

    def __call__(self, request: Request) -> Specification:
        if request.expand and request.like:
            raise InputError("expand grows a tree and like fixes one, so they do not combine")
        result = self._on_a_fixed_tree(request) if request.like else self._on_a_growing_tree(request)
        result.context = request.context or ""
        if request.label is not None:
            names = self.config.label_names
            if request.label not in names:
                known = f"the labels are {', '.join(names)}" if names else "it has none"
                raise InputError(f"the model has no label {request.label!r}; {known}")
            result.label = 1 + names.index(request.label)
        if self.config.longest == 1:
            if result.shortest > 1:
                raise InputError("the model was trained on single words, and knows no relation between two")
            result.longest = 1
        return result

    def _on_a_growing_tree(self, request: Request) -> Specification:
        """Keywords, around a root or a sentence to expand."""
        result, placed = Specification(), []
        if request.expand:
            tree = self._tree(request, "expand")
            placed, first = list(tree.tokens), first_word(tree.tokens)
            if request.root and request.root.lower() != (root := tree.tokens[tree.heads.index(0)]).lower():
                raise InputError(f"the sentence to expand has the root {root!r}, not {request.root!r}")
            tags = getattr(tree, self.config.tag_set)
            placed[first] = self._mid_sentence(placed[first], tags[first])
            self._anchor(result, tree, list(map(self._in_sentence, placed, tags)))
            for node, fit in zip(result.anchors, self._fitter.fits(tree) if self.config.analyses else (), strict=False):
                node.analyses = fit.ids if fit else ()
            if self.config.backbone:
                self._cut_together(result.anchors, first)
            result.anchors[-1].is_last = len(placed) > 1 and FINAL_MARKS.issuperset(placed[-1])
        elif request.root:
            result.anchors, result.root, placed = [self._word(ANCHORED, request.root)], 1, [request.root]
        keywords = [keyword for keyword in request.keywords if keyword not in placed]
        result.keywords = [self._word(KEYWORD, keyword) for keyword in keywords]

        needed = len(result.keywords) + len(result.anchors)
        grown = needed + needed // 4 + 1  # left to the corpus's lengths alone, a long sentence would hardly grow
        shortest, result.longest = request.lengths(max(needed, 1), usual_limit=max(self.config.longest, grown))
        result.shortest = min(max(shortest, grown), result.longest)
        has_mark = any(map(FINAL_MARKS.issuperset, [*keywords, *placed[-1:]]))
        has_room = (
            result.longest > max(needed, 2) if self.config.backbone else bool(keywords) and result.shortest > needed
        )
        result.needs_mark = has_room and not has_mark and self._ends_with_marks
        return result

    def _on_a_fixed_tree(self, request: Request) -> Specification:
        """New words on a given tree. Keywords take nodes whose tag and features they had in the corpus."""
        tree, result = self._tree(request, "like"), Specification()
        result.shortest, result.longest = request.exact_length(len(tree.heads))
        self._anchor(result, tree, [Given() for _ in tree.heads])
        tags = getattr(tree, self.config.tag_set)
        for node, tag, relation, head in zip(result.anchors, tags, tree.relations, tree.heads, strict=True):
            if node.tag == ANY or (node.relation == ANY and head):
                unseen = f"the tag {tag}" if node.tag == ANY else f"the relation {relation}"
                raise InputError(f"the model has never seen {unseen}")
        fits, root = self._fitter.fits(tree), tree.heads.index(0)
        if request.root and not self._can_fill(request.root, fits[root]):  # the word counts for more than its features
            fits[root] = None
        kept = kept_places(tree) | unfilled(tree, fits)
        placed = self._keyword_places(request, tree, result.anchors, fits, kept)
        words = self._kept_words(tree, kept) | {place: self._word(FREE, form) for place, form in placed.items()}
        for place, (node, fit) in enumerate(zip(result.anchors, fits, strict=True)):
            node.analyses = fit.ids if fit else ()
            if word := words.get(place):
                node.word, node.written, node.text = word.word, word.written, word.text
                node.capitalised = word.capitalised
                continue
            if place - 1 in kept and self.tokenizer.alternates(before := words[place - 1].written):
                node.among = self._fitter.words_after(before, fit)
            if fit and not fit.ids and node.among is None:
                node.among = self._fitter.words(fit)
        result.columns = held_columns(tree, self._fitter.columns(tree), fits, kept)
        return result

    def _keyword_places(
        self, request: Request, tree: Sentence, nodes: list[Given], fits: list[Fit | None], kept: set[int]
    ) -> dict[int, str]:
        """A place for the root and for each keyword that the tree does not keep already."""
        root, fixed = tree.heads.index(0), {}
        if request.root and root not in kept:
            fixed[root] = request.root
        elif request.root and request.root.lower() != tree.tokens[root].lower():
            raise InputError(f"the tree keeps the root {tree.tokens[root]!r}, not {request.root!r}")
        present = {request.root, *(tree.tokens[place] for place in kept)}
        keywords = [keyword for keyword in request.keywords if keyword not in present]
        options = []
        for keyword in keywords:
            places = self._places(keyword, nodes, tree.relations)
            places = [place for place in places if place not in kept and self._can_fill(keyword, fits[place])]
            options.append(places[: MAX_KEYWORDS + 1])
        if (chosen := next(_assignments(options, set(fixed)), None)) is None:
            raise InputError(f"the tree has too few words with the tags and features of {', '.join(keywords)}")
        return fixed | dict(zip(chosen, keywords, strict=True))

    def _can_fill(self, form: str, fit: Fit | None) -> bool:
        """A word that the corpus lacks may have any analysis."""
        if fit is None or not fit.analyses:
            return fit is None
        word = self.tokenizer.word_id(form, self.tokenizer.dictionary.tag(fit.analyses[0]))
        return not UNKNOWN < word < self.config.vocab_size or bool(self._fitter.words(fit)[word])

    def _kept_words(self, tree: Sentence, places: set[int]) -> dict[int, Given]:
        forms, tags, first = list(tree.tokens), getattr(tree, self.config.tag_set), first_word(tree.tokens)
        if first in places and EMPTY not in forms[:first]:
            forms[first] = self._mid_sentence(forms[first], tags[first])
        return {place: self._kept_word(forms[place], tags[place]) for place in places}

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.config, self._tokenizer)

    @cached_property
    def _ends_with_marks(self) -> bool:
        """Whether most of the corpus's sentences do. Commands and headlines do not."""
        if self._tokenizer is None:  # then as many words of any punctuation will do
            count = self.network.roles[RIGHT, [name.lower() == "punct" for name in self.config.arc_relations]].sum()
        else:
            marks = self.network.roles.new_tensor(list(map(self.tokenizer.word_id, FINAL_MARKS)), dtype=torch.long)
            count = self.network.lexicon.tag_counts(marks[marks != UNKNOWN]).sum()
        return bool(2 * count > self.network.length_counts.sum())

    @cached_property
    def _relations(self) -> list[str]:
        return names_in_use(self.network.roles, self.config.arc_relations)

    def _tree(self, request: Request, name: str) -> Sentence:
        return request.tree(
            name, lambda text: parse_for(self.config, self.tokenizer, text, request.spacy, self._relations)
        )

    def _places(self, keyword: str, nodes: list[Given], relations: list[str]) -> list[int]:
        """The places whose tag the keyword has had, at random but with its usual tags first."""
        given, lexicon = self._word(FREE, keyword), self.network.lexicon
        weights = lexicon.tag_counts(lexicon.entries.new_tensor(given.word)).cpu()[[node.tag for node in nodes]]
        weights *= torch.tensor([not given.is_word or relation != "punct" for relation in relations])
        order = (weights / torch.empty(len(nodes)).exponential_()).argsort(descending=True)
        return order[weights[order] > 0].tolist()

    def _anchor(self, result: Specification, tree: Sentence, nodes: list[Given]) -> None:
        tags, relations = self._ids
        heads, labels = self._arc_labels.lift(tree.heads, [relations.get(name, ANY) for name in tree.relations])
        for node, tag, label in zip(nodes, getattr(tree, self.config.tag_set), labels, strict=True):
            node.tag, node.relation = tags.get(tag, ANY), label
        result.anchors, result.root = nodes, link_anchors(nodes, heads)
        result.heads, result.is_lifted = tree.heads, heads != tree.heads

    @cached_property
    def _arc_labels(self) -> ArcLabels:
        return self.config.arc_labels

    @cached_property
    def _ids(self) -> tuple[dict[str, int], dict[str, int]]:
        return {name: index for index, name in enumerate(self.config.tag_names)}, self.config.relation_ids

    def _word(self, kind: int, form: str) -> Given:
        written = self.tokenizer.verbatim_id(form)
        word = written if written < self.config.vocab_size else self.tokenizer.word_id(form)
        word = word if word < self.config.vocab_size else UNKNOWN  # a token that was added to the tokenizer alone
        given = Given(kind=kind, word=word, written=written, is_word=any(map(str.isalnum, form)))
        if self.config.backbone:
            self._write_as(given, " " * self.tokenizer.spelling.spaces([form.lower()] * 2)[0] * given.is_word + form)
        return given

    def _write_as(self, given: Given, text: str) -> None:
        spelling, form = self.tokenizer.spelling, text.lstrip(" ")
        given.text, given.capitalised = (
            text,
            " " + (spelling.casing.capitalised(form) if spelling.capitalise and form else form),
        )

    def _cut_together(self, nodes: list[Given], first: int) -> None:
        """Gives each word the text that it has among the others, so that "do" and "n't" stay "don't"."""
        assert self.config.backbone is not None
        pieces = load_pieces(self.config.backbone, self.config.backbone_revision)
        [aligned] = align([self.tokenizer.sentence([node.written for node in nodes])], pieces)
        for place, (node, own) in enumerate(zip(nodes, aligned, strict=True)):
            text = pieces.text(tuple(own)) if own else ""
            self._write_as(node, text.lower() if place == first and str(node.text).islower() else text)

    def _in_sentence(self, form: str, tag: str) -> Given:
        """A word to expand around. Unlike a keyword, it contracts and elides with its new neighbours."""
        given, word = self._word(ANCHORED, form), self.tokenizer.word_id(form, tag)
        if UNKNOWN < word < self.config.vocab_size and self.tokenizer.forms[word] == form:
            given.word = given.written = word
        return given

    def _mid_sentence(self, form: str, tag: str) -> str:
        """A first word without the capital that it only had for being first."""
        usual = self.tokenizer.forms[self.tokenizer.word_id(form, tag)]
        return usual if usual == form[0].lower() + form[1:] else form


def _assignments(options: list[list[int]], taken: set[int]) -> Iterator[list[int]]:
    """Every way to give each keyword a place of its own."""
    if not options:
        yield []
        return
    for place in options[0]:
        if place not in taken:
            yield from ([place, *rest] for rest in _assignments(options[1:], taken | {place}))
