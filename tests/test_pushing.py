"""Every route to the Hub keeps a model private and its card whole, and a failure on the way is one line."""

import json
import shutil

import pytest
from helpers import TOY
from hub_server import Repository
from huggingface_hub import ModelCard
from transformers import AutoModel, pipeline

from modeling_wordgraph import InputError, load
from modeling_wordgraph.training import push, untrained_model

CREDIT = "With thanks to the toy grammar."
PARTS = {
    "model": lambda name: load(name)[0],
    "tokenizer": lambda name: load(name)[1],
    "config": lambda name: load(name)[0].config,
    "auto": AutoModel.from_pretrained,
    "pipeline": lambda name: pipeline("syntax-generation", model=name),
}


@pytest.fixture
def folder(trained, tmp_path):
    """A trained model whose owner has added to its card."""
    copy = shutil.copytree(trained("lstm"), tmp_path / "model")
    (copy / "README.md").write_text((copy / "README.md").read_text() + f"\n{CREDIT}\n")
    return copy


@pytest.fixture
def repositories(hub, monkeypatch):
    monkeypatch.setattr(hub, "repositories", {})
    return hub.repositories


@pytest.fixture(params=["command", *(f"{part}.{method}" for part in PARTS for method in ("push", "save"))])
def route(request, tmp_path):
    part, _, method = request.param.partition(".")

    def send(source, repo_id, **options):
        if part == "command":
            push(source, repo_id, **options)
        elif method == "push":
            PARTS[part](str(source)).push_to_hub(repo_id, **options)
        else:
            PARTS[part](str(source)).save_pretrained(tmp_path / "saved", push_to_hub=True, repo_id=repo_id, **options)

    return send


def card(repository):
    return repository.files["README.md"].decode()


def files_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_nothing_becomes_public_unless_the_call_says_so(route, folder, repositories):
    repositories["team/open"] = Repository(private=False)
    for options in ({}, {"private": None}, {"private": True}):
        with pytest.raises(InputError, match="is public"):
            route(folder, "team/open", **options)
    assert not repositories["team/open"].files

    route(folder, "team/new")
    route(folder, "team/new-and-open", private=False)
    route(folder, "team/open", private=False)
    assert {name for name, each in repositories.items() if each.private} == {"team/new"}
    assert all(CREDIT in card(each) for each in repositories.values())
    assert not any(str(folder).encode() in data for data in repositories["team/new"].files.values())


@pytest.mark.parametrize(
    "make",
    [PARTS["model"], PARTS["auto"], lambda name: PARTS["pipeline"](name).model, lambda _: untrained_model(TOY)[0]],
    ids=["load", "auto", "pipeline", "untrained"],
)
def test_a_generation_config_is_private_too(make, folder, repositories, tmp_path):
    config = make(str(folder)).generation_config
    repositories["team/open"] = Repository(private=False)
    with pytest.raises(InputError, match="is public"):
        config.push_to_hub("team/open")
    config.push_to_hub("team/pushed")
    config.save_pretrained(tmp_path / "saved", push_to_hub=True)
    for name in ("team/pushed", "you/saved"):
        assert repositories[name].private
        assert json.loads(repositories[name].files["generation_config.json"])["do_sample"]


def test_a_model_from_the_hub_takes_its_card_along(route, folder, repositories):
    push(folder, "team/first")
    route("team/first", "team/second")
    first, second = (card(repositories[name]).splitlines() for name in ("team/first", "team/second"))
    assert CREDIT in second
    assert second[:-1] == [line.replace("team/first", "team/second") for line in first[:-1]]


def test_a_bundled_model_takes_its_card_along(repositories):
    load("grammargan-imdb")[1].push_to_hub("team/bundled")
    assert "Maas et al." in card(repositories["team/bundled"])
    assert ModelCard(card(repositories["team/bundled"])).data.tags == ["grammargan", "modeling-wordgraph"]


