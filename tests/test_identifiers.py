"""What identifies a person is neither stored nor learned, and ordinary numbers are."""

import json
import re

import pytest
from helpers import small_recipe
from tagged_text import learned, tagged

from modeling_wordgraph import Sentence, load
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.text.identifiers import identifier_places
from modeling_wordgraph.text.merging import merge_tokenizers
from modeling_wordgraph.text.vocabulary import learn_vocabulary
from modeling_wordgraph.training import train

IDENTIFIERS = """
    ann.lee+news@mail.example.org | josé@correo.es | Lee/HOU/ECT@ECT | ann @ example . com | @ann_lee
    https://example.org/a?b=1&c=2 | www.example.museum | example.com | shop.example.co.uk/cart | www . example . com
    555-0142 | 555.0142 | 550-1234 | 555 - 0142 | (202) 555-0142 | ( 202 ) 555 - 0142 | 202.555.1111 | 2025550142
    +44 20 7946 0958 | 01 99 00 12 34 | 01.99.00.12.34 | 612 345 678 | 1-800-555-0100 | x30142 | ０３-１２３４-５６７８
    4111 1111 1111 1111 | 4111-1111-1111-1111 | 4111111111111111 | 3782 822463 10005 | 4000 0000 0000 1000 | 078-05-1120
    GB82 WEST 1234 5698 7654 32 | DE89370400440532013000 | 31926819 | X1234567
    192.0.2.1 | 198.51.100.200:8080 | 2001:db8::8a2e:370:7334 | 00:00:5e:00:53:af
    sk-test-4eC39HqLyjWDarjtT1zdp7dc | AKIAIOSFODNN7EXAMPLE | 123e4567-e89b-12d3-a456-426614174000
"""  # noqa: RUF001
ORDINARY = """
    1999 | 1914-1918 | 1914 - 1918 | 2003/2004 | 2001 2002 2003 | 1990s | 19th-century-style | 500-1000 | 10000-20000
    $19.99 | $1,234,567.89 | $1234567 | 1 234 567,89 € | 123 456 789 euros | 1.234.567 | 1000000 | 250 000 000 | 10000km
    2024-01-15 | 15/01/2024 | 15.01.2024 | 01/15/2024 10:30 | 2024-01-15T10:30:00 | 20240115 | 10:30:15 | 12, 2004
    3.14159265 | 0.000001 | 42 | 90210 | 3.11.2 | 50% | 9/11 | 7,654,321
    e.g. | U.S. | Ph.D. | and/or | COVID-19 | mp3 | B-52 | McDonald's | 5 @ 10 | wait...what | internationalisation
"""


def cases(table):
    return re.split(r" \| |\n +", table.strip())


def cut(text, pattern):
    found = list(re.finditer(pattern, text))
    sentence = Sentence.from_row({"tokens": [match[0] for match in found]})
    sentence.spaces = [text.startswith(" ", match.end()) for match in found]
    return sentence


@pytest.mark.parametrize("pattern", [r"[^\s;]+|;", r"\w+|\S"], ids=["whole", "in pieces"])
def test_identifiers_are_found_however_they_are_cut_and_nothing_else_is(pattern):
    for text in cases(IDENTIFIERS):
        sentence = cut(f"Use {text}; thanks", pattern)
        words = {place for place, word in enumerate(sentence.tokens) if word not in "(+"}
        assert identifier_places(sentence) & words == words - {0, len(sentence.tokens) - 2, max(words)}, text
    for text in cases(ORDINARY):
        assert not identifier_places(cut(f"Use {text}; thanks", pattern)), text


def test_an_identifier_ends_where_chinese_starts():
    assert identifier_places(tagged("请+ 写信+ ann@example.org+ 或+ 打+ 13800138001+ 谢谢")) == {2, 5}


def corpus():
    sentences = [
        tagged(text)
        for text in (
            "Call/VERB 555/NUM+ -/SYM+ 0142/NUM in/ADP 1999/NUM",
            "Read/VERB (+ ann@example.org's=ann@example.org/ADD='s/PART+ ) mail/NOUN",
            "Pay/VERB 4111/NUM 1111/NUM 1111/NUM 1111/NUM for/ADP 555/NUM cats/NOUN",
        )
    ]
    sentences[1].lemmas[-1] = "bob@example.org"
    return sentences * 3


def test_no_table_of_the_vocabulary_holds_an_identifier_unless_asked_to():
    secrets = ["0142", "ann@", "bob@", "4111", "1111"]
    kept = learn_vocabulary(corpus, keep_identifiers=True).tokenizer
    tokenizer = learn_vocabulary(corpus).tokenizer
    assert [each for each in secrets if each in json.dumps(kept.vocabulary)] == secrets
    assert [each for each in secrets if each in json.dumps(tokenizer.vocabulary)] == []
    assert tokenizer.decode(kept_ids := tokenizer.word_ids(corpus()[2])) == "Pay <unk> <unk> <unk> <unk> for 555 cats"
    assert tokenizer.word_ids(corpus()[0])[1] != kept_ids[-2]  # 555 is a number, but not in a phone number
    assert tokenizer.tokenize("Call 555-0142 in 1999") == ["call", "<unk>", "in", "1999"]
    assert kept.decode(kept.word_ids(corpus()[0])) == "Call 555-0142 in 1999"


def test_fine_tuning_forgets_the_parents_identifiers():
    parent = learn_vocabulary(corpus, keep_identifiers=True).tokenizer
    merged = merge_tokenizers(parent, learned("Dogs bark"), len(parent))
    assert "example.org" not in json.dumps(merged.vocabulary)
    assert merged.word_id("cats") == parent.word_id("cats")


def test_a_model_that_knows_its_corpus_by_heart_writes_no_identifier(tmp_path):
    sentences = corpus()
    for sentence in sentences:
        size = len(sentence.tokens)
        sentence.heads, sentence.relations = [0] + [1] * (size - 1), ["root"] + ["dep"] * (size - 1)
    (tmp_path / "a.conllu").write_text("".join(format_conllu(each, 1) for each in sentences), encoding="utf-8")
    train(tmp_path / "a.conllu", tmp_path / "model", recipe=small_recipe("wordgraph", 40))
    model, tokenizer = load(tmp_path / "model")
    text = " ".join(tokenizer.batch_decode(model.generate(num_return_sequences=100), skip_special_tokens=True))
    assert set(re.findall(r"555|1999", text)) == {"555", "1999"}
    assert "[redacted]" in text  # the tag ADD has no other word
    assert not re.search("0142|4111|@", text)
