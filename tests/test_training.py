import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import spacy
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from helpers import MODEL_RECIPES, RECIPES, ROOT, TOY, conllu, needs_english, python, small_recipe
from huggingface_hub import ModelCard
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import Trainer, TrainingArguments

from modeling_wordgraph import InputError, SentenceCollator, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.models.encoding import by_length
from modeling_wordgraph.models.formats import FORMAT_VERSION
from modeling_wordgraph.training import checkpoint, load_recipe, train, untrained_model
from modeling_wordgraph.training.checkpoint import FILE_NAME, Checkpoint
from modeling_wordgraph.training.loop import StageLoop

FIVE = conllu(
    *(f"The/DET/2/det {noun}/NOUN/3/nsubj sleeps/VERB/0/root" for noun in ("cat", "dog", "fox", "bee", "<script>"))
)


def weights(folder):
    return load_file(folder / "model.safetensors")


def results(folder):
    return json.loads((folder / "train_results.json").read_text())


def card_samples(folder):
    return [line.strip() for line in (folder / "README.md").read_text().splitlines() if line.startswith("    ")]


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
        < 0.75 * figures["history"][0]["valid_loss"]
    )
    assert (figures["corpus"]["train_sentences"], figures["corpus"]["valid_sentences"]) == (380, 20)
    assert json.loads((folder / "config.json").read_text())["format_version"] == FORMAT_VERSION
    card = ModelCard.load(folder / "README.md").data
    assert (card.library_name, card.tags) == ("transformers", ["wordgraph", "modeling-wordgraph"])
    assert model.config.vocabulary_digest == load(folder)[1].digest
    assert len(set(card_samples(folder))) == 5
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
    deep = tmp_path / "deep.conllu"
    history = train(deep, tmp_path / "model", valid=deep, recipe=small_recipe("wordgraph", 9))["history"]
    model, tokenizer = load(tmp_path / "model")
    scores = [row["log_probability"] for row in model.score(list(read_conllu(deep)), tokenizer)]
    assert -np.mean(scores) == pytest.approx(history[-1]["valid_loss"], rel=1e-3)
    assert history[-1]["valid_loss"] < history[0]["valid_loss"] - 0.1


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
    assert cli(*arguments[:5], "--output", tmp_path / "killed", "--resume").refused("another recipe", "epochs was 8")
    assert cli(*arguments, tmp_path / "killed", "--resume", "--recipe", "wordgraph-imdb").refused("based on wordgraph")
    assert cli(*arguments, tmp_path / "killed", "--resume", "--valid", TOY).refused("other data")
    python(ROOT / "conversion/export_checkpoint.py", tmp_path / "killed", tmp_path / "exported")
    assert cli("generate", tmp_path / "exported").status == 0
    assert card_samples(tmp_path / "exported") == []  # without the corpus, none can be shown to be new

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
            for parameter in loop.objective.parameters():
                parameter.data[0] = torch.nan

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
        ("[model]\ndropout = 1.5", "model.dropout: Input should be less than 1"),
        ("[model]\nhidden_size = 0", "model.hidden_size: Input should be greater"),
        ("[[stages]]\noptions = { share = 2 }", "stages.0.options.share: Input should be less than or equal to 1"),
        ('[[stages]]\noptions = { share = "0.5" }', "options.share: Input should be a valid number"),
        ("[generation]\ndo_sample = false\nnum_return_sequences = 2", "num_return_sequences"),
        ("[generation]\nmin_length = 9\nmax_length = 3", "min_length"),
        ("[generation]\nfinal_round = true", "final round"),
        ("[model", "recipe.toml: Expected"),
    ],
)
def test_a_fault_in_a_recipe_is_named_before_the_first_step(cli, tmp_path, monkeypatch, content, cause):
    monkeypatch.delattr(StageLoop, "_step")
    (tmp_path / "recipe.toml").write_text('base = "wordgraph"\n' + content)
    assert cli("train", "--train", TOY, "--output", tmp_path / "model", "--recipe", tmp_path / "recipe.toml").refused(
        cause
    )
    assert not (tmp_path / "model").exists()


