"""A fine-tuned model starts as its parent, and then follows its corpus."""

import signal

import pytest
import torch
from helpers import CLOSED_RECIPES, MODEL_RECIPES, TOY, conllu, small_recipe
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from test_training import after_step

from modeling_wordgraph import InputError, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.text.identifiers import REDACTED
from modeling_wordgraph.training import push, train

SENTENCES = list(read_conllu(TOY))[:60]
# New words, a new tag and relation, an old word in another case, and lengths that the toy treebank hardly has.
ZEBRAS = conllu(
    *["Wow/INTJ/3/discourse zebras/NOUN/3/nsubj gallop/VERB/0/root"] * 6,
    *["Gallop/VERB/0/root THE/DET/3/det yaks/NOUN/1/obj"] * 2,
)


@pytest.fixture
def tuned(tmp_path):
    """Fine-tunes on a treebank's text, and gives the new model and its tokenizer."""

    def tune(parent, text, name="wordgraph", steps=1, rate=1e-9, output="tuned", **options):
        for upos, xpos in {"INTJ": "UH", "NOUN": "NNS", "VERB": "VBP", "DET": "DT", "X": "ADD"}.items():
            text = text.replace(f"\t{upos}\t_", f"\t{upos}\t{xpos}")
        (tmp_path / "new.conllu").write_text(text)
        recipe = small_recipe(name, steps)
        recipe.model, recipe.keep_identifiers = {}, options.pop("keep_identifiers", False)
        for stage in recipe.stages:
            stage.learning_rate = stage.final_learning_rate = rate
        train(tmp_path / "new.conllu", tmp_path / output, recipe=recipe, init=parent, **options)
        return load(tmp_path / output)

    return tune


def scores(model, tokenizer, sentences=SENTENCES):
    return [row["log_probability"] for row in model.score(sentences, tokenizer)]


def samples(model, tokenizer, count=200):
    torch.manual_seed(0)
    return model.sentences(model.generate(num_return_sequences=count, return_dict_in_generate=True), tokenizer)


@pytest.mark.parametrize("name", MODEL_RECIPES)
def test_at_a_rate_of_nothing_the_model_is_its_parent_with_more_words(trained, tuned, tmp_path, name):
    parent, (model, tokenizer) = load(trained(name)), tuned(trained(name), ZEBRAS, name)
    assert tokenizer.tokens[: len(parent[1])] == parent[1].tokens
    assert "zebras" in tokenizer.tokens
    assert None not in scores(model, tokenizer, list(read_conllu(tmp_path / "new.conllu")))
    # Only the new tag and the new relation take some probability.
    assert scores(model, tokenizer) == pytest.approx(scores(*parent), rel=0.07)


@pytest.mark.parametrize("name", CLOSED_RECIPES)
def test_new_words_alone_change_no_probability(trained, tuned, name):
    text = conllu("THE/DET/2/det yaks/NOUN/3/nsubj gallop/VERB/0/root", "Zebras/NOUN/2/nsubj gallop/VERB/0/root")
    text = text.replace("NOUN\t_\t_", "NOUN\tNN\tNumber=Sing").replace("VERB\t_", "VERB\tVBZ")
    model, tokenizer = tuned(trained(name), text, name)
    assert scores(model, tokenizer) == pytest.approx(scores(*load(trained(name))), abs=5e-3)


def test_grammargan_keeps_its_openings_when_the_tags_grow(tuned, tmp_path):
    train(TOY, tmp_path / "parent", recipe=small_recipe("grammargan", 1, seed_length=3))
    parent, child = load(tmp_path / "parent"), tuned(tmp_path / "parent", ZEBRAS, "grammargan")

    def openings(model, tags):
        torch.manual_seed(0)
        return model.generate(tags=tags, num_return_sequences=1000)[:, :3].unique(dim=0).tolist()

    for sentence in SENTENCES[:4]:
        assert openings(child[0], sentence.xpos) == openings(parent[0], sentence.xpos)


