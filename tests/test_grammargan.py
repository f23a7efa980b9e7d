import json
import math

import pytest
import torch
from helpers import TOY, small_recipe

from modeling_wordgraph import InputError, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.training import train
from modeling_wordgraph.training.grammar import GrammarAdversarial

CORPUS = list(read_conllu(TOY))


def trained_with(folder, steps=4, **model):
    train(TOY, folder, recipe=small_recipe("grammargan", steps, **model))
    return load(folder)


def test_every_word_had_its_tag_and_the_first_opened_a_sentence(trained):
    known = {
        (word.lower(), tag) for sentence in CORPUS for word, tag in zip(sentence.tokens, sentence.xpos, strict=True)
    }
    openers = {(sentence.tokens[0], sentence.xpos[0]) for sentence in CORPUS}
    for sentence in draw(*load(trained("grammargan")), 200, temperature=2.0):
        assert {(word.lower(), tag) for word, tag in zip(sentence.tokens, sentence.xpos, strict=True)} <= known
        assert (sentence.tokens[0], sentence.xpos[0]) in openers or sentence.xpos[0] not in dict(map(reversed, openers))


def test_a_users_own_pattern(cli, trained):
    rows = cli("generate", trained("grammargan"), "--tags", "JJ DT NN VBZ .", "--format", "jsonl").out.splitlines()
    assert [json.loads(row)["tags"] for row in rows] == [["JJ", "DT", "NN", "VBZ", "."]] * 10  # no seed starts with JJ
    assert cli("generate", trained("grammargan"), "--tags", "DT NOUN").refused("unknown tag 'NOUN'", "NN NNP NNS")
    model, _ = load(trained("grammargan"))
    output = model.generate(tags=["DT NN", None], min_length=[None, 5], return_dict_in_generate=True)
    assert [model.config.tag_names[tag] for tag in output.tags[0, :2]] == ["DT", "NN"]
    assert output.sequences.count_nonzero(1)[1] >= 5


def test_universal_tags_a_short_sequence_and_longer_seeds(tmp_path):
    model, tokenizer = trained_with(tmp_path, tag_set="upos", sequence_length=6, seed_length=2)
    assert max(len(sentence.tokens) for sentence in draw(model, tokenizer, 100)) == 6
    openings = {tuple(sentence.tokens[:2]) for sentence in CORPUS}
    assert {tuple(sentence.tokens[:2]) for sentence in draw(model, tokenizer, 100, tags="DET ADJ NOUN")} <= openings
    with pytest.raises(InputError, match="at most 6 tags"):
        model.generate(min_length=7)


@pytest.mark.parametrize("window", [0, 1, 3])
def test_a_word_sees_its_window_and_decoding_sees_the_same(tmp_path, window):
    model, _ = trained_with(tmp_path, window=window, seed_length=0)
    symbols = torch.tensor([[4, 7, 6, 7, 4, 7, 6, 7], [7, 4, 7, 0, 0, 0, 0, 0]])
    queries = []
    model.writer.query.register_forward_hook(lambda module, inputs, output: queries.append(output))
    with torch.no_grad():
        words = model.writer.write(symbols, symbols[:, :0], Sampler())
        scores = model.writer(words, symbols)
        torch.testing.assert_close(torch.stack([step[0] for step in queries[:8]]), queries[8][:8], atol=1e-5, rtol=0)
        words[0, 0] = 2 + (words[0, 0] == 2)
        changed = (model.writer(words, symbols) != scores)[0, 1:]
    assert changed.tolist() == [not window or place < window for place in range(7)]


def test_the_game_moves_both_players_and_is_logged(trained, tmp_path):
    recipe = small_recipe("grammargan", 10)
    recipe.stages = recipe.stages[1:]
    recipe.stages[0].options = {"likelihood_weight": 0.0}
    last = train(TOY, tmp_path, recipe=recipe, init=trained("grammargan"))["history"][-1]
    assert all(math.isfinite(last[name]) for name in ("generator_loss", "discriminator_loss", "distinct"))
    before, after = (dict(load(folder)[0].named_parameters()) for folder in (trained("grammargan"), tmp_path))
    moved = {name.split(".")[0] for name in before if not before[name].equal(after[name])}
    assert moved == {"generator", "discriminator"}


def test_a_collapsed_generator_is_never_saved(tmp_path, monkeypatch):
    def collapse(self, batch, progress):
        return {"loss": -self.model.generator.logits(batch["tags"] + 1).log_softmax(-1)[..., 0].sum()}

    monkeypatch.setattr(GrammarAdversarial, "forward", collapse)
    recipe = small_recipe("grammargan", 30)
    recipe.stages[1].learning_rate = 0.1
    results = train(TOY, tmp_path, recipe=recipe)
    assert results["history"][-1]["distinct"] < 0.1
    assert results["kept"]["step"] == 0
    assert len({tuple(sentence.xpos) for sentence in draw(*load(tmp_path), 100)}) > 80


def test_without_xpos_universal_tags_serve_unless_xpos_was_asked_for(tmp_path):
    (tmp_path / "a.conllu").write_text("1\ta\t_\tDET\t_\t_\t_\t_\t_\t_\n")
    with pytest.raises(InputError, match="no XPOS tags"):
        train(tmp_path / "a.conllu", tmp_path / "model", recipe=small_recipe("grammargan", 1, tag_set="xpos"))
    train(tmp_path / "a.conllu", tmp_path / "model", recipe=small_recipe("grammargan", 1))
    assert load(tmp_path / "model")[0].config.tag_names == ["DET"]
