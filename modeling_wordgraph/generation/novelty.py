"""Keeps sentences new: unlike one another, and unlike a corpus."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.outputs import GeneratedSentences
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.identity import fingerprints
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

PATIENCE = 5000  # draws in a row without one new sentence
MIN_DRAWS = 250  # a round this large costs little more than a round of one


class Exhausted(InputError):
    """Too few new sentences exist."""


class Novelty:
    def __init__(self, tokenizer: WordGraphTokenizer | None, unique: bool, exclude: Iterable[Sentence | str]) -> None:
        self.tokenizer, self.unique = tokenizer, unique
        self.found = 0
        self.seen: set[int] = set()
        for known in exclude:
            if tokenizer is None:
                raise InputError("exclude needs the model's tokenizer: pass tokenizer=...")
            self.seen |= fingerprints(known)

    def admit(self, ids: list[int]) -> bool:
        keys = {hash(tuple(ids))} if self.tokenizer is None else fingerprints(self.tokenizer.sentence(ids))
        if not self.seen.isdisjoint(keys):
            return False
        if self.unique:
            self.seen |= keys
        self.found += 1
        return True

    def fill(
        self, specifications: Sequence[Any], draw: Callable[[list], GeneratedSentences]
    ) -> Iterator[GeneratedSentences]:
        """Yields one new sentence a specification. When they run out, it yields those it has and then raises."""
        pending, fruitless = set(range(len(specifications))), 0
        parts, filled = [], []
        while pending and fruitless < PATIENCE:
            slots = sorted(pending) * (-(-MIN_DRAWS // len(pending)) if fruitless else 1)
            drawn, kept = draw([specifications[slot] for slot in slots]), []
            for row, (slot, ids) in enumerate(zip(slots, drawn.sequences.tolist(), strict=True)):
                if slot in pending and self.admit([word for word in ids if word]):
                    pending.remove(slot)
                    filled.append(slot)
                    kept.append(row)
            fruitless = 0 if kept else fruitless + len(slots)
            if kept:
                parts.append(drawn.rows(kept))
        if parts:
            yield GeneratedSentences.join(parts).rows(sorted(range(len(filled)), key=filled.__getitem__))
        if pending:
            raise Exhausted(
                f"stopped after {self.found:,} new sentences: the next {fruitless:,} draws held none; "
                "ask for fewer, loosen the constraints or raise the temperature"
            )
