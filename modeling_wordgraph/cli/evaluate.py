"""`wordgraph evaluate` and `wordgraph sweep`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from modeling_wordgraph.cli.output import binary_results
from modeling_wordgraph.cli.reading import with_reading_flags
from modeling_wordgraph.cli.running import Overwrite
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.loading import load
lazy from modeling_wordgraph.evaluation import evaluate_files
lazy from modeling_wordgraph.evaluation import sweep as sweeps
lazy from modeling_wordgraph.evaluation.samples import read_words

Test = Option(help="Held-out sentences: the references for quality.")


@with_reading_flags
def evaluate(
    samples: Annotated[str, Argument(help="CoNLL-U, JSON, a table, or one sentence a line.")],
    test: Annotated[str | None, Test] = None,
    train: Annotated[str | None, Option(help="Training sentences: the references for novelty.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    cased: Annotated[bool, Option("--cased", help="Do not lower-case.")] = False,
    tokenization: Annotated[str, Option(help="For every file alike: spaces, nltk, or auto.")] = "auto",
    match_length: Annotated[
        int | None, Option(min=1, max=1024, help="Places in the binary match; by default, the longest sample's.")
    ] = None,
    fluency: Annotated[
        str | None, Option(help="A language model that rates fluency, such as distilbert/distilgpt2.")
    ] = None,
    spacy: Annotated[
        str | None, Option(help="A spaCy pipeline whose fresh parse is compared with the samples' syntax.")
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Measure the quality, diversity and novelty of samples."""
    options = {"tokenization": tokenization, "match_length": match_length, "judge": fluency, "spacy": spacy}
    report = evaluate_files(samples, test, train, reading=reading, lowercase=not cased, **options)
    if as_json:
        print(json.dumps(report))
        return
    for name, value in report.items():
        shown = "  ".join(f"{key}: {item:.4f}" for key, item in value.items()) if isinstance(value, dict) else value
        print(f"{name.replace('_', ' '):24}{shown}")


@with_reading_flags
def sweep(
    models: Annotated[list[str], Argument(help="Bundled names, folders or Hub ids.")],
    test: Annotated[str, Test],
    plot: Annotated[Path | None, Option(help="Draw the curves in this .png, .svg or .pdf file.")] = None,
    real: Annotated[str | None, Option(help="Other real sentences, to mark on the plot.")] = None,
    temperature: Annotated[list[float] | None, Option(help="Repeat for each; by default, 1.0 down to 0.6.")] = None,
    count: Annotated[int, Option("-n", "--count", min=2, help="Samples a point.")] = 3000,
    overwrite: Overwrite = False,
    *,
    reading: ReadOptions,
) -> None:
    """Trace quality against diversity as the temperature falls, and print the points as JSON."""
    picture = sweeps.plot_format(plot) if plot else None
    with binary_results(plot, overwrite=overwrite) if plot else nullcontext() as file:
        references = read_words(test, reading)
        mark = None
        if real:  # self-BLEU grows with the number of samples, so all points have the same
            sentences = read_words(real, reading)[:count]
            mark, count = sweeps.point(sentences, references), len(sentences)
        loaded = {name: load(name) for name in models}
        temperatures = temperature or sweeps.TEMPERATURES
        curves = {name: sweeps.sweep(*pair, references, temperatures, count) for name, pair in loaded.items()}
        about = {"samples": count, "test_references": len(references), "casing": "lower"}
        print(json.dumps(about | {"curves": curves, "real": mark}))
        if file:
            sweeps.plot(curves, mark, file, picture)
