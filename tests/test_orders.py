"""Phrases, lemmas, patterns, relations, word lists and paired marks: each holds in every row, or is refused."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
import torch
from helpers import TOY, any_heads, conllu, needs_english, small_recipe
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModel, pipeline

from modeling_wordgraph import InputError, Request, checkpoint_path, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.generation.pattern import Description, parse_pattern
from modeling_wordgraph.syntax.trees import check_tree, projectivize
from modeling_wordgraph.training import train

NETWORKS = ["wordgraph", "wordgraph-backbone"]
TREES = list(read_conllu(TOY))
LEMMAS = {word.lower(): lemma for tree in TREES for word, lemma in zip(tree.tokens, tree.lemmas, strict=True)}
PHRASES = ["the tired cat", "by the pond", "New York", "sleeps", "a b c d"]
QUOTED = conllu(
    'He/PRON/2/nsubj said/VERB/0/root "/PUNCT/4/punct+ no/INTJ/2/obj+ "/PUNCT/4/punct+ ./PUNCT/2/punct',
    "He/PRON/5/nsubj (/PUNCT/3/punct+ Tom/PROPN/1/appos+ )/PUNCT/3/punct left/VERB/0/root+ ./PUNCT/5/punct",
    "I/PRON/4/nsubj do/AUX/4/aux+ n't/PART/4/advmod know/VERB/0/root+ ./PUNCT/4/punct",
    "The/DET/3/det old/ADJ/3/amod dog/NOUN/4/nsubj ate/VERB/0/root all/DET/7/det my/PRON/7/det bread/NOUN/4/obj",
)


def written(pair, count=8, seed=0, **options):
    torch.manual_seed(seed)
    model, tokenizer = pair
    output = model.generate(tokenizer=tokenizer, num_return_sequences=count, return_dict_in_generate=True, **options)
    sentences = model.sentences(output, tokenizer)
    for sentence in sentences if "heads" in output else ():
        check_tree(sentence.heads)
    return sentences


def lowered(sentence):
    return [word.lower() for word in sentence.tokens]


def has_run(words, run):
    return any(words[start : start + len(run)] == run for start in range(len(words)))


def is_balanced(words):
    stack = []
    for word in words:
        if stack and (stack[-1], word) in {("(", ")"), ("[", "]"), ('"', '"')}:
            stack.pop()
        elif word in set('()[]"'):
            stack.append(word)
    return not stack


@pytest.fixture(scope="module", params=NETWORKS)
def toy(request, trained):
    return load(trained(request.param))


@pytest.fixture(scope="module", params=NETWORKS)
def quoting(request, tmp_path_factory):
    """Hardly trained, so that it leaves marks open as often as not."""
    folder = tmp_path_factory.mktemp("quoting")
    (folder / "quoted.conllu").write_text(QUOTED * 10)
    train(folder / "quoted.conllu", folder / "model", recipe=small_recipe(request.param, 12))
    return load(folder / "model")


@pytest.fixture(scope="module")
def imdb():
    return load("wordgraph-imdb")


@st.composite
def orders(draw):
    """Any mix of constraints, with little room to spare."""
    phrases = draw(st.lists(st.sampled_from(PHRASES), max_size=2, unique=True))
    lemmas = draw(st.lists(st.sampled_from(["fox", "feed"]), max_size=2, unique=True))
    relations = draw(st.lists(st.sampled_from(["obl", "amod", "conj"]), max_size=2, unique=True))
    expand = None
    if draw(st.booleans()):
        heads = draw(any_heads(5))
        spaces = draw(st.lists(st.booleans(), min_size=len(heads), max_size=len(heads)))
        cells = zip(heads, spaces, strict=True)
        expand = conllu(
            " ".join(
                f"w{at}/NOUN/{head}/{'obj' if head else 'root'}{'+' * (not space)}"
                for at, (head, space) in enumerate(cells)
            )
        )
    needed = max(len(" ".join(phrases).split()) + len(lemmas) + (len(heads) if expand else 0), 1) + len(relations)
    longest = needed + draw(st.integers(0, 4))
    return Request(
        keywords=phrases,
        lemmas=lemmas,
        relations=relations,
        expand=expand,
        words=draw(st.sampled_from([(), ("THE", "dog", "finds", "tired", "by", "but"), ("dog",)])),
        ban=draw(st.sampled_from([(), ("This", "foxes", "muddy")])),
        min_length=draw(st.integers(0, longest)),
        max_length=longest,
    )


@settings(max_examples=25)
@given(st.lists(orders(), min_size=1, max_size=6), st.integers(0, 99), st.sampled_from([0.0, 1.0, 3.0]))
def test_constraints_combine_and_hold_in_every_row(toy, wanted, seed, temperature):
    sentences = written(toy, 3, seed, requests=wanted, temperature=temperature)
    for request, sentence in zip([each for each in wanted for _ in range(3)], sentences, strict=True):
        words, asked = lowered(sentence), " ".join(request.keywords).lower().split()
        assert (request.min_length or 1) <= len(words) <= request.max_length
        assert all(has_run(words, phrase.lower().split()) for phrase in request.keywords)
        assert set(request.lemmas) <= {LEMMAS.get(word) for word in words}
        assert set(request.relations) <= set(sentence.relations)
        assert not {word.lower() for word in request.ban} & set(words)
        tree = request.tree("expand", None) if request.expand else None
        if tree:
            asked += tree.tokens
            joined = [pair for pair, space in zip(pairwise(tree.tokens), tree.spaces, strict=False) if not space]
            assert all(has_run(words, list(pair)) for pair in joined)
        free = {
            word for word in words if word.isalnum() and word not in asked and LEMMAS.get(word) not in request.lemmas
        }
        assert not request.words or free <= {word.lower() for word in request.words}


def test_a_lemma_takes_several_forms_and_a_tag_holds(toy):
    sentences = written(toy, 60, lemmas=["fox"], temperature=1.5)
    assert {word for each in sentences for word in lowered(each) if word.startswith("fox")} >= {"fox", "foxes"}
    for each in written(toy, keywords=["garden/VERB", "quokka/NNS", "and/or"]):
        columns = set(zip(lowered(each), each.upos, each.xpos, strict=True))
        assert {("garden", "VERB"), ("quokka", "NOUN")} <= {column[:2] for column in columns}
        assert ("quokka", "NOUN", "NNS") in columns
        assert "and/or" in each.text.lower()


def test_keywords_and_lemmas_find_their_places_in_a_given_tree(toy):
    tree = TREES[0]
    for each in written(toy, like=tree, keywords=["gloomy tired"], lemmas=["fox"], ban=["dog", "muddy"]):
        assert (each.heads, each.feats) == (tree.heads, tree.feats)
        assert has_run(lowered(each), ["gloomy", "tired"])
        assert "fox" in lowered(each)
        assert not {"dog", "muddy"} & set(lowered(each))


def test_a_contraction_is_two_words_and_an_expansion_does_not_part_them(quoting):
    for each in written(quoting, 20, keywords=["don't"], temperature=2.0):
        assert has_run(lowered(each), ["do", "n't"])
        assert "don't" in each.text.lower()
    assert all("don't" in each.text for each in written(quoting, 20, expand=QUOTED.split("\n\n")[2], min_length=12))
    assert not any("don't" in each.text.lower() for each in written(quoting, 50, ban=["DON'T"], temperature=2.0))


@needs_english
def test_expanding_text_never_splits_a_written_word(imdb):
    for each in written(imdb, 50, expand="U.S. critics don't like non-linear films."):
        assert all(word in each.text for word in ("U.S.", "don't", "non-linear"))


@pytest.mark.parametrize("lengths", [(1, 4), (5, 9), (6, 6)], ids=str)
def test_paired_marks_close_within_any_bounds(quoting, lengths):
    sentences = written(quoting, 100, min_length=lengths[0], max_length=lengths[1], temperature=3.0, min_p=0.0)
    assert all(is_balanced(each.tokens) and lengths[0] <= len(each.tokens) <= lengths[1] for each in sentences)
    assert all(projectivize(each.heads) == each.heads for each in sentences)
    if lengths[1] > 4:  # in fewer words, a pair seldom has room
        assert any('"' in each.tokens for each in sentences) == (lengths[0] < lengths[1])


def test_a_given_tree_keeps_its_marks_and_gains_none(quoting):
    for each in written(quoting, 20, like=QUOTED.split("\n\n")[1], temperature=3.0):
        assert [(place, word) for place, word in enumerate(each.tokens) if word in set('()"')] == [(1, "("), (3, ")")]


def test_a_model_of_format_1_closes_its_marks_even_without_its_tokenizer(imdb):
    folder = checkpoint_path("wordgraph-imdb")
    assert "paired_marks" not in json.loads(Path(folder, "config.json").read_text())
    torch.manual_seed(0)
    rows = AutoModel.from_pretrained(folder).generate(num_return_sequences=600).tolist()
    sentences = [[imdb[1].forms[word] for word in row if word] for row in rows]
    assert sum("(" in words for words in sentences) > 5
    assert all(map(is_balanced, sentences))


@pytest.mark.parametrize("recipe", ["wordgraph-backbone", "grammargan"])
def test_a_pattern_holds_its_words_tags_and_features(trained, recipe):
    pair = load(trained(recipe))
    sentences = written(pair, 20, pattern="The ADJ NOUN[Number=Plur] VBP by quokka/NOUN _ NN.", temperature=2.0)
    for each in sentences:
        assert (len(each.tokens), each.tokens[0], each.tokens[4:6], each.tokens[8]) == (9, "The", ["by", "quokka"], ".")
        assert (each.upos[1:3], each.feats[2], each.xpos[3], each.xpos[7]) == (
            ["ADJ", "NOUN"],
            "Number=Plur",
            "VBP",
            "NN",
        )
    assert len({each.tokens[2] for each in sentences}) > 1


def test_a_pattern_combines_with_the_other_constraints(trained):
    options = {"keywords": ["tired"], "lemmas": ["fox"], "root": "sleep", "relations": ["amod"], "ban": ["this"]}
    for each in written(load(trained("wordgraph-backbone")), pattern="DET ADJ NOUN VERB _", temperature=2.0, **options):
        assert (each.tokens[1], each.lemmas[2], each.tokens[3], each.heads[3]) == ("tired", "fox", "sleep", 0)
        assert "amod" in each.relations
        assert "this" not in lowered(each)


def test_patterns_are_read_as_people_type_them():
    features = (("Number", "Plur"), ("PronType", "Int,Rel"))
    assert parse_pattern("IN IN/_ . and/or _[Number=Plur, PronType=Int,Rel] NN, [ a/IN", {"IN", "NN", "."}) == [
        Description(tag="IN"),
        Description(form="IN"),
        Description(form="."),
        Description(form="and/or"),
        Description(features=features),
        Description(tag="NN"),
        Description(form=","),
        Description(form="["),
        Description(form="a", tag="IN"),
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pattern": "The NOUM"}, "unknown tag 'NOUM'; the tags are .*NOUN"),
        ({"pattern": "NOUN[Number=Dual]"}, "no word that is NOUN.Number=Dual.; its features are Number=Plur"),
        ({"pattern": "NOUN[Number=Plur"}, "not closed"),
        ({"pattern": "DET NOUN", "max_length": 1}, "needs 2 words"),
        ({"pattern": "DET NOUN", "keywords": ["sleeps"]}, "too few open places"),
        ({"pattern": "DET NOUN", "like": TREES[0]}, "do not combine"),
        ({"pattern": "the NOUN", "words": ["sleeps"]}, "word 2 is NOUN, and no such word is allowed"),
        ({"relations": ["relcl"]}, "no relation 'relcl'; choose from .*amod"),
        ({"relations": ["conj"], "like": TREES[0]}, "the tree of like has no conj"),
        ({"keywords": ["Fox"], "ban": ["fox"]}, "both asked for and banned"),
        ({"lemmas": ["fox"], "ban": ["fox", "foxes"]}, "every form of 'fox' is banned"),
        ({"words": ["fox"], "ban": ["fox"]}, "no word that is on the list"),
        ({"ban": ["tired fox"]}, "single words"),
        ({"keywords": ["a b c d e f g", "h i j k l m"]}, "13 words in all"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_impossible_order_says_why(trained, options, cause):
    with pytest.raises(InputError, match=cause):
        written(load(trained("wordgraph-backbone")), **options)


def test_a_word_that_could_turn_into_an_unlisted_one_is_left_out(imdb):
    listed = {"a", "the", "actor", "ending", "is", "awful", "film"}
    assert {word for each in written(imdb, 100, words=listed) for word in lowered(each) if word.isalpha()} <= listed
    assert any("an" in each.tokens for each in written(imdb, 100, words=listed | {"an"}))


@pytest.mark.parametrize("content", ["the\ndog\nfinds\n", '\ufeff"The","dog"\r\nFINDS;\r\n\r\n', "the, dog,\tfinds"])
def test_the_command_reads_a_word_list_as_it_was_saved(cli, trained, tmp_path, content):
    (tmp_path / "words.txt").write_bytes(content.encode())
    arguments = ("--words", tmp_path / "words.txt", "--relation", "obj", "--lemma", "fox", "--ban", "foxes")
    words = set(cli("generate", trained("wordgraph"), *arguments, "--format", "tokens").out.lower().split())
    assert words - {".", ","} == {"the", "dog", "finds", "fox"}


def test_the_pipeline_still_splits_a_string_at_spaces(trained):
    generator = pipeline("syntax-generation", model=str(trained("wordgraph")))
    torch.manual_seed(0)
    assert not all("fox pond" in row["text"].lower() for row in generator("fox pond", num_return_sequences=10))
    assert all(
        "fox pond" in row["text"].lower() for row in generator({"keywords": ["fox pond"]}, num_return_sequences=10)
    )


def test_an_article_in_a_phrase_mostly_hangs_from_its_noun(imdb):
    found = [each for each in written(imdb, 100, keywords=["the very start"]) if each.tokens.count("very") == 1]
    places = [(each.heads, each.tokens.index("very")) for each in found]
    assert sum(heads[at - 1] == at + 2 for heads, at in places) > 0.75 * len(found)
