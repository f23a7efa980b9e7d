"""What a release saved, every later one must open. The files in stored/ are never written again."""

import json
import shutil

import pytest
import torch
from helpers import ROOT
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer

from modeling_wordgraph import InputError, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.models.formats import FORMAT_VERSION
from modeling_wordgraph.models.grammargan import generator
from modeling_wordgraph.models.wordgraph import broadcast, causal
from modeling_wordgraph.training import building, load_recipe, recipe, train
from modeling_wordgraph.training.checkpoint import Checkpoint
from modeling_wordgraph.training.export import export

STORED = ROOT / "tests/stored/format-1"
EXPECTED = json.loads((STORED / "log-probabilities.json").read_text())
NAMES = sorted(folder.name for folder in STORED.iterdir() if folder.is_dir())


def scores(folder):
    model, tokenizer = load(folder)
    assert model.generate(num_return_sequences=2).count_nonzero(1).all()
    return [row["log_probability"] for row in model.score(list(read_conllu(STORED / "treebank.conllu")), tokenizer)]


@pytest.fixture
def format_1_scoring(monkeypatch):
    """Scores as they were when the files were stored: unseen roles cost nothing extra, and lengths are not smoothed."""

    def length_scores(counts, lengths):
        distances = (torch.arange(len(counts) + 50)[:, None] - torch.arange(len(counts))).abs()
        return (counts.log() - 8 * distances).logsumexp(1)[1:].log_softmax(0)[lengths - 1]

    for module in (causal, broadcast):
        monkeypatch.setattr(module, "UNSEEN_ROLE", 0.0)
    for module in (causal, generator):
        monkeypatch.setattr(module, "length_log_probabilities", length_scores)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_gives_the_same_log_probabilities(name, format_1_scoring):
    assert scores(STORED / name) == pytest.approx(EXPECTED[name], abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_gives_todays_scores_through_every_loader(name, tmp_path):
    expected = json.loads((STORED.parent / "format-1-scores.json").read_text())[name]
    assert scores(STORED / name) == pytest.approx(expected, abs=1e-3)
    AutoModel.from_pretrained(STORED / name).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(STORED / name).save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["format_version"] == FORMAT_VERSION
    assert load_file(tmp_path / "model.safetensors").keys() == load(STORED / name)[0].state_dict().keys()
    assert scores(tmp_path) == pytest.approx(expected, abs=1e-3)


def test_a_stored_checkpoint_exports(tmp_path, format_1_scoring):
    export(Checkpoint.load(STORED), tmp_path)
    assert scores(tmp_path) == pytest.approx(EXPECTED["checkpoint"], abs=1e-3)


RUNS = ROOT / "tests/stored/format-1-runs"
# For each recipe: the stage and step at which its run was stopped, and the history of an unbroken one.
UNBROKEN = json.loads((RUNS / "unbroken.json").read_text())


def resumed(folder, name, corpus=RUNS / "treebank.conllu", seed=0, **limits):
    shutil.copytree(RUNS / name, folder, dirs_exist_ok=True)
    asked = load_recipe(name).with_limits(**{"max_steps": 6, "batch_size": 16} | limits)
    return train(corpus, folder, recipe=asked, resume=True, seed=seed)


@pytest.fixture
def later_release(tmp_path, monkeypatch):
    """Every built-in recipe has another learning rate, and no vocabulary can be learned as it was."""
    for name in recipe.recipe_names():
        text = (recipe.BUILT_IN / f"{name}.toml").read_text()
        (tmp_path / f"{name}.toml").write_text(text.replace("\nlearning_rate = 0.0", "\nlearning_rate = 0.05"))
    monkeypatch.setattr(recipe, "BUILT_IN", tmp_path)
    monkeypatch.delattr(building, "cached_vocabulary")


@pytest.mark.parametrize("name", UNBROKEN)
def test_a_stored_run_resumes_and_ends_as_an_unbroken_one_did(tmp_path, later_release, format_1_scoring, name):
    run = Checkpoint.load(RUNS / name).run
    assert [run.stage, run.step] == UNBROKEN[name]["stop"]
    results = resumed(tmp_path / "run", name)
    history, unbroken = results["history"], UNBROKEN[name]["history"]
    assert [(row["stage"], row["step"]) for row in history] == [(row["stage"], row["step"]) for row in unbroken]
    assert history[-1]["valid_loss"] == pytest.approx(unbroken[-1]["valid_loss"], abs=1e-3)
    model, tokenizer = load(tmp_path / "run")
    assert tokenizer.tokens == run.vocabulary["tokens"]
    assert model.config.vocabulary_digest == tokenizer.digest
    assert json.loads((tmp_path / "run/config.json").read_text())["format_version"] == FORMAT_VERSION


def test_a_stored_run_refuses_the_users_other_choices(tmp_path):
    for change, cause in (
        ({"batch_size": 64}, "batch_size was 16"),
        ({"seed": 1}, "another seed"),
        ({"corpus": STORED / "treebank.conllu"}, "other data"),
    ):
        with pytest.raises(InputError, match=cause):
            resumed(tmp_path, "wordgraph", **change)
    with pytest.raises(InputError, match="model_type was wordgraph"):
        train(RUNS / "treebank.conllu", tmp_path, recipe="lstm", resume=True)
