import json
import signal
import subprocess
import sys
import time

import psutil
import pytest
from helpers import TOY, conllu, needs_english

from modeling_wordgraph import load
from modeling_wordgraph.corpus import preparation
from modeling_wordgraph.corpus.documents import Document, paragraphs
from modeling_wordgraph.corpus.files import read_conllu

BASQUE = "Etxea oso handia da eta ez dago inor barruan. Gaur goizean liburu bat erosi dut, baina ez dut irakurri."


def test_a_very_long_paragraph_is_cut_between_sentences_and_loses_nothing():
    text = " ".join(["It went on and on."] * 5000)
    pieces = paragraphs(text)
    assert " ".join(pieces) == text
    assert all(piece.endswith("on.") and len(piece) < 20_100 for piece in pieces)
    assert "".join(paragraphs("x" * 50_000)) == "x" * 50_000


def test_html_breaks_and_styling_are_dropped():
    assert paragraphs("<I>So</I> \x1b[1;32mgood\x1b[0m.") == ["So good."]
    assert paragraphs("One<br /><br />Two<BR>three &amp; a < b\x85 ") == ["One", "Two three & a < b"]


@needs_english
def test_prepare_splits_labels_filters_and_reports(cli, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text(
        'review,sentiment\n"I don\'t like it, sadly.<br /><br />The end was good. No.",neg\n,pos\n'
    )
    (tmp_path / "in/b.txt").write_text("The end was good.\nWe saw a very long film with our friends last night.\n")
    result = cli(
        "prepare",
        tmp_path / "in",
        "--output",
        tmp_path / "out.conllu.gz",
        "--min-length",
        3,
        "--max-length",
        9,
        "--unique",
    )
    first, second = read_conllu(tmp_path / "out.conllu.gz")
    assert (first.text, first.label, second.text) == ("I don't like it, sadly.", "neg", "The end was good.")
    assert (second.upos, second.xpos[0], second.heads, second.lemmas[2]) == (
        ["DET", "NOUN", "AUX", "ADJ", "PUNCT"],
        "DT",
        [2, 3, 0, 3, 3],
        "be",
    )
    for phrase in (
        "Kept 2 sentences from 4 documents",
        "1 empty",
        "1 shorter than 3",
        "1 longer than 9",
        "1 duplicates",
    ):
        assert phrase in result.err


@needs_english
def test_workers_keep_the_order_and_read_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(preparation, "CHUNK_CHARACTERS", 60)
    texts = [f"We counted {number} sheep." for number in range(90)]
    unread = (Document(place="", text=text) for text in texts)
    assert [each.text for _, [each] in preparation.parse(unread, bool, "en_core_web_sm", workers=2)] == texts
    unread = (Document(place="", text=text) for text in texts)
    next(preparation.parse(unread, bool, "en_core_web_sm", workers=2))
    assert len(list(unread)) > 65


@needs_english
def test_training_on_raw_text_parses_it_once(cli, tmp_path):
    (tmp_path / "reviews.csv").write_text("review,sentiment\nA good film.,pos\nIt was dull.,neg\n")
    arguments = ("train", "--train", tmp_path / "reviews.csv", "--max-steps", 2, "--output")
    assert "Kept" in cli(*arguments, tmp_path / "first").err
    again = cli(*arguments, tmp_path / "second").err
    assert "Kept" not in again
    assert "text from the column 'review', labels from 'sentiment'" in again
    assert load(tmp_path / "second")[0].config.label_names == ["neg", "pos"]


def test_a_missing_pipeline_gives_the_command_and_leaves_no_file(cli, tmp_path):
    (tmp_path / "a.txt").write_text("Hallo.")
    assert cli("prepare", tmp_path / "a.txt", "--spacy", "xx_none_sm", "-o", tmp_path / "a.conllu").refused(
        "python -m spacy download xx_none_sm"
    )
    assert cli("prepare", tmp_path / "a.txt", "-o", tmp_path / "a.txt").refused("--overwrite")
    assert [file.name for file in tmp_path.iterdir()] == ["a.txt"]


def test_a_folder_is_read_without_the_output_and_what_is_skipped_is_named(cli, tmp_path):
    (tmp_path / "a.conllu").write_text(conllu("a/X/0/root"))
    (tmp_path / "notes.md").write_text("# Notes")
    (tmp_path / "settings.json").write_text(json.dumps({"seed": 1}, indent=1))
    for _ in range(2):
        result = cli("prepare", tmp_path, "-o", tmp_path / "all.conllu", "--overwrite")
        assert len(list(read_conllu(tmp_path / "all.conllu"))) == 1
        assert f"{tmp_path / 'notes.md'}, {tmp_path / 'settings.json'}." in result.err.partition("Skipped")[2]


def test_unique_ignores_case_spaces_and_the_style_of_quotes(cli, tmp_path):
    (tmp_path / "a.conllu").write_text(conllu("It/X/0/root+ 's/X/1/dep", "it/X/0/root \u2019s/X/1/dep", "Its/X/0/root"))
    assert "Kept 2 sentences. Dropped 1 duplicates" in cli("prepare", tmp_path / "a.conllu", "--unique").err


@needs_english
def test_words_without_heads_are_parsed_as_they_stand(cli, tmp_path):
    given = conllu("It/PRON/2/nsubj rains/VERB/0/root") + "# note = mine\n"
    given += conllu("New-York/X/_/_ sleeps/VERB/_/obj+ ./PUNCT/_/_")
    (tmp_path / "a.conllu").write_text(given)
    assert cli("train", "--train", tmp_path / "a.conllu", "--output", tmp_path / "m").refused("wordgraph prepare")
    cli("prepare", tmp_path / "a.conllu", "-o", tmp_path / "b.conllu")
    gold, parsed = read_conllu(tmp_path / "b.conllu", need_trees=True)
    assert (gold.relations, gold.xpos) == (["nsubj", "root"], ["_", "_"])
    assert (parsed.text, parsed.heads, parsed.upos[0], parsed.xpos[2]) == ("New-York sleeps.", [2, 0, 2], "X", ".")
    assert parsed.relations[1] == "ROOT"
    assert "# note = mine\n" in (tmp_path / "b.conllu").read_text()


def test_features_are_in_the_validators_order():
    from spacy import blank

    from modeling_wordgraph.syntax.parsing import to_sentence

    words = blank("xx")("thirds")
    words[0].set_morph("Number=Plur|NumType=Frac")
    assert str(words[0].morph) == "NumType=Frac|Number=Plur"
    assert to_sentence(words).feats == ["Number=Plur|NumType=Frac"]


@needs_english
@pytest.mark.parametrize(
    ("text", "guess"),
    [
        (BASQUE, "'eu'"),
        ("Le chat dort sur la table, et nous ne savons pas pourquoi il est là.", "'fr'"),
        ("Het is een mooie dag en we gaan met de kinderen naar het strand, want het regent niet.", "'nl'"),
        ("今天天气很好。我们一起去公园散步。然后回家吃晚饭。", "another language"),
    ],
)
def test_another_language_is_refused_with_advice(cli, tmp_path, text, guess):
    (tmp_path / "a.txt").write_text(text)
    assert cli("prepare", tmp_path / "a.txt").refused("a.txt", guess, "en_core_web_sm", "--spacy")
    assert cli("prepare", tmp_path / "a.txt", "--any-language").status == 0


@needs_english
@pytest.mark.parametrize(
    "text",
    [
        "Hello.",
        "lol omg u r gr8 m8\nidk tbh\nbrb gtg ttyl\n#blessed 🙏 @bob https://t.co/x1",
        "kubectl apply -f pod.yaml failed: ECONNREFUSED 10.0.0.1:443\nsudo apt install libssl-dev\nsegfault",
        "Pt c/o dyspnea, denies CP. Hx CHF, COPD, DM2. Metoprolol 25 mg po bid. Echo shows EF 35%.",
        "Los Angeles Lakers beat San Antonio\nRio de Janeiro carnival opens\nEl Nino hits La Paz\nLas Vegas burns",
        "She said « je ne sais pas ce que vous voulez » and then she left the room without a word to any of us.",
    ],
)
def test_short_noisy_and_technical_english_is_parsed(cli, tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert cli("prepare", tmp_path / "a.txt", "--lines").status == 0


def test_a_blank_pipeline_serves_the_recipes_that_need_no_parser(cli, tmp_path):
    (tmp_path / "eu.txt").write_text(BASQUE)
    assert cli("prepare", tmp_path / "eu.txt", "--spacy", "blank:eu").out.count("# text = ") == 2
    assert cli("prepare", tmp_path / "eu.txt", "--spacy", "blank:zzz").refused("blank:zzz")
    arguments = ("train", "--train", tmp_path / "eu.txt", "--spacy", "blank:eu", "--max-steps", 1, "--output")
    assert cli(*arguments, tmp_path / "trees").refused("needs trees", "a parser", "blank:eu")
    assert cli(*arguments, tmp_path / "words", "--recipe", "lstm").status == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_no_worker_outlives_prepare(tmp_path, number):
    command = [sys.executable, "-m", "modeling_wordgraph", "prepare", "/dev/stdin", "--lines", "--spacy", "blank:en"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--workers", "2", "-o", tmp_path / "out.conllu"], **pipes) as process:
        process.stdin.write(b"It goes on.\n" * 10_000)
        process.stdin.flush()
        while len(workers := psutil.Process(process.pid).children()) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()  # which ends only once the workers, who share it, are gone
    assert len(workers) >= 2  # Python may add one that tracks locks
    assert not (tmp_path / "out.conllu").exists()
    assert number == signal.SIGKILL or not any(tmp_path.iterdir())


def test_a_treebank_passes_through_unchanged(cli):
    assert cli("prepare", TOY).out == TOY.read_text()


@pytest.mark.parametrize("method", ["fork", "loky"])
def test_a_script_without_a_main_guard_runs_once_however_processes_start(tmp_path, method):
    (tmp_path / "text.txt").write_text("It goes on.\n" * 5000)
    (tmp_path / "script.py").write_text(
        "import multiprocessing, sys\n"
        "from modeling_wordgraph.corpus import options, preparation, reading\n"
        "multiprocessing.set_start_method('spawn')\n"
        "preparation.CAN_FORK = sys.argv[1] == 'fork'\n"
        "corpus = reading.Corpus(sys.argv[2], options=options.ReadOptions(spacy='blank:en', layout='lines'))\n"
        "print(len(list(corpus.parsed(workers=2))))\n"
    )
    command = [sys.executable, tmp_path / "script.py", method, tmp_path / "text.txt"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "5000\n"
