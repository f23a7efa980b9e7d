"""`wordgraph score`."""

import json
from itertools import islice
from typing import Annotated

from typer import Argument

from modeling_wordgraph.cli.running import Device, Encoding, Model, Output, Overwrite, Spacy, results
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.loading import load
from modeling_wordgraph.syntax.parsing import DEFAULT_PIPELINE

CHUNK = 2000  # sentences that are sorted by length together


def score(
    model: Model,
    treebank: Annotated[str, Argument(help="CoNLL-U, or raw text to parse.")],
    output: Output = None,
    spacy: Spacy = DEFAULT_PIPELINE,
    encoding: Encoding = "utf-8",
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Print the log-probability of each sentence and of each of its words, as JSON lines."""
    from modeling_wordgraph.corpus.reading import Corpus, ReadOptions

    scorer, tokenizer = load(model, device)
    corpus = Corpus(treebank, options=ReadOptions(encoding=encoding, spacy=spacy, need_trees=scorer.config.uses_trees))
    with results(output, corpus.files, overwrite) as file:
        sentences = corpus.sentences()
        if not (chunk := list(islice(sentences, CHUNK))):
            raise InputError(f"{treebank}: there are no sentences")
        while chunk:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in scorer.score(chunk, tokenizer))
            chunk = list(islice(sentences, CHUNK))
