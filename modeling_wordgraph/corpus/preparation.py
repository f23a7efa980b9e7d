"""Parses documents into sentences on every core, as a stream."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from typing import Any

import loky.backend
import psutil
lazy from spacy.tokens import Doc
lazy from spacy.training.batchers import minibatch_by_words

from modeling_wordgraph.corpus.documents import Document, paragraphs
from modeling_wordgraph.corpus.files import MAX_CHARACTERS
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.parsing import load_pipeline, to_sentence
from modeling_wordgraph.syntax.sentence import EMPTY, MAX_WORDS, Sentence
from modeling_wordgraph.text.identity import fingerprints

CHUNK_CHARACTERS = 25_000  # the work of one task: enough to batch well, and small enough to stay in cache
# Only Linux forks safely. Elsewhere Python's own "spawn" would run the user's script again in each worker.
CAN_FORK = sys.platform == "linux"

Parsed = tuple[Document, list[Sentence]]
Task = list[tuple[str | Sentence, str]]  # for each document, its text or its words, and its label


@dataclass(kw_only=True)
class Selection:
    """Decides which sentences are kept, and counts what became of the input."""

    min_length: int = 1
    max_length: int = MAX_WORDS
    unique: bool = False
    documents: int = 0  # of raw text
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    seen: set[int] = field(default_factory=set)

    def select(self, parsed: Iterable[Parsed]) -> Iterator[tuple[Document, Sentence]]:
        for document, sentences in parsed:
            self.documents += not document.block
            if not sentences:
                self.dropped["empty documents"] += 1
            for sentence in sentences:
                if reason := self._fault(sentence):
                    self.dropped[reason] += 1
                else:
                    self.kept += 1
                    yield document, sentence

    def _fault(self, sentence: Sentence) -> str | None:
        if len(sentence.tokens) < self.min_length:
            return f"shorter than {self.min_length} words"
        if len(sentence.tokens) > self.max_length:
            return f"longer than {self.max_length} words"
        if self.unique:
            if not self.seen.isdisjoint(keys := fingerprints(sentence)):
                return "duplicates"
            self.seen |= keys
        return None

    def __str__(self) -> str:
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items()) or "no sentences"
        origin = f" from {self.documents:,} documents" * bool(self.documents)
        return f"Kept {self.kept:,} sentences{origin}. Dropped {dropped}."


def parse(
    documents: Iterable[Document], is_raw: Callable[[Document], bool], pipeline: str, workers: int | None = None
) -> Iterator[Parsed]:
    """Parses the raw documents, and passes the others on, in order. Only a few chunks are in memory at a time."""
    for raw, group in groupby(documents, is_raw):
        if raw:
            yield from _parse_chunks(_chunks(group), pipeline, workers or _usable_cores())
        else:
            yield from ((document, [document.block.sentence]) for document in group if document.block)


def spacy_words(nlp: Any, sentence: Sentence) -> Any:
    """The words as a spaCy document, which the pipeline will neither split afresh nor take for two sentences."""
    starts: list = [place == 0 for place in range(len(sentence.tokens))]
    return Doc(nlp.vocab, words=sentence.tokens, spaces=sentence.spaces, sent_starts=starts)


def _parse_chunks(chunks: Iterator[list[Document]], pipeline: str, workers: int) -> Iterator[Parsed]:
    first = list(islice(chunks, 2))
    load_pipeline(pipeline)  # fails here if it is missing, and forked workers inherit it
    if len(first) < 2 or workers == 1:
        for chunk in chain(first, chunks):
            yield from zip(chunk, _run(_task(chunk), pipeline), strict=True)
        return
    context = multiprocessing.get_context("fork") if CAN_FORK else loky.backend.get_context("loky")
    pool = ProcessPoolExecutor(workers, context, _start_worker, (os.getpid(),))
    running: deque[tuple[list[Document], Future[list[list[Sentence]]]]] = deque()
    try:
        for chunk in chain(first, chunks):
            running.append((chunk, pool.submit(_run, _task(chunk), pipeline)))
            if len(running) > 2 * workers:
                done, result = running.popleft()
                yield from zip(done, result.result(), strict=True)
        for done, result in running:
            yield from zip(done, result.result(), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and ends when the parent does, however that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def follow() -> None:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


def _usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def _chunks(documents: Iterable[Document]) -> Iterator[list[Document]]:
    chunk: list[Document] = []
    size = 0
    for document in documents:
        if len(document.text) > MAX_CHARACTERS:
            raise InputError(f"{document.place}: the document is longer than {MAX_CHARACTERS:,} characters")
        chunk.append(document)
        size += 1 + len(document.block.sentence.text if document.block else document.text)
        if size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _task(chunk: list[Document]) -> Task:
    return [(document.block.sentence if document.block else document.text, document.label) for document in chunk]


def _run(task: Task, pipeline: str) -> list[list[Sentence]]:
    nlp = load_pipeline(pipeline)
    found: list[list[Sentence]] = [[] for _ in task]
    with nlp.memory_zone():  # or else spaCy keeps every new word for ever
        pieces = (
            (piece, row)
            for row, (given, _) in enumerate(task)
            for piece in (paragraphs(given) if isinstance(given, str) else [spacy_words(nlp, given)])
        )
        for batch in minibatch_by_words(pieces, 2 * CHUNK_CHARACTERS, get_length=lambda pair: len(pair[0])):
            for parsed, row in nlp.pipe(batch, as_tuples=True, batch_size=len(batch)):
                given, label = task[row]
                if isinstance(given, str):
                    found[row] += [to_sentence(span, label) for span in parsed.sents]
                else:
                    found[row].append(_completed(given, to_sentence(parsed)))
    return found


def _completed(given: Sentence, parsed: Sentence) -> Sentence:
    """The given sentence, with the parser's tree, and with its guess for each column that was empty."""
    empty = [name for name in ("lemmas", "upos", "xpos", "feats") if set(getattr(given, name)) == {EMPTY}]
    return replace(given, **{name: getattr(parsed, name) for name in (*empty, "heads", "relations")})
