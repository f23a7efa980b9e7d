"""Recipes: which model to build, and the stages that train it."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from modeling_wordgraph.corpus.files import read_lines
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.syntax.sentence import MAX_WORDS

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
    max_length: int = Field(MAX_WORDS, gt=0, le=MAX_WORDS)  # longer sentences are left out
    keep_identifiers: bool = False  # whether addresses, phone numbers and the like may enter the vocabulary
    model: dict[str, Any] = {}  # fields of the model's configuration
    generation: dict[str, Any] = {}  # the saved defaults of `generate`
    stages: list[Stage] = Field(min_length=1)
    card: Card = Card()

    # What the user did not choose. A later release may change it, and a resumed run must not mind.
    _base: str | None = None
    _defaults: dict[str, Any] = {}

    def with_limits(self, **limits: int | None) -> Recipe:
        """Overrides fields of every stage. A number of epochs that a user gives is not stretched."""
        given = {name: value for name, value in limits.items() if value is not None}
        changes = [given | ({"min_steps": 0} if "epochs" in given else {})] * len(self.stages)
        with located("the options"):
            recipe = validated(Recipe, _merged(self.model_dump(), {"stages": changes}))
        return recipe._derived(self._base, self._defaults, {"stages": changes})

    def distance(self, sentences: int) -> float:
        """About how far a run on so many sentences can move a weight, since a step of Adam moves it by the rate."""
        return sum(stage.learning_rate * stage.steps(-(-sentences // stage.batch_size)) for stage in self.stages)

    def settings(self) -> dict[str, Any]:
        """Every value by its dotted key, such as `stages.0.epochs`, and the number of stages."""
        return _flat(self.model_dump(mode="json")) | {"stages": len(self.stages)}

    def choices(self) -> dict[str, Any]:
        """What the user chose: a built-in recipe, and the keys that a file, a flag or a program set on top of it."""
        settings = self.settings()
        keys = (key for key in self._defaults | settings if settings.get(key) != self._defaults.get(key, ...))
        return {"base": self._base, "keys": sorted(keys)}

    def _derived(self, base: str | None, defaults: dict[str, Any], chosen: dict[str, Any]) -> Recipe:
        self._base, self._defaults = base, {key: defaults[key] for key in defaults.keys() - _flat(chosen).keys()}
        return self


def recipe_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in BUILT_IN.iterdir() if file.name.endswith(".toml"))


def load_recipe(name: str | Path) -> Recipe:
    """Takes a built-in name or a TOML file. `base = "name"` in a file starts from a built-in recipe."""
    own = {"base": str(name)} if str(name) in recipe_names() else _read(str(name))
    with located(name):
        recipe = validated(Recipe, _on_its_base(own))
    return recipe._derived(own.get("base"), recipe.settings(), own)


def _read(name: str) -> dict[str, Any]:
    path = Path(str(BUILT_IN / f"{name}.toml") if name in recipe_names() else name)
    if not path.is_file():
        raise InputError(f"{name}: no such recipe file; the built-in recipes are {', '.join(recipe_names())}")
    try:
        return tomllib.loads("".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name}: {error}") from None


def _on_its_base(content: dict[str, Any]) -> dict[str, Any]:
    if "base" not in content:
        return content
    if content["base"] not in recipe_names():
        raise InputError(f"base must be one of {', '.join(recipe_names())}")
    return _merged(_on_its_base(_read(content["base"])), {key: content[key] for key in content if key != "base"})


def _merged(base: Any, changes: Any) -> Any:
    """Tables merge by key, and stages by position."""
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    if _is_stages(base) and isinstance(changes, list):
        return [*map(_merged, base, changes, strict=False), *base[len(changes) :], *changes[len(base) :]]
    return changes


def _flat(content: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in content.items():
        table = dict(enumerate(value)) if _is_stages(value) else value
        flat |= _flat(table, f"{prefix}{key}.") if isinstance(table, dict) else {f"{prefix}{key}": value}
    return flat


def _is_stages(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def validated[AnySection: Section](section: type[AnySection], content: dict[str, Any], *place: object) -> AnySection:
    """Names the first fault by its dotted key, which starts with `place`."""
    try:
        return section(**content)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        cause = fault["msg"]
        if fault["type"] == "extra_forbidden":
            keys = f"; the keys are {', '.join(section.model_fields) or 'none'}" if len(fault["loc"]) == 1 else ""
            cause = f"no such key{keys}"
        raise InputError(f"{'.'.join(map(str, (*place, *fault['loc'])))}: {cause}") from None
