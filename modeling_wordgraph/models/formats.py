"""The versions of the saved format, and how an earlier one becomes the current one."""

import re

from torch import Tensor

FORMAT_VERSION = 2
# Format 1's names for parts of a model. No later format uses them, so weights of any format can be renamed.
RENAMED = {
    r"network\.promises": "network.valencies",
    r"head\.promise": "head.valency",
    r"network\.word_traits": "network.word_classes",
    r"seeds\.": "openings.",
}


def renamed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    for old, new in RENAMED.items():
        weights = {re.sub(old, new, name): tensor for name, tensor in weights.items()}
    return weights
