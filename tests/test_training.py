import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from helpers import MODEL_RECIPES, RECIPES, ROOT, TOY, conllu, python, small_recipe
from huggingface_hub import ModelCard
from safetensors import SafetensorError
from safetensors.torch import load_file

from modeling_wordgraph import InputError, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.models.encoding import by_length
from modeling_wordgraph.models.formats import FORMAT_VERSION
from modeling_wordgraph.training import checkpoint, load_recipe, train
from modeling_wordgraph.training.checkpoint import FILE_NAME, Checkpoint
from modeling_wordgraph.training.loop import StageLoop

FIVE = conllu(
    *(f"The/DET/2/det {noun}/NOUN/3/nsubj sleeps/VERB/0/root" for noun in ("cat", "dog", "fox", "bee", "<script>"))
)


def weights(folder):
    return load_file(folder / "model.safetensors")


def results(folder):
    return json.loads((folder / "train_results.json").read_text())


def after_step(monkeypatch, stage, step, action):
    real = StageLoop._step

    def patched(self, rows):
        real(self, rows)
        if (self.run.stage, self.run.step) == (stage, step):
            action(self)

    monkeypatch.setattr(StageLoop, "_step", patched)


def test_the_folder_is_a_hub_repository_with_the_best_weights(trained):
    folder = trained("wordgraph")
    figures, (model, _) = results(folder), load(folder)
    assert figures["num_parameters"] == model.num_parameters()
    assert figures["train_samples_per_second"] > 0
    assert (
        figures["valid_loss"]
        == min(row["valid_loss"] for row in figures["history"])
        < figures["history"][0]["valid_loss"] / 2
    )
    assert (figures["corpus"]["train_sentences"], figures["corpus"]["valid_sentences"]) == (380, 20)
    assert json.loads((folder / "config.json").read_text())["format_version"] == FORMAT_VERSION
    assert ModelCard.load(folder / "README.md").data.library_name == "transformers"
    assert not (folder / FILE_NAME).exists()
    assert not any(
        str(ROOT) in file.read_text(errors="ignore") or str(folder) in file.read_text(errors="ignore")
        for file in folder.iterdir()
    )


def test_an_overfitting_run_keeps_its_earlier_weights(tmp_path):
    (tmp_path / "train.conllu").write_text(FIVE)
    (tmp_path / "valid.conllu").write_text(conllu("sleeps/VERB/0/root cat/NOUN/1/nsubj The/DET/2/det"))
    figures = train(
        tmp_path / "train.conllu",
        tmp_path / "model",
        valid=tmp_path / "valid.conllu",
        recipe=small_recipe("wordgraph", 40),
    )
    model, tokenizer = load(tmp_path / "model")
    assert figures["valid_loss"] < figures["history"][-1]["valid_loss"] - 1
    assert model.score(list(read_conllu(tmp_path / "valid.conllu")), tokenizer)[0]["log_probability"] == pytest.approx(
        -figures["valid_loss"], abs=1e-3
    )


@pytest.mark.parametrize("name", RECIPES)
def test_five_sentences_train_and_their_words_stay_text_in_the_card(tmp_path, name):
    (tmp_path / "<b>five.conllu").write_text(FIVE.replace("\t_\t_\t", "\tXX\t_\t"))
    train(tmp_path / "<b>five.conllu", tmp_path / "model", recipe=small_recipe(name, 3))
    lines = (tmp_path / "model/README.md").read_text().splitlines()
    assert all(line.startswith("    ") for line in lines if "<" in line)


def test_a_tree_500_levels_deep_trains(tmp_path):
    (tmp_path / "deep.conllu").write_text(
        FIVE * 20 + conllu(" ".join(f"on/ADP/{head}/{'dep' if head else 'root'}" for head in range(500)))
    )
    assert (
        train(
            tmp_path / "deep.conllu",
            tmp_path / "model",
            valid=tmp_path / "deep.conllu",
            recipe=small_recipe("wordgraph", 5),
        )["valid_loss"]
        > 0
    )


def test_batches_hold_every_row_once_and_bound_their_words():
    lengths = np.random.default_rng(0).integers(1, 400, 500)
    batches = list(by_length(np.arange(500), lengths, 16))
    assert sorted(np.concatenate(batches)) == list(range(500))
    assert all(len(rows) <= 16 and len(rows) * lengths[rows].max() <= 16 * 64 for rows in batches)


@pytest.mark.parametrize("name", RECIPES)
def test_after_ctrl_c_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch, name):
    recipe = small_recipe(name, 6)
    train(TOY, tmp_path / "whole", recipe=recipe)
    with monkeypatch.context() as patch:
        after_step(patch, len(recipe.stages) - 1, 3, lambda loop: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            train(TOY, tmp_path / "broken", recipe=recipe)
    assert Checkpoint.load(tmp_path / "broken").run.step == 3
    train(TOY, tmp_path / "broken", recipe=recipe, resume=True)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_a_killed_run_resumes_and_its_checkpoint_exports(cli, tmp_path):
    (tmp_path / "small.toml").write_text(
        'base = "wordgraph"\n[model]\nembedding_size = 8\nhidden_size = 16\nmessage_size = 8\n'
    )
    arguments = ["train", "--train", TOY, "--recipe", tmp_path / "small.toml", "--epochs", "8", "--output"]
    with subprocess.Popen(
        [sys.executable, "-m", "modeling_wordgraph", *arguments, tmp_path / "killed"], stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not (tmp_path / "killed" / FILE_NAME).exists():
            time.sleep(0.005)
        process.kill()
    assert cli(*arguments, tmp_path / "killed").refused("--resume")
    assert cli(*arguments, tmp_path / "killed", "--resume", "--seed", 1).refused("another seed")
    assert cli(*arguments, tmp_path / "killed", "--resume", "--batch-size", 7).refused("another recipe")
    assert cli(*arguments, tmp_path / "killed", "--resume", "--valid", TOY).refused("other data")
    python(ROOT / "conversion/export_checkpoint.py", tmp_path / "killed", tmp_path / "exported")
    assert cli("generate", tmp_path / "exported").status == 0

    for _ in range(2):  # resuming a finished run changes nothing
        assert cli(*arguments, tmp_path / "killed", "--resume").status == 0
    assert cli(*arguments, tmp_path / "whole").status == 0
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "whole"), atol=0, rtol=0)
    assert cli(*arguments, tmp_path / "whole").refused("--overwrite")


