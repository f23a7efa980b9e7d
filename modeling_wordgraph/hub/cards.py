"""Which card goes to the Hub with a model: the one that it came with, unless someone has edited the Hub's."""

import hashlib
import logging
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, ModelCard, errors
from yaml import YAMLError

from modeling_wordgraph.errors import InputError

logger = logging.getLogger(__name__)

CARD = "README.md"
BUNDLED = Path(__file__).resolve().parents[1] / "checkpoints"
# Where the snippet names its model, which changes when the model is pushed or bundled.
NAME_LINE = re.compile(r"^(?:import modeling_wordgraph\s+)?name = [^\r\n]*(?=\s+model = AutoModel)", re.MULTILINE)
# A pushed card ends with a checksum of the rest, which no longer matches once the card is edited.
CHECKSUM = re.compile(r"\n?<!-- checksum of the card as pushed: \w+ -->\n?")


def bundled_card(name: str) -> Path:
    return Path(str(files("modeling_wordgraph.model_cards") / f"{name}.md"))


def read_card(source: str, api: HfApi) -> str | None:
    """The card of a folder, or of a repository on the Hub, if it has one."""
    folder = Path(source).resolve()
    if not folder.is_dir():
        return card_on_hub(source, api)
    path = bundled_card(folder.name) if folder.parent == BUNDLED else folder / CARD
    try:
        return path.read_text(encoding="utf-8-sig") if path.is_file() else None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the card is not UTF-8 text") from None


def card_on_hub(repo_id: str, api: HfApi, revision: str | None = None) -> str | None:
    try:
        # Not `hf_hub_download` alone, which would answer from its cache when the Hub does not.
        commit = api.model_info(repo_id, revision=revision).sha
        return Path(str(api.hf_hub_download(repo_id, CARD, revision=commit))).read_text(encoding="utf-8")
    except errors.GatedRepoError:
        raise
    except errors.RemoteEntryNotFoundError, errors.RepositoryNotFoundError, errors.HFValidationError:
        return None


def card_to_push(own: str | None, on_hub: str | None, repo_id: str, tags: list[str]) -> str | None:
    """The new text of the Hub's card, or None to leave it as it is."""
    if own is None or (on_hub and _is_edited(on_hub)):
        if own is not None:
            logger.warning("%s keeps its card, which was edited on the Hub. Delete it there to replace it.", repo_id)
        return _completed(on_hub or "", tags) if tags else None
    text = NAME_LINE.sub(f'name = "{repo_id}"', CHECKSUM.sub("", own))
    licence = _parsed(on_hub).data.license if on_hub else None
    return _with_checksum(_completed(text, tags, licence) if tags or licence else text)


def _is_edited(card: str) -> bool:
    """The form for a new repository writes a card with a licence and no text, which does not count."""
    return card != _with_checksum(CHECKSUM.sub("", card)) and bool(_parsed(card).text.strip())


def _with_checksum(card: str) -> str:
    return f"{card}\n<!-- checksum of the card as pushed: {hashlib.sha256(card.encode()).hexdigest()[:16]} -->\n"


def _completed(text: str, tags: list[str], licence: str | None = None) -> str:
    card = _parsed(text)
    card.data.tags = list(dict.fromkeys([*(card.data.tags or ()), *tags])) or None
    card.data.license = card.data.license or licence
    return card.content


def _parsed(text: str) -> Any:
    try:
        return ModelCard(text, ignore_metadata_errors=True)
    except YAMLError as error:
        raise InputError(f"{CARD}: the metadata is not YAML: {error}") from None
