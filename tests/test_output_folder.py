"""Training never costs a file that it did not write, nor another run's model."""

import json
import shutil

import pytest
from helpers import ROOT, TOY, small_recipe
from test_training import after_step

from modeling_wordgraph import InputError, load
from modeling_wordgraph.training import train

QUICK = ("train", "--train", TOY, "--recipe", "lstm", "--max-steps", 1, "--output")


def files_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_second_run_into_one_folder_is_refused_while_the_first_lasts(tmp_path, monkeypatch):
    def start_another(loop):
        for flags in ({}, {"overwrite": True}, {"resume": True}):
            with pytest.raises(InputError, match="another run is writing here"):
                train(TOY, tmp_path, recipe=small_recipe("leakgan", 1), **flags)
        tried.append(True)

    tried = []
    after_step(monkeypatch, 0, 1, start_another)
    train(TOY, tmp_path, recipe=small_recipe("lstm", 2))
    assert tried
    assert load(tmp_path)[0].config.model_type == "lstm"
    assert not list(tmp_path.glob(".*"))


def test_overwrite_replaces_the_files_that_it_names_and_no_other(cli, trained, tmp_path):
    shutil.copytree(trained("wordgraph"), tmp_path, dirs_exist_ok=True)
    earlier = [name for name in files_of(tmp_path) if not name.endswith(".py")]
    own = {"errors.py": b"mine", "trees.py": b"mine", "notes.md": b"mine"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    assert cli(*QUICK, tmp_path).refused("--overwrite", "modeling_wordgraph__*.py", *earlier)
    (tmp_path / "vocabulary.json").chmod(0o600)
    result = cli(*QUICK, tmp_path, "--overwrite")
    assert (tmp_path / "vocabulary.json").stat().st_mode & 0o777 == 0o600
    assert all(name in result.err for name in earlier)
    assert files_of(tmp_path).items() >= own.items()
    assert files_of(tmp_path).keys() == files_of(trained("lstm")).keys() | own.keys()


def test_overwrite_replaces_a_model_of_format_1(cli, tmp_path):
    shutil.copytree(ROOT / "tests/stored/format-1/wordgraph", tmp_path, dirs_exist_ok=True)
    assert cli(*QUICK, tmp_path, "--overwrite").status == 0
    assert load(tmp_path)[0].config.model_type == "lstm"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README.md", "---\ntitle: Notes\n---\nWe use modeling-wordgraph.\n"),
        ("config.json", json.dumps({"model_type": "lstm"})),
        ("model.safetensors", "weights"),
        ("vocabulary.json", json.dumps(["a", "list"])),
        ("train_results.json", json.dumps({"epoch": 3.0, "train_loss": 1.5})),
        ("train_results.json", "not JSON"),
    ],
)
def test_a_file_of_the_users_is_never_replaced(cli, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    for flags in ([], ["--overwrite"], ["--resume"], ["--resume", "--overwrite"]):
        assert cli(*QUICK, tmp_path, *flags).refused(name, "no model of this package wrote")
    assert files_of(tmp_path) == {name: content.encode()}


def test_a_file_that_appears_during_the_run_survives_and_so_does_the_run(tmp_path, monkeypatch):
    after_step(monkeypatch, 0, 1, lambda loop: (tmp_path / "README.md").write_text("mine"))
    with pytest.raises(InputError, match=r"README\.md"):
        train(TOY, tmp_path, recipe=small_recipe("lstm", 2))
    (tmp_path / "README.md").rename(tmp_path / "notes.md")
    assert train(TOY, tmp_path, recipe=small_recipe("lstm", 2), resume=True)["kept"]["step"] == 2
    assert (tmp_path / "notes.md").read_text() == "mine"
