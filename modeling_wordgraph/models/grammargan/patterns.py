"""Requests as GrammarGAN reads them: a range of lengths, and what each place may hold."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.pattern import Description, parse_pattern
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.generation.word_options import Options, WordFinder
from modeling_wordgraph.models.grammargan.configuration import GrammarGANConfig
from modeling_wordgraph.nn.lexicon import TagCounts
from modeling_wordgraph.nn.word_sets import Within, WordLists
from modeling_wordgraph.text.dictionary import Reading
from modeling_wordgraph.text.spelling import first_word
from modeling_wordgraph.text.tokenizer import PAD, UNKNOWN, WordGraphTokenizer


@dataclass(kw_only=True)
class Place:
    tags: list[int]
    options: Options | None = None
    word: int = PAD  # a literal, as the writer reads it
    written: int = PAD  # and as the tokenizer spells it


@dataclass(kw_only=True)
class Pattern:
    shortest: int
    longest: int
    places: list[Place] = field(default_factory=list)  # none, if the GAN is free


class Grid:
    """The places of a batch, as tables of [rows, width]."""

    def __init__(self, patterns: list[Pattern], width: int, lexicon: TagCounts) -> None:
        distinct = {id(each): each for each in patterns}
        numbers, free = (
            {key: number for number, key in enumerate(distinct)},
            Place(tags=[*range(len(lexicon.tag_sizes))]),
        )
        places = [place for each in distinct.values() for place in (each.places + [free] * width)[:width]]
        sets = list(dict.fromkeys([None, *(place.options for place in places)]))

        def table(cells: list) -> Tensor:
            rows = torch.tensor(cells, device=lexicon.entries.device).unflatten(0, (-1, width))
            return rows[[numbers[id(each)] for each in patterns]]

        self.tags = table([[tag in place.tags for tag in free.tags] for place in places])  # with a mask in each cell
        self.words, self.written = table([place.word for place in places]), table([place.written for place in places])
        self.sets = table([sets.index(place.options) for place in places])
        masks = torch.stack([each.mask if each else torch.ones(lexicon.vocab_size, dtype=torch.bool) for each in sets])
        self.lists = [Within(WordLists(masks.to(self.sets.device), lexicon.entries), self.sets)] if sets[1:] else []

    def given(self, openings: Tensor) -> Tensor:
        """The literals, after each row's opening from the corpus if its pattern leaves those words free."""
        is_free = (self.words + self.sets)[:, : openings.shape[1]].sum(1, keepdim=True) == 0
        return self.words + functional.pad(openings * is_free, (0, self.words.shape[1] - openings.shape[1]))


class PatternReader:
    def __init__(
        self, config: GrammarGANConfig, lexicon: TagCounts, limit: int, tokenizer: WordGraphTokenizer | None
    ) -> None:
        self.config, self.lexicon, self.limit, self.tokenizer = config, lexicon, limit, tokenizer

    def __call__(self, request: Request) -> Pattern:
        names = self.config.tag_names
        if unknown := [tag for tag in request.tags if tag not in names]:
            raise InputError(f"unknown tag {unknown[0]!r}; the tags are {' '.join(names)}")
        if request.tags and request.pattern:
            raise InputError("give tags or a pattern, not both")
        places = (
            self._places(request.pattern)
            if request.pattern
            else [Place(tags=[names.index(tag)]) for tag in request.tags]
        )
        if places:
            shortest, longest = request.exact_length(len(places))
            return Pattern(shortest=shortest, longest=longest, places=places)
        shortest, longest = request.lengths()
        if shortest > self.limit:
            raise InputError(f"the model invents at most {self.limit} tags, but min_length is {shortest}")
        return Pattern(shortest=shortest, longest=min(longest, self.limit))

    @cached_property
    def finder(self) -> WordFinder:
        if self.tokenizer is None:
            raise InputError("a pattern needs the model's tokenizer: pass tokenizer=...")
        return WordFinder(self.config, self.lexicon, self.tokenizer)

    def _places(self, pattern: str) -> list[Place]:
        finder, places = self.finder, list[Place]()
        items = finder.checked(parse_pattern(pattern, finder.tag_names))
        first = first_word([item.form or "x" for item in items])
        for number, item in enumerate(items):
            if item.form:
                places += self._literals(item, number == first)
                continue
            options = finder.options(self._usual_readings(item)) if item != Description() else None
            if places and (word := places[-1].word) > UNKNOWN and finder.tokenizer.alternates(word):
                options = (options or finder.options(finder.dictionary.readings)).unless_all(finder.changing(word))
            places.append(Place(tags=options.tags if options else list(finder.tag_ids.values()), options=options))
        return places

    def _usual_readings(self, item: Description) -> list[Reading]:
        """The model chooses no features, so a word counts with those that it most often has under a tag."""
        dictionary = self.finder.dictionary
        readings = [each for analysis in self.finder.analyses(item) for each in dictionary.of_analysis(analysis)]
        usual = [each for each in readings if each is dictionary.of_word(each.word, dictionary.tag(each.analysis))[0]]
        return usual or readings

    def _literals(self, item: Description, is_first: bool) -> list[Place]:
        finder, tokenizer, places = self.finder, self.finder.tokenizer, list[Place]()
        for form in finder.parts(finder.mid_sentence(item.form) if is_first else item.form):
            word = tokenizer.word_id(form)
            word = word if word < self.config.vocab_size else UNKNOWN
            tags = [tag for tag, count in enumerate(finder.tag_counts(word)) if count]
            if not places and (item.tag or item.features):
                asked = finder.of_analyses(finder.analyses(item)).tags
                tags = [tag for tag in tags if tag in asked] or asked
            places.append(Place(tags=tags, word=word, written=tokenizer.verbatim_id(form)))
        for place in places if len(places) > 1 else ():  # they contract again
            place.written = place.word if place.word != UNKNOWN else place.written
        return places
