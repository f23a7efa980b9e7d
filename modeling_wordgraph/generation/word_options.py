"""The sets of words that a request leaves open: those of a description, of a lemma or of a word list."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.pattern import Description
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.nn.lexicon import TagCounts
from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.dictionary import Analysis, Reading
from modeling_wordgraph.text.identifiers import REDACTED
from modeling_wordgraph.text.tokenizer import UNKNOWN, WordGraphTokenizer

logger = logging.getLogger(__name__)

SLIP = 200  # a reading that is so many times rarer than the commonest of its word or lemma is likely a tagger's slip


class Option(NamedTuple):
    """A word under one tag."""

    word: int  # UNKNOWN if only an open vocabulary can write it
    form: str
    tag: int
    analyses: tuple[int, ...] = ()  # those that it may have, if not any


@dataclass(eq=False, kw_only=True)
class Options:
    """A set of words. Requests that ask for the same set share one, and so the tables that are made of it."""

    words: list[Option]
    vocab_size: int
    has_spaces: bool  # whether the corpus parts its words
    has_capitals: bool  # and opens a sentence with a capital

    @cached_property
    def tags(self) -> list[int]:
        return sorted({each.tag for each in self.words})

    def without(self, forms: frozenset[str]) -> Options:
        if forms not in self._subsets:
            words = [each for each in self.words if each.form not in forms]
            self._subsets[forms] = replace(self, words=words) if len(words) < len(self.words) else None
        return self._subsets[forms] or self

    def unless_all(self, forms: frozenset[str]) -> Options:
        """Without those forms, unless that would leave no word."""
        return self.without(forms) if self.without(forms).words else self

    @cached_property
    def _subsets(self) -> dict[frozenset[str], Options | None]:
        return {}

    @cached_property
    def mask(self) -> Tensor:
        """Over the vocabulary."""
        words = torch.tensor([each.word for each in self.words], dtype=torch.long)
        return torch.zeros(self.vocab_size, dtype=torch.bool).index_fill_(0, words, True)


class WordFinder:
    def __init__(self, config: SentenceConfig, lexicon: TagCounts, tokenizer: WordGraphTokenizer) -> None:
        self.config, self.lexicon, self.tokenizer, self.dictionary = config, lexicon, tokenizer, tokenizer.dictionary
        self.tag_ids = {name: index for index, name in enumerate(config.tag_names)}
        self.analysis_ids = config.analysis_ids
        self.has_spaces = tokenizer.spelling.spaces(["\t"] * 2)[0]
        self.analyses, self.changing = cache(self._analyses), cache(self._changing)
        self.of_analyses, self.tag_counts = cache(self._of_analyses), cache(self._tag_counts)

    @cached_property
    def tag_names(self) -> set[str]:
        """Of both sets."""
        return {tag for each in self.dictionary.analyses for tag in each[:2]} - {EMPTY}

    def parts(self, written: str) -> list[str]:
        """A written word as the corpus would cut it, provided that its parts join up again: "don't" is two words."""
        tokenizer = self.tokenizer
        if tokenizer.word_id(written) != UNKNOWN and written.lower() not in tokenizer.spelling.expansions:
            return [written]
        parts = tokenizer.words(written).tokens
        ids = list(map(tokenizer.word_id, parts))
        spelled = tokenizer.sentence(
            [tokenizer.verbatim_id(part) if word == UNKNOWN else word for part, word in zip(parts, ids, strict=True)]
        )
        return parts if any(word != UNKNOWN for word in ids) and spelled.text.lower() == written.lower() else [written]

    def mid_sentence(self, form: str, tag: str | None = None) -> str:
        """A first word without the capital that it only had for being first."""
        first = self.parts(form)[0] if tag is None else form
        usual = self.tokenizer.forms[self.tokenizer.word_id(first, tag)]
        return form[0].lower() + form[1:] if usual == first[0].lower() + first[1:] else form

    def form_before(self, form: str, tag: int, following: str) -> str:
        """The form that a word takes before the next, as "a" or "an", where the corpus leaves no doubt."""
        tokenizer, casing = self.tokenizer, self.tokenizer.spelling.casing
        words = self._alternating.get((casing.lower(form), tag), ())
        right = {casing.lower(tokenizer.sentence([word, tokenizer.verbatim_id(following)]).tokens[0]) for word in words}
        if len(right) != 1:
            return form
        return casing.capitalised(right.pop()) if form[0].isupper() else right.pop()

    @cached_property
    def _alternating(self) -> dict[tuple[str, int], list[int]]:
        """By each of their forms, and their usual tag."""
        found, tokenizer = defaultdict(list), self.tokenizer
        for word, token in enumerate(tokenizer.tokens[: self.config.vocab_size]):
            if alternation := tokenizer.spelling.alternations.get(token):
                tag = (counts := self.tag_counts(word)).index(max(counts))
                for form in {each.partition("\t")[0] for each in chain([token], *alternation.values())}:
                    found[form, tag].append(word)
        return found

    def checked(self, pattern: list[Description]) -> list[Description]:
        """A word in capitals that the corpus lacks is more likely a slip for a tag."""
        for item in pattern:
            if item.may_be_a_tag and item.form not in self.tokenizer.forms:
                names = " ".join(sorted(name for name in self.tag_names if any(map(str.isalpha, name))))
                raise InputError(f"unknown tag {item.form!r}; the tags are {names}. For a word, write {item.form}/_")
        return pattern

    def _analyses(self, description: Description) -> tuple[Analysis, ...]:
        """Those that it admits. There must be some."""
        known = self.dictionary.analyses
        if found := tuple(filter(description.admits, known)):
            return found
        of_tag = filter(Description(tag=description.tag).admits, known)
        features = sorted({pair for each in of_tag for pair in each.feats.split("|")} - {EMPTY})
        choice = f"its features are {' '.join(features)}" if features else "its corpus gives no features"
        raise InputError(f"the model has no word that is {replace(description, form='')}; {choice}")

    def options(self, readings: Iterable[Reading], more: Iterable[Option] = ()) -> Options:
        analyses, forms = defaultdict(list), self.tokenizer.forms
        for each in readings:
            if (tag := self.tag_ids.get(self.dictionary.tag(each.analysis))) is not None and forms[
                each.word
            ] != REDACTED:
                analyses[each.word, tag].append(self.analysis_ids.get(each.analysis, 0))
        words = [Option(word, forms[word], tag, tuple(filter(None, own))) for (word, tag), own in analyses.items()]
        return Options(
            words=[*words, *more],
            vocab_size=self.config.vocab_size,
            has_spaces=self.has_spaces,
            has_capitals=self.tokenizer.spelling.capitalise,
        )

    def inflections(self, lemma: Description) -> list[Reading]:
        """An inflected form stands for its lemma. The commonest come first."""
        found = self.dictionary.of_lemma(lemma.form)
        if not found and (own := self.dictionary.of_word(self.tokenizer.word_id(lemma.form))):
            found = self.dictionary.of_lemma(own[0].lemma)
        found = sorted((each for each in found if lemma.admits(each.analysis)), key=lambda each: -each.frequency)
        return [each for each in found if each.frequency * SLIP >= found[0].frequency]

    def _of_analyses(self, analyses: tuple[Analysis, ...]) -> Options:
        readings = (each for analysis in analyses for each in self.dictionary.of_analysis(analysis))
        return self.options(filter(self._is_usual, readings))

    def _is_usual(self, reading: Reading) -> bool:
        """The only word of its analysis is no slip, or some analyses would be left without one."""
        if reading.frequency * SLIP >= self.dictionary.of_word(reading.word)[0].frequency:
            return True
        return reading is self.dictionary.of_analysis(reading.analysis)[0]

    def _changing(self, word: int) -> frozenset[str]:
        """The words before which one would take another form, as "le" does before "ami"."""
        forms = enumerate(self.tokenizer.forms[: self.config.vocab_size])
        return frozenset(form for following, form in forms if self.tokenizer.changes_before(word, following))

    def _tag_counts(self, word: int) -> list[int]:
        return self.lexicon.tag_counts(self.lexicon.entries.new_tensor(word)).tolist()


class WordList:
    """`words` and `ban`, in any casing. Punctuation needs no listing."""

    def __init__(self, finder: WordFinder, words: Collection[str], ban: Collection[str], is_open: bool) -> None:
        """With `is_open`, the model spells its words itself, and none of them takes another form afterwards."""
        self.finder, self.tokenizer, self.is_open = finder, finder.tokenizer, is_open
        if phrase := next((each for each in ban if len(each.split()) > 1), None):
            raise InputError(f"ban takes single words, not {phrase!r}")
        self.forms = {self.folded(word): word for each in sorted(words) for word in each.split()}
        self.listed = {part for word in self.forms.values() for part in self._parts(word)} | set(self.forms)
        # Without its last part, "cannot" cannot come about. A backbone writes "don't" whole, and can simply avoid it.
        self.banned = {last for word in ban if (last := self._parts(word)[-1]).isalnum() or not is_open}
        self.banned |= set(map(self.folded, ban))
        self.narrowed = cache(self._narrowed)

    def folded(self, form: str) -> str:
        return self.tokenizer.spelling.casing.lower(form).casefold().replace("\u2019", "'")

    def admits(self, form: str, needs_listing: bool = True) -> bool:
        word = self.folded(form)
        is_listed = not self.forms or not needs_listing or word in self.listed or not any(map(str.isalnum, word))
        return is_listed and word not in self.banned

    @cached_property
    def options(self) -> Options:
        """All that a free word may be."""
        finder, new = self.finder, []
        if self.is_open:
            for form in filter(self.admits, self.forms.values()):
                if self.tokenizer.word_id(form) == UNKNOWN:  # "don't" takes the tags of "do"
                    counts = finder.tag_counts(self.tokenizer.word_id(self._parts(form)[0]))
                    new += [Option(UNKNOWN, form, tag) for tag, count in enumerate(counts) if count]
        options = self.narrowed(finder.options(finder.dictionary.readings, new))
        if not any(character.isalnum() for each in options.words for character in each.form):
            raise InputError("the model has no word that is on the list and is not banned")
        return options

    def _narrowed(self, options: Options, needs_listing: bool = True) -> Options:
        words = [each for each in options.words if self.admits(each.form, needs_listing)]
        if self.is_open:  # "do" and "n't" may be listed only as parts of "don't"
            whole = self.listed - set(self.forms) if needs_listing else ()
            return replace(options, words=[each for each in words if self.folded(each.form) not in whole])
        return replace(options, words=[each for each in words if each.word not in self._changeable])

    @cached_property
    def _changeable(self) -> set[int]:
        """The words that may turn into one that is not allowed, as "a" does into "an" before a vowel."""
        tokenizer, found = self.tokenizer, set()
        allowed = [word for word, form in enumerate(tokenizer.forms) if word > UNKNOWN and self.admits(form)]
        for word in filter(tokenizer.alternates, allowed):
            others = {
                token.partition("\t")[0]
                for each in tokenizer.spelling.alternations[tokenizer.tokens[word]].values()
                for token in each
            }
            if missing := sorted(other for other in others if not self.admits(other)):
                found.add(word)
                logger.warning(
                    "%r is left out, since it can turn into %r, which is not allowed.",
                    tokenizer.forms[word],
                    missing[0],
                )
        return found

    def _parts(self, word: str) -> list[str]:
        return list(map(self.folded, self.finder.parts(word)))
