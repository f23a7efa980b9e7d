from collections import Counter
from functools import partial
from operator import eq

import pytest
import torch
from helpers import TOY, any_heads, conllu, needs_english, projective_heads, small_recipe
from hypothesis import given
from hypothesis import strategies as st

from modeling_wordgraph import InputError, Request, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.models.wordgraph.specification import ANCHORED, KEYWORD
from modeling_wordgraph.syntax.trees import check_tree, projectivize
from modeling_wordgraph.training import train

WORDS = st.sampled_from(["cat", "the", "sleeps", "Ivy", ".", "axolotl", "Leeds", "CAT", "<unk>", "猫"])
CAT = conllu("The/DET/2/det cat/NOUN/3/nsubj sleeps/VERB/0/root+ ./PUNCT/3/punct")


@pytest.fixture(scope="module", params=["wordgraph", "wordgraph-backbone"])
def write(request, trained):
    model, tokenizer = load(trained(request.param))
    tokenizer.spelling.capitalise = False  # so that tokens can be compared exactly

    def sentences(count=3, seed=0, **options):
        torch.manual_seed(seed)
        output = model.generate(
            tokenizer=tokenizer, num_return_sequences=count, return_dict_in_generate=True, **options
        )
        found = model.sentences(output, tokenizer)
        for sentence in found:
            check_tree(sentence.heads)
            assert [relation == "root" for relation in sentence.relations] == [head == 0 for head in sentence.heads]
        return found

    return sentences


def row(heads, tokens=None):
    relations = ["obj" if head else "root" for head in heads]
    return {
        "tokens": tokens or ["x"] * len(heads),
        "tags": ["NOUN"] * len(heads),
        "heads": heads,
        "relations": relations,
    }


@st.composite
def requests(draw):
    keywords, root, expand = draw(st.lists(WORDS, max_size=6)), None, None
    if draw(st.booleans()):
        heads = draw(any_heads(7))
        expand = row(heads, [f"given{place}" for place in range(len(heads))])
    elif draw(st.booleans()):
        root = draw(WORDS)
    needed = max(1, len(keywords) + bool(root) + len(expand["heads"] if expand else ()))
    longest = needed + draw(st.integers(0, 6))
    return Request(
        keywords=keywords,
        root=root,
        label=draw(st.sampled_from([None, "sad"])),
        expand=expand,
        min_length=draw(st.integers(0, longest)),
        max_length=longest,
    )


@given(st.lists(requests(), min_size=1, max_size=4), st.integers(0, 1000), st.sampled_from([0.0, 1.0, 20.0]))
def test_every_row_meets_its_own_request(write, wanted, seed, temperature):
    found = write(3, seed, requests=wanted, temperature=temperature)
    for request, sentence in zip([request for request in wanted for _ in range(3)], found, strict=True):
        assert request.min_length <= len(sentence.tokens) <= request.max_length
        assert request.expand or projectivize(sentence.heads) == sentence.heads
        assert set(request.keywords) <= set(sentence.tokens)
        assert Counter(word for word in request.keywords if word != request.root) <= Counter(sentence.tokens)
        if request.root:
            assert sentence.tokens[sentence.heads.index(0)] == request.root
        if request.expand:
            places = [0] + [sentence.tokens.index(token) + 1 for token in request.expand["tokens"]]
            assert places == sorted(places)
            assert [sentence.heads[place - 1] for place in places[1:]] == [
                places[head] for head in request.expand["heads"]
            ]


@given(st.lists(any_heads(), min_size=1, max_size=3))
def test_like_keeps_any_tree_crossing_arcs_included(write, trees):
    for heads, sentence in zip(trees, write(1, like=list(map(row, trees))), strict=True):
        assert (sentence.heads, sentence.upos, sentence.relations) == (
            heads,
            row(heads)["tags"],
            row(heads)["relations"],
        )


def test_like_writes_new_words_and_takes_keywords_and_a_root(write):
    found = write(30, like=CAT, keywords=["fox"], root="waits")
    assert {tuple(sentence.tokens[1:3]) for sentence in found} == {("fox", "waits")}
    assert len({sentence.text for sentence in write(30, like=CAT)}) > 10


@given(projective_heads(5), st.integers(0, 1000))
def test_guided_decoding_scores_as_guided_training_does(trained, heads, seed):
    model, tokenizer = load(trained("wordgraph"))
    torch.manual_seed(seed)
    options = {
        "expand": row(heads, [f"given{place}" for place in range(len(heads))]),
        "keywords": ["key1", "key2"],
        "min_length": 12,
    }
    output = model.generate(
        tokenizer=tokenizer, num_return_sequences=3, return_dict_in_generate=True, output_scores=True, **options
    )
    rows = map(tokenizer.convert_ids_to_tokens, output.sequences.tolist())
    kinds = torch.tensor([[ANCHORED if "given" in word else KEYWORD * ("key" in word) for word in row] for row in rows])
    scored = model(output.sequences, output.tags, output.heads, output.relations, given=kinds, analyses=output.analyses)
    torch.testing.assert_close(output.scores, scored.word_log_probabilities, atol=1e-3, rtol=0)


def test_keywords_take_their_natural_places(write):
    found = write(300, keywords=["pond", "follows"])
    roles = Counter(
        (token, relation)
        for sentence in found
        for token, relation in zip(sentence.tokens, sentence.relations, strict=True)
    )
    assert roles["pond", "obl"] > 120  # about half, of the three relations that a noun can have
    assert roles["follows", "root"] + roles["follows", "conj"] > 210


