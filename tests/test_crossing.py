"""Crossing arcs are learned, written and scored, and their labels stay inside the model."""

import logging
from functools import cache
from itertools import product

import pytest
import torch
from helpers import any_heads, conllu, small_recipe
from hypothesis import given
from hypothesis import strategies as st

from modeling_wordgraph import load
from modeling_wordgraph.models.encoding import collate
from modeling_wordgraph.syntax.conllu import parse_conllu
from modeling_wordgraph.syntax.growth import has_crossing
from modeling_wordgraph.syntax.lifting import ArcLabels
from modeling_wordgraph.syntax.trees import check_tree, projectivize
from modeling_wordgraph.training import lifts, train, untrained_model

# "A hearing is scheduled on the issue", and the same with its phrase in place or belonging to the verb.
APART = "the/DET/2/det {}/NOUN/3/nsubj came/VERB/0/root with/ADP/5/case {}/NOUN/2/nmod"
TOGETHER = "the/DET/2/det {}/NOUN/5/nsubj with/ADP/4/case {}/NOUN/2/nmod came/VERB/0/root"
PLAIN = "the/DET/2/det {}/NOUN/3/nsubj came/VERB/0/root to/ADP/5/case {}/NOUN/3/obl"
NOUNS = list(product(["cat", "dog", "fox"], ["fleas", "fur", "bells"]))
TEXT = conllu(*(form.format(*nouns) for form in [APART] * 4 + [TOGETHER, PLAIN] for nouns in NOUNS))
SENTENCES = list(parse_conllu(TEXT.split("\n"), "text"))
RELATIONS = ["case", "det", "nmod", "nsubj", "obl", "root"]
NETWORKS = ["wordgraph", "wordgraph-backbone", "wordgraph-paper"]


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @cache
    def folder(name):
        root = tmp_path_factory.mktemp("crossing")
        (root / "text.conllu").write_text(TEXT)
        recipe = small_recipe(name, 100, **({"hidden_size": 24} if name == "wordgraph-paper" else {}))
        recipe.stages[-1].learning_rate = 0.01
        train(root / "text.conllu", root / "model", recipe=recipe)
        return root / "model"

    return folder


def sample(model, tokenizer, count=100, **options):
    torch.manual_seed(0)
    output = model.generate(num_return_sequences=count, return_dict_in_generate=True, tokenizer=tokenizer, **options)
    return output, model.sentences(output, tokenizer)


@given(st.lists(any_heads(9), min_size=1, max_size=4))
def test_the_batched_check_finds_the_trees_that_lifting_changes(trees):
    heads = collate(dict.fromkeys(["input_ids", "tags", "heads", "relations"], trees) | {"label_ids": [0]})["heads"]
    assert has_crossing(heads).tolist() == [projectivize(tree) != tree for tree in trees]


@given(any_heads(6))
def test_a_tree_whose_relations_all_differ_comes_back(heads):
    names, relations = list("abcdef"), list(range(len(heads)))
    labels = ArcLabels(names, list(product(names, names)))
    assert labels.lower(*labels.lift(heads, relations)) == (heads, relations)


@given(any_heads(), st.data())
def test_any_labels_lower_to_a_tree(heads, data):
    labels = ArcLabels("abc", ["ab", "aa", "cb"])
    drawn = data.draw(st.lists(st.integers(0, 5), min_size=len(heads), max_size=len(heads)))
    lowered, relations = labels.lower(projectivize(heads), drawn)
    check_tree(lowered)
    assert relations == [[0, 1, 2, 0, 0, 2][label] for label in drawn]


def test_of_two_heads_the_one_whose_arc_would_cross_is_taken():
    labels = ArcLabels("abc", ["cb"])
    tree = [2, 0, 2, 1], [1, 0, 1, 2]
    assert labels.lower(*labels.lift(*tree)) == tree


