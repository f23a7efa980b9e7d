"""Classes that rare words share with common ones, so that "l'" goes with any vowel and "les" with any plural."""

import torch
from torch import Tensor

from modeling_wordgraph.syntax.sentence import EMPTY
from modeling_wordgraph.text.spelling import initial
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

WORD_CLASSES = 128  # of each kind


def word_classes(tokenizer: WordGraphTokenizer) -> Tensor:
    """[words, 2]: the class of each word's first letter, and that of its inflection."""
    inflections = {index: xpos + feats for index, _, _, xpos, feats, *_ in reversed(tokenizer.readings)}
    numbers: tuple[dict[str, int], ...] = ({}, {})  # in order of frequency; the rarest share the last class
    rows = []
    for index, form in enumerate(tokenizer.forms):
        inflection = inflections.get(index, "")
        keys = initial(form), form[-2:] if inflection == 2 * EMPTY else inflection
        rows.append([seen.setdefault(key, len(seen)) for seen, key in zip(numbers, keys, strict=True)])
    return torch.tensor(rows).clamp_max(WORD_CLASSES - 1)
