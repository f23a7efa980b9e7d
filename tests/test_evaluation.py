import json
import math

import pytest
import torch
from helpers import TOY, any_heads, needs_english, python, tiny_judge
from hypothesis import given
from hypothesis import strategies as st
from nltk import edit_distance as slow_distance
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from transformers import BertConfig, BertForMaskedLM

from modeling_wordgraph import InputError, Sentence
from modeling_wordgraph.evaluation import evaluate
from modeling_wordgraph.evaluation.nearest import binary_match, edit_distance
from modeling_wordgraph.evaluation.ngrams import bleu, distinct
from modeling_wordgraph.evaluation.oracle import PENALTY, Oracle, delinearise, linearise
from modeling_wordgraph.evaluation.sweep import draw, margin
from modeling_wordgraph.syntax.trees import check_tree, projectivize

CORPORA = st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=8), min_size=2, max_size=6)


def slow_bleu(sample, references, order):
    return sentence_bleu(references, sample, [1 / order] * order, SmoothingFunction().method1)


@given(CORPORA, CORPORA)
def test_bleu_and_self_bleu_equal_nltks(samples, references):
    for order, value in bleu(samples, references).items():
        assert value == pytest.approx(sum(slow_bleu(sample, references, order) for sample in samples) / len(samples))
    for order, value in bleu(samples).items():
        each = [slow_bleu(sample, samples[:row] + samples[row + 1 :], order) for row, sample in enumerate(samples)]
        assert value == pytest.approx(sum(each) / len(samples))


@given(CORPORA, CORPORA)
def test_the_nearest_edit_distance(samples, corpus):
    nearest = [min(slow_distance(sample, sentence) for sentence in corpus) for sample in samples]
    per_word = [distance / len(sample) for distance, sample in zip(nearest, samples, strict=True)]
    assert list(edit_distance(samples, corpus).values()) == pytest.approx(
        [sum(nearest) / len(samples), sum(per_word) / len(samples)]
    )


def test_binary_match_counts_padding_and_ignores_longer_sequences():
    corpus = [list("DNV"), list("DJNV"), list("DNVDNP")]
    assert binary_match([list("DNV")], corpus, 5) == 5
    assert binary_match([list("DNVDN")], corpus, 5) == 3


def test_distinct_ngrams():
    assert distinct([list("aba"), list("ab")]) == {1: 2 / 5, 2: 2 / 3, 3: 1, 4: 0}


def test_running_text_and_words_are_split_alike_and_the_report_says_how():
    text, words = ["The cat isn't here, sadly.", "It left."], [["the", "cat", "is", "n't", "here", ",", "sadly", "."]]
    report = evaluate(text, words, words)
    assert (report["copied"], report["tokenization"], report["casing"], report["test_references"]) == (
        0.5,
        "nltk",
        "lower",
        1,
    )
    assert evaluate(text, train=words, lowercase=False)["edit_distance"] > report["edit_distance"]


def test_every_format_of_the_same_samples_gets_the_same_report(cli, trained, tmp_path):
    reports = []
    for name, file in (("conllu", "a.conllu"), ("jsonl", "a.jsonl"), ("tokens", "a.txt")):
        cli("generate", trained("wordgraph"), "-n", 50, "--seed", 0, "--format", name, "-o", tmp_path / file)
        reports.append(json.loads(cli("evaluate", tmp_path / file, "--test", TOY, "--train", TOY, "--json").out))
    assert all(report.items() >= reports[2].items() for report in reports)
    assert (reports[0]["binary_match_tags"], reports[1]["binary_match_tags"]) == ("xpos", "upos")
    assert "test references         400" in cli("evaluate", tmp_path / "a.txt", "--test", TOY).out


def test_fluency_is_the_judges_loss_per_word(tmp_path):
    judge = tiny_judge(tmp_path)
    nats = sum(
        judge(ids, labels=ids).loss.item() * (ids.numel() - 1)
        for ids in (torch.tensor([[0, 1, 2, 1]]), torch.tensor([[0, 2]]))
    )
    assert evaluate(["a b a", "b"], judge=str(tmp_path))["fluency_nats_per_word"] == pytest.approx(nats / 4, abs=1e-3)


@needs_english
def test_agreement_with_a_fresh_parse():
    row = {
        "tokens": ["The", "end", "was", "good"],
        "tags": ["DET", "NOUN", "AUX", "NOUN"],
        "heads": [3, 4, 0, 3],
        "relations": ["det", "nsubj", "ROOT", "acomp"],
    }
    assert evaluate([Sentence.from_row(row)], spacy="en_core_web_sm")["parse_agreement"] == {
        "upos": 0.75,
        "heads": 0.5,
        "relations": 1,
    }


