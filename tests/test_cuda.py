"""The paths that only a GPU takes."""

import pytest
import torch
from helpers import MODEL_RECIPES, RECIPES, TOY, python, random_wordgraph

from modeling_wordgraph import load
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.trees import check_tree

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize("name", MODEL_RECIPES)
def test_scores_equal_the_cpus_and_sampling_works(trained, name):
    sentences = list(read_conllu(TOY))[:20]
    scores = [
        [row["log_probability"] for row in model.score(sentences, tokenizer)]
        for model, tokenizer in (load(trained(name), device) for device in ("cpu", "cuda"))
    ]
    assert scores[1] == pytest.approx(scores[0], rel=5e-3)
    assert all("<unk>" not in sentence.tokens for sentence in draw(*load(trained(name), "cuda"), 200))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_constraints_hold_in_mixed_precision(trained, dtype):
    with torch.autocast("cuda", dtype):
        sentences = draw(*load(trained("wordgraph"), "cuda"), 200, keywords=["axolotl"], root="sleeps")
    for sentence in sentences:
        check_tree(sentence.heads)
        assert "axolotl" in sentence.text.lower()


def test_the_number_of_waits_for_the_device_in_training_does_not_grow_with_length(recwarn):
    model, waits = random_wordgraph().cuda(), []
    for length in (6, 48):
        output = model.generate(
            num_return_sequences=4, min_length=length, max_length=length, return_dict_in_generate=True
        )
        recwarn.clear()
        torch.cuda.set_sync_debug_mode("warn")
        model(output.sequences, output.tags, output.heads, output.relations).loss.backward()
        torch.cuda.set_sync_debug_mode("default")
        waits.append(len(recwarn))
    assert waits[1] <= waits[0]


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_trains_in_fp16(tmp_path, name):
    arguments = ("--train", TOY, "--output", tmp_path, "--recipe", name, "--max-steps", 20, "--mixed-precision", "fp16")
    python("-m", "modeling_wordgraph", "train", *arguments)
    assert load(tmp_path)[0].generate().numel() > 0
