"""More trees for a parser: each keeps a real tree's grammar and function words, and has new content words."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import torch

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.wordgraph.templates import Fitter
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence
from modeling_wordgraph.text.dictionary import analyses_of
from modeling_wordgraph.text.inflection import Inflector
from modeling_wordgraph.text.spelling import first_word
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

logger = logging.getLogger(__name__)

CONTENT = frozenset({"NOUN", "PROPN", "VERB", "ADJ", "ADV"})
GRAMMATICAL = ("Polarity=", "PronType=")  # features of adverbs such as "not" and "where"
FROZEN = ("fixed", "goeswith")  # relations that join words into one
RARE_SHARE = 0.6
CHUNK = 2000  # trees that are held at once


def augment(
    model: SentenceModel,
    tokenizer: WordGraphTokenizer,
    trees: Iterable[Sentence],
    count: int = 1,
    rare_share: float = RARE_SHARE,
    **options: Any,
) -> Iterator[Sentence]:
    """Yields `count` new trees for each of `trees` in turn, with its `id`. `options` are those of `generate`.

    A `rare_share` of the model's words give way to that of any lemma, in a form that the corpus may lack.
    """
    if not 0 <= rare_share <= 1:
        raise InputError(f"rare_share must be from 0 to 1, not {rare_share}")
    if "like" not in model.constraints:
        raise InputError("augment needs a causal WordGraph, or one on a backbone")
    options = {"temperature": 1.0, **options, "tokenizer": tokenizer, "num_return_sequences": count}
    templates, trees, copies = Templates(model, tokenizer), iter(trees), 0
    readings = tokenizer.dictionary.readings
    inflector = Inflector((tokenizer.forms[each.word], each.lemma, each.analysis) for each in readings)
    while chunk := list(islice(trees, CHUNK)):
        pairs = [(tree, templates.open_places(tree)) for tree in chunk]
        requests = [templates.request(tree, places) for tree, places in pairs if places]
        copies += len(chunk) - len(requests)
        batches = model.stream(requests=requests, **options) if requests else ()
        written = (sentence for batch in batches for sentence in model.sentences(batch, tokenizer))
        for tree, places in pairs:
            for _ in range(count):
                new = _with_rare_words(next(written), places, inflector, rare_share) if places else tree
                yield _with_words(tree, new, places, tokenizer)
    if copies:
        logger.info("Trees that have no word to change, and are copied as they are: %s.", f"{copies:,}")


def content_places(tree: Sentence) -> set[int]:
    """Those of the words that can change without touching the grammar."""
    frozen = {place for each in tree.multiwords for place in range(each["start"], each["end"])}
    for place, (head, relation) in enumerate(zip(tree.heads, tree.relations, strict=True)):
        if relation.startswith(FROZEN):
            frozen |= {place, head - 1}
    return {
        place
        for place, (tag, feats) in enumerate(zip(tree.upos, tree.feats, strict=True))
        if tag in CONTENT and place not in frozen and not any(name in feats for name in GRAMMATICAL)
    }


class Templates:
    """Turns trees into requests. A tree may have tags, features and relations that the model's corpus lacked."""

    def __init__(self, model: Any, tokenizer: WordGraphTokenizer) -> None:
        self.config, self.fitter = model.config, Fitter(model.config, tokenizer)
        self.tags, self.relations = set(model.config.tag_names), set(model.config.relation_names)
        self.any_tag, self.any_relation = model.config.tag_names[0], model.relations_in_use[0]

    def open_places(self, tree: Sentence) -> set[int]:
        if set(tree.upos) == {EMPTY}:
            raise InputError(f"the tree of {tree.text[:40]!r} has no UPOS tags, which tell content words from others")
        fits, tags = self.fitter.fits(tree), getattr(tree, self.config.tag_set)
        return {at for at in content_places(tree) if tags[at] in self.tags and (not (fit := fits[at]) or fit.analyses)}

    def request(self, tree: Sentence, places: set[int]) -> Request:
        """Stand-ins only guide the model, since the new tree takes its columns from the real one."""
        bases = (name if name in self.relations else name.partition(":")[0] for name in tree.relations)
        tags: dict[str, Any] = {
            self.config.tag_set: [
                tag if tag in self.tags else self.any_tag for tag in getattr(tree, self.config.tag_set)
            ]
        }
        template = replace(
            tree,
            tokens=[EMPTY if at in places else form.replace(EMPTY, "-") for at, form in enumerate(tree.tokens)],
            relations=[name if name in self.relations else self.any_relation for name in bases],
            **tags,
        )
        return Request(like=template, label=tree.label if tree.label in self.config.own_labels else None)


def _with_rare_words(sentence: Sentence, places: set[int], inflector: Inflector, share: float) -> Sentence:
    """A parser errs most on words that it has not met. Each keeps its first letter, so the word before still suits."""
    analyses = analyses_of(sentence)
    for at, draw in zip(sorted(places), torch.rand(len(places), dtype=torch.double).tolist(), strict=True):
        if draw < share and (choices := inflector.forms(analyses[at]).get(sentence.tokens[at][0])):
            sentence.tokens[at], sentence.lemmas[at] = choices[int(draw / share * len(choices))]
    return sentence


def _with_words(tree: Sentence, new: Sentence, places: set[int], tokenizer: WordGraphTokenizer) -> Sentence:
    tokens, lemmas, first = list(tree.tokens), list(tree.lemmas), first_word(tree.tokens)
    for at in places:
        old, form = tokens[at], new.tokens[at]
        if old[0].isupper():
            form = tokenizer.spelling.casing.capitalised(form)
        elif at == first and tree.upos[at] != "PROPN":
            form = tokenizer.spelling.casing.lower(form)
        tokens[at], lemmas[at] = form, new.lemmas[at]
    return replace(tree, tokens=tokens, lemmas=lemmas)
