"""Who settles a node's decisions: the gold tree in training and scoring, and a draw in decoding.

A network states each decision once, as `policy.choose(name, logits, allowed)`, and goes on with the answer. So what is
trained, what is scored and what is sampled cannot drift apart.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from modeling_wordgraph.generation.settings import Settings
from modeling_wordgraph.nn.sampling import pick
from modeling_wordgraph.nn.word_head import WordHead
from modeling_wordgraph.nn.word_sets import Within


class Policy:
    """Each tensor has one row a node. A subclass provides `_settle` and `_settle_word`."""

    def __init__(self, word_head: WordHead, keeps_scores: bool = True) -> None:
        self.word_head, self.keeps_scores = word_head, keeps_scores
        self._terms: list[Tensor] = []

    def choose(
        self,
        name: str,
        logits: Tensor,
        allowed: Tensor | None = None,
        penalty: float = math.inf,
        possible: Tensor | None = None,
    ) -> Tensor:
        """A choice that is not `allowed` is never drawn, and in a score its logit loses `penalty`.

        One that is not even `possible` has no probability at all.
        """
        choices = self._settle(name, logits, allowed)
        if self.keeps_scores:
            logits = logits if possible is None else logits.where(possible, -torch.inf)
            self._terms.append(
                pick(logits if allowed is None else logits - torch.where(allowed, 0.0, penalty), choices)
            )
        return choices

    def choose_word(self, queries: Tensor, tags: Tensor, label_shift: Tensor | None = None, *within: Within) -> Tensor:
        """`label_shift` is what a label adds to the queries, which decoding may strengthen.

        `within` keeps each row to a set of words, and needs a `Lexicon`.
        """
        words, is_given = self._settle_word(queries, tags, label_shift, *within)
        if self.keeps_scores:
            scores = self.word_head.log_probability(
                queries if label_shift is None else queries + label_shift, words, tags, *within
            )
            self._terms.append(scores if is_given is None else scores * ~is_given)
        return words

    def open(self, context: Any) -> None:
        """Says where the causal network's new nodes stand."""

    def focus(self, states: Sequence[Any], actions: Sequence[int] = ()) -> None:
        """Says whose the next decisions are, where they are not simply those of all the rows still growing."""

    def focus_within(self, rows: Tensor) -> None:
        """Narrows the focus to these of its rows."""

    def take_scores(self) -> Tensor:
        """Each node's log-probability for the choices since the last call, before temperature and filters."""
        terms, self._terms = self._terms, []
        return torch.stack(terms).sum(0)

    def _settle(self, name: str, logits: Tensor, allowed: Tensor | None) -> Tensor:
        raise NotImplementedError

    def _settle_word(
        self, queries: Tensor, tags: Tensor, label_shift: Tensor | None, *within: Within
    ) -> tuple[Tensor, Tensor | None]:
        """The words, and which of them were given and so cost nothing."""
        raise NotImplementedError


class TeacherForcing(Policy):
    """Answers every decision from `gold`, by its name."""

    def __init__(self, word_head: WordHead, is_given: Tensor | None = None, **gold: Tensor) -> None:
        super().__init__(word_head)
        self.gold, self.is_given = gold, is_given

    def _settle(self, name: str, logits: Tensor, allowed: Tensor | None) -> Tensor:
        return self.gold[name]

    def _settle_word(
        self, queries: Tensor, tags: Tensor, label_shift: Tensor | None, *within: Within
    ) -> tuple[Tensor, Tensor | None]:
        return self.gold["word"], self.is_given


class Sampling(Policy):
    """Draws every decision, at the temperature and through the filters of `settings`."""

    constraints: Any = None

    def __init__(self, word_head: WordHead, settings: Settings) -> None:
        super().__init__(word_head, settings.output_scores)
        self.settings, self.draw_words = settings, word_head.sampler(settings.sampler)
        self.sharpness: Tensor | None = None  # [nodes, 1]: divides the temperature row by row

    def _settle(self, name: str, logits: Tensor, allowed: Tensor | None) -> Tensor:
        return self.settings.sampler(logits if allowed is None else logits.where(allowed, -torch.inf), self.sharpness)

    def _settle_word(
        self, queries: Tensor, tags: Tensor, label_shift: Tensor | None, *within: Within
    ) -> tuple[Tensor, Tensor | None]:
        if label_shift is not None:
            queries = queries.add(label_shift, alpha=self.settings.label_strength)
        return self.draw_words(queries, tags, self.sharpness, *within), None
