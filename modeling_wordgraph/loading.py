"""Loads a model by name with this package's own code, never with a repository's."""

import json
import re
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import GenerationConfig, PreTrainedConfig

from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.hub.remote_code import is_code_file
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.models.registry import MODELS
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

BUNDLED = Path(__file__).parent / "checkpoints"
DEFAULT_MODEL = "wordgraph-imdb"
RESULTS = "train_results.json"
REPO_ID = r"\w[\w.-]*/\w[\w.-]*"


def bundled_names() -> list[str]:
    return sorted(config.parent.name for config in BUNDLED.glob("*/config.json"))


def is_model_file(name: str) -> bool:
    """Whether saving a model can write a file of this name."""
    data = ("model.safetensors", "config.json", "generation_config.json", "tokenizer_config.json", "vocabulary.json")
    return name in (*data, RESULTS, "README.md") or is_code_file(name)


def checkpoint_path(name: str | Path = DEFAULT_MODEL) -> str:
    """The folder of a bundled model. A folder of the user's, or a Hub id, comes back as it is."""
    return str(BUNDLED / name if _is_bundled(name) else name)


def card_path(name: str | Path) -> Path:
    return (
        Path(str(files("modeling_wordgraph.model_cards") / f"{name}.md"))
        if _is_bundled(name)
        else Path(name, "README.md")
    )


def _is_bundled(name: str | Path) -> bool:
    return name in bundled_names() and not Path(name, "config.json").exists()


def load(name: str | Path = DEFAULT_MODEL, device: str = "cpu") -> tuple[SentenceModel, WordGraphTokenizer]:
    """Takes a bundled name, a folder or a Hub id.

    It reads four files, as data. `from_pretrained` would also obey keys of a configuration that name
    pickles or kernels to fetch, and would make up any weights that are missing.
    """
    path = checkpoint_path(name)
    with located(name):
        if not Path(path).exists() and not re.fullmatch(REPO_ID, path):
            raise _not_found()
        model = _read(path, "config.json", _empty_model)
        _read(path, "model.safetensors", partial(_fill, model))
        model.generation_config = _read(path, "generation_config.json", lambda file: GenerationConfig(**_json(file)))
        tokenizer = _read(path, "vocabulary.json", lambda file: WordGraphTokenizer(vocabulary=_json(file)))
        if len(tokenizer) < model.config.vocab_size:
            raise InputError("vocabulary.json is damaged: it has fewer words than the model")
    model.name_or_path = path
    try:
        return model.eval().to(device), tokenizer
    except (RuntimeError, AssertionError) as error:  # PyTorch asserts that it was built with CUDA
        raise InputError(f"cannot use the device {device}: {str(error).splitlines()[0]}") from None


def _read(path: str, name: str, parse: Callable[[Path], Any]) -> Any:
    file = Path(path, name)
    if not Path(path).exists():
        try:
            file = Path(hf_hub_download(path, name))
        except (OSError, HFValidationError):
            if name == "config.json":
                raise _not_found() from None
    if not file.is_file():
        raise InputError(f"this is not a whole model: it has no {name}")
    try:
        return parse(file)
    except InputError:
        raise
    except (SafetensorError, RuntimeError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{name} is damaged, or does not fit the other files: {' '.join(str(error).split())[:200]}"
        ) from None


def _not_found() -> InputError:
    return InputError(f"not a folder, a bundled model ({', '.join(bundled_names())}) or a Hub model within reach")


def _json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def _empty_model(file: Path) -> SentenceModel:
    settings = _json(file)
    if (model_class := MODELS.get(settings.get("model_type"))) is None:
        raise InputError(f"the model's type is {settings.get('model_type')!r}, not one of {', '.join(MODELS)}")
    own = {field.name for field in fields(model_class.config_class)} - {
        field.name for field in fields(PreTrainedConfig)
    }
    with torch.device("meta"):
        return model_class(model_class.config_class(**{key: settings[key] for key in own & settings.keys()}))


def _fill(model: SentenceModel, file: Path) -> None:
    model.load_state_dict({name: tensor.clone() for name, tensor in load_file(file).items()}, assign=True)
