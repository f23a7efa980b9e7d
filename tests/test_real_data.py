"""The corpora and measuring tools in ../shared."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SHARED, needs_english, needs_shared, python, small_recipe

from modeling_wordgraph import load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.evaluation import evaluate, evaluate_files
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.text.vocabulary import learn_vocabulary
from modeling_wordgraph.training import train

pytestmark = needs_shared
DATA = SHARED / "data"


@pytest.mark.parametrize(("name", "language"), [("ewt", "en"), ("sequoia", "fr")])
def test_generated_trees_pass_the_official_validator(cli, tmp_path, name, language):
    train(DATA / name / "dev.conllu.gz", tmp_path, recipe=small_recipe("wordgraph", 30))
    cli("generate", tmp_path, "-n", 300, "--seed", 0, "--format", "conllu", "--output", tmp_path / "out.conllu")
    validator = Path(sys.executable).with_name("udvalidate")
    done = subprocess.run(
        [validator, "--lang", language, "--level", "2", tmp_path / "out.conllu"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert any(sentence.multiwords for sentence in read_conllu(tmp_path / "out.conllu"))


@pytest.mark.parametrize(("name", "share"), [("ewt", 0.92), ("sequoia", 0.97)])
def test_held_out_sentences_are_spaced_as_they_were_written(name, share):
    tokenizer = learn_vocabulary(Corpus(DATA / name / "train.conllu.gz").sentences).tokenizer
    pairs = [
        (list(map(tokenizer.word_id, each.tokens, each.upos, strict=True)), each.text)
        for each in read_conllu(DATA / name / "dev.conllu.gz")
    ]
    same = [tokenizer.decode(ids).lower() == text.lower() for ids, text in pairs if tokenizer.unk_token_id not in ids]
    assert sum(same) / len(same) > share


@pytest.mark.parametrize(("name", "least_margin"), [("wordgraph-imdb", -0.005), ("grammargan-imdb", -0.05)])
def test_the_bundled_models_keep_their_quality_and_our_bleu_is_the_independent_scorers(
    cli, tmp_path, name, least_margin
):
    samples, valid = tmp_path / "samples.conllu", DATA / "imdb/valid.conllu.gz"
    cli("generate", name, "-n", 3000, "--seed", 0, "--format", "conllu", "--output", samples)
    theirs = json.loads(
        python(SHARED / "tools/score.py", samples, "--test", valid, "--curve", DATA / "imdb/yardstick-valid.json")
    )
    assert theirs["margin"] >= least_margin
    assert 0.25 <= theirs["self_bleu"]["4"] <= 0.40
    ours = evaluate_files(samples, valid)
    for measure in ("test_bleu", "self_bleu"):
        assert list(ours[measure].values()) == pytest.approx(list(theirs[measure].values()), abs=1e-4)


@needs_english
def test_spacy_agrees_with_grammargans_tags():
    assert evaluate(draw(*load("grammargan-imdb"), 300), spacy="en_core_web_sm")["parse_agreement"]["xpos"] >= 0.9


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("mle", [0.731, 0.497, 0.305, 0.189, 0.916, 0.769, 0.583, 0.408]),
        ("seqgan", [0.745, 0.498, 0.294, 0.180, 0.950, 0.840, 0.670, 0.489]),
        ("leakgan", [0.746, 0.528, 0.355, 0.230, 0.966, 0.913, 0.848, 0.780]),
    ],
)
def test_texygens_published_figures(name, published):
    report = evaluate_files(DATA / f"coco/samples-{name}.txt.gz", DATA / "coco/test.txt.gz")
    assert [*report["test_bleu"].values(), *report["self_bleu"].values()] == pytest.approx(
        published, abs=1.1e-3
    )  # some are cut, not rounded
