"""Where read corpora are kept between runs."""

import hashlib
from functools import cache
from pathlib import Path

import datasets

PACKAGE = Path(__file__).parents[1]


def cache_folder(key: str) -> Path:
    """The folder for what this package's code makes of `key`. Any change to the code gives another folder."""
    name = hashlib.sha256(_source_digest() + key.encode()).hexdigest()[:32]
    return Path(datasets.config.HF_DATASETS_CACHE, "wordgraph", name)


@cache
def _source_digest() -> bytes:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(PACKAGE.rglob("*.py")))).digest()
