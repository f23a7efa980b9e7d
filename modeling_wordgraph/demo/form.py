"""What a visitor asks for, as the options of `generate` and as the command that does the same."""

import re
import secrets
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from modeling_wordgraph.errors import InputError

# One visitor's request holds up the next one's, so the page takes less than the command does.
LIMITS = {"count": (1, 20), "best_of": (1, 16), "min_length": (1, 60), "max_length": (1, 60), "seed": (0, 2**53)}
MAX_CHARACTERS = 1000
COMMA = re.compile(r"(?<!\d),|,(?!\d{3}(?!\d))|[\u060c\u3001\uff0c]")  # but not that of "1,000"
FLAGS = {"keywords": "--keyword", "lemmas": "--lemma", "num_return_sequences": "-n"}
LABELS = {
    "keywords": "Keywords",
    "lemmas": "Lemmas",
    "pattern": "Pattern",
    "context": "Context",
    "label": "Label",
    "min_length": "Fewest words",
    "max_length": "Most words",
    "count": "Sentences",
    "best_of": "Best of",
    "temperature": "Temperature",
    "seed": "Seed",
}
CONSTRAINTS = ("keywords", "lemmas", "pattern", "context", "label")  # the fields that only some models have


@dataclass(frozen=True, kw_only=True)
class Form:
    model: str
    seed: int
    options: dict[str, Any]

    @staticmethod
    def read(model: str, constraints: Collection[str], fields: dict[str, Any]) -> Form:
        """Takes the `LABELS` as typed. Those that the model lacks are hidden, and count for nothing."""
        options = {
            name: _checked(name, value)
            for name, value in fields.items()
            if name in constraints or name not in CONSTRAINTS
        }
        options = {name: value for name, value in options.items() if value not in (None, "", [])}
        if options.get("best_of") == 1:
            del options["best_of"]
        seed, count = options.pop("seed", secrets.randbelow(10**6)), options.pop("count", 1)
        return Form(model=model, seed=seed, options={"num_return_sequences": count} | options)

    @property
    def command(self) -> str:
        words = ["wordgraph", "generate", self.model]
        for name, values in (self.options | {"seed": self.seed}).items():
            for value in values if isinstance(values, list) else [values]:
                words += FLAGS.get(name, f"--{name.replace('_', '-')}"), str(value)
        return shlex.join(words)


def _checked(name: str, value: Any) -> Any:
    if value in (None, ""):
        return None
    if name in LIMITS:
        least, most = LIMITS[name]
        if not re.fullmatch(r"\s*\d{1,16}\s*", str(value)) or not least <= int(value) <= most:
            raise InputError(f"{LABELS[name]} must be a whole number from {least} to {most:,}")
        return int(value)
    if isinstance(value, str) and len(value) > MAX_CHARACTERS:
        raise InputError(f"{LABELS[name]} takes at most {MAX_CHARACTERS:,} characters")
    if name in ("keywords", "lemmas"):
        return [part.strip() for part in _split(value) if part.strip()]
    return value.strip() if name in ("pattern", "context") else value


def _split(text: str) -> list[str]:
    """A comma between features, as in `run/VERB[Tense=Past,Number=Sing]`, parts nothing."""
    return COMMA.split(re.sub(r"\[[^\[\]]*=[^\[\]]*\]", lambda match: re.sub(r",(?=\s*\w+=)", "|", match[0]), text))
