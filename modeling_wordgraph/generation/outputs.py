"""What the models return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.utils import ModelOutput

Columns = dict[str, list[str | None]]  # fields of a `Sentence`, with None for the cells that are the model's


@dataclass
class LikelihoodOutput(ModelOutput):
    loss: Tensor  # nats a sentence, averaged over the batch
    log_probability: Tensor | None = None  # [rows]: all of a sentence, its syntax and length included
    word_log_probabilities: Tensor | None = None  # [rows, words]: each word with its own syntax
    length_log_probability: Tensor | None = None  # [rows]: the length or the end, which belongs to no word


@dataclass
class GeneratedSentences(ModelOutput):
    """Tensors are [rows, words] in reading order, padded with 0. A model leaves out what it does not make."""

    sequences: Tensor = None  # type: ignore[assignment]
    tags: Tensor | None = None
    heads: Tensor | None = None  # counted from 1; 0 marks the root
    relations: Tensor | None = None
    scores: Tensor | None = None  # with `output_scores`: word log-probabilities, before temperature and filters
    analyses: Tensor | None = None  # each indexes `config.analyses`
    label_ids: Tensor | None = None  # [rows], if any request had a label; counted from 1, as `forward` takes them
    ids: list[str | int | None] | None = None  # the `id` of each row's request, if any had one
    keywords: list[tuple[str, ...]] | None = None  # likewise, with its lemmas and its root
    columns: list[Columns | None] | None = None  # what each row keeps of the tree given as `like`

    def lists(self) -> dict[str, list]:
        return {name: column if isinstance(column, list) else column.tolist() for name, column in self.items()}

    def rows(self, index: Tensor | Sequence[int]) -> GeneratedSentences:
        def chosen(column: Any) -> Any:
            return [column[row] for row in index] if isinstance(column, list) else column[index]

        return GeneratedSentences(**{name: chosen(column) for name, column in self.items()})

    @staticmethod
    def join(parts: Sequence[GeneratedSentences]) -> GeneratedSentences:
        """Stacks batches, padded to their longest sentence."""
        width = max(int(part.sequences.count_nonzero(-1).max()) for part in parts)

        def stacked(columns: list) -> Any:
            if isinstance(columns[0], list):
                return [value for column in columns for value in column]
            return torch.cat(
                [functional.pad(each, (0, width - each.shape[1])) if each.ndim > 1 else each for each in columns]
            )

        names = {name: None for part in parts for name in part}
        return GeneratedSentences(
            **{name: stacked([part.get(name, [None] * len(part.sequences)) for part in parts]) for name in names}
        )
