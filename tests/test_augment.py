"""`augment`: real trees with new content words."""

from dataclasses import replace

import conllu as reference
import pytest
import torch
from helpers import TOY, conllu, small_recipe
from little_french import READINGS, readings, sentences

from modeling_wordgraph import augment, load
from modeling_wordgraph.augmentation import content_places
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.syntax.conllu import format_conllu, parse_conllu
from modeling_wordgraph.text.dictionary import Analysis
from modeling_wordgraph.text.inflection import Inflector
from modeling_wordgraph.training import train


def without_content(tree, places):
    def blank(column):
        return [None if at in places else cell for at, cell in enumerate(column)]

    return replace(tree, tokens=blank(tree.tokens), lemmas=blank(tree.lemmas))


def augmented(pair, trees, count):
    torch.manual_seed(0)
    found = list(augment(*pair, trees, count))
    pairs = list(zip(found, (tree for tree in trees for _ in range(count)), strict=True))
    for new, old in pairs:
        places = {at for at, tag in enumerate(old.upos) if tag in ("NOUN", "PROPN", "VERB", "ADJ", "ADV")}
        assert without_content(new, places) == without_content(old, places)
    return pairs


def changed_nouns(pairs):
    nouns = [new.tokens[at] != old.tokens[at] for new, old in pairs for at, tag in enumerate(old.upos) if tag == "NOUN"]
    return sum(nouns) / len(nouns)


def test_new_words_have_the_features_and_suit_the_elisions_and_contractions(french):
    pairs = augmented(load(french / "model"), sentences(60, seed=1), 2)
    assert changed_nouns(pairs) > 0.5
    for new, _ in pairs:
        assert set(readings(new)) <= READINGS
        assert all(new.tokens[at + 1][0] in "aeéiouh" for at, form in enumerate(new.tokens) if form.lower() == "l'")


@pytest.mark.parametrize("recipe", ["wordgraph", "wordgraph-backbone"])
def test_what_the_model_has_never_seen_is_kept(trained, recipe):
    trees = list(read_conllu(TOY))[:20]
    trees[0].relations[0], trees[0].upos[-1], trees[1].feats[1] = "det:odd", "SYM", "Case=Erg"
    trees[2].relations[0], trees[2].tokens[0], trees[2].label = "unheard", "_", "unknown"
    pairs = augmented(load(trained(recipe)), trees, 3)
    assert changed_nouns(pairs) > 0.5
    assert {new.tokens[1] for new, old in pairs if old is trees[1]} == {trees[1].tokens[1]}


def test_fixed_expressions_negations_and_multiword_tokens_are_no_content():
    text = conllu("Tom/PROPN/4/nsubj 's/AUX/4/cop not/ADV/4/advmod here/ADV/0/root as/ADV/4/advmod well/ADV/5/fixed")
    [tree] = parse_conllu(("1-2\tTom's" + "\t_" * 8 + "\n" + text).split("\n"), "test")
    tree.feats[2] = "Polarity=Neg"
    assert content_places(tree) == {3}


def test_the_command_writes_so_many_for_each_tree_and_names_their_source(cli, trained, tmp_path):
    trees = conllu("The/DET/2/det cat/NOUN/0/root"), conllu("It/PRON/0/root")
    (tmp_path / "real.conllu").write_text(f"# sent_id = a-7\n{trees[0]}{trees[1]}")
    result = cli("augment", trained("wordgraph"), tmp_path / "real.conllu", "-n", 3, "--seed", 1)
    found = reference.parse(result.out)
    assert [each.metadata["source_sent_id"] for each in found] == ["a-7"] * 3 + ["2"] * 3
    assert len({each.metadata["sent_id"] for each in found}) == 6
    assert [each.metadata["text"].split()[0] for each in found] == ["The"] * 3 + ["It"] * 3
    assert "copied as they are: 1" in result.err
    assert cli("augment", trained("wordgraph"), tmp_path / "real.conllu", "-n", 3, "--seed", 1).out == result.out


def test_what_cannot_be_augmented_is_refused(cli, trained, tmp_path):
    (tmp_path / "bare.conllu").write_text(conllu("The/_/2/det cat/_/0/root"))
    assert cli("augment", trained("wordgraph"), tmp_path / "bare.conllu").refused("The cat", "no UPOS")
    assert cli("augment", "grammargan-imdb", TOY).refused("needs a causal WordGraph")


def test_a_lemma_takes_forms_that_its_corpus_lacks_and_keeps_its_gender(tmp_path):
    text = "".join(format_conllu(each, 1) for each in sentences(400) if "rues" not in each.tokens)
    (tmp_path / "real.conllu").write_text(text.replace("rue", "pie"), encoding="utf-8")
    train(tmp_path / "real.conllu", tmp_path / "model", recipe=small_recipe("wordgraph", 5))
    singular, plural = (
        ("pie", "pie", "NOUN", "Gender=Fem|Number=Sing"),
        ("pies", "pie", "NOUN", "Gender=Fem|Number=Plur"),
    )
    for share, expected in ((0, {singular}), (1, {singular, plural})):
        torch.manual_seed(0)
        found = augment(*load(tmp_path / "model"), read_conllu(tmp_path / "real.conllu"), 1, share)
        assert {reading for each in found for reading in readings(each)} - READINGS == expected


def test_no_form_is_derived_where_like_lemmas_disagree():
    one, many = Analysis("NOUN", feats="Number=Sing"), Analysis("NOUN", feats="Number=Plur")
    plurals = {"cat": "cats", "hat": "hats", "city": "cities", "party": "parties", "roof": "roofs", "hoof": "hooves"}
    rows = [(lemma, lemma, one) for lemma in (*plurals, "rat", "duty", "proof", "Pat")]
    inflector = Inflector([*rows, *((form, lemma, many) for lemma, form in plurals.items())])
    derived = {form for forms in inflector.forms(many).values() for form, _ in forms} - set(plurals.values())
    assert derived == {"rats", "duties"}
