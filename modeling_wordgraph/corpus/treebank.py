"""Treebanks as cached, memory-mapped `datasets.Dataset`s, with one `Sentence` a row."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path

import datasets
import pyarrow as pa
from datasets import Dataset
from tqdm import tqdm

from modeling_wordgraph import __version__
from modeling_wordgraph.corpus.files import replacing
from modeling_wordgraph.corpus.preparation import Report, select
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.models.errors import InputError
from modeling_wordgraph.models.sentence import Sentence

logger = logging.getLogger(__name__)

ROWS = 1000  # in each record batch
STRINGS = pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "tokens": STRINGS,
        "lemmas": STRINGS,
        "upos": STRINGS,
        "xpos": STRINGS,
        "feats": STRINGS,
        "spaces": pa.list_(pa.bool_()),
        "heads": pa.list_(pa.int16()),
        "relations": STRINGS,
        "multiwords": pa.list_(pa.struct({"start": pa.int16(), "end": pa.int16(), "form": pa.string()})),
        "label": pa.string(),
    }
)  # in the order of the fields of `Sentence`


def load_treebank(corpus: Corpus) -> Dataset:
    """Reads a corpus once. The cache is keyed by content, so a changed file is read again."""
    key = hashlib.sha256(f"{__version__} {corpus.fingerprint()}".encode()).hexdigest()[:32]
    path = Path(datasets.config.HF_DATASETS_CACHE, "wordgraph", key, "treebank.arrow")
    if not path.exists():
        report = Report()
        with replacing(path) as scratch:
            sentences = select(corpus.sentences(report), report)
            _write(tqdm(sentences, "Reading", unit=" sentences", leave=False, delay=1, disable=None), scratch)
            if not report.kept:
                raise InputError(f"{corpus.name}: there are no sentences")
        if corpus.has_raw_text:
            logger.info("%s: %s", corpus.name, report)
    return Dataset.from_file(str(path))


def _write(sentences: Iterable[Sentence], path: Path) -> None:
    # Whole columns go to Arrow several times faster than the rows that `Dataset.from_generator` takes.
    stream = iter(sentences)
    with path.open("wb") as file, pa.ipc.new_stream(file, SCHEMA) as writer:
        while batch := list(islice(stream, ROWS)):
            writer.write_table(pa.table({name: [getattr(row, name) for row in batch] for name in SCHEMA.names}, SCHEMA))


def sentences_of(treebank: Dataset) -> Iterator[Sentence]:
    for table in treebank.with_format("arrow").iter(ROWS):
        yield from sentences_in(table)


def sentences_in(table: pa.Table) -> Iterator[Sentence]:
    return map(Sentence, *(_lists(table[name].combine_chunks()) for name in SCHEMA.names))


def _lists(column: pa.Array) -> list:
    """The same as `to_pylist`, which would build an Arrow scalar for every word."""
    if not pa.types.is_list(column.type):
        return column.to_pylist()
    if pa.types.is_string(column.type.value_type):  # equal words share one object, which is hashed once
        coded = column.values.dictionary_encode()
        values = coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()].tolist()
    else:
        values = column.values.to_numpy(zero_copy_only=False).tolist()
    return [values[start:end] for start, end in pairwise(column.offsets.to_pylist())]
