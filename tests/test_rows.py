"""Output that can be used as data: each row has its label and its id, and tables go in and out whole."""

import csv
import gzip
import io
import json
from collections import Counter

import conllu as second_opinion
import pytest
import torch
from helpers import TOY, conllu, needs_english, small_recipe
from hypothesis import given
from hypothesis import strategies as st
from tiny_backbones import tiny_backbone
from transformers import pipeline

from modeling_wordgraph import InputError, Request, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.corpus.spreadsheets import guarded, unguarded
from modeling_wordgraph.generation.novelty import Exhausted
from modeling_wordgraph.syntax.trees import check_tree
from modeling_wordgraph.training import train

# Each request has a keyword of its own, by which its sentences can be told.
REQUESTS = [
    {"id": 0, "keywords": ["Ann"], "label": "sad"},
    {"keywords": ["Bo"]},
    {"id": "<b>é</b>", "keywords": ["Cy"], "label": "happy"},
]


def jsonl(text):
    return [json.loads(line) for line in text.splitlines()]


def sentences(model, tokenizer, **options):
    torch.manual_seed(0)
    return model.sentences(model.generate(tokenizer=tokenizer, return_dict_in_generate=True, **options), tokenizer)


@pytest.fixture
def generate(cli, trained):
    return lambda *arguments: cli("generate", trained("wordgraph"), "--seed", 0, *arguments)


@pytest.fixture
def requests_file(tmp_path):
    (path := tmp_path / "requests.jsonl").write_text("\n".join(map(json.dumps, REQUESTS)))
    return path


def test_every_format_that_can_carries_the_label_and_the_id(generate, requests_file):
    out = {
        name: generate("--requests", requests_file, "--format", name).out
        for name in ("jsonl", "conllu", "csv", "steps", "html")
    }
    assert [(row.get("label"), row.get("id")) for row in jsonl(out["jsonl"])] == [
        (each.get("label"), each.get("id")) for each in REQUESTS
    ]
    expected = [("sad", "0"), ("", ""), ("happy", "<b>é</b>")]
    trees, table = second_opinion.parse(out["conllu"]), list(csv.DictReader(io.StringIO(out["csv"][1:])))
    for rows in ([tree.metadata for tree in trees], table):
        assert [(row.get("label", ""), row.get("id", "")) for row in rows] == expected
        assert [row["text"] for row in rows] == [row["text"] for row in jsonl(out["jsonl"])]
    assert out["steps"].startswith("# label = sad\n# id = 0\n1\t")
    assert "label: happy" in out["html"]
    assert "id: &lt;b&gt;é&lt;/b&gt;" in out["html"]


@pytest.mark.parametrize("best_of", [1, 3])
@pytest.mark.parametrize("batch_size", [4, 1000])
def test_rows_keep_them_when_some_are_drawn_again(toy, batch_size, best_of):
    options = {"requests": [Request(**each, max_length=4) for each in REQUESTS], "num_return_sequences": 6}
    options |= {"batch_size": batch_size, "best_of": best_of, "ranker": tiny_backbone() if best_of > 1 else None}
    first = sentences(*toy, **options)
    found = sentences(*toy, unique=True, exclude=first, **options)
    assert len({each.text for each in found} - {each.text for each in first}) == 18
    for sentence, request in zip(found, [each for each in REQUESTS for _ in range(6)], strict=True):
        assert request["keywords"][0] in sentence.tokens
        assert (sentence.label, sentence.id) == (request.get("label", ""), request.get("id"))


def test_rows_keep_them_when_a_request_runs_out(toy):
    model, tokenizer = toy
    batches = model.stream(
        tokenizer=tokenizer, root=["Ann", "Bo"], max_length=1, id=["a", "b"], num_return_sequences=2, unique=True
    )
    assert [(each.text, each.id) for each in model.sentences(next(batches), tokenizer)] == [("Ann", "a"), ("Bo", "b")]
    with pytest.raises(Exhausted):
        next(batches)


def test_a_model_without_constraints_carries_ids_too(trained):
    assert [each.id for each in sentences(*load(trained("lstm")), id=[7, "x"], num_return_sequences=2)] == [
        7,
        7,
        "x",
        "x",
    ]


def test_a_labelled_sample_is_scored_given_its_label(toy):
    model, tokenizer = toy
    output = model.generate(label="each", num_return_sequences=3, return_dict_in_generate=True)
    columns = output.sequences, output.tags, output.heads, output.relations, output.label_ids
    scored = model(*columns, analyses=output.analyses).log_probability
    rows = model.score(model.sentences(output, tokenizer), tokenizer)
    assert [row["log_probability"] for row in rows] == pytest.approx(scored.tolist(), abs=1e-3)


@pytest.mark.parametrize("value", ["two\nlines", "a\u2028b", 1.5, True, {"a": 1}])
def test_an_id_is_a_number_or_one_line(value):
    with pytest.raises(InputError, match="id must be"):
        Request(id=value)


def test_a_sentence_on_a_given_tree_has_that_trees_id(generate):
    ids = [tree.metadata["sent_id"] for tree in second_opinion.parse(TOY.read_text())]
    assert [row["id"] for row in jsonl(generate("--like", TOY, "--format", "jsonl").out)] == ids


