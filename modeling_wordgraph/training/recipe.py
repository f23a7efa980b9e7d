"""Recipes: which model to build, and the stages that train it."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from modeling_wordgraph.corpus.files import read_lines
from modeling_wordgraph.errors import InputError

BUILT_IN = files("modeling_wordgraph.configuration")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Stage(Section):
    objective: str = "likelihood"
    options: dict[str, Any] = {}  # the objective's own
    epochs: int = Field(10, gt=0)
    min_steps: int = Field(0, ge=0)  # a small corpus gets more epochs, up to `MAX_EPOCHS`
    max_steps: int | None = Field(None, gt=0)
    batch_size: int = Field(64, gt=0)  # over all processes
    accumulation: int = Field(1, gt=0)  # passes that each process divides its share of a batch into
    learning_rate: float = Field(0.004, gt=0)
    final_learning_rate: float = Field(0.0, ge=0)
    embedding_rate: float = Field(1.0, gt=0)  # the multiple of the learning rate for embeddings
    warmup: float = Field(0.05, ge=0, lt=1)  # share of the steps over which the rate rises
    hold: float = Field(0.0, ge=0, lt=1)  # share of the steps before it starts to fall
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = Field(0.0, ge=0)
    max_grad_norm: float | None = Field(None, gt=0)

    def steps(self, steps_per_epoch: int) -> int:
        epochs = max(self.epochs, min(-(-self.min_steps // steps_per_epoch), MAX_EPOCHS))
        return min(epochs * steps_per_epoch, self.max_steps or epochs * steps_per_epoch)

    def rate(self, step: int, steps: int) -> float:
        """Rises, holds, and falls in a straight line to the final rate."""
        rising = (step + 1) / max(self.warmup * steps, 1)
        falling = min((steps - step) / ((1 - max(self.warmup, self.hold)) * steps), 1)
        return min(rising, 1) * (self.final_learning_rate + (self.learning_rate - self.final_learning_rate) * falling)


MAX_EPOCHS = 60


class Card(Section):
    language: str | None = None
    license: str | None = None
    data: str | None = None  # Markdown: the corpus, its credit and its quirks


class Recipe(Section):
    model_type: str
    max_words: int = Field(50_000, gt=0)  # in the vocabulary
    model: dict[str, Any] = {}  # fields of the model's configuration
    generation: dict[str, Any] = {}  # the saved defaults of `generate`
    stages: list[Stage] = Field(min_length=1)
    card: Card = Card()

    def with_limits(self, **limits: int | None) -> "Recipe":
        """Overrides fields of every stage. A number of epochs that a user gives is not stretched."""
        given = {name: value for name, value in limits.items() if value is not None}
        stages = [stage.model_dump() | given | ({"min_steps": 0} if "epochs" in given else {}) for stage in self.stages]
        return _validated(self.model_dump() | {"stages": stages}, "the options")


def recipe_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in BUILT_IN.iterdir() if file.name.endswith(".toml"))


def load_recipe(name: str | Path) -> Recipe:
    """Takes a built-in name or a TOML file. `base = "name"` in a file starts from a built-in recipe."""
    return _validated(_read(str(name)), name)


def _read(name: str) -> dict[str, Any]:
    path = Path(str(BUILT_IN / f"{name}.toml") if name in recipe_names() else name)
    if not path.is_file():
        raise InputError(f"{name}: no such recipe file; the built-in recipes are {', '.join(recipe_names())}")
    try:
        content = tomllib.loads("".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name}: {error}") from None
    if (base := content.pop("base", None)) is None:
        return content
    if base not in recipe_names():
        raise InputError(f"{name}: base must be one of {', '.join(recipe_names())}")
    return _merged(_read(base), content)


def _merged(base: Any, changes: Any) -> Any:
    """Tables merge by key, and stages by position."""
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    if isinstance(base, list) and isinstance(changes, list) and all(isinstance(item, dict) for item in base):
        return [*map(_merged, base, changes), *base[len(changes) :], *changes[len(base) :]]
    return changes


def _validated(content: dict[str, Any], source: object) -> Recipe:
    try:
        return Recipe(**content)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        cause = "no such key" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise InputError(f"{source}: {'.'.join(map(str, fault['loc']))}: {cause}") from None
