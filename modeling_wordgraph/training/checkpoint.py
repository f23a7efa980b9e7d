"""The state of an unfinished run, as one safetensors file that is replaced atomically."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from modeling_wordgraph.corpus.files import replacing
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import read_config, restore_model
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.formats import renamed
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.training.configuring import generation_config

FILE_NAME = "training-state.safetensors"
FORMAT_VERSION = 2

Weights = dict[str, Tensor]


@dataclass(kw_only=True)
class Run:
    """What a run is, and how far it has come."""

    recipe: dict[str, Any]
    seed: int
    corpus: dict[str, Any]  # its name, sizes and digest
    config: dict[str, Any]
    vocabulary: dict[str, Any]
    choices: dict[str, Any] | None = None  # see `Recipe.choices`; format 1 has neither them nor the parent
    parent: dict[str, Any] | None = None  # the name and digest of the model that a fine-tuning starts from
    stage: int = 0
    step: int = 0  # within the stage
    best_rank: float = float("inf")
    kept: dict[str, Any] = field(default_factory=dict)  # the validation of the best weights
    history: list[dict[str, Any]] = field(default_factory=list)
    sentences: int = 0
    seconds: float = 0.0
    scaler: dict[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class Checkpoint:
    run: Run
    best: Weights  # of the model
    objective: Weights = field(default_factory=dict)  # empty between stages
    optimizer: Weights = field(default_factory=dict)

    def restore(self) -> tuple[SentenceModel, WordGraphTokenizer]:
        """The model with the best weights so far, and its tokenizer."""
        config, tokenizer = read_config(self.run.config), WordGraphTokenizer(vocabulary=self.run.vocabulary)
        config.vocabulary_digest = tokenizer.digest
        config.learn_marks(tokenizer)
        model = restore_model(config, self.best)
        model.generation_config = generation_config(self.run.recipe["generation"])
        return model, tokenizer

    def save(self, folder: Path) -> None:
        parts = {"best": self.best, "objective": self.objective, "optimizer": self.optimizer}
        tensors = {
            f"{part}/{name}": tensor for part, weights in parts.items() for name, tensor in copied(weights).items()
        }
        metadata = {"format_version": str(FORMAT_VERSION), "run": json.dumps(vars(self.run))}
        try:
            with replacing(folder / FILE_NAME) as scratch:
                save_file(tensors, scratch, metadata)
        except SafetensorError as error:  # a full disk, for one
            raise OSError(f"{folder / FILE_NAME}: {error}") from None

    @staticmethod
    def load(path: Path) -> Checkpoint:
        """Takes the file, or the folder that holds it."""
        path = path / FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"{path}: there is no such checkpoint")
        parts: dict[str, Weights] = {"best": {}, "objective": {}, "optimizer": {}}
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata()
                if (version := int(metadata["format_version"])) > FORMAT_VERSION:
                    raise InputError(f"{path}: format version {version} is newer than this release; upgrade it")
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    part, _, name = key.partition("/")
                    parts[part][name] = file.get_tensor(key).clone()
            parts["best"] = renamed(parts["best"])
            parts["objective"] = _with_model_renamed(parts["objective"])
            return Checkpoint(run=Run(**json.loads(metadata["run"])), **parts)
        except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
            raise InputError(f"{path}: the checkpoint is damaged ({error})") from None


def copied(weights: Weights) -> Weights:
    return {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in weights.items()}


def _with_model_renamed(objective: Weights) -> Weights:
    model = {name.removeprefix("model."): tensor for name, tensor in objective.items() if name.startswith("model.")}
    rest = {name: tensor for name, tensor in objective.items() if not name.startswith("model.")}
    return rest | {f"model.{name}": tensor for name, tensor in renamed(model).items()}
