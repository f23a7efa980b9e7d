import gzip
import re
import unicodedata
from pathlib import Path

import conllu as second_opinion
import pytest
from helpers import TOY, conllu
from hypothesis import given, settings
from hypothesis import strategies as st

from modeling_wordgraph import InputError
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.corpus.reading import Corpus
from modeling_wordgraph.corpus.treebank import cached_vocabulary, load_treebank, sentences_of
from modeling_wordgraph.syntax.conllu import format_conllu, parse_conllu
from modeling_wordgraph.syntax.trees import check_tree

AWKWARD = """\
# sent_id = 1
# sentiment = pos
1\t#\t#\tSYM\t_\t_\t5\tdep\t_\t_
2\t_\t_\tSYM\t_\t_\t6\tdep\t_\t_
3-4\tdu\t_\t_\t_\t_\t_\t_\t_\t_
3\tde\tde\tADP\t_\t_\t5\tcase\t_\t_
4\tle\tle\tDET\t_\tDefinite=Def\t5\tdet\t_\t_
4.1\tvu\tvoir\tVERB\t_\t_\t_\t_\t5:dep\t_
5\tcafé\tcafé\tNOUN\tNC\t_\t0\troot\t_\tSpaceAfter=No|Gloss=x
6\t10 000\t10 000\tNUM\t_\t_\t5\tnummod\t_\t_
7\t猫\t猫\tNOUN\t_\t_\t5\tnmod\t_\t_

"""
TWO = conllu("a/X/0/root b/X/1/dep")


def read(tmp_path, content, name="corpus.conllu", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_conllu(tmp_path / name, **options))


def test_all_that_real_treebanks_hold(tmp_path):
    [sentence] = read(tmp_path, AWKWARD)
    assert sentence.tokens == ["#", "_", "de", "le", "café", "10 000", "猫"]
    assert (sentence.text, sentence.label, sentence.heads) == ("# _ du café10 000 猫", "pos", [5, 6, 5, 5, 0, 5, 5])
    assert list(parse_conllu(format_conllu(sentence, 1).split("\n"), "")) == [sentence]
    assert list(sentences_of(load_treebank(Corpus(tmp_path / "corpus.conllu")))) == [sentence]


def test_the_conllu_package_reads_the_same():
    for own, other in zip(read_conllu(TOY), second_opinion.parse(TOY.read_text()), strict=True):
        words = other.filter(id=lambda number: isinstance(number, int))
        assert (own.tokens, own.heads, own.text) == (
            [w["form"] for w in words],
            [w["head"] for w in words],
            other.metadata["text"],
        )


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("# sent_id", "\ufeff# sent_id").replace("\tde\t", "\t\ufeffde\t"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: "\n\n" + text.replace("\n\n", "\n \n\t\n\n"),
        lambda text: unicodedata.normalize("NFD", text),
    ],
    ids=[
        "byte-order mark",
        "marks of joined files",
        "CRLF",
        "no final blank line",
        "extra blank lines",
        "decomposed accents",
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    assert read(tmp_path, save(AWKWARD * 2)) == read(tmp_path, AWKWARD * 2)


def test_compression_and_names(tmp_path):
    (tmp_path / "mon été.CONLLU.GZ").write_bytes(gzip.compress(AWKWARD.encode()))
    assert list(Corpus(tmp_path / "mon été.CONLLU.GZ").sentences()) == read(tmp_path, AWKWARD)
    with pytest.raises(InputError, match=r"cut\.conllu\.gz"):
        read(tmp_path, gzip.compress(AWKWARD.encode())[:-20], "cut.conllu.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused_until_named(tmp_path, encoding):
    text = TWO * 400 + TWO.replace("b", "é")
    with pytest.raises(InputError, match=f"conllu:{1202 if encoding == 'cp1252' else 1}: .*--encoding"):
        read(tmp_path, text.encode(encoding))
    assert read(tmp_path, text.encode(encoding), encoding=encoding) == read(tmp_path, text)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (conllu("a/X/0/root b/X/3/dep c/X/2/dep"), ":4: the heads of word 2 form a cycle"),
        (conllu("a/X/2/dep b/X/1/dep"), ":4: the sentence has no roots"),
        (conllu("a/X/0/root b/X/0/root"), ":4: the sentence has 2 roots"),
        (conllu("a/X/0/root b/X/7/dep"), ":4: word 2 has head 7"),
        (conllu("a/X/0/root b/X/_/dep"), ":4: word 2 has head '_'"),
        (conllu("a/X/_/_"), ":4: the sentence has no heads"),
        (TWO.replace("\t", " "), ":4: expected 10 columns"),
        (TWO.rstrip() + "\n" + TWO, ":6: expected word 3, found '1'; is a blank line missing?"),
        ("1-5\tab" + "\t_" * 8 + "\n" + TWO, ":4: the range 1-5"),
        (conllu(" ".join(f"a/X/{head}/dep" for head in range(1025))), ":1028: the sentence is longer than 1024 words"),
        ("x" * 1_000_001, ":4: the line is longer"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, block, cause):
    with pytest.raises(InputError, match=re.escape("corpus.conllu" + cause)):
        read(tmp_path, TWO + block, need_trees=True)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, len(AWKWARD)), st.integers(0, 30), st.text("\t\n _-.#0159²é", max_size=3)), max_size=4
    )
)
def test_a_mutated_treebank_gives_trees_or_a_located_error(edits):
    text = AWKWARD
    for start, length, insert in edits:
        text = text[:start] + insert + text[start + length :]
    try:
        sentences = list(parse_conllu(text.split("\n"), "file", need_trees=True))
    except InputError as error:
        assert re.match(r"file:[1-9]\d*: ", str(error))  # noqa: PT017
        return
    for sentence in sentences:
        check_tree(sentence.heads)
        assert next(parse_conllu(format_conllu(sentence, 1).split("\n"), "")) == sentence


