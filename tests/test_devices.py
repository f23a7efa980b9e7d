"""What can be checked of other machines without having one, and the bounds on a pass."""

import pytest
import torch
from accelerate import PartialState
from helpers import TOY, conllu, random_wordgraph, small_recipe
from torch.overrides import TorchFunctionMode
from transformers import pipeline

from modeling_wordgraph import load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.models import configuration
from modeling_wordgraph.models.baselines import left_to_right
from modeling_wordgraph.models.wordgraph import broadcast
from modeling_wordgraph.nn import lexicon
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.training import train


class Waits(TorchFunctionMode):
    """Counts the calls that would make Python wait for a GPU."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        index = args[1] if name in ("__getitem__", "__setitem__") else ()
        is_masked = any(
            getattr(each, "dtype", 0) == torch.bool for each in (index if type(index) is tuple else [index])
        )
        self.count += is_masked or name in ("tolist", "item", "nonzero", "unique", "bincount", "__bool__", "__int__")
        return function(*args, **kwargs or {})


def test_a_mac_stays_on_its_cpu(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr("transformers.pipelines.base.is_torch_mps_available", lambda: True)
    monkeypatch.setattr(PartialState, "default_device", torch.device("mps"))
    assert train(TOY, tmp_path, recipe=small_recipe("wordgraph", 1))["valid_loss"] > 0
    assert pipeline("syntax-generation", model=str(tmp_path)).device.type == "cpu"


def test_train_takes_a_device_and_refuses_one_that_is_not_there(cli, tmp_path):
    arguments = "train", "--train", TOY, "--output", tmp_path / "model", "--max-steps", 1, "--device"
    assert cli(*arguments, "cuda:99").refused("cannot use the device cuda:99")
    assert cli(*arguments, "cpu").status == 0


@pytest.mark.parametrize("name", ["lstm", "leakgan"])
def test_a_baseline_on_a_gpu_seldom_waits_and_writes_the_same(trained, monkeypatch, name):
    model, greedy = load(trained(name))[0], Sampler(temperature=0)
    prefixes = torch.arange(3, 35).repeat(5, 1) * (torch.arange(32) < torch.arange(5)[:, None])
    bounds = torch.tensor([1, 30, 9, 5, 12]), torch.tensor([3, 32, 9, 20, 12])
    expected = model.complete(prefixes, greedy, *bounds)
    monkeypatch.setattr(left_to_right, "waiting_is_dear", lambda tensor: True)
    with Waits() as waits:
        found = model.complete(prefixes, greedy, *bounds)
    assert found.equal(expected)
    assert waits.count == 4


def test_the_papers_model_waits_twice_a_word_and_in_training_once_a_batch(monkeypatch):
    """What it works out on the CPU after one copy is not counted."""
    waits, model = Waits(), random_wordgraph(propagation="broadcast")

    def uncounted(function):
        def run(*arguments):
            count, result = waits.count, function(*arguments)
            waits.count = count + 1
            return result

        return run

    for name in ("_replay", "schedule_of"):
        monkeypatch.setattr(broadcast, name, uncounted(getattr(broadcast, name)))
    counts = []
    for length in (10, 30):
        with waits:
            output = model.generate(
                num_return_sequences=8, min_length=length, max_length=length, return_dict_in_generate=True
            )
            counts.append(waits.count)
            model(output.sequences, output.tags, output.heads, output.relations, teacher_forcing=0.5).loss.backward()
        counts.append(waits.count - counts[-1])
        waits.count = 0
    assert (counts[2] - counts[0], counts[3] - counts[1]) == (2 * 20, 0)


def test_a_gpu_keeps_the_softmax_factored_for_many_rows(toy, monkeypatch):
    head, most = toy[0].network.lexicon, lexicon.DENSE_LOGITS // len(toy[0].network.lexicon.entries)
    monkeypatch.setattr(lexicon, "waiting_is_dear", lambda tensor: True)
    assert [head.goes_densely(torch.empty(rows, 0)) for rows in (most, most + 1)] == [True, False]


def test_a_batch_too_large_for_one_pass_gives_the_same_losses(tmp_path, monkeypatch):
    recipe = small_recipe("wordgraph", 3, dropout=0.0)
    recipe.stages[0].objective, recipe.stages[0].options = "likelihood", {"rare_word_dropout": 0.0}
    whole = train(TOY, tmp_path / "whole", recipe=recipe)["valid_loss"]
    monkeypatch.setattr(configuration, "WORDS_IN_A_PASS", 50)
    sizes, model_class = [], type(load(tmp_path / "whole")[0])
    monkeypatch.setattr(model_class, "known", lambda self, words: sizes.append(words.numel()) or words)
    assert train(TOY, tmp_path / "parts", recipe=recipe)["valid_loss"] == pytest.approx(whole, rel=1e-4)
    assert 25 < max(sizes) <= 50


def test_one_long_tree_does_not_widen_the_whole_batch(toy, monkeypatch):
    (model, tokenizer), trees, sizes = toy, list(read_conllu(TOY))[:60], []
    trees.insert(
        30, {"tokens": ["x"] * 200, "tags": ["NOUN"] * 200, "heads": list(range(200)), "relations": ["obj"] * 200}
    )
    new_cache = model.network.new_cache
    monkeypatch.setattr(model.network, "max_nodes", 600)
    monkeypatch.setattr(
        model.network,
        "new_cache",
        lambda forest, policy: sizes.append(forest.rows * forest.width) or new_cache(forest, policy),
    )
    found = model.sentences(model.generate(tokenizer=tokenizer, like=trees, return_dict_in_generate=True), tokenizer)
    assert [each.heads for each in found] == [getattr(each, "heads", None) or each["heads"] for each in trees]
    assert max(sizes) <= 600


@pytest.mark.parametrize("name", ["wordgraph-paper", "leakgan"])
def test_a_recipe_leaves_out_what_it_cannot_hold(cli, tmp_path, name):
    long = conllu(" ".join(f"w/NOUN/{place}/obj" for place in range(1000)))
    (tmp_path / "long.conllu").write_text(long)
    (tmp_path / "both.conllu").write_text(conllu("It/PRON/2/nsubj rains/VERB/0/root") + long)
    arguments = "--recipe", name, "--max-steps", 1, "--output", tmp_path / "model"
    assert cli("train", "--train", tmp_path / "long.conllu", *arguments).refused("long.conllu", "max_length")
    assert "are left out: 1" in cli("train", "--train", tmp_path / "both.conllu", *arguments).err
    assert load(tmp_path / "model")[0].config.longest == 2
