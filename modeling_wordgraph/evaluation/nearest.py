"""How close each sample comes to the nearest sentence of a corpus."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Hamming, Levenshtein
from rapidfuzz.process import cdist

from modeling_wordgraph.corpus.documents import possible_sentences
from modeling_wordgraph.evaluation.ngrams import Tokens
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.identity import fingerprints

CELLS = 50_000_000  # distances held at once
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
    distances = _nearest(samples, corpus, Levenshtein.distance)
    per_word = distances / np.maximum([len(sample) for sample in samples], 1)
    return {"edit_distance": float(distances.mean()), "edit_distance_per_word": float(per_word.mean())}


def binary_match(samples: Sequence[Tokens], corpus: Sequence[Tokens], length: int) -> float:
    """GrammarGAN's score: at how many of `length` places, zero padding included, the closest sequence agrees.

    As in its paper, the corpus is its sequences of at most `length` tags. Longer samples are cut.
    """

    def padded(sequence: Tokens) -> Tokens:
        return [*sequence[:length], *[None] * (length - len(sequence))]

    within = [padded(sequence) for sequence in corpus if len(sequence) <= length]
    return length - float(_nearest(list(map(padded, samples)), within or [padded([])], Hamming.distance).mean())


def _nearest(samples: Sequence[Tokens], corpus: Sequence[Tokens], distance: Any) -> np.ndarray:
    # With a character for each word, RapidFuzz compares many sentences in one instruction.
    letters: dict[Hashable, str] = {}
    for sample in samples:
        for token in sample:
            code = len(letters) + 1
            letters.setdefault(token, chr(code + 0x800 * (code >= SURROGATES)))
    queries = ["".join(letters[token] for token in sample) for sample in samples]
    choices = list({"".join(letters.get(token, "\0") for token in sentence) for sentence in corpus})
    size = max(1, CELLS // len(choices))
    blocks = (
        cdist(queries[start : start + size], choices, scorer=distance, dtype=np.int32, workers=-1)
        for start in range(0, len(queries), size)
    )
    return np.concatenate([block.min(1) for block in blocks])
