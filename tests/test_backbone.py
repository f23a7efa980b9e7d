"""WordGraph on a language model: what it adds to the tests that every model shares."""

import json
import math
import shutil
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import torch
from helpers import TOY, conllu, needs_english, projective_heads, python, small_recipe
from hub_server import Repository
from hypothesis import given
from tiny_backbones import tiny_backbone
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

from modeling_wordgraph import InputError, SentenceCollator, load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.judges import parse_agreement
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.generation.ranking import Ranking
from modeling_wordgraph.models.wordgraph.backbone import beam, scoring
from modeling_wordgraph.models.wordgraph.backbone.alignment import align
from modeling_wordgraph.models.wordgraph.backbone.transitions import WRITE, Move, State, traversal
from modeling_wordgraph.models.wordgraph.specification import ANCHORED, KEYWORD, Specification
from modeling_wordgraph.nn import backbone as backbones
from modeling_wordgraph.nn.adapter import Adapter, adapted_sizes
from modeling_wordgraph.syntax.conllu import parse_conllu
from modeling_wordgraph.syntax.trees import breadth_first, check_tree, projectivize
from modeling_wordgraph.training import stored_states, train

RECIPE = "wordgraph-backbone"
DONT = conllu("I/PRON/4/nsubj do/AUX/4/aux+ n't/PART/4/advmod know/VERB/0/root+ ./PUNCT/4/punct")


@pytest.fixture
def exact(monkeypatch):
    """The backbone in float32, so that two ways of computing a figure can be compared closely."""
    monkeypatch.setattr(backbones, "fastest_dtype", lambda device: torch.float32)
    backbones.load_backbone.cache_clear()
    yield
    backbones.load_backbone.cache_clear()


@pytest.fixture
def pair(trained):
    return load(trained(RECIPE))


def written(model, tokenizer, count=20, **options):
    torch.manual_seed(0)
    output = model.generate(tokenizer=tokenizer, num_return_sequences=count, return_dict_in_generate=True, **options)
    return output, model.sentences(output, tokenizer)


@given(projective_heads(14))
def test_the_moves_of_any_tree_rebuild_it_with_its_words_in_reading_order(heads):
    state, places = State.start(Specification(), 0, 0), []
    for action, place in traversal(heads):
        assert state.possible()[action]
        state = state.after(Move(action=action, relation=place, tag=place))
        places += [place] * (action == WRITE)
    assert state.is_whole
    assert state.tree()[:2] == (places, heads)
    assert places == list(range(len(heads)))


def test_the_backbone_reads_a_sentence_as_its_own_tokenizer_cuts_the_text():
    french = "1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n" + conllu("de/ADP/3/case le/DET/3/det 猫/NOUN/0/root")
    sentences = [*parse_conllu((DONT + french).split("\n"), "test"), *list(read_conllu(TOY))[:30]]
    pieces, own = backbones.load_pieces(tiny_backbone(), None), AutoTokenizer.from_pretrained(tiny_backbone())
    aligned = align(sentences, pieces)
    for sentence, words in zip(sentences, aligned, strict=True):
        assert [piece for word in words for piece in word] == own(" " + sentence.text).input_ids
    texts = [[pieces.text(tuple(word)) for word in words] for words in aligned]
    assert texts[:2] == [[" I", " don't", "", " know", "."], [" du", "", " 猫"]]


