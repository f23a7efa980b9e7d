"""What may fill each place, where a request fixes one for every word: a tree given as `like`, or a pattern."""

from dataclasses import replace

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.pattern import Description, parse_pattern
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.generation.word_options import Options, WordList
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.given_words import GivenWords
from modeling_wordgraph.models.wordgraph.placing import Slot, fits, place
from modeling_wordgraph.models.wordgraph.specification import ANY, BLANK, KEYWORD, LITERAL, Given, Specification
from modeling_wordgraph.models.wordgraph.templates import Fit, Fitter, held_columns, kept_places, unfilled
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence
from modeling_wordgraph.text.dictionary import Analysis
from modeling_wordgraph.text.spelling import first_word


class Frames:
    def __init__(self, config: WordGraphConfig, words: GivenWords) -> None:
        self.config, self.words, self.finder, self.tokenizer = config, words, words.finder, words.tokenizer
        self.fitter = Fitter(config, self.tokenizer)
        self.paired = frozenset(mark for pair in config.paired_marks or () for mark in pair[:2])

    def root(self, text: str) -> Given:
        """It is one word, whatever it holds."""
        nodes = self.words.keyword(text)
        return nodes[0] if len(nodes) == 1 else self.words.word(KEYWORD, text)

    def fill_tree(
        self,
        result: Specification,
        tree: Sentence,
        root: str | None,
        phrases: list[list[Given]],
        word_list: WordList | None,
    ) -> None:
        """Brackets and quotes stay, since only the tree's own are sure to pair up."""
        nodes, held, top = result.anchors, self.fitter.fits(tree), tree.heads.index(0)
        slots = [
            Slot([node.tag], fit and fit.analyses, relation == "punct")
            for node, fit, relation in zip(nodes, held, tree.relations, strict=True)
        ]
        words = {top: self.root(root)} if root else {}
        if root and not fits(words[top], slots[top], self.finder):  # the word counts for more than its features
            held[top] = None
        kept = (
            kept_places(tree)
            | unfilled(tree, held)
            | {at for at, form in enumerate(tree.tokens) if form in self.paired}
        )
        if root and top in kept and words[top].form.lower() != tree.tokens[top].lower():
            raise InputError(f"the tree keeps the root {tree.tokens[top]!r}, not {root!r}")
        words |= self._kept_words(tree, kept)
        present = [words.get(at, Given()) for at in range(len(nodes))]
        slots = [Slot([]) if at in words else slot for at, slot in enumerate(slots)]
        words |= place([each for each in phrases if not is_among(each, present)], slots, self.finder)
        for at, (node, fit) in enumerate(zip(nodes, held, strict=True)):
            node.analyses = fit.ids if fit else ()
            if word := words.get(at):
                node.form, node.word, node.written, node.lemma = word.form, word.word, word.written, word.lemma
                node.text, node.capitalised, node.options = word.text, word.capitalised, word.options
                continue
            # The causal network draws a word of the analysis that it has chosen, and needs no list of them.
            analyses = fit.analyses if fit and (word_list or not fit.ids or self.config.backbone) else None
            after = (
                words[at - 1].written if at - 1 in kept and self.tokenizer.alternates(words[at - 1].written) else None
            )
            if analyses or after or (word_list and (word_list.forms or not self.config.backbone)):
                node.options = self._options(at, analyses or self._of_tag(node.tag), word_list, after)
        result.columns = held_columns(tree, self.fitter.columns(tree), held, kept)

    def fill_pattern(
        self, result: Specification, request: Request, phrases: list[list[Given]], word_list: WordList | None
    ) -> None:
        nodes: list[Given] = []
        slots: list[Slot] = []
        for item in self.finder.checked(parse_pattern(str(request.pattern), self.finder.tag_names)):
            if item.form:
                is_first = not any(node.is_word or not node.form for node in nodes)
                nodes += self.words.described(
                    LITERAL, replace(item, form=self.finder.mid_sentence(item.form)) if is_first else item
                )
                slots += [Slot([])] * (len(nodes) - len(slots))
            else:
                nodes.append(self._open_slot(len(nodes), item, word_list))
                tags = [nodes[-1].tag] if nodes[-1].tag != ANY else list(range(len(self.config.tag_names)))
                slots.append(Slot(tags, self.finder.analyses(item) if item != Description() else None))
        result.shortest, result.longest = request.exact_length(len(nodes))
        phrases = [[self.root(request.root)], *phrases] if request.root else phrases
        for at, word in place([each for each in phrases if not is_among(each, nodes)], slots, self.finder).items():
            tag = nodes[at].tag if word.tag == ANY else word.tag
            nodes[at] = replace(
                word, kind=LITERAL, follows=False, tag=tag, analyses=nodes[at].analyses or word.analyses
            )
        if request.root:
            result.root_place = 1 + [node.form.lower() for node in nodes].index(phrases[0][0].form.lower())
        result.pattern = nodes

    def _open_slot(self, at: int, item: Description, word_list: WordList | None) -> Given:
        """With no more than one of the model's own tags, the vocabulary stays open."""
        finder, node = self.finder, Given(kind=BLANK)
        if item.features or item.tag not in ("", *finder.tag_ids) or (item.tag and word_list and word_list.forms):
            analyses = finder.analyses(item)
            node.options = self._options(at, analyses, word_list)
            node.analyses = tuple(finder.analysis_ids[each] for each in analyses if each in finder.analysis_ids)
            node.tag = node.options.tags[0] if len(node.options.tags) == 1 else ANY
        else:
            node.tag = finder.tag_ids.get(item.tag, ANY)
        return node

    def _options(
        self, at: int, analyses: tuple[Analysis, ...], word_list: WordList | None, after: int | None = None
    ) -> Options:
        options = self.finder.of_analyses(analyses)
        options = word_list.narrowed(options) if word_list else options
        if not options.words:
            tag = self.finder.dictionary.tag(analyses[0])
            cells = f"{tag} {analyses[0].feats}" if len(analyses) == 1 and analyses[0].feats != EMPTY else tag
            raise InputError(f"word {at + 1} is {cells}, and no such word is allowed")
        options = options.unless_all(self.paired)
        return options.unless_all(self.finder.changing(after)) if after else options

    def _of_tag(self, tag: int) -> tuple[Analysis, ...]:
        return self.finder.analyses(Description(tag=self.config.tag_names[tag]))

    def _kept_words(self, tree: Sentence, places: set[int]) -> dict[int, Given]:
        forms, tags, first = list(tree.tokens), getattr(tree, self.config.tag_set), first_word(tree.tokens)
        if first in places and EMPTY not in forms[:first]:
            forms[first] = self.finder.mid_sentence(forms[first], tags[first])
        return {at: self.words.in_sentence(forms[at], tags[at]) for at in places}


def hold_analyses(result: Specification, tree: Sentence, fitter: Fitter) -> None:
    """All of a tree's features that can hold without the tokenizer."""
    held: list[Fit | None] = [fit if fit and fit.analyses else None for fit in fitter.fits(tree)]
    for node, fit in zip(result.anchors, held, strict=True):
        node.analyses = fit.ids if fit else ()
    result.columns = held_columns(tree, fitter.columns(tree), held, set())


def is_among(phrase: list[Given], nodes: list[Given]) -> bool:
    """Whether given nodes hold a keyword already. They may grow apart, so a phrase counts only if they are tied."""

    def matches(word: Given, node: Given) -> bool:
        return node.form in ({each.form for each in word.options.words} if word.options else {word.form})

    return any(
        all(map(matches, phrase, nodes[start:], strict=False))
        and all(node.follows or node.kind == LITERAL for node in nodes[start + 1 : start + len(phrase)])
        for start in range(len(nodes) - len(phrase) + 1)
    )
