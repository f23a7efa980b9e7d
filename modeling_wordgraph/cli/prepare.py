"""`wordgraph prepare`."""

import sys
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Argument, Option

from modeling_wordgraph.cli.output import results
from modeling_wordgraph.cli.reading import with_reading_flags
from modeling_wordgraph.cli.running import Output, Overwrite
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.preparation import Selection
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.syntax.conllu import format_block, format_conllu
from modeling_wordgraph.syntax.sentence import MAX_WORDS


@with_reading_flags
def prepare(
    sources: Annotated[list[str], Argument(help="Text, tables or treebanks, folders of them, or Hub dataset ids.")],
    output: Output = None,
    min_length: Annotated[int, Option(min=1, max=MAX_WORDS, help="Drop sentences with fewer words.")] = 1,
    max_length: Annotated[int, Option(min=1, max=MAX_WORDS, help="Drop sentences with more words.")] = MAX_WORDS,
    unique: Annotated[bool, Option("--unique", "--drop-duplicates", help="Drop repeats of a sentence.")] = False,
    workers: Annotated[int | None, Option(min=1, help="Processes; by default, one a core.")] = None,
    overwrite: Overwrite = False,
    *,
    reading: ReadOptions,
) -> None:
    """Parse raw text into a CoNLL-U treebank, or filter a treebank."""
    selection = Selection(min_length=min_length, max_length=max_length, unique=unique)
    with results(output, overwrite=overwrite) as file:
        corpus = Corpus(*sources, options=reading, output=output or Path("/dev/stdout"))
        kept = selection.select(corpus.parsed(workers, fill_trees=True))
        for number, (document, sentence) in enumerate(tqdm(kept, "Parsing", unit=" sentences", disable=None), 1):
            block = document.block and document.block._replace(sentence=sentence)
            file.write(format_block(block, number) if block else format_conllu(sentence, number))
        if not selection.kept:
            raise InputError(f"{corpus.name}: there are no sentences. {selection}")
    print(selection, file=sys.stderr)
