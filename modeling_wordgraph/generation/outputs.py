"""What the models return."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from transformers.utils import ModelOutput


@dataclass
class LikelihoodOutput(ModelOutput):
    loss: Tensor  # nats a sentence, averaged over the batch
    log_probability: Tensor | None = None  # [rows]: all of a sentence, its syntax and length included
    word_log_probabilities: Tensor | None = None  # [rows, words]: each word with its own syntax
    length_log_probability: Tensor | None = None  # [rows]: the length or the end, which belongs to no word


@dataclass
class GeneratedSentences(ModelOutput):
    """Each tensor is [rows, words] in reading order, padded with 0. A model leaves out what it does not make."""

    sequences: Tensor = None  # type: ignore[assignment]
    tags: Tensor | None = None
    heads: Tensor | None = None  # counted from 1; 0 marks the root
    relations: Tensor | None = None
    scores: Tensor | None = None  # with `output_scores`: word log-probabilities, before temperature and filters

    def rows(self, index: Tensor | Sequence[int]) -> "GeneratedSentences":
        return GeneratedSentences(**{name: tensor[index] for name, tensor in self.items()})

    @staticmethod
    def join(parts: Sequence["GeneratedSentences"]) -> "GeneratedSentences":
        """Stacks batches, padded to their longest sentence."""
        width = max(int(part.sequences.count_nonzero(-1).max()) for part in parts)
        return GeneratedSentences(
            **{
                name: torch.cat([functional.pad(part[name], (0, width - part[name].shape[1])) for part in parts])
                for name in parts[0]
            }
        )
