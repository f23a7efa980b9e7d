"""What a tree given as `like` asks of each word, apart from its tag and its relation.

Its XPOS and FEATS hold. If some of its forms are blank, it is a template, and its other words stay.
"""

from functools import cache, cached_property
from typing import NamedTuple

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.outputs import Columns
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.syntax.sentence import EMPTY, Sentence
from modeling_wordgraph.text.dictionary import Analysis
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

SYMBOLS = ("PUNCT", "SYM", "X", "NFP")  # under these tags, an underscore may be just that


def kept_places(tree: Sentence) -> set[int]:
    """Those of a template's words. A tree without a blank keeps none."""
    if EMPTY in tree.tokens:
        columns = zip(tree.tokens, tree.upos, tree.xpos, strict=True)
        if any(form == EMPTY and upos not in SYMBOLS and xpos not in SYMBOLS for form, upos, xpos in columns):
            return {place for place, form in enumerate(tree.tokens) if form != EMPTY}
    return set()


class Fit(NamedTuple):
    """The analyses that may fill a place."""

    analyses: tuple[Analysis, ...]
    ids: tuple[int, ...]  # if the model chooses analyses


class Fitter:
    """Finds what fits a place, and remembers it. A model that chooses no analyses has those of its dictionary."""

    def __init__(self, config: WordGraphConfig, tokenizer: WordGraphTokenizer | None) -> None:
        self.config, self.tokenizer, self.ids = config, tokenizer, config.analysis_ids
        self._fit = cache(self._find)

    @cached_property
    def _analyses(self) -> list[Analysis]:
        if self.ids or self.tokenizer is None:
            return list(self.ids)[1:]
        return self.tokenizer.dictionary.analyses

    @cached_property
    def _own_columns(self) -> list[str]:
        return [name for name in Analysis._fields if any(getattr(each, name) != EMPTY for each in self._analyses)]

    def columns(self, tree: Sentence) -> tuple[str, ...]:
        """Those that hold: all that both the tree and the model fill. None, if that is only the tag."""
        filled = tuple(name for name in self._own_columns if set(getattr(tree, name)) != {EMPTY})
        return filled if set(filled) - {self.config.tag_set} else ()

    def fits(self, tree: Sentence) -> list[Fit | None]:
        """For each word, or None if any analysis will do."""
        if not (columns := self.columns(tree)):
            return [None] * len(tree.tokens)
        return [self._fit(columns, cells) for cells in zip(*(getattr(tree, name) for name in columns), strict=True)]

    def _find(self, columns: tuple[str, ...], cells: tuple[str, ...]) -> Fit:
        """The analyses with exactly these cells, or else those that have their features among others."""
        wanted = Analysis(**dict(zip(columns, cells, strict=True)))
        tag_set = self.config.tag_set
        of_tag = [each for each in self._analyses if getattr(each, tag_set) == getattr(wanted, tag_set)]
        found = [each for each in of_tag if tuple(getattr(each, name) for name in columns) == cells]
        found = found or [each for each in of_tag if each.includes(wanted)]
        return Fit(tuple(found), tuple(self.ids[each] for each in found if self.ids))


def unfilled(tree: Sentence, fits: list[Fit | None]) -> set[int]:
    """The places that no word of the model fits. The tree's own word is the only one known to."""
    places = {place for place, fit in enumerate(fits) if fit is not None and not fit.analyses}
    for place in sorted(places):
        if tree.tokens[place] == EMPTY and tree.upos[place] not in SYMBOLS:
            cells = " ".join(cell for cell in (tree.upos[place], tree.xpos[place], tree.feats[place]) if cell != EMPTY)
            raise InputError(f"word {place + 1} is blank, but the model has no word that is {cells}")
    return places


def held_columns(tree: Sentence, columns: tuple[str, ...], fits: list[Fit | None], kept: set[int]) -> Columns | None:
    """The tree's own cells in the `columns` that hold, and all that it says of the words that it keeps."""
    held: Columns = {}
    for name in ("lemmas", *Analysis._fields) if kept else columns:
        holds = name in columns
        held[name] = [
            cell if (holds and fit) or (place in kept and cell != EMPTY) else None
            for place, (cell, fit) in enumerate(zip(getattr(tree, name), fits, strict=True))
        ]
    return held or None