@pytest.mark.parametrize("name", NETWORKS)
def test_samples_cross_as_the_corpus_does(folder_of, name):
    model, tokenizer = load(folder_of(name))
    output, sentences = sample(model, tokenizer)
    assert model.config.relation_names == RELATIONS
    assert output.relations.max() < len(RELATIONS)
    crossing = [
        each for each in sentences if (each.heads, each.relations) == (SENTENCES[0].heads, SENTENCES[0].relations)
    ]
    assert len(crossing) > 100 * 4 / 6 * 2 / 3


@pytest.mark.parametrize("name", ["wordgraph", "wordgraph-paper"])
def test_a_crossing_tree_scores_as_it_was_drawn_and_above_its_lifted_form(folder_of, name):
    model, tokenizer = load(folder_of(name))
    output, sentences = sample(model, tokenizer, 20)
    scored = model(output.sequences, output.tags, output.heads, output.relations).log_probability
    assert scored.tolist() == pytest.approx(
        [row["log_probability"] for row in model.score(sentences, tokenizer)], abs=1e-3
    )
    [lifted] = parse_conllu(conllu(APART.format("cat", "fleas").replace("2/nmod", "3/nmod")).split("\n"), "text")
    true, flat = model.score([SENTENCES[0], lifted], tokenizer)
    assert true["log_probability"] > flat["log_probability"] + (1 if name == "wordgraph" else -1e-3)


def test_the_best_tree_of_plain_text_crosses(folder_of):
    model, tokenizer = load(folder_of("wordgraph-backbone"))
    [row] = model.score("the cat came with fleas", tokenizer)
    assert (row["heads"], row["relations"]) == (SENTENCES[0].heads, SENTENCES[0].relations)


@pytest.mark.parametrize("name", NETWORKS[:2])
@given(heads=any_heads(6))
def test_given_words_keep_their_heads_among_new_words_that_cross(folder_of, name, heads):
    model, tokenizer = load(folder_of(name))
    tokens = [f"given{place}" for place in range(len(heads))]
    tree = {"tokens": tokens, "heads": heads, "relations": [["nmod", "nsubj", "unseen"][head % 3] for head in heads]}
    for sentence in sample(model, tokenizer, 3, expand=tree, temperature=3.0)[1]:
        check_tree(sentence.heads)
        places = [0] + [sentence.tokens.index(token) + 1 for token in tokens]
        assert [sentence.heads[place - 1] for place in places[1:]] == [places[head] for head in heads]


@pytest.mark.parametrize("name", NETWORKS)
def test_fine_tuning_keeps_the_parents_lifts_beside_new_relations_and_lifts(folder_of, tmp_path, name):
    (tmp_path / "new.conllu").write_text(conllu(*[APART.format("cat", "fur").replace("nmod", "acl")] * 3))
    recipe = small_recipe(name, 1)
    recipe.model, recipe.stages = {}, recipe.stages[-1:]
    recipe.stages[0].learning_rate = recipe.stages[0].final_learning_rate = 1e-9
    train(tmp_path / "new.conllu", tmp_path / "tuned", recipe=recipe, init=folder_of(name))
    parent, tuned = load(folder_of(name)), load(tmp_path / "tuned")
    assert tuned[0].config.lifts == [["nmod", "nsubj"], ["acl", "nsubj"]]
    before, after = (
        [row["log_probability"] for row in model.score(SENTENCES, words)] for model, words in (parent, tuned)
    )
    assert after == pytest.approx(before, abs=0.3)


def test_rare_lifts_get_no_label_and_training_says_what_is_lost(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(lifts, "MAX_LIFTS", 1)
    (tmp_path / "text.conllu").write_text(TEXT + conllu(APART.format("cat", "fur").replace("nmod", "acl")))
    with caplog.at_level(logging.INFO, "modeling_wordgraph"):
        model, _, _ = untrained_model(tmp_path / "text.conllu")
    assert model.config.lifts == [["nmod", "nsubj"]]
    assert "37 of 55 trees have crossing arcs. The model can write 36 of those 37 arcs." in caplog.text
    assert "most often 1 acl" in caplog.text
