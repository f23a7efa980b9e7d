"""`wordgraph prepare`."""

import sys
from typing import Annotated

from tqdm import tqdm
from typer import Argument, Option

from modeling_wordgraph.cli.running import Encoding, LabelColumn, Output, Overwrite, Spacy, TextColumn, results
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.syntax.parsing import DEFAULT_PIPELINE
from modeling_wordgraph.syntax.sentence import MAX_WORDS


def prepare(
    sources: Annotated[list[str], Argument(help="Files of text or tables, folders of them, or Hub dataset ids.")],
    output: Output = None,
    spacy: Spacy = DEFAULT_PIPELINE,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    min_length: Annotated[int, Option(min=1, max=MAX_WORDS, help="Drop sentences with fewer words.")] = 1,
    max_length: Annotated[int, Option(min=1, max=MAX_WORDS, help="Drop sentences with more words.")] = MAX_WORDS,
    unique: Annotated[bool, Option("--unique", "--drop-duplicates", help="Drop repeats of a sentence.")] = False,
    workers: Annotated[int | None, Option(min=1, help="Processes; by default, one a core.")] = None,
    encoding: Encoding = "utf-8",
    overwrite: Overwrite = False,
) -> None:
    """Parse raw text into a CoNLL-U treebank."""
    from modeling_wordgraph.corpus.preparation import Report, select
    from modeling_wordgraph.corpus.reading import Corpus, ReadOptions

    corpus, report = (
        Corpus(
            *sources,
            options=ReadOptions(encoding=encoding, spacy=spacy, text_column=text_column, label_column=label_column),
        ),
        Report(),
    )
    with results(output, corpus.files, overwrite) as file:
        sentences = select(corpus.sentences(report, workers), report, min_length, max_length, unique)
        for number, sentence in enumerate(tqdm(sentences, "Parsing", unit=" sentences", disable=None), 1):
            file.write(format_conllu(sentence, number))
        if not report.kept:
            raise InputError(f"{corpus.name}: there are no sentences. {report}")
    print(report, file=sys.stderr)