def test_a_changed_file_is_not_served_from_the_cache(tmp_path):
    for word in "xy":
        read(tmp_path, TWO.replace("b", word))
        assert load_treebank(Corpus(tmp_path / "corpus.conllu"))[0]["tokens"] == ["a", word]


def test_only_the_attribute_space_after_removes_a_space(tmp_path):
    [sentence] = read(tmp_path, TWO.replace("root\t_\t_", "root\t_\tCorrectSpaceAfter=No"))
    assert sentence.text == "a b"


def test_declared_columns_are_followed_and_extra_ones_kept(cli, tmp_path):
    plus = "# global.columns = ID UPOS FORM DEPREL HEAD NER\n1\tX\ta\troot\t0\tPER\n2\tX\tb\tdep\t1\t_\n"
    assert read(tmp_path, TWO) == read(tmp_path, plus)
    assert "\n1\ta\t_\tX\t_\t_\t0\troot\t_\tNER=PER\n" in cli("prepare", tmp_path / "corpus.conllu").out
    with pytest.raises(InputError, match=":4: expected the 6 columns"):
        read(tmp_path, plus + "3\tX\n")


def test_prepare_keeps_comments_deps_misc_and_empty_nodes(cli, tmp_path):
    read(tmp_path, "# newdoc id = d\n" + AWKWARD)
    expected = "# newdoc id = d\n" + AWKWARD.replace("pos\n", "pos\n# text = # _ du café10 000 猫\n")
    assert cli("prepare", tmp_path / "corpus.conllu").out == expected


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_cut_cache_is_made_again(tmp_path, kept):
    sentences = read(tmp_path, TWO * 1500)
    treebank = load_treebank(Corpus(tmp_path / "corpus.conllu"))
    words = cached_vocabulary(treebank, "upos", 100).tokenizer.vocabulary
    files = list(Path(treebank.cache_files[0]["filename"]).parent.iterdir())
    del treebank
    for file in files:
        content = file.read_bytes()
        file.write_bytes(content[: int(kept * len(content))])
    treebank = load_treebank(Corpus(tmp_path / "corpus.conllu"))
    assert list(sentences_of(treebank)) == sentences
    assert cached_vocabulary(treebank, "upos", 100).tokenizer.vocabulary == words
