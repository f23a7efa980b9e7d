"""The base of the modules that Hugging Face's `evaluate` loads."""

from typing import Any

import datasets
import evaluate

from modeling_wordgraph.errors import InputError


class SentenceMetric(evaluate.Metric):
    """Every sample meets every reference, so references are not paired with rows, and are given to `compute`."""

    references_as = "test"  # the argument of `_compute` that `references=` stands for

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({"predictions": datasets.Value("string")})
        return evaluate.MetricInfo(description=type(self).__doc__, citation="", features=features)

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> Any:
        """`references` holds strings, or lists of them as for BLEU, which are pooled."""
        if references is not None:
            if self.references_as in options:
                raise InputError(f"give references= or {self.references_as}=, not both")
            groups = ([each] if isinstance(each, str) else each for each in references)
            options[self.references_as] = [text for group in groups for text in group]
        return super().compute(predictions=predictions, **options)

    def add_batch(self, *, predictions: Any = None, references: Any = None, **options: Any) -> None:
        """Stores several predictions for `compute`."""
        _refuse(references)
        super().add_batch(predictions=predictions, **options)

    def add(self, *, prediction: Any = None, reference: Any = None, **options: Any) -> None:
        """Stores one prediction for `compute`."""
        _refuse(reference)
        super().add(prediction=prediction, **options)


def _refuse(references: Any) -> None:
    if references is not None:
        raise InputError("every prediction meets all the references: give them once, to compute(references=...)")