@pytest.mark.parametrize("family", ["llama", "gpt2", "mamba"])
def test_reading_piece_by_piece_after_unequal_prompts_gives_the_models_own_logits(family, exact):
    backbone = backbones.load_backbone(tiny_backbone(family), None, torch.device("cpu"))
    prompts, rest = (
        [backbone.pieces.prompt(text) for text in ("The cat", "A", "The cat", "Ivy sleeps here")],
        [70, 80, 90],
    )
    reader = backbones.Reader(backbone, prompts)
    reader.read(torch.tensor([rest[:2]] * 4))
    reader.keep(torch.tensor([1, 3]))
    states = reader.read(torch.tensor([rest[2:]] * 2))[:, 0]
    model = AutoModelForCausalLM.from_pretrained(tiny_backbone(family))
    expected = torch.stack([model(torch.tensor([[*prompts[row], *rest]])).logits[0, -1] for row in (1, 3)])
    torch.testing.assert_close(backbone.logits(states).log_softmax(1), expected.log_softmax(1), atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", ["gpt2", "mamba"])
def test_another_family_trains_from_the_command_line_and_learns(cli, tmp_path, family):
    arguments = ("--train", TOY, "--output", tmp_path, "--backbone", tiny_backbone(family), "--epochs", 3)
    assert cli("train", *arguments).status == 0
    history = json.loads((tmp_path / "train_results.json").read_text())["history"]
    adapting, training = ([each[name] for each in history if name in each] for name in ("text_loss", "valid_loss"))
    assert adapting[-1] < adapting[0]
    assert training[-1] < 0.8 * training[0]
    assert all("zebra" in line.lower() for line in cli("generate", tmp_path, "--keyword", "zebra").out.splitlines())


@pytest.mark.parametrize("options", [{}, {"keywords": ["fox", "quokka"]}, {"root": "sleeps"}], ids=str)
def test_the_decoder_and_the_parallel_pass_give_the_same_log_probabilities(exact, pair, options):
    model, tokenizer = pair
    output, sentences = written(*pair, 40, output_scores=True, temperature=0.5, min_length=6, max_length=12, **options)
    batch = SentenceCollator(tokenizer, model.config)(sentences)
    kinds = dict.fromkeys(options.get("keywords", ()), KEYWORD) | {options.get("root"): ANCHORED}
    batch["given"], batch["bounds"] = torch.zeros_like(batch["tags"]), torch.tensor([[6, 12]] * 40)
    for row, sentence in enumerate(sentences):
        batch["given"][row, : len(sentence.tokens)] = torch.tensor(
            [kinds.get(word.lower(), 0) for word in sentence.tokens]
        )
    agrees = (model(**batch).word_log_probabilities - output.scores).abs().amax(1) < 2e-3
    # A sample may cut a word unlike the tokenizer, or write a given word a second time.
    assert agrees.sum() >= 25


def test_stored_states_give_the_loss_of_reading_afresh(trained, pair):
    sentences = list(read_conllu(TOY))
    results = train(TOY, trained(RECIPE).parent / "again", valid=TOY, recipe=small_recipe(RECIPE, 1))
    model, tokenizer = load(trained(RECIPE).parent / "again")
    rows = model.score(sentences, tokenizer)
    assert -sum(row["log_probability"] for row in rows) / len(rows) == pytest.approx(results["valid_loss"], rel=2e-3)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_merged_adapter_does_what_it_did_in_training_and_leaves_the_shared_backbone_alone(family, exact):
    torch.manual_seed(0)
    arguments, pieces = (tiny_backbone(family), None, torch.device("cpu")), torch.tensor([[0, 70, 80, 90]])
    plain = backbones.load_backbone(*arguments)
    adapter, before = Adapter(2, *adapted_sizes(plain.body)), plain.body(pieces).last_hidden_state
    assert adapter.update() is None
    torch.nn.init.normal_(adapter.up, std=0.05)
    with adapter.attached(plain.body):
        attached = plain.body(pieces).last_hidden_state
    merged = backbones.load_backbone(*arguments, adapter.update()).body(pieces).last_hidden_state
    torch.testing.assert_close(merged, attached, atol=1e-3, rtol=0)
    assert not attached.allclose(before, atol=0.1)
    assert plain.body(pieces).last_hidden_state.equal(before)


def test_a_reader_that_forgets_goes_on_as_if_it_had_never_read(exact):
    backbone = backbones.load_backbone(tiny_backbone(), None, torch.device("cpu"))
    readers = [backbones.Reader(backbone, [backbone.pieces.prompt("The cat")]) for _ in range(2)]
    for reader in readers:
        reader.read(torch.tensor([[70]]))
    columns = readers[0].mask.shape[1]
    readers[0].read(torch.tensor([[80, 81]]))
    readers[0].forget(0, columns)
    torch.testing.assert_close(*(reader.read(torch.tensor([[90]])) for reader in readers), atol=1e-3, rtol=0)


def test_taking_back_strained_words_gives_likelier_sentences_that_still_meet_the_request(pair):
    def mean_score(max_strain):
        options = {"temperature": 2.0, "min_p": 0.0, "min_length": 5, "max_length": 10, "keywords": ["fox"]}
        sentences = written(*pair, 100, max_strain=max_strain, **options)[1]
        assert all("fox" in each.text.lower() and 5 <= len(each.tokens) <= 10 for each in sentences)
        return sum(row["log_probability"] / len(row["tokens"]) for row in pair[0].score(sentences, pair[1])) / 100

    assert mean_score(5.0) > mean_score(0.0)


def test_states_are_computed_once_and_a_cut_file_again(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_states.datasets.config, "HF_DATASETS_CACHE", tmp_path)
    monkeypatch.setattr(stored_states, "SHARD", 128)
    first = train(TOY, tmp_path / "first", recipe=small_recipe(RECIPE, 2))
    files = {file: file.stat().st_mtime_ns for file in tmp_path.glob("wordgraph/states/*.npy")}
    cut = next(iter(files))
    cut.write_bytes(cut.read_bytes()[:500])
    assert train(TOY, tmp_path / "second", recipe=small_recipe(RECIPE, 2))["valid_loss"] == first["valid_loss"]
    assert len(files) == 4
    assert [file for file, time in files.items() if file.stat().st_mtime_ns != time] == [cut]


def test_a_full_disk_is_found_before_the_backbone_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_states.datasets.config, "HF_DATASETS_CACHE", tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000))
    with pytest.raises(InputError, match=r"states need .* GB free; set HF_DATASETS_CACHE"):
        train(TOY, tmp_path / "model", recipe=small_recipe(RECIPE, 2))
    assert not list(tmp_path.glob("wordgraph/states/*.npy"))


