import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import conllu as second_opinion
import pytest
from conllu.parser import parse_dict_value
from helpers import TOY, conllu, needs_english

from modeling_wordgraph import __version__
from modeling_wordgraph.corpus.files import read_conllu

CAT = conllu("The/DET/2/det cat/NOUN/3/nsubj sleeps/VERB/0/root")


def rows(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_every_format_shows_the_same_sentences_of_the_bundled_model(cli):
    out = {
        name: cli("generate", "-n", 5, "--seed", 1, "--format", name).out
        for name in ("text", "tokens", "conllu", "jsonl", "steps")
    }
    trees, steps = second_opinion.parse(out["conllu"]), out["steps"].split("\n\n")[:-1]
    for text, tokens, tree, line, growth in zip(
        out["text"].splitlines(), out["tokens"].splitlines(), trees, out["jsonl"].splitlines(), steps, strict=True
    ):
        columns = {"tokens": "form", "tags": "upos", "heads": "head", "relations": "deprel", "lemmas": "lemma"}
        row = json.loads(line)
        assert list(map(parse_dict_value, row.pop("feats"))) == [word["feats"] for word in tree]
        assert row == {"text": text} | {name: [word[column] for word in tree] for name, column in columns.items()}
        assert (tree.metadata["text"], tokens) == (text, " ".join(word["form"] for word in tree))
        assert all(word["xpos"] for word in tree)
        assert growth.splitlines()[0] == f"1\t[{tree.to_tree().token['form']}]"
        assert len(growth.splitlines()) == len(tree)
    assert len(trees) == 5


def test_the_page_is_self_contained_and_words_stay_text(cli, trained):
    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            assert all(value.startswith("#") for name, value in attributes if name in ("src", "href", "xlink:href"))

        def handle_data(self, data):
            texts.append(data)

    tags, texts = [], []
    Page().feed(cli("generate", trained("wordgraph"), "-n", 2, "--keyword", "<script>", "--format", "html").out)
    assert (tags.count("ol"), tags.count("script")) == (2, 0)
    assert "<script>" in texts


def test_a_file_of_requests_overrides_the_flags_row_by_row(cli, trained, tmp_path):
    requests = [
        {"keywords": ["fox", "Zed"]},
        {"root": "sings", "max_length": 3},
        {"like": CAT},
        {"expand": CAT, "label": "sad"},
    ]
    (tmp_path / "requests.jsonl").write_text("\n".join(map(json.dumps, requests)))
    found = rows(
        cli(
            "generate",
            trained("wordgraph"),
            "--requests",
            tmp_path / "requests.jsonl",
            "--max-length",
            8,
            "--format",
            "jsonl",
        )
    )
    assert "Zed" in found[0]["tokens"]
    assert all(len(row["tokens"]) <= limit for row, limit in zip(found, (8, 3, 3, 8), strict=True))
    assert found[2]["relations"] == ["det", "nsubj", "root"]
    for line, cause in (
        ('{"keyword": "a"}', "no such key 'keyword'"),
        ('{"label": "odd"}', "no label 'odd'"),
        ('{"root": 3}', "takes words"),
    ):
        (tmp_path / "requests.jsonl").write_text("{}\n" + line)
        assert cli("generate", trained("wordgraph"), "--requests", tmp_path / "requests.jsonl").refused(
            "requests.jsonl:2", cause
        )


def test_like_follows_a_treebank_and_exclude_avoids_it(cli, trained):
    found = rows(
        cli("generate", trained("wordgraph"), "--like", TOY, "--exclude", TOY, "--unique", "--format", "jsonl")
    )
    given = list(read_conllu(TOY))
    assert [row["heads"] for row in found] == [sentence.heads for sentence in given]
    assert len({row["text"] for row in found} - {sentence.text for sentence in given}) == len(given)


def test_when_new_sentences_run_out_those_found_are_kept(cli, trained, tmp_path):
    result = cli(
        "generate", trained("wordgraph"), "-n", 5, "--unique", "--temperature", 0, "--output", tmp_path / "out.txt"
    )
    assert result.refused("stopped after 1 new")
    assert len((tmp_path / "out.txt").read_text().splitlines()) == 1


def test_score_prints_a_line_for_each_tree(cli, trained):
    found = rows(cli("score", trained("wordgraph"), TOY))
    assert [row["text"] for row in found] == [sentence.text for sentence in read_conllu(TOY)]
    assert all(-80 < row["log_probability"] < 0 for row in found)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model.safetensors", lambda data: data[:-100], "damaged"),
        ("config.json", lambda data: data[:40], "config.json is damaged"),
        ("config.json", lambda data: data.replace(b'"format_version": ', b'"format_version": 9'), "format version 9"),
        ("config.json", lambda data: data.replace(b'"hidden_size": 48', b'"hidden_size": 40'), "damaged"),
        ("config.json", lambda data: data.replace(b'"final_round": false', b'"final_round": true'), "damaged"),
        ("config.json", lambda data: data.replace(b'"hidden_size": 48', b'"hidden_size": "x"'), "damaged"),
        ("generation_config.json", lambda data: data[:20], "damaged"),
        ("vocabulary.json", lambda data: data[:40], "damaged"),
    ],
)
def test_a_damaged_model_is_refused(cli, trained, tmp_path, name, damage, cause):
    folder = shutil.copytree(trained("wordgraph"), tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    assert cli("generate", folder).refused(str(folder), cause)


def test_bad_input_gets_one_line(cli, trained, tmp_path):
    (tmp_path / "empty.conllu").write_text("# nothing\n")
    assert cli("generate", "--temperature", -1).refused("temperature must be")
    assert cli("generate", "wordgraph-imbd").refused("wordgraph-imbd", "wordgraph-imdb")
    assert cli("generate", trained("lstm"), "--format", "steps").refused("grows none")
    assert cli("generate", "--like", tmp_path / "none.conllu").refused("none.conllu", "no such file")
    assert cli("train", "--train", tmp_path / "empty.conllu", "--output", tmp_path / "m").refused(
        "empty.conllu", "no sentences"
    )
    assert cli("train", "--train", TOY, "--output", tmp_path / "m", "--recipe", "word").refused("wordgraph-paper")
    assert not (tmp_path / "m").exists()


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "modeling_wordgraph", "generate", "-n", "1000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_version(cli):
    assert cli("--version") == (0, f"wordgraph {__version__}\n", "")


@pytest.mark.parametrize(
    "command",
    [
        ("generate", "missing", "-o"),
        ("prepare", "missing.txt", "-o"),
        ("score", "missing", "missing.txt", "-o"),
        ("sweep", "missing", "--test", "missing.txt", "--plot"),
    ],
    ids=lambda command: command[0],
)
def test_an_existing_output_is_refused_before_anything_is_read(cli, tmp_path, command):
    (tmp_path / "mine.png").write_text("mine")
    assert cli(*command, tmp_path / "mine.png").refused("mine.png exists", "--overwrite")
    assert cli(*command, tmp_path / "mine.png", "--overwrite").refused("missing")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_a_link_stays_a_link(cli, tmp_path, mode):
    file, link = tmp_path / "file.conllu", tmp_path / "link.conllu"
    file.write_text("old")
    file.chmod(mode)
    link.symlink_to(file)
    assert cli("prepare", TOY, "-o", link).refused("--overwrite")
    cli("prepare", TOY, "-o", link, "--overwrite")
    assert (link.is_symlink(), file.stat().st_mode & 0o777, file.read_text()) == (True, mode, TOY.read_text())


def test_an_open_log_is_appended_to_and_a_pipe_stays_a_pipe(cli, tmp_path):
    (tmp_path / "a.conllu").write_text(CAT)
    expected = cli("prepare", tmp_path / "a.conllu").out
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")  # as /dev/stdout is, under `>> log`
        cli("prepare", tmp_path / "a.conllu", "-o", tmp_path / "stdout")
    assert (tmp_path / "log").read_text() == "earlier\n" + expected
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        cli("prepare", tmp_path / "a.conllu", "-o", tmp_path / "pipe")
        assert pipe.read() == expected


@needs_english
def test_score_gives_a_row_for_each_line(cli, tmp_path):
    lines = ["The plot is thin.", "We left early.", "The plot is thin. We left early.", "", "<br />", "word " * 1100]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    one, two, both, markup, long = found = rows(cli("score", "wordgraph-imdb", tmp_path / "a.txt"))
    assert [row["line"] for row in found] == [1, 2, 3, 5, 6]
    assert (both["text"], both["tokens"], both["sentences"]) == (lines[2], one["tokens"] + two["tokens"], 2)
    assert both["log_probability"] == pytest.approx(one["log_probability"] + two["log_probability"], abs=0.01)
    assert (markup["log_probability"], markup["reason"]) == (None, "there is no text")
    assert long["text"].split() == ["word"] * 1100


@needs_english
def test_score_carries_the_other_columns_along(cli, tmp_path):
    (tmp_path / "a.csv").write_text("id,stimulus,reason\n007,The plot is thin.,filler\n008,,lost\n")
    found = rows(cli("score", "wordgraph-imdb", tmp_path / "a.csv", "--text-column", "stimulus"))
    assert [(row["id"], row["text"], row["input_reason"], row.get("reason")) for row in found] == [
        ("007", "The plot is thin.", "filler", None),
        ("008", "", "lost", "there is no text"),
    ]


@needs_english
def test_expand_reads_a_text_file_and_never_expands_its_name(cli, tmp_path):
    (tmp_path / "s.txt").write_text("The plot is thin.\nThe actors were good.\n")
    first, second = rows(cli("generate", "--expand", tmp_path / "s.txt", "--format", "jsonl"))
    assert {"plot", "thin"} < set(first["tokens"])
    assert {"actors", "good"} < set(second["tokens"])
    assert cli("generate", "--expand", "missing.txt").refused("missing.txt: no such file")


def test_exclude_finds_sentences_inside_documents(cli, trained, tmp_path):
    command = ("generate", trained("wordgraph"), "-n", 1, "--temperature", 0)
    sentence = cli(*command).out.strip()
    (tmp_path / "a.csv").write_text(f'id,story\n1,"Mr. X came.<br /><br />Then this. {sentence.upper()} The end."\n')
    assert cli(*command, "--exclude", tmp_path / "a.csv", "--text-column", "story").refused("stopped after 0 new")