@pytest.mark.parametrize("disaster", ["full disk", "not finite"])
def test_a_disaster_keeps_the_last_good_checkpoint(tmp_path, monkeypatch, disaster):
    def write_half(tensors, path, metadata):
        path.write_bytes(b"half")
        raise SafetensorError("No space left on device")

    def strike(loop):
        if disaster == "full disk":
            monkeypatch.setattr(checkpoint, "save_file", write_half)
        else:
            loop.objective.model.network.norm.weight.data[0] = torch.nan

    after_step(monkeypatch, 0, 14, strike)
    with pytest.raises((OSError, InputError), match=r"No space|not finite"):
        train(TOY, tmp_path, recipe=small_recipe("wordgraph", 30))
    assert os.listdir(tmp_path) == [FILE_NAME]
    assert Checkpoint.load(tmp_path).run.step == 12
    (tmp_path / FILE_NAME).write_bytes((tmp_path / FILE_NAME).read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        train(TOY, tmp_path, recipe=small_recipe("wordgraph", 30), resume=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[[stages]]\nlearning_rat = 0.1", "stages.0.learning_rat: no such key"),
        ("[model]\nhiden_size = 8", "model.hiden_size: no such key; the keys are"),
        ('[model]\nhidden_size = "big"', "model.hidden_size: Input should be a valid integer"),
        ('[model]\npropagation = "sideways"', "propagation must be causal or broadcast"),
        ("[[stages]]\noptions = { shar = 1 }", "options.shar: no such key"),
        ('[[stages]]\nobjective = "seqgan"', "objective must be one of"),
        ("[generation]\nnum_beams = 3", "num_beams"),
        ("[model", "recipe.toml: Expected"),
    ],
)
def test_a_fault_in_a_recipe_is_named(cli, tmp_path, content, cause):
    (tmp_path / "recipe.toml").write_text('base = "wordgraph"\n' + content)
    assert cli("train", "--train", TOY, "--output", tmp_path / "model", "--recipe", tmp_path / "recipe.toml").refused(
        cause
    )


def test_the_papers_schedule_ends_at_its_final_rate():
    stage = load_recipe("wordgraph-paper").stages[0]
    assert stage.rate(0, 10**6) == stage.rate(200_000, 10**6) == pytest.approx(0.01)
    assert stage.rate(10**6 - 1, 10**6) == pytest.approx(1e-5, rel=0.01)


@pytest.mark.parametrize("name", MODEL_RECIPES)
def test_fine_tuning_keeps_what_was_learned_and_adds_words_tags_and_relations(trained, tmp_path, name):
    text = conllu(*["Wow/INTJ/3/discourse zebras/NOUN/3/nsubj gallop/VERB/0/root"] * 4)
    (tmp_path / "new.conllu").write_text(TOY.read_text() + text.replace("\t_\t_\t", "\tUH\t_\t"))
    recipe = small_recipe(name, 1)
    for stage in recipe.stages:
        stage.learning_rate = stage.final_learning_rate = 1e-9
    train(tmp_path / "new.conllu", tmp_path / "model", recipe=recipe, init=trained(name))
    (old, old_tokenizer), (new, tokenizer) = load(trained(name)), load(tmp_path / "model")
    assert tokenizer.tokens[: len(old_tokenizer)] == old_tokenizer.tokens
    assert "zebras" in tokenizer.tokens
    sentences = list(read_conllu(tmp_path / "new.conllu"))
    assert new.score(sentences[-1:], tokenizer)[0]["log_probability"] < 0
    before, after = (
        sum(row["log_probability"] for row in model.score(sentences[:20], words))
        for model, words in ((old, old_tokenizer), (new, tokenizer))
    )
    assert after == pytest.approx(before, rel=0.15)


def test_figures_reach_a_tracker(cli, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    arguments = ("train", "--train", TOY, "--output", tmp_path, "--recipe", "lstm", "--max-steps", 2, "--report-to")
    assert cli(*arguments, "abacus").refused("abacus")
    assert cli(*arguments, "tensorboard").status == 0
    [logged] = EventAccumulator(str(tmp_path / "logs/wordgraph")).Reload().Scalars("likelihood/valid_loss")
    assert logged.value == pytest.approx(results(tmp_path)["valid_loss"])


def test_the_example_trains_with_no_arguments_and_mixed_precision(tmp_path):
    launch = ("-m", "accelerate.commands.launch", "--mixed_precision", "bf16", ROOT / "examples/train.py")
    assert json.loads(python(*launch, "--max-steps", 12, cwd=tmp_path))["valid_loss"] < 60
    assert load(tmp_path / "runs/toy-1")[0].dtype == torch.float32