def test_it_writes_words_that_its_corpus_lacks(pair):
    known = {word.lower() for sentence in read_conllu(TOY) for word in sentence.tokens}
    output, sentences = written(*pair, 100, temperature=3.0)
    assert {word.lower() for sentence in sentences for word in sentence.tokens} - known
    assert load()[1].batch_decode(output.sequences, skip_special_tokens=True)[0].split()[0] in sentences[0].text
    for sentence in sentences:
        check_tree(sentence.heads)
        assert all(word and word == word.strip() and "\ufffd" not in word for word in sentence.tokens)


def test_fused_words_get_a_node_each_within_the_length(tmp_path):
    (tmp_path / "dont.conllu").write_text(DONT * 30)
    train(tmp_path / "dont.conllu", tmp_path / "model", recipe=small_recipe(RECIPE, 80))
    model, tokenizer = load(tmp_path / "model")
    [sentence] = written(model, tokenizer, 1, temperature=0)[1]
    assert (sentence.text, sentence.tokens, sentence.heads) == (
        "I don't know.",
        ["I", "do", "n't", "know", "."],
        [4, 4, 4, 0, 4],
    )
    assert all(len(each.tokens) <= 3 for each in written(model, tokenizer, max_length=3)[1])
    assert all("don't" in each.text for each in written(model, tokenizer, expand=DONT, temperature=2.0)[1])


def test_the_context_changes_what_is_written_and_one_too_long_is_refused(pair):
    assert not written(*pair)[0].sequences.equal(written(*pair, context="Ivy sleeps.")[0].sequences)
    with pytest.raises(InputError, match="exceed the 2048 tokens"):
        written(*pair, 1, context="cat " * 3000)


def test_a_wide_beam_sums_over_all_trees_and_finds_the_best(exact, tmp_path, monkeypatch):
    sentences = [
        "cat/NOUN/2/dep sleeps/VERB/0/root here/NOUN/2/obj",
        "sleeps/VERB/2/obj cat/NOUN/0/root here/VERB/2/dep",
    ]
    (tmp_path / "two.conllu").write_text(conllu(*sentences))
    train(tmp_path / "two.conllu", tmp_path / "model", recipe=small_recipe(RECIPE, 4))
    model, tokenizer = load(tmp_path / "model")
    text, trees = tokenizer.words("cat sleeps here"), []
    for heads, tags in product(product(range(4), repeat=3), product(["NOUN", "VERB"], repeat=3)):
        if heads.count(0) == 1 and len(breadth_first(heads)) == 3 and projectivize(heads) == list(heads):
            for relations in product(*(["root", "dep", "obj"] if head else ["root"] for head in heads)):
                trees.append(replace(text, heads=list(heads), upos=list(tags), relations=list(relations)))
    joint = torch.tensor([row["log_probability"] for row in model.score(trees, tokenizer)])
    narrow = model.score(text, tokenizer)[0]
    monkeypatch.setattr(beam, "MARGIN", 14.0)
    monkeypatch.setattr(scoring, "WIDTH", 1000)
    [row], best = model.score(text, tokenizer), trees[joint.argmax()]
    assert row["log_probability"] == pytest.approx(joint.logsumexp(0).item(), abs=0.02)
    assert row["log_probability"] - 1.5 < narrow["log_probability"] <= row["log_probability"] + 1e-3
    assert (row["heads"], row["tags"], row["relations"]) == (best.heads, best.upos, best.relations)


def test_surprisals_add_up_and_do_not_look_ahead(exact, pair):
    first, second, odd = pair[0].score(["The cat sleeps.", "The cat follows a quokka", "Cat the sleeps."], pair[1])
    assert first["surprisals"][:2] == pytest.approx(second["surprisals"][:2], abs=1e-3)
    assert first["log_probability"] == pytest.approx(first["length_log_probability"] - sum(first["surprisals"]))
    assert (first["heads"], first["tags"]) == ([2, 3, 0, 3], ["DET", "NOUN", "VERB", "PUNCT"])
    assert first["log_probability"] > odd["log_probability"] + 5
    assert math.isfinite(second["log_probability"])
    check_tree(second["heads"])


