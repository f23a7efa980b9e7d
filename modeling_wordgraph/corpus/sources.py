"""What a user names as a corpus: files, folders and Hub datasets."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from modeling_wordgraph.corpus.files import file_kind
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import REPO_ID

TREEBANK_KINDS = (".conllu", ".conll")
TEXT_KINDS = (".txt", ".csv", ".tsv", ".jsonl", ".parquet")
KINDS = TREEBANK_KINDS + TEXT_KINDS
HUB_ID = re.compile(rf"({REPO_ID})(?::([\w.-]*))?(?::([\w.-]+))?")
NOT_DATA = ("readme", "license", "licence", "changelog")


@dataclass(frozen=True)
class HubDataset:
    """Written `owner/name`, `owner/name:config`, or `owner/name:config:split`, where the config may be empty."""

    repo_id: str
    config: str | None = None
    split: str = "train"

    def __str__(self) -> str:
        return self.repo_id


def resolve(name: str | Path) -> list[Path] | HubDataset:
    """A file, the corpus files under a folder, or else a dataset on the Hub."""
    path = Path(name)
    if path.is_dir():
        visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
        files = [file for file in visible if file.is_file() and file_kind(file) in KINDS]
        if files := sorted(file for file in files if file.name.lower().partition(".")[0] not in NOT_DATA):
            return files
        raise InputError(f"{name}: the folder has no file of a known kind ({', '.join(KINDS)})")
    if path.exists():
        if file_kind(path) not in KINDS:
            raise InputError(f"{name}: the name must end in one of {', '.join(KINDS)}, with or without .gz")
        return [path]
    if file_kind(path) not in KINDS and (match := HUB_ID.fullmatch(str(name))):
        return HubDataset(match[1], match[2] or None, match[3] or "train")
    raise InputError(f"{name}: no such file or folder")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