def test_the_papers_schedule_ends_at_its_final_rate():
    stage = load_recipe("wordgraph-paper").stages[0]
    assert stage.rate(0, 10**6) == stage.rate(200_000, 10**6) == pytest.approx(0.01)
    assert stage.rate(10**6 - 1, 10**6) == pytest.approx(1e-5, rel=0.01)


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


def test_a_greedy_recipe_trains_and_saves(tmp_path):
    recipe = small_recipe("wordgraph", 2)
    recipe.generation |= {"do_sample": False, "top_p": 0.5}
    train(TOY, tmp_path, recipe=recipe)
    assert len(load(tmp_path)[0].generate(num_return_sequences=20).unique(dim=0)) == 1


def test_the_card_shows_no_sentence_of_the_corpus_with_its_identifiers_blanked(tmp_path):
    (tmp_path / "train.conllu").write_text(conllu("Mail/VERB/0/root Ann/PROPN/1/obj ann@example.org/X/2/appos"))
    train(tmp_path / "train.conllu", tmp_path / "model", recipe=small_recipe("wordgraph", 30))
    assert "Mail Ann [redacted]" not in card_samples(tmp_path / "model")


def test_the_card_shows_no_sentence_of_the_corpus_in_any_spelling(tmp_path):
    (tmp_path / "train.conllu").write_text(
        conllu("The/DET/2/det CAT/NOUN/3/nsubj sleeps/VERB/0/root", "A/DET/2/det dog/NOUN/3/nsubj sleeps/VERB/0/root")
    )
    (tmp_path / "valid.conllu").write_text(conllu("a/DET/2/det cat/NOUN/3/nsubj sleeps/VERB/0/root"))
    recipe = small_recipe("grammargan", 60, dropout=0.0)
    recipe.stages, recipe.generation = recipe.stages[:1], {"temperature": 1.5}
    figures = train(tmp_path / "train.conllu", tmp_path / "model", valid=tmp_path / "valid.conllu", recipe=recipe)
    shown = {sample.lower() for sample in card_samples(tmp_path / "model")}
    assert "the dog sleeps" in shown
    assert not shown & {"the cat sleeps", "a dog sleeps", "a cat sleeps"}
    assert 0.2 < figures["copied"] < 1


@pytest.mark.parametrize("keep", [False, True])
def test_identifiers_are_stored_only_if_the_recipe_says_so(tmp_path, keep):
    (tmp_path / "mail.conllu").write_text(FIVE + conllu("Ask/VERB/0/root ann@example.org/X/1/obj"))
    recipe = small_recipe("wordgraph", 2)
    recipe.keep_identifiers = keep
    train(tmp_path / "mail.conllu", tmp_path / "model", recipe=recipe)
    assert any(b"ann@example.org" in file.read_bytes() for file in (tmp_path / "model").glob("*.json")) == keep


def test_a_label_is_never_held_out_of_training_altogether(tmp_path):
    sentences = (FIVE * 10).split("\n\n")[:-1]
    labelled = [f"# label = kind-{number}\n{sentence}\n\n" for number, sentence in enumerate(sentences)]
    (tmp_path / "all.conllu").write_text("".join(labelled))
    train(tmp_path / "all.conllu", tmp_path / "model", recipe=small_recipe("wordgraph", 1))
    assert len(load(tmp_path / "model")[0].config.label_names) == 50
    train(tmp_path / "all.conllu", tmp_path / "model", recipe=small_recipe("wordgraph", 1), resume=True)


def test_a_label_that_only_the_validation_file_has_is_reported(cli, tmp_path):
    (tmp_path / "valid.conllu").write_text("# label = surprise\n" + FIVE)
    result = cli(
        "train", "--train", TOY, "--valid", tmp_path / "valid.conllu", "--output", tmp_path / "m", "--max-steps", 1
    )
    assert "only validation has: surprise" in result.err


