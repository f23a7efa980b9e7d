import math

import pytest
import torch
from helpers import RELATIONS, TAGS, random_wordgraph, tree_batches
from hypothesis import given, settings
from hypothesis import strategies as st
from one_tree import OneTree

from modeling_wordgraph.syntax.trees import check_tree, dependents

VARIANTS = st.fixed_dictionaries(
    {
        "update_function": st.sampled_from(["linear", "recurrent"]),
        "upward_edges": st.booleans(),
        "final_round": st.booleans(),
        "max_children": st.sampled_from([2, 16]),
    }
)


@settings(max_examples=40)
@given(tree_batches(), VARIANTS, st.booleans())
def test_the_batched_loss_and_gradients_equal_those_of_one_tree_at_a_time(batch, variant, is_gold):
    model = random_wordgraph(propagation="broadcast", **variant).double()
    network, lengths = model.network, batch["input_ids"].count_nonzero(1).tolist()
    for layer in (network.tag, network.relation):  # not in the paper: uniform, they add a constant
        torch.nn.init.zeros_(layer.weight)
        torch.nn.init.zeros_(layer.bias)
    parameters = [
        p for name, p in network.named_parameters() if name.split(".")[0] not in ("tag", "relation", "annotator")
    ]

    batched = model(**batch, teacher_forcing=float(is_gold)).loss - math.log(TAGS * RELATIONS) * sum(lengths) / len(
        lengths
    )
    trees = (
        OneTree(network, batch["input_ids"][row, :n].tolist(), batch["heads"][row, :n].tolist())
        for row, n in enumerate(lengths)
    )
    literal = sum(tree.loss(is_gold, variant["final_round"]) for tree in trees) / len(lengths)
    assert batched.item() == pytest.approx(literal.item(), abs=1e-4)
    gradients = (torch.autograd.grad(loss, parameters, materialize_grads=True) for loss in (batched, literal))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


@settings(max_examples=25)
@given(st.integers(0, 1000), VARIANTS)
def test_the_decoder_scores_as_training_does_and_limits_children(seed, variant):
    model = random_wordgraph(seed, propagation="broadcast", **variant)
    output = model.generate(
        num_return_sequences=16, final_round=False, return_dict_in_generate=True, output_scores=True
    )
    scored = model(output.sequences, output.tags, output.heads, output.relations).word_log_probabilities
    lengths = output.sequences.count_nonzero(1)
    unforced = lengths < model.config.longest
    torch.testing.assert_close(output.scores[unforced], scored[unforced], atol=1e-4, rtol=0)
    for heads, length in zip(output.heads.tolist(), lengths.tolist(), strict=True):
        check_tree(heads[:length])
        assert max(map(len, dependents(heads[:length]))) <= variant["max_children"]


def test_the_final_round_takes_each_nodes_likeliest_word():
    model, outputs = random_wordgraph(propagation="broadcast", final_round=True), []
    for final_round in (False, True):
        torch.manual_seed(0)
        outputs.append(
            model.generate(min_length=7, max_length=7, final_round=final_round, return_dict_in_generate=True)
        )
    tree = OneTree(model.network, outputs[0].sequences[0].tolist(), outputs[0].heads[0].tolist())
    tree.loss()
    expected = [model.network.output(tree.updated(v, tree.h[v]))[2:].argmax().item() + 2 for v in range(1, 8)]
    assert outputs[1].sequences[0].tolist() == expected
