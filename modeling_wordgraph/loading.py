"""Loads a model by name with this package's own code, never with a repository's."""

import json
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, resolve_revision
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from transformers import PreTrainedConfig

from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.hub.cards import BUNDLED, CARD
from modeling_wordgraph.hub.failures import hub_failures
from modeling_wordgraph.hub.remote_code import is_code_file
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.models.registry import MODELS
from modeling_wordgraph.nn.devices import usable_device
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

DEFAULT_MODEL = "wordgraph-imdb"
RESULTS = "train_results.json"
REPO_ID = r"\w[\w.-]*/\w[\w.-]*"


def bundled_names() -> list[str]:
    return sorted(config.parent.name for config in BUNDLED.glob("*/config.json"))


def is_model_file(name: str) -> bool:
    """Whether saving a model can write a file of this name."""
    data = ("model.safetensors", "config.json", "generation_config.json", "tokenizer_config.json", "vocabulary.json")
    return name in (*data, RESULTS, CARD) or is_code_file(name)


def checkpoint_path(name: str | Path = DEFAULT_MODEL) -> str:
    """The folder of a bundled model. A folder of the user's, or a Hub id, comes back as it is."""
    return str(BUNDLED / name if _is_bundled(name) else name)


def _is_bundled(name: str | Path) -> bool:
    return name in bundled_names() and not Path(name, "config.json").exists()


def load(name: str | Path = DEFAULT_MODEL, device: str = "cpu") -> tuple[SentenceModel, WordGraphTokenizer]:
    """Takes a bundled name, a folder or a Hub id.

    It reads four files, as data. `from_pretrained` would also obey keys of a configuration that name
    pickles or kernels to fetch, and would make up any weights that are missing.
    """
    model, tokenizer = Source(name).load()
    return model.to(usable_device(device)), tokenizer


class Source:
    """Where a model's files are: in a folder, or in one commit on the Hub."""

    def __init__(self, name: str | Path) -> None:
        self.name, folder = name, Path(checkpoint_path(name))
        self.on_hub = not folder.exists()
        self.location = str(name if self.on_hub else folder.resolve())
        if self.on_hub:
            unknown = f"not a folder, a bundled model ({', '.join(bundled_names())}) or a Hub model within reach"
            with located(name), hub_failures(not_found=unknown):
                if not re.fullmatch(REPO_ID, self.location):
                    raise InputError(unknown)
                self.commit = resolve_revision(self.location)

    def file(self, name: str) -> Path | None:
        if not self.on_hub:
            return path if (path := Path(self.location, name)).is_file() else None
        with hub_failures():
            try:
                return Path(hf_hub_download(self.location, name, revision=self.commit))
            except RemoteEntryNotFoundError:
                return None

    def config(self) -> SentenceConfig:
        with located(self.name):
            return self._read("config.json", lambda file: read_config(_json(file)))

    def load(self) -> tuple[SentenceModel, WordGraphTokenizer]:
        config = self.config()
        with located(self.name):
            model = self._read("model.safetensors", lambda file: restore_model(config, load_file(file)))
            model.generation_config = self._read(
                "generation_config.json", lambda file: model.generation_config_class(**_json(file))
            )
            tokenizer = self._read("vocabulary.json", lambda file: WordGraphTokenizer(vocabulary=_json(file)))
            model.check_tokenizer(tokenizer)
        if config.paired_marks is None:
            config.learn_marks(tokenizer)
        model.name_or_path = config.name_or_path = tokenizer.name_or_path = self.location
        return model, tokenizer

    def _read(self, name: str, parse: Callable[[Path], Any]) -> Any:
        if (file := self.file(name)) is None:
            raise InputError(f"this is not a whole model: it has no {name}")
        try:
            return parse(file)
        except InputError:
            raise
        except (SafetensorError, RuntimeError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{name} is damaged, or does not fit the other files: {' '.join(str(error).split())[:200]}"
            ) from None


def read_config(settings: dict[str, Any]) -> SentenceConfig:
    """Takes a stored configuration, and ignores any key that is not one of the model's own fields."""
    if (model_class := MODELS.get(settings.get("model_type", ""))) is None:
        raise InputError(f"the model's type is {settings.get('model_type')!r}, not one of {', '.join(MODELS)}")
    own = {field.name for field in fields(model_class.config_class)}
    own -= {field.name for field in fields(PreTrainedConfig)}
    return model_class.config_class(**{key: settings[key] for key in own & settings.keys()})


def restore_model(config: SentenceConfig, weights: dict[str, Tensor]) -> SentenceModel:
    return MODELS[config.model_type].from_weights(config, weights)


def _json(file: Path) -> Any:
    return json.loads(file.read_bytes())
