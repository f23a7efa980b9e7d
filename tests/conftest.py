"""The Hub is on loopback, and its home is a scratch folder. Only `real_backbone` reaches a network."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from hub_server import Hub
from hypothesis import HealthCheck, settings

os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"  # a wait of over 24 days, if one is set, overflows the HTTP client's timer
# A worker of pytest-xdist inherits the changes below, so the first process notes what there was before them.
OUTSIDE = json.loads(os.environ.setdefault("WORDGRAPH_TESTS_OUTSIDE", json.dumps(dict(os.environ))))
HUB, HOME = Hub(), tempfile.mkdtemp(prefix="wordgraph-tests-")
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
# The Hugging Face libraries read these once, when they are imported.
for name in ("HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_MODULES_CACHE", "HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"):
    os.environ.pop(name, None)
os.environ |= {
    "HF_ENDPOINT": HUB.url,
    "HF_HOME": HOME,
    "HF_TOKEN": "hf_for_tests",
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "OMP_NUM_THREADS": "1",
}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def hub():
    return HUB


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives the folder of a small model of any recipe, trained once on the toy treebank."""
    from helpers import TOY, small_recipe

    from modeling_wordgraph.training import train

    @cache
    def folder(name):
        output = tmp_path_factory.mktemp("models") / name
        train(
            TOY,
            output,
            recipe=small_recipe(name, {"wordgraph": 250, "wordgraph-backbone": 250, "grammargan": 100}.get(name, 12)),
        )
        return output

    return folder


@pytest.fixture(scope="session")
def real_backbone():
    """Puts the backbone of `wordgraph-fluent` into the tests' cache, from the user's own or else from the real Hub."""
    from modeling_wordgraph import checkpoint_path

    config = json.loads(Path(checkpoint_path("wordgraph-fluent"), "config.json").read_text())
    code = "import huggingface_hub as hub, sys; _, name, commit, *files = sys.argv\n"
    code += "print(hub.snapshot_download(name, revision=commit, allow_patterns=files))"
    arguments = config["backbone"], config["backbone_revision"], "*.json", "*.txt", "*.safetensors"
    done = subprocess.run([sys.executable, "-c", code, *arguments], env=OUTSIDE, capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"{config['backbone']} is out of reach")
    snapshot = Path(done.stdout.strip())
    shutil.copytree(snapshot, Path(HOME, "hub", *snapshot.parts[-3:]), copy_function=os.symlink)


@pytest.fixture(scope="session")
def french(tmp_path_factory):
    """A folder with `little_french`'s treebank, and a model that has had few steps on it."""
    from helpers import small_recipe
    from little_french import treebank

    from modeling_wordgraph.training import train

    folder = tmp_path_factory.mktemp("french")
    (folder / "train.conllu").write_text(treebank(400), encoding="utf-8")
    train(folder / "train.conllu", folder / "model", recipe=small_recipe("wordgraph", 30))
    return folder


@pytest.fixture
def toy(trained):
    """A causal WordGraph that has learned the toy grammar, and its tokenizer."""
    from modeling_wordgraph import load

    return load(trained("wordgraph"))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `wordgraph` in this process, and returns its exit status and output."""
    from helpers import Result

    from modeling_wordgraph.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["wordgraph", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run