def test_the_command_scores_lines_of_any_language_without_a_parser(cli, trained, tmp_path):
    (tmp_path / "lines.txt").write_text("The cat sleeps.\nKatua lotan dago 猫\n")
    rows = [json.loads(line) for line in cli("score", trained(RECIPE), tmp_path / "lines.txt").out.splitlines()]
    assert [row["text"] for row in rows] == ["The cat sleeps.", "Katua lotan dago 猫"]
    assert all(len(row["surprisals"]) == len(row["heads"]) == len(row["tokens"]) for row in rows)


def test_the_saved_model_holds_the_head_and_pins_a_hub_backbone(cli, hub, tmp_path):
    hub.repositories["team/tiny"] = Repository(
        files={file.name: file.read_bytes() for file in Path(tiny_backbone()).iterdir()}
    )
    assert cli("train", "--train", TOY, "--output", tmp_path, "--backbone", "team/tiny", "--max-steps", 1).status == 0
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["backbone"], len(config["backbone_revision"])) == ("team/tiny", 40)
    assert "base_model: team/tiny" in (tmp_path / "README.md").read_text()
    assert not any("layers" in name for name in load(tmp_path)[0].state_dict())
    assert pipeline("syntax-generation", model=str(tmp_path))("fox")[0]["heads"]

    code = "import subprocess, sys; print(subprocess.run(sys.argv[1:], stderr=-1, text=True).stderr)"
    offline = python(
        "-c",
        code,
        sys.executable,
        "-m",
        "modeling_wordgraph",
        "generate",
        tmp_path,
        HF_HOME=str(tmp_path / "empty"),
        HF_HUB_OFFLINE="1",
    )
    assert offline.strip().splitlines() == [
        "error: cannot load the language model team/tiny: it is not cached, and the Hub is out of reach; "
        "run once with a network"
    ]


def test_a_backbone_that_has_changed_is_refused(pair):
    pair[0].config.backbone = tiny_backbone("gpt2")
    with pytest.raises(InputError, match="no longer the language model"):
        pair[0].generate()


def test_a_backbone_that_cannot_serve_is_named(cli, tmp_path):
    start = ("train", "--train", TOY, "--output", tmp_path / "model", "--backbone")
    assert cli(*start, "team/absent").refused("team/absent", "not a folder")
    assert cli(*start, tmp_path).refused("cannot load the language model")
    assert cli(*start, tiny_backbone(), "--recipe", "lstm").refused("wordgraph-backbone")


@needs_english
def test_the_bundled_model_writes_trees_that_a_parser_agrees_with_and_knows_grammar(real_backbone):
    model, tokenizer = load("wordgraph-fluent")
    sentences = written(model, tokenizer, 60)[1]
    assert parse_agreement(sentences, "en_core_web_sm")["heads"] > 0.88
    assert all("axolotl" in each.text.lower() for each in written(model, tokenizer, 4, keywords=["axolotl"])[1])
    good, bad = model.score([f"The keys to the cabinet {verb} missing." for verb in ("are", "am")], tokenizer)
    assert good["surprisals"][5] + 3 < bad["surprisals"][5]
    assert good["heads"][:5] == [2, 6, 2, 5, 3] or good["heads"][:5] == [2, 7, 2, 5, 3]


def test_the_bundled_model_suits_its_tree_and_its_articles_to_given_words(real_backbone):
    model, tokenizer = load("wordgraph-fluent")
    for each in draw(model, tokenizer, 4, pattern="The man that the children love is ADJ ."):
        assert (each.heads[1], each.heads[5], each.relations[5], each.heads[6]) == (7, 2, "relcl", 0)
    with_phrase = draw(model, tokenizer, 8, keywords=["ice cream"])
    assert sum(each.relations[each.tokens.index("cream") - 1] == "compound" for each in with_phrase) >= 6
    texts = [each.text for each in draw(model, tokenizer, 8, pattern="She ate DT apple .")]
    assert "She ate an apple." in texts
    assert "She ate a apple." not in texts


def test_a_banned_word_is_not_put_together_from_its_parts(real_backbone):
    model, tokenizer = load("wordgraph-fluent")
    texts = [
        each.text for each in draw(model, tokenizer, 6, pattern="I can _ _ .", words=["not", "go"], ban=["cannot"])
    ]
    assert any("go" in text for text in texts)
    assert not any("not" in text for text in texts)


def test_the_ranker_prefers_a_sentence_that_does_not_echo_itself(real_backbone):
    model, tokenizer = load("wordgraph-fluent")
    texts = ["The summer season is the hottest of the seasons.", "The summer season is the hottest of the year."]
    echoing, plain = Ranking(model.ranker(None), tokenizer, 2).scores(texts, ["", ""])
    assert plain > echoing + 1
