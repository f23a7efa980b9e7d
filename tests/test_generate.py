"""What every model's `generate` promises."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import CLOSED_RECIPES, MODEL_RECIPES, TOY, conllu, needs_english, python, small_recipe
from tiny_backbones import tiny_backbone
from transformers import AutoModel, AutoTokenizer, GenerationConfig, set_seed

from modeling_wordgraph import InputError, SentenceCollator, checkpoint_path, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.generation.ranking import Ranking
from modeling_wordgraph.training import train


@pytest.fixture(params=MODEL_RECIPES)
def pair(request, trained):
    return load(trained(request.param))


def seeded(model, seed=0, **options):
    torch.manual_seed(seed)
    return model.generate(**{"num_return_sequences": 20} | options)


def test_rows_are_padded_words_without_placeholders(pair):
    model, tokenizer = pair
    ids = seeded(model, temperature=3.0)
    lengths = ids.count_nonzero(1)
    assert ids.shape == (20, lengths.max())
    assert lengths.min() > 0
    assert ((ids != 0) == (torch.arange(ids.shape[1]) < lengths[:, None])).all()
    assert tokenizer.unk_token_id not in ids


def test_the_seed_decides_the_output(pair):
    assert seeded(pair[0]).equal(seeded(pair[0]))
    assert seeded(pair[0]).tolist() != seeded(pair[0], seed=1).tolist()


def test_every_way_to_ask_for_greedy_decoding_agrees(pair):
    greedy = seeded(pair[0], do_sample=False)
    assert len(greedy.unique(dim=0)) == 1
    for options in ({"top_k": 1}, {"temperature": 0}, {"generation_config": GenerationConfig(do_sample=False)}):
        assert seeded(pair[0], seed=5, **options).equal(greedy)


@pytest.mark.parametrize("option", [{"temperature": 0.3}, {"top_k": 2}, {"top_p": 0.3}, {"min_p": 0.7}])
def test_narrowing_the_distribution_gives_likelier_words(toy, option):
    def mean_score(**options):
        output = seeded(toy[0], num_return_sequences=200, return_dict_in_generate=True, output_scores=True, **options)
        return output.scores.sum() / output.sequences.count_nonzero()

    assert mean_score(**option) > mean_score(temperature=1.0) + 0.1


def test_lengths_hold_for_each_row(pair):
    lengths = seeded(pair[0], num_return_sequences=3, min_length=[2, 9], max_length=[3, 10]).count_nonzero(1).tolist()
    assert set(lengths[:3]) <= {2, 3}
    assert set(lengths[3:]) <= {9, 10}
    assert seeded(pair[0], max_new_tokens=4).shape[1] <= 4


def test_a_generation_config_sits_between_the_models_and_the_arguments(toy):
    config = GenerationConfig(
        do_sample=True, num_return_sequences=3, max_length=5, return_dict_in_generate=True, num_beams=1
    )
    assert toy[0].generate(generation_config=config).sequences.shape[0] == 3
    assert toy[0].generate(generation_config=config, num_return_sequences=2).heads.shape[1] <= 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"num_beams": 4}, "num_beams"),
        ({"generation_config": GenerationConfig(repetition_penalty=1.3)}, "repetition_penalty"),
        ({"logits_processor": [object()]}, "logits_processor"),
        ({"temprature": 0.5}, "temprature"),
        ({"inputs": torch.tensor([[2]])}, "no prompt"),
        ({"temperature": -1}, "temperature must be"),
        ({"temperature": float("nan")}, "temperature must be"),
        ({"top_p": 1.5}, "top_p must be"),
        ({"num_return_sequences": 0}, "num_return_sequences"),
        ({"min_length": 5, "max_length": 4}, "min_length is 5"),
        ({"min_length": 10**9}, "at most 1024"),
        ({"eos_token_id": 5}, "eos_token_id"),
        ({"eos_token_id": 0}, "eos_token_id"),
        ({"pad_token_id": 5}, "pad_token_id"),
        ({"best_of": 2}, "best_of needs the model's tokenizer"),
        ({"best_of": 0}, "best_of must be"),
        ({"ranker": "gpt2"}, "needs a best_of"),
        ({"context": "Hello."}, "does not support context"),
        ({"final_round": True}, "without a final round"),
        ({"tags": "DT NN"}, "does not support tags"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(toy, options, cause):
    with pytest.raises(InputError, match=cause):
        toy[0].generate(**options)


def test_sentences_and_batch_decode_read_alike(pair):
    model, tokenizer = pair
    output = seeded(model, return_dict_in_generate=True)
    assert [each.text for each in model.sentences(output, tokenizer)] == tokenizer.batch_decode(
        output.sequences, skip_special_tokens=True
    )


def test_unique_and_exclude_give_only_new_sentences(pair):
    model, tokenizer = pair
    options = {"max_length": 3, "temperature": 1.5, "tokenizer": tokenizer, "final_round": False}
    known = tokenizer.batch_decode(seeded(model, num_return_sequences=30, **options), skip_special_tokens=True)
    ids = seeded(model, num_return_sequences=30, unique=True, exclude=known, batch_size=8, **options)
    texts = tokenizer.batch_decode(ids, skip_special_tokens=True)
    assert len(set(texts)) == 30
    assert set(texts).isdisjoint(known)


def test_unique_stops_when_sentences_run_out(toy):
    with pytest.raises(InputError, match="stopped after 1 new"):
        toy[0].generate(num_return_sequences=2, unique=True, do_sample=False)


def test_score_sums_its_words_and_does_not_depend_on_the_batch(pair):
    model, tokenizer = pair
    sentences = list(read_conllu(TOY))[:9]
    for sentence, row in zip(sentences, model.score(sentences, tokenizer), strict=True):
        assert row["text"] == sentence.text
        assert len(row["word_log_probabilities"]) == len(sentence.tokens)
        parts = sum(row["word_log_probabilities"]) + row["length_log_probability"]
        assert row["log_probability"] == pytest.approx(parts, abs=1e-4)
        alone = model.score([sentence], tokenizer)[0]["log_probability"]
        tolerance = 0.1 if getattr(model.config, "backbone", None) else 1e-3  # a backbone may run in bfloat16
        assert row["log_probability"] == pytest.approx(alone, abs=tolerance)


def test_score_takes_new_words_and_explains_impossible_trees(toy):
    good, novel, impossible = (next(read_conllu(TOY)) for _ in range(3))
    novel.tokens[1], impossible.relations[0] = "axolotl", "vocative"
    rows = toy[0].score([good, novel, impossible], toy[1])
    assert rows[0]["log_probability"] > rows[1]["log_probability"] > -1e3
    assert (rows[2]["log_probability"], rows[2]["reason"]) == (None, "never seen: vocative")


def test_the_auto_classes_load_it_and_saving_again_keeps_the_code(trained, tmp_path):
    folder = trained("wordgraph")
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert {file.name for file in tmp_path.glob("*.py")} == {file.name for file in folder.glob("*.py")}
    assert seeded(AutoModel.from_pretrained(tmp_path)).equal(seeded(model))


def test_score_reports_an_unknown_label(toy):
    sentence = replace(next(read_conllu(TOY)), label="angry")
    [row] = toy[0].score(sentence, toy[1])
    assert (row["log_probability"], row["reason"]) == (None, "never seen: the label angry; the labels are happy, sad")


@needs_english
@pytest.mark.parametrize("name", ["wordgraph-imdb", "grammargan-imdb"])
def test_score_parses_strings_and_an_unseen_length_costs_what_its_rarity_says(name):
    model, tokenizer = load(name)
    good, bad = model.score(["The plot is thin.", "The plot are thin."], tokenizer)
    assert good["tokens"] == ["The", "plot", "is", "thin", "."]
    assert good["log_probability"] > bad["log_probability"]
    # 14 lengths in 80,000 sentences of 19.6 words: log(14 / 80,014 / 19.6 * (18.6 / 19.6) ** 4)
    assert good["length_log_probability"] == pytest.approx(-11.84, abs=0.02)


@needs_english
def test_text_is_parsed_only_by_a_pipeline_that_suits_the_model(toy):
    model, tokenizer = toy  # its relations are those of Universal Dependencies
    assert model.score("The cat sleeps.", tokenizer)[0]["log_probability"] > -30
    with pytest.raises(InputError, match="another scheme than the model's treebank, which has no acomp"):
        model.generate(tokenizer=tokenizer, expand="The cat is small.")
    assert model.generate(tokenizer=tokenizer, expand="The cat is small.", spacy="en_core_web_sm").shape[1] > 5
    model.config.spacy_pipeline = "eu_missing"
    with pytest.raises(InputError, match="eu_missing, which is not installed"):
        model.score("The cat sleeps.", tokenizer)


def test_a_model_of_another_language_never_parses_as_english(tmp_path):
    (tmp_path / "fr.conllu").write_text(conllu("Le/DET/2/det chat/NOUN/3/nsubj dort/VERB/0/root"))
    train(tmp_path / "fr.conllu", tmp_path / "model", recipe=small_recipe("wordgraph", 1))
    model, tokenizer = load(tmp_path / "model")
    with pytest.raises(InputError, match="does not seem to be English"):
        model.generate(tokenizer=tokenizer, expand="Le chat dort")


def test_the_tokenizers_output_is_scored_or_refused_in_one_line(pair):
    model, tokenizer = pair
    for inputs in (tokenizer("The cat sleeps."), tokenizer(["The cat sleeps."], return_tensors="pt")):
        if model.config.uses_tags:
            with pytest.raises(InputError, match=r"^[^\n]*model.score[^\n]*SentenceCollator$"):
                model(**inputs)
        else:
            expected = model.score("The cat sleeps.", tokenizer)[0]["log_probability"]
            assert model(**inputs).log_probability.item() == pytest.approx(expected)


@pytest.mark.parametrize("name", CLOSED_RECIPES)
def test_added_tokens_get_vectors_and_the_other_words_keep_theirs(trained, name, tmp_path):
    model, tokenizer = load(trained(name))
    sentences, old = list(read_conllu(TOY))[:4], model.get_input_embeddings().weight.clone()
    before = [row["log_probability"] for row in model.score(sentences, tokenizer)]
    assert (len(old), tokenizer.add_tokens(["axolotl"])) == (len(tokenizer) - 1, 1)
    new = model.resize_token_embeddings(len(tokenizer)).weight
    assert new.equal(torch.cat([old, old[tokenizer.unk_token_id, None]]))
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model, tokenizer = load(tmp_path)
    assert [row["log_probability"] for row in model.score(sentences, tokenizer)] == pytest.approx(before, abs=0.05)


def test_generating_and_training_work_with_deterministic_algorithms(pair):
    model, tokenizer = pair
    options = {"keywords": ["fox"]} if "keywords" in model.constraints else {}
    try:
        set_seed(0, deterministic=True)
        first = model.generate(tokenizer=tokenizer, num_return_sequences=8, **options)
        model(**SentenceCollator(tokenizer, model.config)(list(read_conllu(TOY))[:4])).loss.backward()
    finally:
        torch.use_deterministic_algorithms(False)
    assert first.equal(seeded(model, tokenizer=tokenizer, num_return_sequences=8, **options))


def test_another_models_vocabulary_is_refused_by_every_loader(trained, tmp_path):
    shutil.copytree(trained("wordgraph"), tmp_path, dirs_exist_ok=True)
    shutil.copy(Path(checkpoint_path(), "vocabulary.json"), tmp_path)
    model = AutoModel.from_pretrained(tmp_path)
    for use in (load, AutoTokenizer.from_pretrained, lambda _: model.generate(tokenizer=load()[1])):
        with pytest.raises(InputError, match=r"vocabulary\.json is not the one"):
            use(tmp_path)


def test_importing_and_generating_leave_the_host_alone():
    code = """
