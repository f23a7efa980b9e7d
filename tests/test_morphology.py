"""Analyses: in the dictionary, as a decision of the causal WordGraph, and under the rules that a corpus shows."""

import itertools
from collections import Counter
from dataclasses import replace

import pytest
import torch
from helpers import TAGS, TOY, WORDS, conllu, random_wordgraph, small_recipe
from hypothesis import given
from hypothesis import strategies as st
from little_french import READINGS, readings, sentences, treebank

from modeling_wordgraph import load
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.models.collator import SentenceCollator
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.nn.word_sets import WeightedSets, Within, WordLists
from modeling_wordgraph.text.dictionary import Analysis
from modeling_wordgraph.text.tokenizer import UNKNOWN
from modeling_wordgraph.training import train

MASCULINE, FEMININE = (Analysis("NOUN", "_", f"Gender={gender}|Number=Sing") for gender in ("Masc", "Fem"))


@pytest.fixture(scope="module")
def pair(french):
    return load(french / "model")


def test_the_dictionary_has_every_reading_of_a_word_with_its_count(pair):
    tokenizer, dictionary = pair[1], pair[1].dictionary
    listed = {(tokenizer.forms[word], lemma, *analysis[::2]) for word, lemma, analysis, _ in dictionary.readings}
    assert listed == READINGS
    livre = dictionary.of_word(tokenizer.word_id("livre"))
    assert {each.analysis for each in livre} == {MASCULINE, FEMININE}
    assert livre[0].frequency >= livre[1].frequency > 20
    assert [each.lemma for each in dictionary.of_word(tokenizer.word_id("porte"), "VERB")] == ["porter"]
    assert {tokenizer.forms[each.word] for each in dictionary.of_lemma("Vert")} == {"vert", "verte", "verts", "vertes"}
    assert "usine" in {tokenizer.forms[each.word] for each in dictionary.of_analysis(FEMININE)}
    assert dictionary.of_lemma("zèbre") == dictionary.of_word(UNKNOWN) == []


def test_an_old_vocabulary_answers_with_one_reading_for_each_word_and_tag():
    tokenizer = load("wordgraph-imdb")[1]
    [reading] = tokenizer.dictionary.of_word(tokenizer.word_id("films"), "NOUN")
    assert reading[1:] == ("_", Analysis("NOUN", "NNS", "_"), 1)


def test_the_chosen_analysis_fills_the_columns_and_follows_an_elision(pair):
    tokenizer = pair[1]
    ids, article = list(map(tokenizer.word_id, ["l'", "livre"])), Analysis("DET", "_", "Number=Sing")
    for analysis in (MASCULINE, FEMININE):
        assert tokenizer.sentence(ids, ["DET", "NOUN"], [article, analysis]).feats[1] == analysis.feats
    written = tokenizer.sentence([ids[0], tokenizer.word_id("rue")], ["DET", "NOUN"], [article, FEMININE])
    assert (written.text, written.feats) == ("La rue", [FEMININE.feats] * 2)


@given(st.integers(0, 1000))
def test_word_sets_equal_a_mask_over_the_whole_lexicon(seed):
    lexicon = random_wordgraph(seed).network.lexicon
    masks, weights = torch.rand(4, WORDS) < 0.7, torch.randn(5, len(lexicon.entries))
    words_of, tags_of = lexicon.entries % WORDS, lexicon.entries // WORDS
    masks[:, :3] = True  # so that every row has the unknown word, and one other
    weights[(torch.rand_like(weights) < 0.4) & (words_of > 2)] = -torch.inf
    entries, sets = weights.T.isfinite().nonzero().T
    lists, chosen, tags = (torch.randint(size, (30,)) for size in (4, 5, TAGS))
    within = (
        Within(WordLists(masks, lexicon.entries), lists),
        Within(WeightedSets(5, sets, entries, weights[sets, entries]), chosen),
    )
    queries, words = torch.randn(30, 8) * 9, torch.randint(1, WORDS, (30,))
    logits = queries @ lexicon.embedding.weight[words_of].T + lexicon.bias + weights[chosen]
    logits = logits.where(masks[lists][:, words_of] & (tags_of == tags[:, None]), -torch.inf)

    own, unknown = (logits.log_softmax(1)[range(30), lexicon.find(each, tags)] for each in (words, words * 0 + UNKNOWN))
    torch.testing.assert_close(
        lexicon.log_probability(queries, words, tags, *within), own.where(own.isfinite(), unknown)
    )
    greedy, best = lexicon.sampler(Sampler(temperature=0)), words_of[logits.where(words_of > 1, -torch.inf).argmax(1)]
    assert greedy(queries, tags, None, *within).equal(best)
    assert greedy.draw_densely(queries, tags, None, *within).equal(best)
    assert masks[lists, lexicon.sampler(Sampler(temperature=1e6))(queries, tags, None, *within)].all()


