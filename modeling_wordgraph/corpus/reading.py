"""Any corpus as a stream of sentences. Treebanks are read, and raw text is parsed on the way."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from modeling_wordgraph.corpus.documents import Document, possible_sentences
from modeling_wordgraph.corpus.files import file_kind
from modeling_wordgraph.corpus.language import SAMPLE_CHARACTERS, check_language
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.preparation import Parsed, parse
from modeling_wordgraph.corpus.sources import find, open_source
from modeling_wordgraph.errors import InputError, located
from modeling_wordgraph.syntax.parsing import DEFAULT_PIPELINE, assigns, joined, load_pipeline
from modeling_wordgraph.syntax.sentence import Sentence

logger = logging.getLogger(__name__)


class Corpus:
    """Files, folders and Hub datasets, taken together. It logs how it reads them, and which files it skips.

    `output` is the file that the caller writes, which is no part of a folder that it lies in.
    """

    def __init__(self, *names: str | Path, options: ReadOptions | None = None, output: Path | None = None) -> None:
        self.name = ", ".join(map(str, names))
        self.options = options or ReadOptions()
        self.parts, self.sources, skipped = [], [], []
        for name in names:
            parts, others = find(name, self.options, output)
            self.parts += parts
            self.sources += [open_source(part, str(name), self.options) for part in parts]
            skipped += others
        readings = defaultdict(list)
        for source in self.sources:
            readings[source.reading].append(source.name)
        for reading, files in readings.items():
            if reading:
                logger.info("%s: %s.", _some(files), reading)
        if skipped:
            logger.info("Skipped %s.", _some(skipped))

    @property
    def pipeline(self) -> str | None:
        """The name of the spaCy pipeline that parses the raw text, if there is any."""
        return None if all(source.is_treebank for source in self.sources) else self._parser

    @property
    def _parser(self) -> str:
        return self.options.spacy or DEFAULT_PIPELINE

    def fingerprint(self) -> str:
        """Changes whenever the sentences could: with the content, the options or the parser."""
        content = [
            (file_kind(part), _digest(part)) if isinstance(part, Path) else part._fingerprint for part in self.parts
        ]
        parser = load_pipeline(self.pipeline).meta if self.pipeline else None
        return repr((content, sorted(asdict(self.options).items()), parser))

    def documents(self) -> Iterator[Document]:
        spellings: dict[str, str] = {}  # "Pos" and "pos" are one label
        for source in self.sources:
            for document in source.documents():
                document.label = spellings.setdefault(document.label.casefold(), document.label)
                yield document

    def parsed(self, workers: int | None = None, fill_trees: bool = False) -> Iterator[Parsed]:
        """Each document with its sentences. With `fill_trees`, a treebank's sentences without heads are parsed too."""

        def is_raw(document: Document) -> bool:
            return not document.block or (fill_trees and not document.block.sentence.heads)

        if self.pipeline:
            self._check_needs()
        for part, source in zip(self.parts, self.sources, strict=True):
            is_pipe = isinstance(part, Path) and not part.is_file()  # which cannot be read twice
            if self.options.check_language and (fill_trees or not source.is_treebank) and not is_pipe:
                self._check_language(source.name, filter(is_raw, islice(source.documents(), 200)))
        parsed = parse(self.documents(), is_raw, self._parser, workers)
        if not self.options.whole_rows:
            return parsed
        return ((document, [joined(parts, document.text)] if parts[1:] else parts) for document, parts in parsed)

    def sentences(self) -> Iterator[Sentence]:
        return (sentence for _, sentences in self.parsed() for sentence in sentences)

    def texts(self) -> Iterator[Sentence | str]:
        """The sentences, for comparing with others. Raw text is only cut at sentence ends, and needs no parser."""
        for document in self.documents():
            yield from [document.block.sentence] if document.block else possible_sentences(document.text)

    def _check_needs(self) -> None:
        nlp = load_pipeline(self._parser)
        for what, needed, attributes in (
            ("trees", self.options.need_trees, ["token.head"]),
            ("tags", self.options.need_tags, ["token.tag", "token.pos"]),
        ):
            if needed and not assigns(nlp, *attributes):
                raise InputError(
                    f"{self.name}: this model needs {what}, and so a parser, which the spaCy pipeline {self._parser} "
                    "lacks; name a trained pipeline with --spacy, or give a CoNLL-U treebank"
                )

    def _check_language(self, name: str, documents: Iterable[Document]) -> None:
        share = SAMPLE_CHARACTERS // 20  # so that no one document decides
        text = "\n".join((each.block.sentence.text if each.block else each.text)[:share] for each in documents)
        if text.strip() and assigns(nlp := load_pipeline(self._parser), "token.head", "token.tag", "token.pos"):
            with located(name):
                check_language(text[:SAMPLE_CHARACTERS], nlp, self._parser)


def _some(names: list) -> str:
    return ", ".join(map(str, names[:5])) + (f" and {len(names) - 5:,} more files" if len(names) > 5 else "")


def _digest(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: a pipe can be read only once; save it as a file, or pass it to `wordgraph prepare`")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
