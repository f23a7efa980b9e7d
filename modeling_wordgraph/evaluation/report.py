"""All the measures of a set of samples, in one report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.tables import MissingColumn
from modeling_wordgraph.errors import InputError
from modeling_wordgraph.evaluation.judges import fluency, parse_agreement
from modeling_wordgraph.evaluation.nearest import binary_match, copy_rate, edit_distance
from modeling_wordgraph.evaluation.ngrams import bleu, distinct
from modeling_wordgraph.evaluation.samples import (
    TOKENIZATIONS,
    Sample,
    choose_tokenization,
    read_samples,
    split_sentences,
    split_words,
)
from modeling_wordgraph.syntax.sentence import EMPTY, MAX_WORDS, Sentence

METRICS = Path(__file__).parent / "modules"

Sentences = Sequence[Sample | Sentence | str | Sequence[str]]


def evaluate(
    samples: Sentences,
    test: Sentences | None = None,
    train: Sentences | None = None,
    *,
    lowercase: bool = True,
    tokenization: str = "auto",
    match_length: int | None = None,
    judge: str | None = None,
    spacy: str | None = None,
) -> dict[str, Any]:
    """Measures quality against all of `test`, novelty against all of `train`, and diversity.

    A sentence is a `Sentence`, a string or a list of words. `judge` names a language model that
    rates fluency, and `spacy` a pipeline that parses the samples afresh.
    """
    given = {"samples": samples, "test": test, "train": train}
    corpora = {name: list(map(_as_sample, corpus)) for name, corpus in given.items() if corpus is not None}
    if empty := [name for name, corpus in corpora.items() if not corpus]:
        raise InputError(f"there are no sentences in {empty[0]}")
    if tokenization not in TOKENIZATIONS:
        raise InputError(f"tokenization must be one of {', '.join(TOKENIZATIONS)}, not {tokenization!r}")
    for number, sample in enumerate(corpora["samples"], 1):
        if len(sample.text.split()) > MAX_WORDS:
            raise InputError(f"sample {number} is longer than {MAX_WORDS} words")
    cut = {name: corpus if name == "samples" else split_sentences(corpus) for name, corpus in corpora.items()}
    if tokenization == "auto":
        tokenization = choose_tokenization(list(cut.values()))
    words = {name: split_words(corpus, tokenization, lowercase) for name, corpus in cut.items()}
    own, total = words["samples"], sum(map(len, words["samples"]))

    report: dict[str, Any] = {"samples": len(own), "mean_length": round(total / len(own), 2)}
    report |= {f"{name}_references": len(words[name]) for name in ("test", "train") if name in words}
    report |= {"casing": "lower" if lowercase else "as written", "tokenization": tokenization}
    if "test" in words:
        report["test_bleu"] = bleu(own, words["test"])
    if len(own) > 1:
        report["self_bleu"] = bleu(own)
    report["distinct"] = distinct(own)
    if "train" in words:
        written = {name: [_as_written(each) for each in corpora[name]] for name in ("samples", "train")}
        report |= {"train_bleu": bleu(own, words["train"]), "copied": copy_rate(written["samples"], written["train"])}
        report |= edit_distance(own, words["train"]) | _tag_figures(corpora["samples"], corpora["train"], match_length)
    if judge:
        report |= {
            "fluency_judge": judge,
            "fluency_nats_per_word": fluency([sample.text for sample in corpora["samples"]], total, judge),
        }
    if spacy:
        if not all(sentences := [sample.sentence for sample in corpora["samples"]]):
            raise InputError("agreement with a parser needs samples with their syntax: CoNLL-U or JSON lines")
        report["parse_agreement"] = parse_agreement(list(filter(None, sentences)), spacy)
    return _rounded(report)


def evaluate_files(
    samples: str | Path,
    test: str | Path | None = None,
    train: str | Path | None = None,
    *,
    reading: ReadOptions | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Takes any corpora. In a text file of samples, each line is one."""
    reading = reading or ReadOptions()
    references = [read_samples(name, reading) if name else None for name in (test, train)]
    reading = replace(reading, layout="lines", label_column=None)
    try:
        own = read_samples(samples, reading)
    except MissingColumn:  # the columns that were named are those of the references
        if not any(references):
            raise
        own = read_samples(samples, ReadOptions(encoding=reading.encoding))
    return evaluate(own, *references, **options)


def metric_path(name: str) -> str:
    """What `evaluate.load` takes to load one of this package's metrics, offline."""
    names = sorted(module.stem for module in METRICS.glob("*/*.py"))
    if name not in names:
        raise InputError(f"no metric {name!r}; the metrics are {', '.join(names)}")
    return str(METRICS / name / f"{name}.py")


def _as_sample(sentence: Sample | Sentence | str | Sequence[str]) -> Sample:
    if isinstance(sentence, Sample):
        return sentence
    if isinstance(sentence, Sentence):
        return Sample(text=sentence.text, tokens=sentence.tokens, sentence=sentence)
    return Sample(text=sentence) if isinstance(sentence, str) else Sample(text=" ".join(sentence), tokens=[*sentence])


def _as_written(sample: Sample) -> Sentence | str:
    """A row of JSON has its contractions only in its text."""
    return sample.sentence if sample.sentence and sample.sentence.text == sample.text else sample.text


def _tag_figures(samples: list[Sample], train: list[Sample], length: int | None) -> dict[str, Any]:
    """Binary match, on the language's own tags where both sides have them, and otherwise on universal ones."""
    for tag_set in ("xpos", "upos"):
        own, known = ([getattr(sample.sentence, tag_set, [EMPTY]) for sample in side] for side in (samples, train))
        if all(set(tags) != {EMPTY} for tags in (*own, *known)):
            length = length or max(map(len, own))
            return {
                "binary_match": binary_match(own, known, length),
                "binary_match_length": length,
                "binary_match_tags": tag_set,
            }
    return {}


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return round(value, 4) if isinstance(value, float) else value
