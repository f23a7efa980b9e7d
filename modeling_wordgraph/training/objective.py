"""What one stage of training minimises."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.text.tokenizer import UNKNOWN
from modeling_wordgraph.training.batches import Batch, Examples
from modeling_wordgraph.training.recipe import Section

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(kw_only=True)
class Data:
    train: Examples
    valid: Examples
    statistics: Statistics

    def within(self, longest: int) -> Data:
        """The sentences of at most `longest` words. If none is held out, training sentences stand in."""
        train, valid = self.train.within(longest), self.valid.within(longest)
        return Data(train=train, valid=valid if len(valid) else train, statistics=self.statistics)


class Objective(nn.Module):
    """Holds the model, and any network that only training needs.

    The loop takes one optimiser step on `forward`'s "loss". Adversaries therefore step together:
    each term of the loss must reach only the parameters of its own player.
    """

    class Options(Section, strict=True):
        """The `options` of a recipe's stage."""

    model_types: ClassVar[tuple[str, ...]] = ()  # those that it can train; empty for all
    checks: ClassVar[int] = 1  # the fewest validations in a stage
    keeps_start: ClassVar[bool] = False  # whether the weights that the stage starts from can be its result

    def __init__(self, model: SentenceModel, data: Data, **options: Any) -> None:
        super().__init__()
        self.model, self.data, self.options = model, data, self.Options(**options)

    def prepare(self, quiet: bool) -> None:
        """Any slow work that must precede the first batch. Every process has the same weights by then."""
        for examples in (self.data.train, self.data.valid):
            examples.prepare(self.model, quiet)

    def players(self) -> list[tuple[list[nn.Parameter], float]]:
        """The parameters to train, in groups, each with its multiple of the learning rate."""
        return [(list(self.parameters()), 1.0)]

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """The "loss" and any figures to log, as means over the batch. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def validate(self) -> dict[str, float]:
        batches = self.data.valid.batches(device=self.model.device)
        total = sum(self.model(**batch).log_probability.sum().item() for batch in batches)
        return {"valid_loss": -total / len(self.data.valid)}

    def rank(self, figures: dict[str, float]) -> float:
        """The weights whose validation ranks lowest are kept. Infinity rules them out."""
        return figures["valid_loss"]


class Likelihood(Objective):
    """Maximum likelihood. Hiding some of the words seen once teaches a model how likely unseen words are."""

    class Options(Objective.Options):
        rare_word_dropout: Share = 0.5

    options: Options
    rare: Tensor

    def __init__(self, model: SentenceModel, data: Data, **options: Any) -> None:
        super().__init__(model, data, **options)
        rare = torch.zeros(len(model.config.tag_sizes) * model.config.vocab_size, dtype=torch.bool)
        rare[data.statistics.entries] = data.statistics.entry_counts == 1
        self.register_buffer("rare", rare.view(-1, model.config.vocab_size), persistent=False)

    def inputs(self, batch: Batch, progress: float) -> Batch:
        words = batch["input_ids"]
        chosen = torch.rand_like(words, dtype=torch.float) < self.options.rare_word_dropout
        hidden = self.rare[batch["tags"], words] & chosen
        return batch | {"input_ids": words.masked_fill(hidden, UNKNOWN)}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        return {"loss": self.model(**self.inputs(batch, progress)).loss}


class ScheduledSampling(Likelihood):
    """Likelihood in which messages carry the model's own words more and more, as in the WordGraph paper."""

    class Options(Likelihood.Options):
        start: Share = 1.0  # of the words in messages, those that are the corpus's
        end: Share = 0.5

    model_types = ("wordgraph",)
    options: Options

    def __init__(self, model: SentenceModel, data: Data, **options: Any) -> None:
        super().__init__(model, data, **options)
        if model.config.propagation != "broadcast":
            raise InputError('scheduled sampling needs propagation = "broadcast"; the causal model trains in one pass')

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        gold_share = self.options.start + (self.options.end - self.options.start) * progress
        output = self.model(**self.inputs(batch, progress), teacher_forcing=gold_share)
        return {"loss": output.loss, "growth_loss": -output.log_probability.mean()}
