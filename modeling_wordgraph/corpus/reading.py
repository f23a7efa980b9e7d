"""Any corpus as a stream of sentences. Treebanks are read, and raw text is parsed on the way."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

from datasets import Dataset

from modeling_wordgraph.corpus.documents import read_documents, rough_sentences
from modeling_wordgraph.corpus.files import file_kind, read_conllu
from modeling_wordgraph.corpus.hub_datasets import fetch, has_trees, named_rows, read_trees
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.preparation import Report, parse
from modeling_wordgraph.corpus.sources import TREEBANK_KINDS, HubDataset, digest, resolve
from modeling_wordgraph.corpus.tables import Columns, Document, documents_in
from modeling_wordgraph.syntax.parsing import DEFAULT_PIPELINE, load_pipeline
from modeling_wordgraph.syntax.sentence import Sentence


class Corpus:
    """Files, folders and Hub datasets, taken together."""

    def __init__(self, *names: str | Path, options: ReadOptions | None = None) -> None:
        self.name = ", ".join(map(str, names))
        self.options = options or ReadOptions()
        self.parts = [part for name in names for part in _parts(name)]

    @property
    def files(self) -> list[Path]:
        return [part for part in self.parts if isinstance(part, Path)]

    @property
    def pipeline(self) -> str | None:
        """The name of the spaCy pipeline that parses the raw text, if there is any."""
        return None if all(map(_is_treebank, self.parts)) else self.options.spacy or DEFAULT_PIPELINE

    def fingerprint(self) -> str:
        """Changes whenever the sentences could: with the content, the options or the parser."""
        content = [
            (file_kind(part), digest(part)) if isinstance(part, Path) else part._fingerprint for part in self.parts
        ]
        parser = load_pipeline(self.pipeline).meta if self.pipeline else None
        return repr((content, self.options, parser))

    def sentences(self, report: Report | None = None, workers: int | None = None) -> Iterator[Sentence]:
        for is_treebank, parts in groupby(self.parts, _is_treebank):
            if is_treebank:
                yield from chain.from_iterable(map(self._trees, parts))
            else:
                documents = chain.from_iterable(map(self._documents, parts))
                yield from parse(documents, self.options.spacy or DEFAULT_PIPELINE, report or Report(), workers)

    def texts(self) -> Iterator[Sentence | str]:
        """The sentences, for comparing with others. Raw text is only cut at sentence ends, and needs no parser."""
        for part in self.parts:
            if _is_treebank(part):
                yield from self._trees(part)
            else:
                yield from (text for document in self._documents(part) for text in rough_sentences(document.text))

    def _trees(self, part: Path | Dataset) -> Iterator[Sentence]:
        if isinstance(part, Path):
            return read_conllu(part, self.options.encoding, self.options.need_trees)
        return read_trees(part, self.name, self.options.need_trees)

    def _documents(self, part: Path | Dataset) -> Iterator[Document]:
        columns = Columns(self.options.text_column, self.options.label_column)
        if isinstance(part, Path):
            return read_documents(part, columns, self.options.encoding)
        return documents_in(
            ((f"{self.name}, row {number}", row) for number, row in enumerate(named_rows(part), 1)), columns
        )


def _parts(name: str | Path) -> Sequence[Path | Dataset]:
    found = resolve(name)
    if not isinstance(found, HubDataset):
        return found
    fetched = fetch(found)
    return fetched if isinstance(fetched, list) else [fetched]


def _is_treebank(part: Path | Dataset) -> bool:
    return file_kind(part) in TREEBANK_KINDS if isinstance(part, Path) else has_trees(part)
