"""Reads a `GenerationConfig`, and refuses by name what these models cannot honour."""

import math
from dataclasses import dataclass, replace
from typing import Any

from transformers import GenerationConfig

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.syntax.sentence import MAX_WORDS

DEFAULTS: dict[str, Any] = {
    "do_sample": True,
    "temperature": 1.0,
    "keyword_cooling": 0.0,
    "label_strength": 1.0,
    "top_k": 0,
    "top_p": 1.0,
    "min_p": 0.0,
    "num_return_sequences": 1,
    "min_length": None,
    "max_length": None,
    "return_dict_in_generate": False,
    "output_scores": False,
    "final_round": None,
    "best_of": 1,
    "max_strain": 0.0,
    "default_label": None,
    "default_min_length": 1,
    "default_max_length": MAX_WORDS,
}
ROOM_FOR_A_RELATION = 2  # words, beyond `default_max_length`; a keyword gets its own
ALIASES = {"min_new_tokens": "min_length", "max_new_tokens": "max_length"}  # there is no prompt
IGNORED = {"_from_model_config", "transformers_version", "use_cache"}
# Values at which an option of transformers does nothing. For the others that is 0, as it is for `pad_token_id`.
NEUTRAL = {"num_beams": 1, "num_beam_groups": 1, "repetition_penalty": 1, "length_penalty": 1, "typical_p": 1}
RANGES = {
    "temperature": (0, math.inf),
    "keyword_cooling": (0, 0.5),
    "label_strength": (0, 100),
    "top_k": (0, math.inf),
    "top_p": (0, 1),
    "min_p": (0, 1),
    "num_return_sequences": (1, math.inf),
    "best_of": (1, 1024),
    "max_strain": (0, math.inf),
    "default_min_length": (1, MAX_WORDS),
    "default_max_length": (1, MAX_WORDS),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    sampler: Sampler
    keyword_cooling: float
    label_strength: float
    count: int
    min_length: Any  # one for all rows, or one for each
    max_length: Any
    return_dict: bool
    output_scores: bool
    final_round: bool | None  # None leaves it to the model's configuration
    best_of: int
    max_strain: float
    default_label: str | None
    default_min_length: int
    default_max_length: int

    def completed(self, request: Request) -> Request:
        """A request with the model's own label and lengths, where it says nothing of them."""
        if self.default_label is not None and request.label is None:
            request = replace(request, label=self.default_label)
        if (
            request.min_length is not None
            or request.max_length
            or request.constraints & {"expand", "like", "tags", "pattern"}
        ):
            return request
        if self.default_max_length < MAX_WORDS:
            given = len(" ".join([*request.keywords, *request.lemmas]).split()) + ROOM_FOR_A_RELATION * len(
                request.relations
            )
            request = replace(request, max_length=self.default_max_length + given)
        return replace(request, min_length=self.default_min_length) if self.default_min_length > 1 else request


def read_settings(*configs: GenerationConfig | None, **options: Any) -> Settings:
    """Later configs override earlier ones, and `options` override them all."""
    values = dict(DEFAULTS)
    for layer in [*(vars(config) for config in configs if config is not None), options]:
        for name, value in layer.items():
            if value is None or name in IGNORED or name.startswith("_"):
                continue
            if name in DEFAULTS or name in ALIASES:
                values[ALIASES.get(name, name)] = value
            elif (
                name in ("bos_token_id", "eos_token_id")
                or not hasattr(GenerationConfig(), name)
                or value != NEUTRAL.get(name, 0)
            ):
                raise InputError(f"generate() does not support `{name}`")
    for name, (low, high) in RANGES.items():
        whole = isinstance(DEFAULTS[name], int)
        if not isinstance(values[name], int if whole else int | float) or not low <= values[name] <= high:
            bounds = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
            raise InputError(f"{name} must be a {'whole ' * whole}number {bounds}, not {values[name]!r}")

    temperature = min(values["temperature"], 1e6) if values["do_sample"] else 0.0
    return Settings(
        sampler=Sampler(temperature=temperature, top_k=values["top_k"], top_p=values["top_p"], min_p=values["min_p"]),
        keyword_cooling=values["keyword_cooling"],
        label_strength=values["label_strength"],
        count=values["num_return_sequences"],
        min_length=values["min_length"],
        max_length=values["max_length"],
        return_dict=values["return_dict_in_generate"],
        output_scores=values["output_scores"],
        final_round=values["final_round"],
        best_of=values["best_of"],
        max_strain=values["max_strain"],
        default_label=values["default_label"],
        default_min_length=values["default_min_length"],
        default_max_length=values["default_max_length"],
    )
