"""`wordgraph generate`."""

import os
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from tqdm import tqdm
from typer import Option

from modeling_wordgraph.cli.output import results
from modeling_wordgraph.cli.reading import parsed_for, with_reading_flags
from modeling_wordgraph.cli.running import BatchSize, Device, Model, Output, Overwrite, Seed, set_seed
from modeling_wordgraph.corpus.files import file_kind
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.corpus.requests import read_requests, read_trees, read_words
from modeling_wordgraph.corpus.sources import KINDS, TREEBANK_KINDS
from modeling_wordgraph.display.formats import FORMATS, format_of, render
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.generation.novelty import Exhausted
from modeling_wordgraph.generation.request import Request
from modeling_wordgraph.loading import DEFAULT_MODEL, load
from modeling_wordgraph.syntax.sentence import Sentence

Format = StrEnum("Format", list(FORMATS))  # type: ignore[misc]
ORDER = {"rich_help_panel": "Sentences to order"}


@with_reading_flags
def generate(
    model: Model = DEFAULT_MODEL,
    count: Annotated[
        int | None, Option("-n", "--count", min=1, help="Sentences: 10, or 1 for each tree or request of a file.")
    ] = None,
    format: Annotated[Format | None, Option(help="By default, as the output's extension says, or else text.")] = None,
    output: Output = None,
    seed: Seed = None,
    temperature: Annotated[float | None, Option(help="By default the model's own; 0 is greedy.")] = None,
    top_k: Annotated[int | None, Option(help="Draw from the k likeliest choices.")] = None,
    top_p: Annotated[float | None, Option(help="Draw from the likeliest choices that make up this share.")] = None,
    min_p: Annotated[float | None, Option(help="Drop choices under this share of the likeliest one.")] = None,
    best_of: Annotated[int | None, Option(help="Draw so many for each sentence, and keep the best.")] = None,
    ranker: Annotated[str | None, Option(help="The language model that ranks them: a Hub id or a folder.")] = None,
    min_length: Annotated[int | None, Option(help="In words, punctuation included.", **ORDER)] = None,
    max_length: Annotated[int | None, Option(help="In words, punctuation included.", **ORDER)] = None,
    keyword: Annotated[
        list[str] | None, Option(help="A word or a phrase to include; up to six times.", **ORDER)
    ] = None,
    lemma: Annotated[list[str] | None, Option(help="A word to include in any inflection.", **ORDER)] = None,
    pattern: Annotated[str | None, Option(help="Words, tags and blanks, such as 'The NOUN _ ADJ .'", **ORDER)] = None,
    relation: Annotated[list[str] | None, Option(help="A relation that the tree must have.", **ORDER)] = None,
    words: Annotated[Path | None, Option(help="A file of the only words to choose from.", **ORDER)] = None,
    ban: Annotated[list[str] | None, Option(help="A word that must not occur.", **ORDER)] = None,
    root: Annotated[str | None, Option(help="The word to grow from.", **ORDER)] = None,
    label: Annotated[str | None, Option(help="One of the corpus's labels, or 'each' for -n of each.", **ORDER)] = None,
    expand: Annotated[str | None, Option(help="A sentence to grow, or a file of them.", **ORDER)] = None,
    like: Annotated[Path | None, Option(help="A treebank whose trees get new words.", **ORDER)] = None,
    tags: Annotated[str | None, Option(help="GrammarGAN's tag pattern, such as 'DT NN VBZ .'", **ORDER)] = None,
    context: Annotated[str | None, Option(help="Text that comes before the sentence.", **ORDER)] = None,
    requests: Annotated[Path | None, Option(help="JSON lines, each with its own constraints.", **ORDER)] = None,
    unique: Annotated[bool, Option("--unique", help="No sentence twice.", **ORDER)] = False,
    exclude: Annotated[list[str] | None, Option(help="No sentence of this corpus.", **ORDER)] = None,
    batch_size: BatchSize = 1000,
    device: Device = "cpu",
    overwrite: Overwrite = False,
    *,
    reading: ReadOptions,
) -> None:
    """Generate sentences with their syntax."""
    expand_file = Path(expand) if expand and _names_a_file(expand) else None
    files = {name: path for name, path in (("requests", requests), ("like", like), ("expand", expand_file)) if path}
    if len(files) > 1:
        raise InputError(f"only one of --{' and --'.join(files)} can name a file")
    count, chosen = count or (1 if files else 10), format.value if format else format_of(output)
    shared = Request(
        keywords=keyword or (),
        lemmas=lemma or (),
        pattern=pattern,
        relations=relation or (),
        words=read_words(words, reading.encoding) if words else (),
        ban=ban or (),
        root=root,
        label=label,
        expand=None if expand_file else expand,
        tags=tags or (),
        context=context,
        min_length=min_length,
        max_length=max_length,
    )
    if reading.spacy:
        shared = replace(shared, spacy=reading.spacy)
    wanted = [shared]
    sampling: dict[str, Any] = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    shortfall: list[Exhausted] = []

    def sentences() -> Iterator[Sentence]:
        total = count * sum(len(each.by_label(generator.config.own_labels)) for each in wanted)
        with tqdm(total=total, unit=" sentences", delay=2, disable=None) as bar:
            try:
                for batch in batches:
                    yield from generator.sentences(batch, tokenizer)
                    bar.update(len(batch.sequences))
            except Exhausted as error:  # what was found is still written out
                shortfall.append(error)

    with results(output, overwrite=overwrite) as file:
        generator, tokenizer = load(model, device)
        for name, path in files.items():
            if name == "requests":
                wanted = read_requests(path, shared, reading.encoding)
            else:
                corpus = Corpus(path, options=replace(reading, need_trees=True))
                wanted = read_trees(parsed_for(corpus, generator, tokenizer), name, shared)
        excluded = Corpus(*exclude, options=reading).texts() if exclude else None
        set_seed(seed)
        batches = generator.stream(
            tokenizer=tokenizer,
            requests=wanted,
            num_return_sequences=count,
            unique=unique,
            exclude=excluded,
            batch_size=batch_size,
            best_of=best_of,
            ranker=ranker,
            **sampling,
        )
        file.writelines(render(sentences(), chosen, generator.config))
    if shortfall:
        raise shortfall[0]


def _names_a_file(value: str) -> bool:
    """A missing file is an error, and is never taken for a sentence, although a sentence may end in a file's name."""
    kind = file_kind(Path(value))
    return os.path.isfile(value) or kind in TREEBANK_KINDS or (kind in KINDS and " " not in value)