def test_training_leaves_the_callers_random_numbers_and_accelerator_alone(tmp_path, monkeypatch):
    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    monkeypatch.setattr(AcceleratorState, "_shared_state", {})
    accelerator, before, precisions = Accelerator(mixed_precision="bf16", gradient_accumulation_steps=3), states(), []
    after_step(monkeypatch, 0, 1, lambda loop: precisions.append(loop.accelerator.mixed_precision))
    for number, precision in enumerate(("no", "bf16", None)):
        train(TOY, tmp_path / str(number), recipe=small_recipe("wordgraph", 1), mixed_precision=precision)
    assert precisions == ["no", "bf16", "no"]
    assert (accelerator.mixed_precision, accelerator.gradient_accumulation_steps) == ("bf16", 3)
    assert states() == before


def test_a_cut_cache_file_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    first = train(TOY, tmp_path / "first", recipe=small_recipe("wordgraph", 2))
    cached = [*(tmp_path / "cache").rglob("ids.arrow"), *(tmp_path / "cache").rglob("vocabulary*.json")]
    assert len(cached) == 3
    for file, keep in zip(cached, (0, 500, -20), strict=True):
        file.write_bytes(file.read_bytes()[:keep])
    assert train(TOY, tmp_path / "second", recipe=small_recipe("wordgraph", 2))["history"] == first["history"]


def test_a_blank_pipeline_serves_the_recipes_that_need_no_parser(cli, tmp_path):
    (tmp_path / "basque.txt").write_text("Katua etxean dago.\nTxakurra kalean dabil.\nGaur euria ari du.\n")
    arguments = ("train", "--train", tmp_path / "basque.txt", "--max-steps", 1, "--output")
    for name in ("wordgraph", "grammargan"):
        assert cli(*arguments, tmp_path / name, "--recipe", name, "--spacy", "blank:eu").refused("parser")
    assert cli(*arguments, tmp_path / "lstm", "--recipe", "lstm", "--spacy", "blank:eu").status == 0
    assert cli(*arguments, tmp_path / "tuned", "--recipe", "lstm", "--init", tmp_path / "lstm").status == 0
    for name in ("lstm", "tuned"):
        model, tokenizer = load(tmp_path / name)
        assert (model.config.spacy_pipeline, "etxean" in tokenizer.tokens) == ("blank:eu", True)


@needs_english
def test_a_model_records_its_pipeline_by_name_and_never_by_path(trained, tmp_path):
    (tmp_path / "text.txt").write_text("The film was good.\nThe plot was thin.\n")
    spacy.blank("en").to_disk(tmp_path / "mine")
    for number, (asked, recorded) in enumerate(((None, "en_core_web_sm"), (str(tmp_path / "mine"), None))):
        output = tmp_path / str(number)
        train(tmp_path / "text.txt", output, recipe=small_recipe("lstm", 1), reading=ReadOptions(spacy=asked))
        assert load(output)[0].config.spacy_pipeline == recorded
    assert load(trained("lstm"))[0].config.spacy_pipeline is None


@pytest.mark.parametrize("name", MODEL_RECIPES)
def test_the_trainer_of_transformers_trains_an_untrained_model(tmp_path, name):
    def loss(model, tokenizer):
        return -np.mean([row["log_probability"] for row in model.score(list(read_conllu(TOY))[:50], tokenizer)])

    torch.manual_seed(0)
    model, tokenizer, sentences = untrained_model(TOY, small_recipe(name, 1))
    before = loss(model, tokenizer)
    arguments = TrainingArguments(
        tmp_path, max_steps=50, learning_rate=0.05, remove_unused_columns=False, use_cpu=True, save_strategy="no"
    )
    collator = SentenceCollator(tokenizer, model.config)
    trainer = Trainer(model, arguments, collator, train_dataset=sentences, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
    assert len(sentences) == 400
    assert loss(*load(tmp_path)) == pytest.approx(loss(model, tokenizer))
    assert loss(model, tokenizer) < 0.9 * before


def test_a_model_with_the_vocabulary_of_another_is_refused(trained, tmp_path):
    shutil.copytree(trained("lstm"), tmp_path, dirs_exist_ok=True)
    content = json.loads((tmp_path / "vocabulary.json").read_text())
    content["tokens"][2:] = reversed(content["tokens"][2:])
    (tmp_path / "vocabulary.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=r"vocabulary\.json is not the one"):
        load(tmp_path)