def faults(model, **options):
    """Counts, in 300 samples, the arcs that must agree, those that clash, and the verbs with a second subject."""
    torch.manual_seed(0)
    output, config, found = (
        model.generate(num_return_sequences=300, return_dict_in_generate=True, **options),
        model.config,
        Counter(),
    )
    for row, length in enumerate(output.sequences.count_nonzero(1).tolist()):
        features = [Analysis(*config.analyses[each]).features for each in output.analyses[row, :length]]
        arcs = [
            (head, config.relation_names[each])
            for head, each in zip(output.heads[row, :length].tolist(), output.relations[row], strict=False)
        ]
        for own, (head, relation) in zip(features, arcs, strict=True):
            above = features[head - 1]
            if (relation, above["UPOS"]) in (("det", "NOUN"), ("amod", "NOUN"), ("nsubj", "VERB")):
                found["arcs"] += 1
                found["clashes"] += any(own[name] != above[name] for name in own.keys() & above.keys() - {"UPOS"})
                found["subjects"] += relation == "nsubj" and arcs.count((head, relation)) > 1
    return found


def test_the_corpus_rules_hold_in_a_model_that_has_hardly_learned(french):
    model = load(french / "model")[0]
    ruled = faults(model, temperature=2.0)
    for name, table in model.network.rules.named_buffers():
        table.fill_(not name.startswith("with"))
    free = faults(model, temperature=2.0)
    assert ruled["arcs"] > 500
    assert ruled["clashes"] == 0 < free["clashes"] - 100
    assert ruled["subjects"] < free["subjects"] / 4  # an exact length can leave no other choice


def test_each_word_and_lemma_fit_the_analysis_and_the_text_needs_only_the_ids(pair):
    model, tokenizer = pair
    torch.manual_seed(0)
    output = model.generate(num_return_sequences=300, return_dict_in_generate=True)
    found = model.sentences(output, tokenizer)
    written = {reading for each in found for reading in readings(each)}
    assert {reading for reading in written if reading[0] != "l'"} <= READINGS
    assert {feats for form, _, _, feats in written if form == "livre"} == {MASCULINE.feats, FEMININE.feats}
    assert [each.text for each in found] == tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
    assert {"au", "aux"} <= {multiword["form"].lower() for each in found for multiword in each.multiwords}


def test_a_keyword_takes_one_of_its_own_analyses(pair):
    for each in draw(*pair, 100, keywords=["usines", "zèbre"]):
        assert each.feats[[token.lower() for token in each.tokens].index("usines")] == "Gender=Fem|Number=Plur"


def test_the_decoder_and_the_parallel_pass_give_the_same_log_probabilities(pair):
    model = pair[0]
    torch.manual_seed(0)
    output = model.generate(num_return_sequences=40, return_dict_in_generate=True, output_scores=True)
    scored = model(output.sequences, output.tags, output.heads, output.relations, analyses=output.analyses)
    torch.testing.assert_close(output.scores, scored.word_log_probabilities, atol=1e-4, rtol=0)
    assert model(output.sequences, output.tags, output.heads, output.relations).loss.isfinite()