def test_each_label_takes_its_turn(cli, generate, trained):
    assert [row["label"] for row in jsonl(generate("--label", "each", "-n", 3, "--format", "jsonl").out)] == [
        "happy",
        "sad",
    ] * 3
    assert cli("generate", trained("lstm"), "--label", "each").refused("does not support label")
    assert Request(label="each").by_label(["each", "other"]) == [Request(label="each")]


def test_the_pipeline_groups_rows_by_their_input(trained):
    generator = pipeline("syntax-generation", model=str(trained("wordgraph")))
    groups = generator([{"id": 1, "label": "each"}, {"id": 2}, {"id": 3, "label": "sad"}], num_return_sequences=2)
    assert [[(row["id"], row.get("label")) for row in rows] for rows in groups] == [
        [(1, "happy"), (1, "sad")] * 2,
        [(2, None)] * 2,
        [(3, "sad")] * 2,
    ]


def test_after_fine_tuning_each_label_is_one_of_the_new_corpus(trained, tmp_path):
    tree = conllu("cats/NOUN/2/nsubj sleep/VERB/0/root")
    (tmp_path / "new.conllu").write_text(f"# label = sad\n{tree}# label = calm\n{tree}")
    train(tmp_path / "new.conllu", tmp_path / "tuned", recipe=small_recipe("wordgraph", 1), init=trained("wordgraph"))
    assert Counter(each.label for each in sentences(*load(tmp_path / "tuned"), label="each")) == {"sad": 1, "calm": 1}


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.CSV", "csv"), ("a.jsonl.gz", "jsonl"), ("a.conllu", "conllu"), ("a.txt", "text"), ("a", "text")],
)
def test_the_extension_chooses_the_format(generate, tmp_path, name, format):
    generate("--output", path := tmp_path / name)
    written = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    assert written.decode() == generate("--format", format).out


def test_a_flag_overrides_the_extension_and_one_without_a_format_is_refused(generate, tmp_path):
    assert generate("--output", tmp_path / "a.xlsx").refused("a.xlsx", ".csv")
    generate("--output", tmp_path / "a.csv", "--format", "text")
    assert (tmp_path / "a.csv").read_text() == generate().out


def test_json_lines_read_back_as_they_were_written(generate, tmp_path):
    for name in ("a.jsonl", "a.conllu"):
        generate("--label", "each", "--output", tmp_path / name)
    trees = list(read_conllu(tmp_path / "a.conllu"))
    assert [each.as_row() for each in Corpus(tmp_path / "a.jsonl").sentences()] == [each.as_row() for each in trees]
    assert {lemma for each in trees for lemma in each.lemmas} != {"_"}


@pytest.mark.parametrize(
    "cell",
    ["=1+1", " =A1", "+ more", "- Yes.", "@home", "\uff1d1", "007", "1e5", "3.10", "1/2", "12:30 pm", "SEPT2",
     "Mon May 5", "2020-01-02T10:00", "50%", "(5)", "$5", "123456789012345678", "True", "#N/A", "'=1"],
)  # fmt: skip
def test_what_a_spreadsheet_would_change_is_guarded(cell):
    assert guarded(cell) == "'" + cell


@pytest.mark.parametrize(
    "cell", ["", "0", "-1", "17", "q1", "e1", "req-7", "May", "5 cats", "'Tis true.", "a=b", "..."]
)
def test_other_cells_stay_as_they_are(cell):
    assert guarded(cell) == cell


@given(st.text("'=-07 ae"))
def test_the_guard_comes_off_again(cell):
    assert unguarded(guarded(cell)) == cell


def test_csv_is_guarded_and_reads_back_unguarded(generate, tmp_path):
    (tmp_path / "requests.jsonl").write_text(
        json.dumps({"root": '=SUM(1,"é")', "max_length": 1, "id": "007", "label": "sad"})
    )
    generate("--requests", tmp_path / "requests.jsonl", "--output", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().decode() == '\ufefftext,label,id\n"\'=SUM(1,""é"")","sad","\'007"\n'
    [row] = Corpus(tmp_path / "a.csv").documents()
    assert (row.text, row.label, row.columns["id"]) == ('=SUM(1,"é")', "sad", "007")


@needs_english
def test_a_row_of_two_sentences_is_learned_and_written_whole(cli, tmp_path):
    rows = {
        "I lost my card. Can you block the card?": "card",
        "Is the bank open? The app is down.": "app",
        "You can go.": "app",
    }
    (table := tmp_path / "rows.csv").write_text(
        "text,label\n" + "".join(f"{text},{label}\n" for text, label in rows.items()) * 10
    )
    assert len(list(Corpus(table).sentences())) == 50
    whole = list(Corpus(table, options=ReadOptions(whole_rows=True)).sentences())
    assert [(each.text, each.label) for each in whole] == list(rows.items()) * 10
    for sentence in whole[:2]:
        check_tree(sentence.heads)
        assert (
            sentence.heads[sentence.relations.index("parataxis")] == sentence.heads[-1] == sentence.heads.index(0) + 1
        )
    assert cli("train", "--train", table, "--output", tmp_path / "model", "--whole-rows", "--max-steps", 60).status == 0
    assert set(cli("generate", tmp_path / "model", "-n", 60, "--top-k", 2, "--seed", 0).out.splitlines()) >= set(rows)