@pytest.mark.parametrize("options", [{}, {"max_length": 4}, {"root": "loved"}, {"expand": CAT}], ids=str)
def test_a_keyword_takes_a_role_of_its_tag_and_never_the_full_stops_place(options):
    model, tokenizer = load("wordgraph-imdb")
    torch.manual_seed(1)
    keywords, relations, tags = ["apple", "school", "happy"], model.config.relation_ids, model.config.tag_names
    output = model.generate(
        tokenizer=tokenizer, keywords=keywords, num_return_sequences=200, return_dict_in_generate=True, **options
    )
    sentences = model.sentences(output, tokenizer)
    assert sum(not sentence.tokens[-1].isalnum() for sentence in sentences) >= 190
    for sentence in sentences:
        for token, tag, relation in zip(sentence.tokens, sentence.upos, sentence.relations, strict=True):
            if token.lower() in keywords:
                assert relation != "punct"
                assert tag in ("NOUN", "PROPN", "VERB", "ADJ", "ADV")
                counts = model.network.roles[:, :, tags.index(tag)].sum(0)
                assert counts[relations[relation]] >= counts.sum() / 1000 > 1


def test_a_keyword_may_end_a_sentence_where_the_corpus_has_no_full_stops(tmp_path):
    commands = [f"{verb}/VERB/0/root {place}/ADV/1/advmod" for verb in ("go", "stay") for place in ("home", "here")]
    (tmp_path / "commands.conllu").write_text(conllu(*commands))
    train(tmp_path / "commands.conllu", tmp_path / "model", recipe=small_recipe("wordgraph", 60))
    model, tokenizer = load(tmp_path / "model")
    ids = model.generate(tokenizer=tokenizer, keywords=["home"], num_return_sequences=20)
    assert set(tokenizer.batch_decode(ids)) == {"go home", "stay home"}


def test_expansion_grows_and_drops_a_capital_that_was_only_first(write):
    for sentence in write(20, expand=CAT):
        assert len(sentence.tokens) > 4
        assert "The" not in sentence.tokens
        remaining = iter(sentence.tokens)
        assert all(word in remaining for word in ["the", "cat", "sleeps", "."])


@needs_english
def test_expand_parses_text(write):
    for sentence in write(expand="The plot is thin.", spacy="en_core_web_sm"):
        remaining = iter(sentence.tokens)
        assert all(word in remaining for word in ["the", "plot", "is", "thin", "."])


def test_a_label_steers_the_words(write):
    happy = {word for sentence in read_conllu(TOY) if sentence.label == "happy" for word in sentence.tokens}

    def share(label):
        adjectives = [
            word
            for sentence in write(100, label=label, label_strength=1.5)
            for word, tag in zip(sentence.tokens, sentence.upos, strict=True)
            if tag == "ADJ"
        ]
        return sum(word in happy for word in adjectives) / len(adjectives)

    assert share("happy") > 0.9
    assert share("sad") < 0.1


def test_label_strength_and_keyword_cooling_act_only_on_their_own_rows(write, monkeypatch):
    def texts(**options):
        """A plain row, one with a keyword and one with a label. All draws take one quantile, so rows cannot mix."""
        batches = []
        for quantile in torch.linspace(0.05, 0.95, 12):
            monkeypatch.setattr(torch, "rand_like", partial(torch.full_like, fill_value=quantile))
            batches.append(write(1, keywords=[[], ["fox"], []], label=[None, None, "sad"], temperature=2, **options))
        return list(zip(*batches, strict=True))

    plain = texts(keyword_cooling=0)
    assert list(map(eq, plain, texts(keyword_cooling=0.5), strict=True)) == [True, False, True]
    assert list(map(eq, plain, texts(keyword_cooling=0, label_strength=30), strict=True)) == [True, True, False]


def test_lists_give_each_row_its_own_constraints(write):
    first, second, third = write(1, keywords=[["fox"], [], ["bee", "shed"]], root=[None, "sings", None])
    assert "fox" in first.tokens
    assert second.tokens[second.heads.index(0)] == "sings"
    assert {"bee", "shed"} <= set(third.tokens)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keywords": list("abcdef"), "max_length": 4}, "needs 6 words, but max_length is 4"),
        ({"keywords": list("abcdefg")}, "at most 6 keywords"),
        ({"keywords": ["a\tb"]}, "takes words"),
        ({"keywords": [" "]}, "takes words"),
        ({"label": "angry"}, "the labels are happy, sad"),
        ({"expand": CAT, "like": CAT}, "do not combine"),
        ({"expand": CAT, "root": "eats"}, "has the root 'sleeps'"),
        ({"like": CAT, "min_length": 9}, "fixes the length at 4"),
        ({"like": CAT, "keywords": ["fox", "bee"]}, "too few open places have the tags"),
        ({"like": CAT.replace("nsubj", "agent")}, "never seen the relation agent"),
        ({"like": {"tokens": ["a"], "heads": [0]}}, "relations must be a list"),
        ({"root": ["a", "b"], "label": ["sad"] * 3}, "differ in their number of rows"),
        ({"label": ["sad", "angry"]}, "request 2"),
    ],
)
def test_an_impossible_request_says_why(write, options, cause):
    with pytest.raises(InputError, match=cause):
        write(**options)


def test_other_models_name_the_constraint_that_they_lack(trained):
    for recipe in ("lstm", "wordgraph-paper", "grammargan"):
        with pytest.raises(InputError, match="does not support keywords"):
            load(trained(recipe))[0].generate(keywords=["cat"])