import gc, torch, transformers
torch.manual_seed(7)
gc.disable()
import modeling_wordgraph
model, tokenizer = modeling_wordgraph.load()
assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(7))
model.generate(tokenizer=tokenizer, keywords=["axolotl"])
print(gc.isenabled(), gc.get_freeze_count(), torch.initial_seed())
"""
    assert python("-c", code) == "False 0 7\n"


@pytest.mark.parametrize("name", ["wordgraph", "wordgraph-backbone", "lstm"])
def test_best_of_keeps_what_the_ranker_prefers_and_still_varies(trained, name):
    (model, tokenizer), ranker = load(trained(name)), tiny_backbone()
    judge = Ranking(model.ranker(ranker), tokenizer, 1)

    def merit(**options):
        ids = seeded(model, tokenizer=tokenizer, num_return_sequences=40, batch_size=25, **options)
        texts = tokenizer.batch_decode(ids, skip_special_tokens=True)
        return len(set(texts)), torch.tensor(judge.scores(texts, [""] * 40))

    (_, plain), (distinct, best) = merit(), merit(best_of=8, ranker=ranker)
    assert best.mean() > plain.mean() + 0.5 * plain.std()
    assert distinct >= 30


def test_best_of_meets_each_rows_request(cli, trained):
    arguments = ("--keyword", "quokka", "--best-of", 3, "--ranker", tiny_backbone(), "--unique", "-n", 4)
    lines = cli("generate", trained("wordgraph"), *arguments).out.splitlines()
    assert ["quokka" in line.lower() for line in set(lines)] == [True] * 4
    model, tokenizer = load(trained("wordgraph-backbone"))  # which ranks by its own backbone
    ids = model.generate(tokenizer=tokenizer, keywords=[["fox"], ["bee"]], best_of=3)
    assert [word in text.lower() for word, text in zip(["fox", "bee"], tokenizer.batch_decode(ids), strict=True)] == [
        True
    ] * 2


def test_a_models_own_label_and_lengths_yield_to_a_request(toy):
    model, defaults = toy[0], {"default_label": "sad", "default_min_length": 9, "default_max_length": 10}
    assert seeded(model, **defaults).equal(seeded(model, label="sad", min_length=9, max_length=10))
    assert seeded(model, label="happy", max_length=5, **defaults).equal(seeded(model, label="happy", max_length=5))
