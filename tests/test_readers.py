"""Tables and text files as people save them: each is read right, or refused with the flag that settles it."""

import gzip
import io
import json
import textwrap

import openpyxl
import pytest
from datasets import ClassLabel, Dataset, List

from modeling_wordgraph import InputError
from modeling_wordgraph.corpus.documents import paragraphs
from modeling_wordgraph.corpus.options import ReadOptions
from modeling_wordgraph.corpus.reading import Corpus

ROWS = [('A "good" film, really.', "pos"), ("Dull; the café was shut.", "neg")]
RECORDS = [{"Text": text, "label": label} for text, label in ROWS]
CSV = 'review,sentiment\n"A ""good"" film, really.",pos\nDull; the café was shut.,neg\n'
PROSE = [
    "The gardener opened the gate and waited for a while. " * 5 + "Nobody came.",
    "It rained on the orchard for the whole of that long and quiet afternoon, and nobody went out.",
]


@pytest.fixture
def read(tmp_path):
    def documents(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        found = Corpus(tmp_path / name, options=ReadOptions(**options)).documents()
        return [(" | ".join(paragraphs(each.text)), each.label) for each in found if each.text]

    return documents


def parquet(table):
    table.to_parquet(file := io.BytesIO())
    return file.getvalue()


def excel(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


TABLES = {
    "plain.csv": CSV,
    "excel.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "semicolons.csv": 'Review;SENTIMENT\n"A ""good"" film, really.";pos\n"Dull; the café was shut.";neg',
    "tabs.csv": 'review\tsentiment\nA "good" film, really.\tpos\nDull; the café was shut.\tneg\n',
    "title.csv": "Review,\n\n" + CSV.replace("pos\n", "pos\n,\n\n,pos\n"),
    "notes.csv": "Exported,2024\nBy,me\n\n" + CSV,
    "broken.csv": CSV.replace("film, ", "film,\n"),
    "quoted.tsv": 'id\ttext\tlabel\n1\t"A ""good"" film,\nreally."\tpos\n2\tDull; the café was shut.\tneg\n',
    "rows.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "rows.json": "\n".join(map(json.dumps, RECORDS)),
    "array.jsonl": json.dumps(RECORDS),
    "array.json": json.dumps(RECORDS, indent=2),
    "book.xlsx": excel(notes=[["x"]], reviews=[["Our reviews"], [], ["Review", "Label"], *ROWS]),
    "rows.parquet": parquet(Dataset.from_list(RECORDS)),
    "rows.parquet.gz": gzip.compress(parquet(Dataset.from_list(RECORDS))),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(read, name):
    assert read(name, TABLES[name]) == ROWS


def test_commas_in_a_lone_column_are_text(read):
    assert read("one.csv", "sep=,\n# Exported today\ntext\nWell, well.\n") == [("Well, well.", "")]
    assert read("one.csv", "line\nWell, well.\n", text_column="line") == [("Well, well.", "")]
    assert read("one.csv", "text\nWell, well.\ncomment\n") == [("Well, well.", ""), ("comment", "")]


@pytest.mark.parametrize("texts", [['"Good" it is', 'It is "bad'], ['"Good', "So-so", 'Bad"']])
def test_stray_quotes_in_a_tsv_are_text(read, texts):
    assert read("a.tsv", "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts)) == [(text, "x") for text in texts]


def test_a_data_row_is_never_the_header(read):
    assert read("a.csv", "id,message,type\n1,The film is good.,comment\n") == [("The film is good.", "")]
    assert read("a.csv", CSV.partition("\n")[2], header=False, text_column="1", label_column="2") == ROWS
    assert read("a.csv", "Hello\nGood day\n", header=False) == [("Hello", ""), ("Good day", "")]


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.csv", CSV, {"text_column": "body"}, "a.csv:1: no column 'body'; the columns are 'review', 'sentiment'"),
        ("a.csv", CSV, {"label_column": "stars"}, "a.csv:1: no column 'stars'"),
        ("a.csv", "id,post,type\n1,The film is good.,comment\n", {}, "a.csv:1: .* 'post', 'type' with --text-column"),
        ("a.csv", "document,sentence_text\na.txt,Good.\n", {}, "could be 'document' or 'sentence_text'"),
        ("a.csv", "document,said\na.txt,It is good.\n", {}, "could be 'document' or 'said'"),
        ("a.csv", "Hello\nGood day\n", {}, "a.csv:1: .*--no-header"),
        ("a.csv", "It is good.,comment\nIt is bad.,review\n", {}, "a.csv:1: .*--no-header"),
        ("a.csv", "a1,It is good.,text\na2,It is bad.,text\n", {}, "a.csv:1: .*--no-header"),
        ("a.csv", "It is good.,pos\n", {"text_column": "1"}, "no column '1'.*--no-header"),
        ("a.csv", "Well, well.\nNo.\n", {"header": False, "text_column": "1"}, "a.csv:2: the row has 1 cells"),
        ("a.csv", "text,text\na,b\n", {}, "more than one column"),
        ("a.csv", CSV + "One, two,pos\n", {}, "a.csv:4: the row has 3 cells"),
        ("a.csv", CSV + '"Never closed,pos\nMore,neg\n', {}, "a.csv:4: unexpected end"),
        ("a.tsv", 'text\n"Good\nBad"\n', {}, "a.tsv: quotes span several lines"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', {}, "a.jsonl:2: not JSON"),
        ("a.jsonl", '{"text": "a"}\n{"said": "b", "id": 1}', {}, "a.jsonl:2: no column 'text'"),
        ("a.jsonl", '{"tokens": ["a"], "tags": ["X"], "heads": [], "relations": []}', {}, "a.jsonl:1: heads must"),
        ("a.jsonl", '{"tokens": ["a"], "tags": ["X"], "heads": [2], "relations": ["x"]}', {}, "a.jsonl:1.*head"),
        ("a.json", '[{"text": "a"},\n{"text": ', {}, "a.json:2: not JSON"),
        ("a.json", '{"data": [{"text": "a"}]}', {}, "does not hold text"),
        ("a.parquet", "text", {}, "a.parquet: not a readable"),
        ("a.xlsx", "text", {}, "a.xlsx: not a readable"),
        ("a.md", "# Notes", {}, "a.md: the name must end in .* --lines"),
        ("a.txt", "# text = a\n1\ta" + "\t_" * 8, {}, "a.txt:2: .*CoNLL-U"),
    ],
)
def test_a_bad_or_doubtful_file_is_named_with_its_line(read, name, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content, **options)


def test_one_label_has_one_name(read):
    labels = ["pos", " POS", 1, 1.0, "1.0", 1.5, float("nan"), "NaN", None]
    rows = "\n".join(json.dumps({"text": "a", "label": label}) for label in labels)
    assert [label for _, label in read("a.jsonl", rows)] == ["pos", "pos", "1", "1", "1", "1.5", "", "", ""]


def test_the_report_names_the_columns_the_reading_and_the_skipped_sheets(cli, tmp_path):
    (tmp_path / "a.csv").write_text("text,intent\nGo.,move\n")
    (tmp_path / "b.txt").write_text("Stop.\n")
    (tmp_path / "c.xlsx").write_bytes(TABLES["book.xlsx"])
    first, second, third, _ = cli("prepare", tmp_path, "--spacy", "blank:en").err.splitlines()
    assert first.endswith("a.csv: text from the column 'text', no labels (--label-column can name one of 'intent').")
    assert second.endswith("b.txt: read as lines.")
    assert "read the sheet 'reviews' and skipped 'notes', text from the column 'Review', labels from 'Label'" in third


def test_a_local_parquet_file_keeps_its_trees_and_the_names_of_its_labels(cli, tmp_path):
    row = {"text": "Go!", "tokens": ["Go", "!"], "upos": [1, 0], "head": ["0", "1"], "deprel": ["root", "punct"]}
    row |= {"sent_id": "s1", "deps": ["0:root", "1:punct"], "misc": ["SpaceAfter=No|Gloss=go", None]}
    table = Dataset.from_list([row | {"label": label} for label in (1, -1)])
    table = table.cast_column("upos", List(ClassLabel(names=["PUNCT", "VERB"])))
    table.cast_column("label", ClassLabel(names=["neg", "pos"])).to_parquet(tmp_path / "a.parquet")
    words = (
        "1\tGo\t_\tVERB\t_\t_\t0\troot\t0:root\tSpaceAfter=No|Gloss=go\n2\t!\t_\tPUNCT\t_\t_\t1\tpunct\t1:punct\t_\n\n"
    )
    assert cli("prepare", tmp_path / "a.parquet").out == (
        f"# sent_id = s1\n# label = pos\n# text = Go!\n{words}# sent_id = s1\n# text = Go!\n{words}"
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I don't, really!", "I do n't , really !"),
        ("Des amis (au lit) parlent du 500 000.", "De les amis ( à le lit ) parlent de le 500_000 ."),
        ("Compra dámelo del", "Compra da me lo de el"),
        ("我喜欢电影。", "我 喜欢 电影 。"),
    ],
)
def test_a_generated_row_keeps_its_tree_and_its_spelling(tmp_path, text, words):
    tokens = [word.replace("_", " ") for word in words.split()]
    row = {"text": text, "tokens": tokens, "tags": ["X"] * len(tokens), "heads": list(range(len(tokens)))}
    row |= {"relations": ["root", *["odd"] * (len(tokens) - 1)], "label": "pos"}
    row |= {"lemmas": [token.lower() for token in tokens], "feats": ["Foreign=Yes"] + ["_"] * (len(tokens) - 1)}
    (path := tmp_path / "a.jsonl").write_text(f"{json.dumps(row)}\n{json.dumps(row | {'text': 'Edited since.'})}")
    whole, edited = Corpus(path).sentences()
    assert whole.as_row() == row
    assert edited.as_row() == row | {"text": " ".join(tokens)}
    for options in (ReadOptions(text_column="text"), ReadOptions(need_tags=True)):
        assert Corpus(path, options=options).pipeline


def test_samples_score_the_same_as_json_lines_and_as_conllu(cli, tmp_path):
    for kind in ("jsonl", "conllu"):
        cli("generate", "-n", 20, "--seed", 0, "--format", kind, "-o", tmp_path / f"a.{kind}")
    rows, trees = (cli("score", "wordgraph-imdb", tmp_path / name).out for name in ("a.jsonl", "a.conllu"))
    assert len(rows.splitlines()) == 20
    assert rows == trees


@pytest.mark.parametrize("width", [30, 50, 72])
@pytest.mark.parametrize("link", ["", " See https://example.org/" + "long/" * 30 + " for more of it."])
def test_plainly_wrapped_prose_is_joined(read, width, link):
    prose = [PROSE[0] + link, PROSE[1]]
    wrapped = "\n\n".join(textwrap.fill(paragraph, width, break_long_words=False) for paragraph in prose)
    assert [text for text, _ in read("a.txt", wrapped)] == prose


@pytest.mark.parametrize(
    "lines",
    [
        ["turn on the kitchen lights", "turn off the bedroom fan", "play some music in the hall", "lock the door now"],
        ["a cat on a mat", "two dogs that run across a wide green field at dawn", "a bird", "some frogs in a pond"],
        ["Markets fall as the central bank raises its rates", "Storm leaves many thousands without any power"],
        ["It rained.", "Nobody came", "We went home."],
        PROSE,
    ],
    ids=["commands", "captions", "headlines", "sentences", "long lines"],
)
def test_plainly_separate_lines_stay_apart(read, lines):
    assert [text for text, _ in read("a.txt", "\n".join(lines))] == lines


@pytest.mark.parametrize(
    "lines",
    [
        textwrap.wrap(PROSE[0].lower().replace(".", ""), 60),
        ["The gardener,", "who had opened the gate some time before the rain began,", "waited."],
        ["Turn on the kitchen lights", "set an alarm for seven am", "play some jazz in the den", "is it cold today?"],
    ],
    ids=["no punctuation", "no margin", "commands"],
)
def test_anything_between_asks_for_a_flag(read, lines):
    with pytest.raises(InputError, match=r"a\.txt: .*--lines.*--paragraphs"):
        read("a.txt", "\n".join(lines))
    assert [text for text, _ in read("a.txt", "\n".join(lines), layout="lines")] == lines
    assert read("a.txt", "\n".join(lines), layout="paragraphs") == [(" ".join(lines), "")]