def test_the_probabilities_of_all_readings_of_one_word_sum_to_one(pair):
    network, size = pair[0].network, pair[0].config.vocab_size
    places, analyses = network.morphology.readings
    rows = itertools.product(range(len(places)), range(len(pair[0].config.relation_names)))
    reading, relations = torch.tensor(list(rows)).T[:, :, None]
    entries = network.lexicon.entries[places[reading]]
    output = pair[0](entries % size, entries // size, relations * 0, relations, analyses=analyses[reading])
    assert output.word_log_probabilities.exp().sum().item() == pytest.approx(1, abs=1e-4)


def test_a_score_reads_the_features_and_does_without_them(pair):
    model, tokenizer = pair
    right = next(each for each in sentences(99) if each.tokens[:2] == ["La", "livre"])
    feats = [right.feats[0], MASCULINE.feats, *right.feats[2:]]
    others = [replace(right, feats=each) for each in (feats, ["_"] * len(feats), ["Case=Abl"] * len(feats))]
    own, clashing, bare, foreign = (row["log_probability"] for row in model.score([right, *others], tokenizer))
    assert own > clashing + 4
    assert bare == foreign > -200
    batch = SentenceCollator(tokenizer, model.config)([right])
    assert [model.config.analyses[each][2] for each in batch["analyses"][0]] == right.feats


def test_a_recipe_switches_it_off_and_a_corpus_with_nothing_to_choose_has_none(french, tmp_path):
    (tmp_path / "plain.conllu").write_text(conllu("The/DET/2/det cat/NOUN/3/nsubj sleeps/VERB/0/root"))
    train(tmp_path / "plain.conllu", tmp_path / "plain", recipe=small_recipe("wordgraph", 1))
    train(french / "train.conllu", tmp_path / "off", recipe=small_recipe("wordgraph", 1, morphology=False))
    for model, _ in map(load, (tmp_path / "plain", tmp_path / "off", "wordgraph-imdb")):
        assert not any("morphology" in name or "rules" in name for name in model.state_dict())
        assert "analyses" not in model.generate(return_dict_in_generate=True)


def test_the_final_round_keeps_each_analysis(french, tmp_path):
    train(french / "train.conllu", tmp_path, recipe=small_recipe("wordgraph", 3, final_round=True))
    model, tokenizer = load(tmp_path)
    output = model.generate(num_return_sequences=50, return_dict_in_generate=True)
    for word, analysis in zip(
        *(each[output.sequences > 0].tolist() for each in (output.sequences, output.analyses)), strict=True
    ):
        assert tuple(model.config.analyses[analysis]) in [each.analysis for each in tokenizer.dictionary.of_word(word)]


@pytest.mark.parametrize("asked", [{}, {"morphology": True}])
def test_a_parent_without_morphology_gains_it_only_if_the_recipe_asks(tmp_path, asked):
    (tmp_path / "new.conllu").write_text(treebank(60), encoding="utf-8")
    recipe = small_recipe("wordgraph", 2)
    recipe.model = asked
    train(
        tmp_path / "new.conllu",
        tmp_path / "tuned",
        recipe=recipe,
        init=TOY.parents[1] / "tests/stored/format-1/wordgraph",
    )
    model, tokenizer = load(tmp_path / "tuned")
    assert bool(model.config.analyses) == bool(asked)
    assert any(each.feats != ["_"] * len(each.feats) for each in draw(model, tokenizer, 50))
    assert all(row["log_probability"] > -500 for row in model.score(sentences(5), tokenizer))


def test_fine_tuning_keeps_the_parents_analyses_and_agreement(french, pair, tmp_path):
    text = conllu("Ivy/PROPN/2/nsubj dort/VERB/0/root").replace("VERB\t_\t_", "VERB\t_\tMood=Ind")
    (tmp_path / "new.conllu").write_text(text)
    train(tmp_path / "new.conllu", tmp_path / "tuned", recipe=small_recipe("wordgraph", 1), init=french / "model")
    model = load(tmp_path / "tuned")[0]
    assert model.config.analyses == [*pair[0].config.analyses, ["PROPN", "_", "_"], ["VERB", "_", "Mood=Ind"]]
    found = faults(model, min_length=8)
    assert found["clashes"] == 0 < found["arcs"] - 300
