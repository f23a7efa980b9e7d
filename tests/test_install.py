"""The package as a stranger installs it: outside the checkout, and offline."""

import json
import shutil
import subprocess

import pytest
from helpers import ROOT, TOY, python

from modeling_wordgraph.loading import BUNDLED, bundled_names

PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_generates_and_trains(tmp_path, route):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "runs", "*.egg-info", "__pycache__")
    )
    if route == "wheel":
        python(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
    else:
        for command in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Test"],
        ):
            subprocess.run(["git", *command], cwd=source, check=True, capture_output=True)
        package = f"git+{source.as_uri()}"
    python(*PIP, "install", *OFFLINE, "--target", site, package)
    shutil.rmtree(source)

    def wordgraph(*arguments):
        return python(site / "bin/wordgraph", *arguments, path=[site], cwd=tmp_path, HF_HUB_OFFLINE="1")

    for name in bundled_names():
        assert len(wordgraph("generate", name, "-n", 3).splitlines()) == 3
        assert (site / f"modeling_wordgraph/model_cards/{name}.md").exists()
    if route == "wheel":
        arguments = ("train", "--train", TOY, "--output", "model", "--recipe", "lstm", "--max-steps", 18)
        loss = json.loads(wordgraph(*arguments))["valid_loss"]
        assert loss < 0.9 * json.loads((tmp_path / "model/train_results.json").read_text())["history"][0]["valid_loss"]


def test_bundled_models_are_small_and_carry_no_code():
    assert bundled_names() == ["grammargan-imdb", "wordgraph-fluent", "wordgraph-imdb"]
    for name in bundled_names():
        assert sum(file.stat().st_size for file in (BUNDLED / name).iterdir()) <= 10_000_000
        assert not list((BUNDLED / name).glob("*.py"))