def test_saving_with_a_push_leaves_the_local_card_and_sends_no_other_file(folder, repositories):
    before = files_of(folder)
    (folder / "notes.txt").write_text("private")
    load(folder)[0].save_pretrained(folder, push_to_hub=True)
    assert (folder / "README.md").read_bytes() == before["README.md"]
    assert {"README.md", "model.safetensors"} < set(repositories["you/model"].files) < set(before)


@pytest.mark.parametrize("route", ["command", "model.push", "tokenizer.save"], indirect=True)
def test_a_second_push_updates_the_card_until_it_is_edited_on_the_hub(route, folder, repositories):
    route(folder, "team/model")
    (folder / "README.md").write_text((folder / "README.md").read_text().replace(CREDIT, "Better credit."))
    route(folder, "team/model")
    assert "Better credit." in card(repositories["team/model"])

    for edit in (card(repositories["team/model"]).replace("Better", "Best"), "# Written anew\n"):
        repositories["team/model"].files["README.md"] = edit.encode()
        route(folder, "team/model")
        assert card(repositories["team/model"]) == edit


def test_a_repository_made_on_the_website_gets_the_card_and_keeps_its_licence(folder, repositories):
    repositories["team/model"] = Repository(private=True, files={"README.md": b"---\nlicense: mit\n---\n"})
    for part in load(folder):
        part.push_to_hub("team/model")
    assert CREDIT in card(repositories["team/model"])
    assert ModelCard(card(repositories["team/model"])).data.license == "mit"


def test_a_push_takes_tags_and_a_branch(folder, repositories):
    load(folder)[0].push_to_hub("team/model", tags=["toy"], revision="trial", commit_message="Try")
    assert not repositories["team/model"].files
    pushed = repositories["team/model"].branches["trial"]["README.md"].decode()
    assert ModelCard(pushed).data.tags == ["lstm", "modeling-wordgraph", "toy"]


def test_a_model_is_read_from_one_commit(trained, repositories):
    repository = repositories["team/moving"] = Repository(files=files_of(trained("lstm")))
    repository.after_download = lambda: repository.files.update(files_of(trained("leakgan")))
    assert load("team/moving")[0].config.model_type == "lstm"
    assert load("team/moving")[0].config.model_type == "leakgan"


@pytest.mark.parametrize(
    ("outage", "pushing", "loading"),
    [
        ("hang up", "cannot reach", "cannot reach"),
        (503, "503", "cannot reach"),
        (401, "auth login", "auth login"),
    ],
)
def test_an_outage_is_one_line_and_a_cached_model_still_loads(
    cli, hub, folder, repositories, monkeypatch, outage, pushing, loading
):
    push(folder, "team/cached")
    load("team/cached")
    monkeypatch.setattr(hub, "outage", outage)
    assert cli("push", folder, "team/model").refused("team/model", pushing)
    assert cli("generate", "team/never-seen").refused("team/never-seen", loading)
    if outage != 401:
        assert cli("generate", "team/cached").status == 0


def test_the_hubs_refusals_are_one_line(cli, folder, repositories):
    repositories["team/gated"] = Repository(files=files_of(folder) | {"new": b""}, gated=True)
    repositories["team/theirs"] = Repository(private=True, read_only=True)
    assert cli("generate", "team/gated").refused("team/gated", "is gated")
    assert cli("push", folder, "team/gated", "--public").refused("team/gated", "is gated")
    assert cli("push", folder, "team/theirs").refused("read access only", "hf auth login")
    assert cli("push", folder, "team/bad name").refused("team/bad name")
    for text, cause in (("license: homemade", '"license" must be one of'), ("license: [", "README.md")):
        (folder / "README.md").write_text(f"---\n{text}\n---\nText\n")
        repositories["team/model"] = Repository(private=True, files={"README.md": b"---\nlicense: mit\n---\n"})
        assert cli("push", folder, "team/model").refused("README.md", cause)
        assert list(repositories["team/model"].files) == ["README.md"]
