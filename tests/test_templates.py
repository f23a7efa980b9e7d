"""A tree given as `like`: its XPOS and FEATS hold, and if it has blanks its other words stay."""

import json
from dataclasses import replace

import pytest
from helpers import TOY, conllu
from little_french import READINGS, readings, sentences

from modeling_wordgraph import InputError, Request, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.conllu import format_conllu, parse_conllu

TREES = sentences(60, seed=1)


@pytest.fixture(scope="module")
def pair(french):
    return load(french / "model")


def blanked(tree, *tags):
    return replace(
        tree, tokens=["_" if tag in tags else form for form, tag in zip(tree.tokens, tree.upos, strict=True)]
    )


def changed(tree, column, place, cell):
    return replace(tree, **{column: [cell if at == place else old for at, old in enumerate(getattr(tree, column))]})


def test_features_hold_and_the_new_words_have_them(pair):
    found = draw(*pair, 1, like=TREES)
    assert [each.feats for each in found] == [each.feats for each in TREES]
    assert {reading for each in found for reading in readings(each) if reading[2] != "DET"} <= READINGS
    assert sum(new.tokens[1] != old.tokens[1] for new, old in zip(found, TREES, strict=True)) > 40


def test_kept_words_stay_as_written_with_their_elisions_and_contractions(pair):
    found = draw(*pair, 1, like=[blanked(tree, "NOUN", "ADJ") for tree in TREES])
    for new, old in zip(found, TREES, strict=True):
        assert blanked(new, "NOUN", "ADJ").tokens == blanked(old, "NOUN", "ADJ").tokens
        assert (new.multiwords, new.feats, new.spaces[:-1]) == (old.multiwords, old.feats, old.spaces[:-1])
        assert set(readings(new)) <= READINGS
    assert sum(new.tokens[1] != old.tokens[1] for new, old in zip(found, TREES, strict=True)) > 25


@pytest.mark.parametrize("name", ["wordgraph", "wordgraph-backbone"])
def test_a_template_keeps_a_new_word_with_its_lemma(trained, name):
    tree = changed(changed(next(read_conllu(TOY)), "tokens", 1, "glaucous"), "lemmas", 1, "glaucous")
    for each in draw(*load(trained(name)), 5, like=blanked(tree, "NOUN")):
        assert blanked(each, "NOUN").tokens == blanked(tree, "NOUN").tokens
        assert (each.lemmas[1], each.xpos[1]) == ("glaucous", "JJ")


def test_a_template_in_conllu_and_in_a_requests_file(cli, french, tmp_path):
    template = blanked(TREES[0], "NOUN")
    (tmp_path / "like.conllu").write_text(format_conllu(template, 1), encoding="utf-8")
    (tmp_path / "requests.jsonl").write_text(json.dumps({"like": template.as_row()}) + '\n{"keywords": ["rue"]}')
    for flag, name in (("--like", "like.conllu"), ("--requests", "requests.jsonl")):
        out = cli("generate", french / "model", flag, tmp_path / name, "--format", "conllu", "--batch-size", 1).out
        first = next(parse_conllu(out.split("\n"), "out", need_trees=True))
        assert "_" not in first.tokens
        assert (blanked(first, "NOUN").tokens, first.feats) == (template.tokens, template.feats)


def test_batches_with_and_without_a_tree_join(pair):
    found = draw(*pair, 1, requests=[Request(), Request(like=TREES[0]), Request()], batch_size=1)
    assert (len(found), found[1].feats) == (3, TREES[0].feats)


def test_some_features_stand_for_any_analysis_that_has_them(pair):
    tree = changed(blanked(TREES[0], "NOUN", "DET"), "feats", 1, "Number=Plur")
    found = draw(*pair, 60, like=tree)
    assert {each.feats[1] for each in found} == {"Number=Plur"}
    assert {"chats", "rues"} <= {each.tokens[1] for each in found} <= {form for form, *_ in READINGS if form[-1] == "s"}


def test_a_word_stays_where_no_other_has_its_features_and_a_blank_there_is_an_error(pair):
    tree = changed(TREES[0], "feats", 1, "Number=Dual")
    assert {(each.tokens[1], each.feats[1]) for each in draw(*pair, 9, like=tree)} == {(tree.tokens[1], "Number=Dual")}
    with pytest.raises(InputError, match="word 2 is blank, but the model has no word that is NOUN Number=Dual"):
        draw(*pair, 1, like=blanked(tree, "NOUN"))


def test_a_keyword_needs_a_blank_with_its_features(pair):
    tree = next(each for each in TREES if "Gender=Fem|Number=Plur" in each.feats)
    for each in draw(*pair, 20, like=blanked(tree, "NOUN"), keywords=["usines"]):
        assert each.feats[each.tokens.index("usines")] == "Gender=Fem|Number=Plur"
    singular = next(each for each in TREES if not any("Plur" in feats for feats in each.feats))
    for like in (singular, blanked(tree, "VERB")):
        with pytest.raises(InputError, match="too few open places have the tags and features of écoles"):
            draw(
                *pair,
                1,
                like=replace(like, tokens=[w.replace("écoles", "rues") for w in like.tokens]),
                keywords=["écoles"],
            )
    with pytest.raises(InputError, match="keeps the root"):
        draw(*pair, 1, like=blanked(tree, "NOUN"), root="dort")


def test_an_underscore_that_is_a_symbol_makes_no_template(toy):
    tree = conllu("The/DET/2/det cat/NOUN/3/nsubj sleeps/VERB/0/root _/PUNCT/3/punct")
    assert len({each.tokens[1] for each in draw(*toy, 20, like=tree)}) > 3


def test_xpos_holds_in_a_model_that_chooses_no_analyses():
    model, tokenizer = load("wordgraph-imdb")
    trees = draw(model, tokenizer, 30)
    ids = model.generate(tokenizer=tokenizer, like=trees).tolist()
    for row, tree in zip(ids, trees, strict=True):
        assert tokenizer.sentence(row[: len(tree.upos)], tree.upos).xpos == tree.xpos
