"""Datasets on the Hub: CoNLL-U files, or any table that `datasets` can load."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import datasets
import pyarrow
from datasets.exceptions import DatasetNotFoundError, DatasetsError
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HTTPError

from modeling_wordgraph.corpus.files import replacing
from modeling_wordgraph.errors import InputError, located


@dataclass(frozen=True, kw_only=True)
class HubDataset:
    repo_id: str
    config: str | None
    split: str


def fetch(source: HubDataset) -> list[Path] | datasets.Dataset:
    """The split as a table, or its files if they are CoNLL-U, of which `datasets` reads only one column."""
    with located(source.repo_id):
        try:
            return _fetch(source)
        except (OSError, HTTPError, DatasetsError, ValueError, RuntimeError) as error:
            raise InputError(_cause(error)) from None


def _fetch(source: HubDataset) -> list[Path] | datasets.Dataset:
    # `datasets` falls back on its own cache when the Hub is out of reach. For CoNLL-U files, this list does the same.
    key = hashlib.sha256(f"{source.repo_id}:{source.config}:{source.split}".encode()).hexdigest()[:32]
    downloaded = Path(datasets.config.HF_DATASETS_CACHE, "wordgraph", f"{key}.json")
    try:
        builder = datasets.load_dataset_builder(source.repo_id, source.config)
    except OSError as error:
        if isinstance(error, DatasetsError) or not downloaded.exists():
            raise
        return list(map(Path, json.loads(downloaded.read_bytes())))
    splits = builder.config.data_files or builder.info.splits
    if source.split not in splits:
        raise InputError(f"there is no split {source.split!r}; it has {', '.join(map(str, splits))}")
    if builder.name != "conll":
        builder.download_and_prepare()
        return builder.as_dataset(source.split)
    places = (url.partition("@")[2].split("/", 1) for url in splits[source.split])  # hf://...@revision/file
    files = [hf_hub_download(source.repo_id, file, repo_type="dataset", revision=at) for at, file in places]
    with replacing(downloaded) as scratch:
        scratch.write_text(json.dumps(files))
    return list(map(Path, files))


def _cause(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if "gated dataset" in first_line:
        return "the dataset is gated; ask for access on its page, and log in with `hf auth login`"
    if isinstance(error, pyarrow.ArrowInvalid) or "message body" in first_line:
        return f"its cached copy is damaged; delete it from {datasets.config.HF_DATASETS_CACHE}"
    if isinstance(error, DatasetNotFoundError):
        return "no such file or folder, and no such dataset on the Hub; for a private one, log in with `hf auth login`"
    if isinstance(error, ConnectionError | HTTPError) or "LocalEntryNotFoundError" in first_line:
        return "no such file or folder, and the Hub cannot be reached for a dataset of that name"
    return first_line
