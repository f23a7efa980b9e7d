"""Parses documents into sentences on every core, as a stream."""

import hashlib
import os
import signal
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice

import psutil

from modeling_wordgraph.corpus.documents import paragraphs
from modeling_wordgraph.corpus.files import MAX_CHARACTERS
from modeling_wordgraph.corpus.tables import Document
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.parsing import load_pipeline, to_sentence
from modeling_wordgraph.syntax.sentence import MAX_WORDS, Sentence

CHUNK_CHARACTERS = 25_000  # the work of one task: enough to batch well, and small enough to stay in cache

Chunk = list[tuple[str, str]]  # paragraph, label


@dataclass
class Report:
    """What became of the input."""

    documents: int = 0
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items()) or "nothing"
        origin = f" from {self.documents:,} documents" * bool(self.documents)
        return f"Kept {self.kept:,} sentences{origin}. Dropped {dropped}."


def parse(
    documents: Iterable[Document], pipeline: str, report: Report, workers: int | None = None
) -> Iterator[Sentence]:
    """Yields sentences in the order of the input. Only a few chunks are in memory at a time."""
    chunks = _chunks(documents, report)
    first = list(islice(chunks, 2))
    load_pipeline(pipeline)  # fails here if it is missing, and forked workers inherit it
    workers = workers or _usable_cores()
    if len(first) < 2 or workers == 1:
        yield from (sentence for chunk in chain(first, chunks) for sentence in _parse_chunk(chunk, pipeline))
        return
    with ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)) as pool:
        running: deque[Future[list[Sentence]]] = deque()
        for chunk in chain(first, chunks):
            running.append(pool.submit(_parse_chunk, chunk, pipeline))
            if len(running) > 2 * workers:
                yield from running.popleft().result()
        for task in running:
            yield from task.result()


def select(
    sentences: Iterable[Sentence],
    report: Report,
    min_length: int = 1,
    max_length: int = MAX_WORDS,
    unique: bool = False,
) -> Iterator[Sentence]:
    """Keeps the sentences of the right length and, if `unique`, only the first with each text."""
    seen: set[bytes] = set()
    for sentence in sentences:
        key = hashlib.blake2b(sentence.text.lower().encode(), digest_size=12).digest() if unique else b""
        if len(sentence.tokens) < min_length:
            report.dropped[f"shorter than {min_length} words"] += 1
        elif len(sentence.tokens) > max_length:
            report.dropped[f"longer than {max_length} words"] += 1
        elif unique and key in seen:
            report.dropped["duplicates"] += 1
        else:
            seen.add(key)
            report.kept += 1
            yield sentence


def _usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def _chunks(documents: Iterable[Document], report: Report) -> Iterator[Chunk]:
    chunk: Chunk = []
    size = 0
    for document in documents:
        if len(document.text) > MAX_CHARACTERS:
            raise InputError(f"{document.place}: the document is longer than {MAX_CHARACTERS:,} characters")
        report.documents += 1
        if not (parts := paragraphs(document.text)):
            report.dropped["empty documents"] += 1
        for paragraph in parts:
            chunk.append((paragraph, document.label))
            size += len(paragraph)
            if size >= CHUNK_CHARACTERS:
                yield chunk
                chunk, size = [], 0
    if chunk:
        yield chunk


def _parse_chunk(chunk: Chunk, pipeline: str) -> list[Sentence]:
    nlp = load_pipeline(pipeline)
    with nlp.memory_zone():  # or else spaCy keeps every new word for ever
        parsed = list(nlp.pipe(chunk, as_tuples=True, batch_size=len(chunk)))
        if not all(document.has_annotation("SENT_START") for document, _ in parsed):
            raise InputError(f"the spaCy pipeline {pipeline} has no parser, and does not split sentences")
        return [to_sentence(span, label) for document, label in parsed for span in document.sents]
