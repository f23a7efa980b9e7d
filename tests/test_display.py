"""What the pages are made of: the places of keywords, the heights of arcs, and the demo's form."""

from dataclasses import replace
from itertools import combinations

import pytest
from helpers import any_heads, conllu
from hypothesis import given

from modeling_wordgraph import InputError
from modeling_wordgraph.demo.form import Form
from modeling_wordgraph.display.keywords import keyword_places, marked_text
from modeling_wordgraph.display.tree import arc_levels
from modeling_wordgraph.syntax.conllu import parse_conllu

WORDS = "Il/PRON/2/nsubj parle/VERB/0/root de/ADP/5/case le/DET/5/det chat/NOUN/2/obl+ <b>/PUNCT/2/punct"
LINES = conllu(WORDS).split("\n")
[FRENCH] = parse_conllu([*LINES[:2], "3-4\tdu" + "\t_" * 8, *LINES[2:]], "test")
FRENCH.lemmas[1] = "parler"


@pytest.mark.parametrize(
    ("keyword", "places"),
    [
        ("il", {0}),
        ("du chat", {2, 3, 4}),
        ("du", {2, 3}),
        ("le", {3}),
        ("parler du", {1, 2, 3}),
        ("chat/NOUN", {4}),
        ("par", set()),
    ],
)
def test_a_keyword_is_found_however_it_was_typed(keyword, places):
    assert keyword_places(replace(FRENCH, keywords=(keyword,))) == places


def test_marked_text_is_the_sentence_as_text():
    assert marked_text(replace(FRENCH, keywords=("du",))) == 'Il parle <b class="keyword">du</b> chat&lt;b&gt;'


@given(any_heads(9))
def test_arcs_that_overlap_stand_at_different_heights(heads):
    levels = arc_levels(heads)
    gaps = [set(range(*sorted((place, head - 1)))) if head else set() for place, head in enumerate(heads)]
    for one, other in combinations(sorted(range(len(heads)), key=lambda place: len(gaps[place])), 2):
        assert gaps[one].isdisjoint(gaps[other]) or levels[one] < levels[other]
    assert levels.count(max(levels)) == 1
    assert levels[heads.index(0)] == max(levels)


def test_commas_part_keywords_but_not_numbers_or_features():
    typed = " ice cream,dog, 1,000 ,1,2,, run/VERB[Tense=Past, Mood=Ind]\uff0cit's $(x)"
    form = Form.read("my model", {"keywords"}, {"keywords": typed, "pattern": "_", "seed": " 0", "best_of": 1})
    assert form.command == (
        "wordgraph generate 'my model' -n 1 --keyword 'ice cream' --keyword dog --keyword 1,000 --keyword 1 "
        "--keyword 2 --keyword 'run/VERB[Tense=Past| Mood=Ind]' --keyword 'it'\"'\"'s $(x)' --seed 0"
    )


@pytest.mark.parametrize("fields", [{"count": 21}, {"max_length": "1.5"}, {"seed": "-1"}, {"keywords": "a" * 1001}])
def test_the_form_has_limits(fields):
    with pytest.raises(InputError, match=r"must be a whole number|at most 1,000 characters"):
        Form.read("model", {"keywords"}, fields)
