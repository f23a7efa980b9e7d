"""How close each sample comes to the nearest sentence of a corpus."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import extractOne

from modeling_wordgraph.corpus.documents import possible_sentences
from modeling_wordgraph.evaluation.ngrams import Tokens
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.identity import fingerprints

COMMON = 0.02  # the share of sentences that a common word is in
SURROGATES = 0xD800


def copy_rate(samples: Sequence[Sentence | str | Tokens], corpus: Iterable[Sentence | str | Tokens]) -> float:
    """The share of samples that are sentences of the corpus, in which a string can hold several."""
    known = {key for each in corpus for part in _sentences_in(each) for key in fingerprints(part)}
    return sum(not known.isdisjoint(fingerprints(_whole(sample))) for sample in samples) / len(samples)


def _sentences_in(text: Sentence | str | Tokens) -> Iterable[Sentence | str]:
    return [text, *possible_sentences(text)] if isinstance(text, str) else [_whole(text)]


def _whole(sentence: Sentence | str | Tokens) -> Sentence | str:
    return sentence if isinstance(sentence, Sentence | str) else " ".join(map(str, sentence))


def edit_distance(samples: Sequence[Tokens], corpus: Sequence[Tokens]) -> dict[str, float]:
    """The fewest words to insert, delete or replace: as a mean over samples, and as a mean share of their length."""
    queries, choices = _spelled(samples, corpus)
    distances = np.array(list(map(_Neighbours(choices).distance, queries)))
    per_word = distances / np.maximum([len(sample) for sample in samples], 1)
    return {"edit_distance": float(distances.mean()), "edit_distance_per_word": float(per_word.mean())}


def binary_match(samples: Sequence[Tokens], corpus: Sequence[Tokens], length: int) -> float:
    """GrammarGAN's score: at how many of `length` places, zero padding included, the closest sequence agrees.

    As in its paper, the corpus is its sequences of at most `length` tags. Longer samples are cut.
    """
    within = [sequence for sequence in corpus if len(sequence) <= length] or [[]]
    spelled = _spelled([sample[:length] for sample in samples], within)
    queries, choices = (np.array(side, f"U{length}").view(np.uint32).reshape(-1, length) for side in spelled)
    letter, count = np.min_scalar_type(max(int(queries.max()), 1)), np.min_scalar_type(length)
    places = np.ascontiguousarray(choices.T, letter)
    return fmean((places == query[:, None]).view(np.uint8).sum(0, count).max() for query in queries.astype(letter))


def _spelled(samples: Sequence[Tokens], corpus: Sequence[Tokens]) -> tuple[list[str], list[str]]:
    """Both with a character for each word, and the corpus without repeats. Words that no sample has are all alike."""
    codes = enumerate(dict.fromkeys(chain.from_iterable(samples)), 2)
    letters = defaultdict(lambda: "\1", {token: chr(code + 0x800 * (code >= SURROGATES)) for code, token in codes})
    queries, choices = (["".join(map(letters.__getitem__, each)) for each in side] for side in (samples, corpus))
    return queries, list(set(choices))


class _Neighbours:
    """A distance is at least the longer length less the words in common. That rules out nearly every sentence."""

    def __init__(self, sentences: list[str]) -> None:
        self.sentences, self.lengths = np.array(sentences, object), np.array(list(map(len, sentences)), np.int32)
        rows = defaultdict(list)
        for row, sentence in enumerate(sentences):
            for word in set(sentence):
                rows[word].append(row)
        # For a common word, subtracting a whole column is faster than picking out its rows.
        self.holders: dict[str, tuple[Any, Any]] = {
            word: (slice(None), np.bincount(own, minlength=len(sentences)).astype(self.lengths.dtype))
            if len(own) > COMMON * len(sentences)
            else (np.array(own), 1)
            for word, own in rows.items()
        }

    def distance(self, query: str) -> int:
        bounds = np.maximum(self.lengths, len(query))
        for rows, has in filter(None, map(self.holders.get, query)):
            bounds[rows] -= has
        bound, best = int(bounds.min()), len(query) + int(self.lengths.min())
        while bound < best:
            candidates = self.sentences[bounds == bound].tolist()
            if found := extractOne(query, candidates, scorer=Levenshtein.distance, score_cutoff=best - 1):
                best = int(found[1])
            bound += 1
        return best
