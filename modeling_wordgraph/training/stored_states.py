"""A backbone's states for a whole corpus: computed once, kept in the cache of `datasets`, and memory-mapped."""

import hashlib
import logging
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import datasets
import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor
from tqdm import tqdm

from modeling_wordgraph.corpus.files import replacing
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.encoding import by_length
from modeling_wordgraph.models.wordgraph.backbone.network import BackboneNetwork
from modeling_wordgraph.nn.backbone import load_backbone
from modeling_wordgraph.nn.devices import capacity

logger = logging.getLogger(__name__)

Texts = tuple[list[tuple[int, ...]], list[list[int]]]  # the pieces of some sentences' prompts, and their own
SHARD = 2048  # sentences in a file
ROWS = 24  # that are read at once


class StoredStates:
    """A sentence has a state for each of its pieces, and one before."""

    def __init__(self, network: BackboneNetwork, sizes: np.ndarray, texts: Callable[[np.ndarray], Texts]) -> None:
        """Takes each sentence's number of pieces."""
        self.network, self.sizes, self.texts = network, sizes + 1, texts
        self.width = len(network.state_mean) + network.continuation + 2
        self.groups = np.split(np.arange(len(sizes)), range(SHARD, len(sizes), SHARD))
        self.starts = np.concatenate([self.sizes[rows].cumsum() for rows in self.groups]) - self.sizes
        self.folder = Path(datasets.config.HF_DATASETS_CACHE, "wordgraph", "states")
        # A file is named by all that it depends on, since states are too dear to compute again for every release.
        update, entries = network.adapter.update(), network.piece_counts.piece_entries.cpu().numpy().tobytes()
        common = repr((network.config.backbone_digest, update and update.digest, self.width)).encode() + entries
        keys = (hashlib.sha256(common + repr(texts(rows)).encode()).hexdigest() for rows in self.groups)
        self.paths = [self.folder / f"{key[:32]}.npy" for key in keys]

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        """A file is mapped only for a moment, or all that was ever read would count as this process's memory."""
        files = {shard: np.load(self.paths[shard], mmap_mode="r") for shard in set(rows // SHARD)}
        return torch.from_numpy(np.concatenate([files[row // SHARD][self._span(row)] for row in rows]))

    def check_disk(self) -> int:
        """Returns the bytes that the missing states will take."""
        self.folder.mkdir(parents=True, exist_ok=True)
        size = sum(int(self.sizes[rows].sum()) for rows in self._missing().values()) * self.width * 2
        if size > (free := shutil.disk_usage(self.folder).free):
            raise InputError(
                f"the backbone's states need {size / 1e9:.1f} GB in {self.folder}, which has {free / 1e9:.1f} GB free; "
                "set HF_DATASETS_CACHE to a larger disk, or train on fewer sentences"
            )
        return size

    def compute(self, quiet: bool) -> None:
        """Writes those that the cache lacks. Processes share the work, and a stopped run keeps what it did."""
        self.network.forget_backbone()
        if size := self.check_disk():
            load_backbone.cache_clear()  # the backbone without its adapter has done its work
            logger.info("The backbone's states will take %.1f GB in %s.", size / 1e9, self.folder)
        missing = self._missing()
        total = sum(map(len, missing.values()))
        hidden = quiet or not total or None
        with tqdm(desc="Reading with the backbone", total=total, unit=" sentences", disable=hidden) as bar:
            for timeout in (0, -1):  # first those that no other process is at
                for path, rows in list(missing.items()):
                    try:
                        with FileLock(path.with_suffix(".lock"), timeout):
                            bar.update(len(rows)) if _is_whole(path) else self._write(path, rows, bar)
                        del missing[path]
                    except Timeout:
                        continue

    def _span(self, row: int) -> slice:
        return slice(self.starts[row], self.starts[row] + self.sizes[row])

    def _missing(self) -> dict[Path, np.ndarray]:
        return {path: rows for path, rows in zip(self.paths, self.groups, strict=True) if not _is_whole(path)}

    def _write(self, path: Path, rows: np.ndarray, bar: tqdm) -> None:
        (prompts, pieces), sizes = self.texts(rows), self.sizes[rows]
        states = np.zeros((sizes.sum(), self.width), np.float16)
        # Sentences with the usual prompt share its reading, and the others' prompts should be of like length.
        usual = Counter(prompts).most_common(1)[0][0]
        kinds = np.array([0 if prompt == usual else 1 + len(prompt) // 5 for prompt in prompts])
        for kind in np.unique(kinds):
            for group in by_length(np.flatnonzero(kinds == kind), sizes, ROWS * capacity(self.network.backbone.device)):
                read = self.network.read([prompts[index] for index in group], [pieces[index] for index in group])
                for row, part in zip(rows[group], read.half().cpu().split(sizes[group].tolist()), strict=True):
                    states[self._span(row)] = part.numpy()
                bar.update(len(group))
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.save(file, states)


def _is_whole(path: Path) -> bool:
    try:
        np.load(path, mmap_mode="r")
    except OSError, ValueError, EOFError:  # absent, or cut short
        return False
    return True