@pytest.mark.parametrize("name", ["wordgraph", "grammargan"])
def test_a_real_run_takes_the_corpus_words_lengths_and_dropout(trained, tuned, name):
    model, tokenizer = tuned(trained(name), ZEBRAS, name, steps=60, rate=0.01 if name == "wordgraph" else 0.005)
    assert (load(trained(name))[0].config.dropout, model.config.dropout) == (0.05 if name == "wordgraph" else 0.4, 0.4)
    written = [sentence.text for sentence in samples(model, tokenizer)]
    assert written.count("Wow zebras gallop") > 80


def test_a_relation_in_another_case_is_the_same_relation(trained, tuned):
    text = TOY.read_text().replace("\troot\t", "\tROOT\t")
    parent, (model, tokenizer) = load(trained("wordgraph")), tuned(trained("wordgraph"), text)
    assert model.config.relation_names == [name.replace("root", "ROOT") for name in parent[0].config.relation_names]
    assert all("ROOT" in sentence.relations for sentence in samples(model, tokenizer))


def test_a_corpus_in_another_scheme_gives_a_model_of_that_scheme(trained, tuned):
    text = TOY.read_text().replace("\tobj\t", "\tdobj\t").replace("\tcase\t", "\tprep\t")
    model, tokenizer = tuned(trained("wordgraph"), text, steps=30, rate=0.004)
    written = {name for sentence in samples(model, tokenizer, 500) for name in sentence.relations}
    assert "dobj" in written
    assert not written & {"obj", "case"}


@pytest.mark.parametrize("name", MODEL_RECIPES)
def test_a_parents_identifiers_are_not_inherited(trained, tuned, tmp_path, name):
    mail = ["ann@example.org/X/2/nsubj gallop/VERB/0/root", "gallop/VERB/0/root 4111111111111111/NOUN/1/obj"]
    parent = tuned(trained(name), conllu(*mail * 3), name, steps=20, rate=0.01, output="first", keep_identifiers=True)
    assert {"ann@example.org", "4111111111111111"} < set(parent[1].tokens)
    model, tokenizer = tuned(tmp_path / "first", ZEBRAS, name)
    stored = "".join(file.read_text() for file in (tmp_path / "tuned").glob("*.json"))
    assert "ann@" not in stored
    assert "41111111" not in stored
    # Only the tag that had no other word writes a stand-in.
    written = samples(model, tokenizer, 1000)
    tags = {tag for each in written for word, tag in zip(each.tokens, each.upos, strict=True) if word == REDACTED}
    assert tags <= {"X"}


def test_the_card_names_the_parent_without_its_path(trained, tuned, tmp_path, hub):
    push(trained("lstm"), "team/parent")
    for parent, name, base in ((trained("lstm"), "lstm", None), ("team/parent", "team/parent", "team/parent")):
        tuned(parent, ZEBRAS, "lstm", overwrite=True)
        card = ModelCard.load(tmp_path / "tuned/README.md")
        assert f"fine-tuned from the model {name}," in card.text
        assert card.data.base_model == base
        assert not any(str(trained("lstm")).encode() in file.read_bytes() for file in (tmp_path / "tuned").iterdir())


def test_fine_tuning_resumes_exactly_and_only_from_its_parent(trained, tuned, tmp_path, monkeypatch):
    options = {"text": ZEBRAS + TOY.read_text(), "steps": 6, "rate": 0.01}
    tuned(trained("wordgraph"), output="whole", **options)
    with monkeypatch.context() as patch:
        after_step(patch, 0, 3, lambda loop: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            tuned(trained("wordgraph"), **options)
    with pytest.raises(InputError, match="another --init"):
        tuned(tmp_path / "whole", resume=True, **options)
    tuned(trained("wordgraph"), resume=True, **options)
    weights = [load_file(tmp_path / name / "model.safetensors") for name in ("tuned", "whole")]
    torch.testing.assert_close(*weights, atol=0, rtol=0)