def test_the_metric_modules_load_offline(tmp_path):
    script = """
import evaluate
from modeling_wordgraph.evaluation import metric_path
quality, match = (evaluate.load(metric_path(name)) for name in ("sentence_quality", "binary_match"))
print(quality.compute(predictions=["a b", "c d"], test=["a b"], train=["a b"])["copied"])
print(match.compute(predictions=["DT NN"], train=["DT JJ"], length=3)["binary_match"])
print(quality.compute(predictions=["a b"], references=[["a b", "c"]])["test_references"])
print(match.compute(predictions=["DT NN"], references=["DT NN"], length=3)["binary_match"])
"""
    assert python("-c", script, cwd=tmp_path, HF_HUB_OFFLINE="1").split() == ["0.5", "2.0", "2", "3.0"]


def test_a_sweep_trades_diversity_for_quality_and_plots_it(cli, trained, tmp_path):
    arguments = (
        "--test",
        TOY,
        "--real",
        TOY,
        "-n",
        200,
        "--temperature",
        2,
        "--temperature",
        0.5,
        "--plot",
        tmp_path / "plot.png",
    )
    [[hot, cool]] = json.loads(cli("sweep", trained("wordgraph"), *arguments).out)["curves"].values()
    assert hot["self_bleu_4"] < cool["self_bleu_4"]
    assert hot["test_bleu_4"] < cool["test_bleu_4"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_margin_is_interpolated_and_never_extrapolated():
    curve = [{"self_bleu_4": 0.2, "test_bleu_4": 0.3}, {"self_bleu_4": 0.4, "test_bleu_4": 0.5}]
    assert margin({"self_bleu_4": 0.3, "test_bleu_4": 0.45}, curve) == 0.05
    assert margin({"self_bleu_4": 0.5, "test_bleu_4": 0.45}, curve) is None


@given(any_heads().map(projectivize))
def test_a_linearised_tree_comes_back(heads):
    names = range(len(heads))
    relations = ["dep" if head else "root" for head in heads]
    tree = Sentence.from_row(
        {"tokens": [f"w{n}" for n in names], "tags": [f"t{n}" for n in names], "heads": heads, "relations": relations}
    )
    assert delinearise(linearise(tree)) == tree


def test_the_oracle_is_seeded_and_prefers_its_own_trees():
    oracle = Oracle(seed=1)
    trees = oracle.sample(60)
    assert trees == Oracle(seed=1).sample(60) != oracle.sample(60, seed=1)
    for tree in trees:
        check_tree(tree.heads)
        assert 5 <= len(tree.tokens) <= 12
    assert oracle.score(trees)["legal"] == 1
    assert oracle.score(trees)["nll"] < oracle.score(Oracle(seed=2).sample(60))["nll"] - 1


def test_an_illegal_action_pays_the_penalty():
    oracle = Oracle(tags=1, words=1, min_words=1, max_words=1)
    oracle.output.weight.zero_()
    oracle.output.bias.zero_()
    legal = ["(", "t0", "w0", ")"]  # each action is the only legal one
    assert math.isclose(oracle.score([legal])["nll"], 0, abs_tol=1e-6)
    assert oracle.score([[*legal, ")"]]) == {"nll": pytest.approx(PENALTY / 6), "legal": 0, "distinct": 1}


def test_sentences_inside_reviews_count_as_copies(cli, tmp_path):
    (tmp_path / "reviews.csv").write_text(
        'id,story\n1,"I met Mr. Bean at a café. It isn\u2019t good!<br /><br />We left."\n2,' + "It went on. " * 400
    )
    (tmp_path / "copies.jsonl").write_text(
        "\n".join(
            json.dumps({"text": text}) for text in ("I met Mr. Bean at a cafe\u0301.", "It isn't good!", "We left.")
        )
    )
    flags = ("--train", tmp_path / "reviews.csv", "--text-column", "story", "--json")
    report = json.loads(cli("evaluate", tmp_path / "copies.jsonl", *flags).out)
    assert (report["copied"], report["train_references"]) == (1, 403)
    assert evaluate(["We left.", "We left it."], train=["It is bad. We left. So did they."])["edit_distance"] == 0.5


def test_json_is_never_scored_as_prose(cli, tmp_path):
    rows = [{"text": "a b c"}, {"text": "d"}]
    lines = "\n".join(map(json.dumps, rows))
    for content in (json.dumps(rows), json.dumps(rows, indent=1), lines, json.dumps(["a b c", "d"])):
        (tmp_path / "g.json").write_text(content)
        assert json.loads(cli("evaluate", tmp_path / "g.json", "--json").out)["mean_length"] == 2
        (tmp_path / "g.out").write_text(content)
        assert cli("evaluate", tmp_path / "g.out").refused("g.out:1", "JSON")


def test_a_masked_model_is_no_judge_of_fluency(tmp_path):
    tiny_judge(tmp_path)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertForMaskedLM(BertConfig(vocab_size=3, **sizes)).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="masked model"):
        evaluate(["a b"], judge=str(tmp_path))


def test_seeded_draws_leave_the_callers_generator_alone(toy):
    before = torch.get_rng_state()
    assert draw(*toy, 5, seed=1) == draw(*toy, 5, seed=1) != draw(*toy, 5, seed=2)
    Oracle(seed=1).sample(2)
    assert torch.equal(torch.get_rng_state(), before)
