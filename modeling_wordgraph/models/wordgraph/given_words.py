"""From words as a user types them to given nodes: their ids, the text that a backbone reads, and their options."""

import logging
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from itertools import accumulate, groupby
from operator import itemgetter

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.pattern import Description, describe, split_items
from modeling_wordgraph.generation.word_options import WordFinder, WordList
from modeling_wordgraph.models.wordgraph.backbone.alignment import align
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.specification import ANCHORED, ANY, KEYWORD, Given
from modeling_wordgraph.nn.backbone import load_pieces
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence
from modeling_wordgraph.text.pairs import PAIRS
from modeling_wordgraph.text.spelling import FINAL_MARKS
from modeling_wordgraph.text.tokenizer import PAD, UNKNOWN

logger = logging.getLogger(__name__)

LOOSE = FINAL_MARKS | frozenset(",;:-\u2013\u2014") | frozenset("".join(map("".join, PAIRS[:-1])))  # at a word's edge


class GivenWords:
    def __init__(self, config: WordGraphConfig, finder: WordFinder) -> None:
        self.config, self.finder, self.tokenizer = config, finder, finder.tokenizer
        self._in_sentence, self._keyword = cache(self._find_in_sentence), cache(self._find_keyword)

    def word(self, kind: int, form: str) -> Given:
        """One word, which is written exactly as it is given."""
        written = self.tokenizer.verbatim_id(form)
        word = written if written < self.config.vocab_size else self.tokenizer.word_id(form)
        word = word if word < self.config.vocab_size else UNKNOWN  # a token that was added to the tokenizer alone
        given = Given(kind=kind, form=form, word=word, written=written, is_word=any(map(str.isalnum, form)))
        if self.config.backbone:
            self._write_as(given, " " * self.tokenizer.spelling.spaces(["\t", form.lower()])[0] + form)
        return given

    def in_sentence(self, form: str, tag: str | None = None) -> Given:
        """A word of a given sentence. Unlike a keyword, it contracts and elides with its new neighbours."""
        return copy(self._in_sentence(form, tag))

    def keyword(self, text: str) -> list[Given]:
        """The words of a keyword or a phrase, each after the first marked as following."""
        return list(map(copy, self._keyword(text)))

    def _find_keyword(self, text: str) -> list[Given]:
        items = [describe(item, self.finder.tag_names) for item in split_items(text)]
        nodes = [node for item in items for node in self.described(KEYWORD, item)]
        for node in nodes[1:]:
            node.follows = True
        return nodes

    def described(self, kind: int, item: Description) -> list[Given]:
        """A written word, as the corpus would cut it: "don't" is two. A tag or features belong to the first."""
        nodes = [self.word(kind, item.form)]
        if len(parts := self.finder.parts(item.form)) > 1:
            self.cut_together(nodes := [replace(self.in_sentence(form), kind=kind) for form in parts])
        if item.tag or item.features:
            self._keep_to(nodes[0], item)
        return nodes

    def lemma(self, text: str, word_list: WordList | None) -> list[Given]:
        """A lemma that the corpus lacks can only stand as it is. In a phrase, the first word inflects."""
        nodes, item = self.keyword(text), describe(split_items(text)[0], self.finder.tag_names)
        if not self._has_lemmas or not (readings := self.finder.inflections(item)):
            return nodes
        options = self.finder.options(readings)
        options = word_list.narrowed(options, False) if word_list else options
        if not options.words:
            raise InputError(f"every form of {item.form!r} is banned")
        first = replace(self.word(KEYWORD, options.words[0].form), written=PAD, lemma=item.form, options=options)
        first.analyses = tuple(sorted({analysis for each in options.words for analysis in each.analyses}))
        return [first, *nodes[len(self.described(KEYWORD, item)) :]]

    def cut_together(self, nodes: list[Given], first: int = 0) -> None:
        """Gives each word the text that it has among the others, so that "do" and "n't" stay "don't"."""
        if not self.config.backbone:
            return
        pieces = load_pieces(self.config.backbone, self.config.backbone_revision)
        [aligned] = align([self.tokenizer.sentence([node.written for node in nodes])], pieces)
        for place, (node, own) in enumerate(zip(nodes, aligned, strict=True)):
            text = pieces.text(tuple(own)) if own else ""
            self._write_as(node, text[:2].lower() + text[2:] if place == first and node.form[0].islower() else text)

    def tie(self, nodes: list[Given], tree: Sentence) -> None:
        """Marks the nodes that go on with a written word, as "n't" does, or the last two of "non-linear"."""
        spelled, starts = self.tokenizer.sentence([node.written for node in nodes]), [True] * len(nodes)
        for sentence in (tree, spelled):
            if self.finder.has_spaces:
                starts[1:] = map(min, starts[1:], sentence.spaces, strict=False)
            for each in sentence.multiwords:
                starts[each["start"] + 1 : each["end"]] = [False] * (each["end"] - each["start"] - 1)
        for _, run in groupby(zip(accumulate(starts), range(len(nodes)), strict=True), key=itemgetter(0)):
            inside = [place for _, place in run if not LOOSE.issuperset(tree.tokens[place])]
            for node in nodes[inside[0] + 1 : inside[-1] + 1] if inside else ():
                node.follows = True

    @cached_property
    def _has_lemmas(self) -> bool:
        if not (found := any(each.lemma != EMPTY for each in self.finder.dictionary.readings)):
            logger.warning("The model's corpus has no lemmas, so each is used just as it is typed.")
        return found

    def _keep_to(self, node: Given, item: Description) -> None:
        """The user's word on a tag counts for more than the corpus's."""
        analyses, finder = self.finder.analyses(item), self.finder
        word = self.tokenizer.word_id(node.form, finder.dictionary.tag(analyses[0]))
        own = [each.analysis for each in finder.dictionary.of_word(word) if each.analysis in analyses] or analyses
        node.tag = finder.tag_ids.get(tag := finder.dictionary.tag(own[0]), ANY)
        node.analyses = tuple(
            finder.analysis_ids[each]
            for each in own
            if each in finder.analysis_ids and finder.dictionary.tag(each) == tag
        )

    def _find_in_sentence(self, form: str, tag: str | None) -> Given:
        given, word = self.word(ANCHORED, form), self.tokenizer.word_id(form, tag)
        if UNKNOWN < word < self.config.vocab_size and self.tokenizer.forms[word] == form:
            given.word = given.written = word
        return given

    def _write_as(self, given: Given, text: str) -> None:
        spelling, form = self.tokenizer.spelling, text.lstrip(" ")
        given.text = text
        given.capitalised = " " + (spelling.casing.capitalised(form) if spelling.capitalise and form else form)
