"""Runs the manual's snippets in order, as a reader would, with training cut to two steps."""

import re
import shlex
import shutil

import pytest
from helpers import ROOT, TOY, needs_english, tiny_judge
from hub_server import Repository

from modeling_wordgraph.training.recipe import Stage

# In an order in which each finds the files of those before it.
NAMES = "corpora training generation constraints backbone text hub evaluation paper augmenting stimuli teaching"
PAGES = ["README.md", *(f"docs/{name}.md" for name in NAMES.split())]
FILES = {"toml": "recipe.toml", "jsonl": "requests.jsonl"}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@needs_english
def test_the_snippets_run(cli, hub, real_backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Stage, "steps", lambda self, steps_per_epoch: 2)
    for name in ("corpus.conllu", "test.conllu"):
        shutil.copy(TOY, name)
    (tmp_path / "reviews.csv").write_text("review,sentiment\nThe film was good.,pos\nThe plot was thin.,neg\n")
    shutil.copy(ROOT / "examples/beginner-words.txt", tmp_path)
    tiny_judge(tmp_path / "judge")
    hub.repositories["distilbert/distilgpt2"] = Repository(
        files={file.name: file.read_bytes() for file in (tmp_path / "judge").iterdir()}
    )
    ran = 0
    for page in PAGES:
        names = {}
        for language, code in blocks(ROOT / page):
            if language in FILES:
                (tmp_path / FILES[language]).write_text(code)
            elif language == "python":
                exec(code, names)
            for program, *arguments in (
                shlex.split(line, comments=True) for line in code.splitlines() if language == "sh"
            ):
                if program == "wordgraph":
                    assert cli(*arguments).status == 0, (page, arguments)
                    ran += 1
    assert ran > 20


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_and_scripts_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or re.search(
            f"^#+ {anchor.replace('-', '[ ,:-]+')}$", linked.read_text(), re.IGNORECASE | re.MULTILINE
        ), anchor
    for path in re.findall(r"\b(?:benchmarks|configuration|conversion|examples|tests)/[\w/-]+\.\w+", text):
        assert (ROOT / path).exists(), path
