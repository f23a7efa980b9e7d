"""Treebanks as cached, memory-mapped `datasets.Dataset`s, with one `Sentence` a row."""

import json
import logging
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa
from datasets import Dataset
from tqdm import tqdm

from modeling_wordgraph.corpus.cache import cache_folder
from modeling_wordgraph.corpus.files import replacing
from modeling_wordgraph.corpus.preparation import Selection
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer
from modeling_wordgraph.text.vocabulary import Vocabulary, learn_vocabulary

logger = logging.getLogger(__name__)

ROWS = 1000  # in each record batch
END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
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
)


def load_treebank(corpus: Corpus) -> Dataset:
    """Reads a corpus once. The cache is keyed by content, so a changed file is read again."""
    path = cache_folder(corpus.fingerprint()) / "treebank.arrow"
    if not _is_whole(path):
        selection = Selection()
        with replacing(path) as scratch:
            sentences = (sentence for _, sentence in selection.select(corpus.parsed()))
            _write(tqdm(sentences, "Reading", unit=" sentences", leave=False, delay=1, disable=None), scratch)
            if not selection.kept:
                raise InputError(f"{corpus.name}: there are no sentences")
        if corpus.pipeline:
            logger.info("%s: %s", corpus.name, selection)
    return Dataset.from_file(str(path))


def _is_whole(path: Path) -> bool:
    """Arrow itself would take a stream that is cut between two batches for a shorter one."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(END_OF_STREAM), 0))
        return file.read() == END_OF_STREAM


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
    columns = (_lists(table[name].combine_chunks()) for name in SCHEMA.names)
    return (
        Sentence(
            tokens=tokens,
            lemmas=lemmas,
            upos=upos,
            xpos=xpos,
            feats=feats,
            spaces=spaces,
            heads=heads,
            relations=relations,
            multiwords=multiwords,
            label=label,
        )
        for tokens, lemmas, upos, xpos, feats, spaces, heads, relations, multiwords, label in zip(*columns, strict=True)
    )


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


def cached_vocabulary(treebank: Dataset, tag_set: str, max_words: int, keep_identifiers: bool = False) -> Vocabulary:
    """`learn_vocabulary`, kept beside the cached treebank."""
    name = f"vocabulary-{treebank._fingerprint}-{tag_set}-{max_words}-{keep_identifiers}.json"
    path = Path(treebank.cache_files[0]["filename"]).with_name(name)
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:  # not yet learned, or cut short
        learned = learn_vocabulary(lambda: sentences_of(treebank), tag_set, max_words, keep_identifiers)
        text = json.dumps(vars(learned) | {"tokenizer": learned.tokenizer.vocabulary})
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
        content = json.loads(text)
    return Vocabulary(**content | {"tokenizer": WordGraphTokenizer(vocabulary=content["tokenizer"])})
