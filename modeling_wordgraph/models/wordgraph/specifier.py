"""Checks a request, and turns it into a specification."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain

import torch
from torch import Tensor

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.generation.word_options import Options, WordFinder, WordList
from modeling_wordgraph.models.parsers import parse_for
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.models.wordgraph.frames import Frames, hold_analyses, is_among
from modeling_wordgraph.models.wordgraph.given_words import GivenWords
from modeling_wordgraph.models.wordgraph.graph import RIGHT
from modeling_wordgraph.models.wordgraph.network import Network
from modeling_wordgraph.models.wordgraph.roles import names_in_use
from modeling_wordgraph.models.wordgraph.specification import (
    ANCHORED,
    ANY,
    MAX_KEYWORD_WORDS,
    Given,
    Specification,
    link_anchors,
)
from modeling_wordgraph.models.wordgraph.templates import Fitter
from modeling_wordgraph.syntax.lifting import ArcLabels
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.spelling import FINAL_MARKS, first_word
from modeling_wordgraph.text.tokenizer import UNKNOWN, WordGraphTokenizer


class Specifier:
    def __init__(self, config: WordGraphConfig, network: Network, tokenizer: WordGraphTokenizer | None) -> None:
        self.config, self.network, self._tokenizer = config, network, tokenizer
        self._word_list, self._limits = cache(self._new_word_list), cache(self._find_limits)

    @property
    def tokenizer(self) -> WordGraphTokenizer:
        if self._tokenizer is None:
            raise InputError("placing words needs the model's tokenizer: pass tokenizer=...")
        return self._tokenizer

    def __call__(self, request: Request) -> Specification:
        if len(frames := sorted(request.constraints & {"expand", "like", "pattern"})) > 1:
            raise InputError(f"{' and '.join(frames)} each fix the order of the words, so they do not combine")
        result = Specification(context=request.context or "", label=self._label(request.label))
        lists: tuple = request.words, request.ban
        word_list = self._word_list(*lists) if any(lists) else None
        phrases = [self._words.keyword(each) for each in request.keywords if each != request.root]
        phrases += [self._words.lemma(each, word_list) for each in request.lemmas]
        if (count := sum(map(len, phrases))) > MAX_KEYWORD_WORDS:
            raise InputError(f"the keywords have {count} words in all, and at most {MAX_KEYWORD_WORDS} can be placed")
        result.relations = sorted(set(map(self._relation, request.relations)))
        if request.like:
            self._on_a_fixed_tree(result, request, phrases, word_list)
        elif request.pattern:
            self._frames.fill_pattern(result, request, phrases, word_list)
            self._check_room(result)
        else:
            self._on_a_growing_tree(result, request, phrases)
        for node in (*result.keywords, *result.anchors, *result.pattern) if word_list else ():
            if word_list and node.form and not node.options and not word_list.admits(node.form, needs_listing=False):
                raise InputError(f"{node.form!r} is both asked for and banned")
        if self.config.backbone and self._tokenizer is not None:
            result.alternate = self._words.finder.form_before
        if self.config.longest == 1:
            if result.shortest > 1:
                raise InputError("the model was trained on single words, and knows no relation between two")
            result.longest = 1
        if self.network.constraints:  # at one exact length, there is no room to mend a pair of marks
            result.words, result.among, result.banned = self._limits(word_list, result.shortest == result.longest)
        return result

    def _on_a_growing_tree(self, result: Specification, request: Request, phrases: list[list[Given]]) -> None:
        """Keywords, around a root or a sentence to expand."""
        if request.expand:
            self._expand(result, request)
        elif request.root:
            result.anchors, result.root = [replace(self._frames.root(request.root), kind=ANCHORED)], 1
        result.keywords = [node for phrase in phrases if not is_among(phrase, result.anchors) for node in phrase]

        given = len(result.keywords) + len(result.anchors)
        needed = max(given, 1) + len(result.relations) if given or result.relations else 0
        grown = needed + needed // 4 + 1  # left to the corpus's lengths alone, a long sentence would hardly grow
        shortest, result.longest = request.lengths(max(needed, 1), usual_limit=max(self.config.longest, grown))
        result.shortest = min(max(shortest, grown), result.longest)
        has_mark = any(FINAL_MARKS.issuperset(node.form) for node in (*result.keywords, *result.anchors[-1:]))
        if self.config.backbone:
            has_room = result.longest > max(needed, 2)
        else:
            has_room = bool(result.keywords or result.relations) and result.shortest > needed
        result.needs_mark = has_room and not has_mark and self._ends_with_marks

    def _expand(self, result: Specification, request: Request) -> None:
        tree = self._tree(request, "expand")
        forms, tags, first = list(tree.tokens), getattr(tree, self.config.tag_set), first_word(tree.tokens)
        if request.root and request.root.lower() != (root := forms[tree.heads.index(0)]).lower():
            raise InputError(f"the sentence to expand has the root {root!r}, not {request.root!r}")
        forms[first] = self._words.finder.mid_sentence(forms[first], tags[first])
        nodes = list(map(self._words.in_sentence, forms, tags, strict=True))
        for node, fit in zip(nodes, self._frames.fitter.fits(tree) if self.config.analyses else (), strict=False):
            node.analyses = fit.ids if fit else ()
        self._words.tie(nodes, tree)
        self._words.cut_together(nodes, first)
        self._anchor(result, tree, nodes)
        nodes[-1].is_last = len(nodes) > 1 and FINAL_MARKS.issuperset(forms[-1])

    def _on_a_fixed_tree(
        self, result: Specification, request: Request, phrases: list[list[Given]], word_list: WordList | None
    ) -> None:
        tree = self._tree(request, "like")
        result.shortest, result.longest = request.exact_length(len(tree.heads))
        self._anchor(result, tree, [Given() for _ in tree.heads])
        if result.relations:
            raise InputError(f"the tree of like has no {self.config.relation_names[result.relations[0]]}")
        tags = getattr(tree, self.config.tag_set)
        for node, tag, relation, head in zip(result.anchors, tags, tree.relations, tree.heads, strict=True):
            if node.tag == ANY or (node.relation == ANY and head):
                unseen = f"the tag {tag}" if node.tag == ANY else f"the relation {relation}"
                raise InputError(f"the model has never seen {unseen}")
        if self._tokenizer is not None or request.root or self.config.backbone:
            self._frames.fill_tree(result, tree, request.root, phrases, word_list)
        else:
            hold_analyses(result, tree, Fitter(self.config, None))

    def _check_room(self, result: Specification) -> None:
        if len(result.relations) >= result.longest:
            raise InputError(f"the pattern has too few words for {len(result.relations)} relations")

    def _anchor(self, result: Specification, tree: Sentence, nodes: list[Given]) -> None:
        tags, relations = self._ids
        plain = [relations.get(name, ANY) for name in tree.relations]
        heads, labels = self._arc_labels.lift(tree.heads, plain)
        for node, tag, label in zip(nodes, getattr(tree, self.config.tag_set), labels, strict=True):
            node.tag, node.relation = tags.get(tag, ANY), label
        result.anchors, result.root = nodes, link_anchors(nodes, heads)
        result.heads, result.is_lifted = tree.heads, heads != tree.heads
        result.relations = [each for each in result.relations if each not in plain]

    def _tree(self, request: Request, name: str) -> Sentence:
        return request.tree(
            name, lambda text: parse_for(self.config, self.tokenizer, text, request.spacy, self._relations)
        )

    def _label(self, label: str | None) -> int:
        names = self.config.label_names
        if label is not None and label not in names:
            known = f"the labels are {', '.join(names)}" if names else "it has none"
            raise InputError(f"the model has no label {label!r}; {known}")
        return 0 if label is None else 1 + names.index(label)

    def _relation(self, asked: str) -> int:
        """Schemes differ a little: `relcl` is `acl:relcl`, and `nsubjpass` is `nsubj:pass`."""
        names = sorted(set(self._relations) - {"root", "ROOT"})
        alike = (
            [name for name in names if name == asked]
            or [name for name in names if name.replace(":", "") == asked.replace(":", "")]
            or [name for name in names if name.partition(":")[2] == asked or asked.partition(":")[2] == name]
        )
        if len(alike) != 1:
            raise InputError(f"the model has no relation {asked!r}; choose from {' '.join(alike or names)}")
        return self.config.relation_names.index(alike[0])

    def _new_word_list(self, words: Collection[str], ban: Collection[str]) -> WordList:
        pairs = [pair[:2] for pair in self.config.paired_marks or () if set(pair[:2]) & set(ban)]
        return WordList(self._words.finder, words, {*ban, *chain(*pairs)}, is_open=bool(self.config.backbone))

    def _find_limits(
        self, word_list: WordList | None, no_pairs: bool
    ) -> tuple[Options | None, Tensor | None, frozenset[str]]:
        """What a free word may be: the `words`, `among` and `banned` of a specification."""
        pairs = self.config.paired_marks or [] if no_pairs else []
        if self.config.backbone:
            banned = {mark for pair in pairs for mark in pair[:2]} | (word_list.banned if word_list else set())
            fused = self.config.fused_words.items()
            banned |= {key.partition("\t")[0] for key, parts in fused if not banned.isdisjoint(parts)}
            banned |= {word.replace("'", "\u2019") for word in banned}
            words = word_list.options if word_list and word_list.forms else None
            return words and words.without(frozenset(banned)), None, frozenset(banned)
        if not word_list and not pairs:
            return None, None, frozenset()
        mask = word_list.options.mask.clone() if word_list else torch.ones(self.config.vocab_size, dtype=torch.bool)
        mask[[index for pair in pairs for index in chain(*pair[2:])]] = False
        return None, mask, frozenset()

    @cached_property
    def _words(self) -> GivenWords:
        return GivenWords(self.config, WordFinder(self.config, self.network.lexicon, self.tokenizer))

    @cached_property
    def _frames(self) -> Frames:
        return Frames(self.config, self._words)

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

    @cached_property
    def _arc_labels(self) -> ArcLabels:
        return self.config.arc_labels

    @cached_property
    def _ids(self) -> tuple[dict[str, int], dict[str, int]]:
        return {name: index for index, name in enumerate(self.config.tag_names)}, self.config.relation_ids
