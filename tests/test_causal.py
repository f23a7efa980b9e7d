import itertools
import math

import pytest
import torch
from helpers import RELATIONS, TAGS, WORDS, projective_heads, random_wordgraph, tree_batches
from hypothesis import given
from hypothesis import strategies as st

from modeling_wordgraph.models.wordgraph.context import gold_contexts, sibling_edges
from modeling_wordgraph.models.wordgraph.graph import lay_out
from modeling_wordgraph.models.wordgraph.valency import valencies_of
from modeling_wordgraph.nn.lengths import length_log_probabilities
from modeling_wordgraph.syntax.growth import growth_steps
from modeling_wordgraph.syntax.trees import breadth_first, check_tree, projectivize

MODEL, DEEPER = random_wordgraph(), random_wordgraph(extra_layers=2, word_table=False)


def replay(model, output, **extra):
    return model(output.sequences, output.tags, output.heads, output.relations, **extra)


@given(st.integers(0, 10_000), st.sampled_from([None, "pos"]), st.booleans())
def test_the_decoder_and_the_parallel_pass_give_the_same_log_probabilities(seed, label, is_deeper):
    torch.manual_seed(seed)
    model = DEEPER if is_deeper else MODEL
    output = model.generate(num_return_sequences=6, label=label, return_dict_in_generate=True, output_scores=True)
    scored = replay(model, output, label_ids=torch.full((6,), 2 if label else 0))
    torch.testing.assert_close(output.scores, scored.word_log_probabilities, atol=1e-4, rtol=0)


@given(tree_batches(), st.data())
def test_no_prediction_sees_a_later_node(batch, data):
    heads = batch["heads"][0, batch["input_ids"][0] > 0].tolist()
    order = [place for place, _ in growth_steps(heads, depth_first=True)]
    cut = data.draw(st.integers(0, len(order) - 1))
    changed = {name: tensor.clone() for name, tensor in batch.items()}
    for name, low, high in (("input_ids", 2, WORDS), ("tags", 0, TAGS), ("relations", 0, RELATIONS)):
        changed[name][0, order[cut:]] = (batch[name][0, order[cut:]] - low + 1) % (high - low) + low
    before, after = (MODEL(**inputs).word_log_probabilities for inputs in (batch, changed))
    assert torch.allclose(before[0, order[:cut]], after[0, order[:cut]], atol=1e-6)
    assert before[0, order[cut]] != after[0, order[cut]]
    assert torch.allclose(before[1:], after[1:], atol=1e-6)


def test_the_probabilities_of_all_trees_of_a_length_sum_to_one():
    """This would exceed 1 if any step could see its own answer, or the shape of what follows."""
    from modeling_wordgraph import WordGraphConfig, WordGraphModel

    torch.manual_seed(0)
    model = WordGraphModel(
        WordGraphConfig(vocab_size=3, longest=4, tag_sizes=[2], embedding_size=4, hidden_size=8, message_size=4)
    ).eval()
    model.network.lexicon.entries.copy_(torch.tensor([1, 2]))
    model.network.length_counts.copy_(torch.tensor([0, 0, 0, 0, 1]))
    trees = []
    for heads in itertools.product(range(5), repeat=4):
        if heads.count(0) == 1 and len(breadth_first(heads)) == 4 and projectivize(heads) == list(heads):
            trees += [(words, heads) for words in itertools.product((1, 2), repeat=4)]
    words, heads = map(torch.tensor, zip(*trees, strict=True))
    output = model(words, words * 0, heads, words * 0)
    assert len(trees) == 30 * 16
    assert math.isclose(output.word_log_probabilities.sum(1).exp().sum().item(), 1, abs_tol=1e-4)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=12).filter(any))
def test_smoothed_lengths_sum_to_one_and_stay_near_the_counts(counts):
    counts = torch.tensor([0, *counts])
    probabilities = length_log_probabilities(counts, torch.arange(1, 400)).exp()
    assert probabilities.sum().item() == pytest.approx(1, abs=1e-4)
    assert (probabilities[: len(counts) - 1] >= counts[1:] / (counts.sum() + counts.count_nonzero()) - 1e-6).all()


@pytest.mark.parametrize("propagation", ["causal", "broadcast"])
def test_an_unseen_role_is_never_drawn_and_keeps_a_small_finite_score(propagation):
    model = random_wordgraph(propagation=propagation)
    torch.manual_seed(0)
    before = model.generate(num_return_sequences=50, return_dict_in_generate=True)
    plain = replay(model, before).word_log_probabilities
    model.network.roles[:, 3] = False
    rare = before.relations == 3
    loss = (plain - replay(model, before).word_log_probabilities)[rare]
    assert len(loss) > 20
    assert 4 < loss.min() < loss.max() < 7

    after = model.generate(num_return_sequences=50, return_dict_in_generate=True, output_scores=True)
    assert not (after.relations == 3).any()
    unforced = after.sequences.count_nonzero(1) < model.config.longest
    scored = replay(model, after).word_log_probabilities
    torch.testing.assert_close(after.scores[unforced], scored[unforced], atol=1e-4, rtol=0)


@given(tree_batches())
def test_padding_and_other_rows_change_nothing(batch):
    together = MODEL(**batch).log_probability
    for row, length in enumerate(batch["input_ids"].count_nonzero(1)):
        alone = {
            name: tensor[row, None, :length] if tensor.ndim == 2 else tensor[row, None]
            for name, tensor in batch.items()
        }
        assert torch.allclose(MODEL(**alone).log_probability, together[row], atol=1e-4)


@given(projective_heads(16))
def test_a_node_hears_its_family_and_its_neighbours_in_the_partial_sentence(heads):
    words = torch.tensor([[2] * len(heads) + [0, 0]])
    graph = lay_out(words, words * 0, torch.tensor([[*heads, 0, 0]]), words * 0, depth_first=True)
    siblings, receivers = sibling_edges(graph)
    context = gold_contexts(graph, valencies_of(graph), words[:, 0], (siblings, receivers))
    node = {place: step for step, place in enumerate(graph.places[0].tolist(), 1)} | {-1: 0}
    for step, (new, shown) in enumerate(growth_steps(heads, depth_first=True)):
        row = [0, 0, 0, *(node[place] for place in shown), 0, 0]
        at, head = row.index(node[new]), heads[new]
        elders = [node[place] for place in shown if heads[place] == head and place != new]
        grandparent = node[heads[head - 1] - 1] if head else 0
        nearest = [node[head - 1], max(elders, default=0), row[at - 1], row[at + 1]]
        assert context.senders[step].tolist() == [*nearest, grandparent, row[at - 2], row[at - 3], row[at + 2]]
        assert siblings[receivers == step].tolist() == elders


@given(st.integers(0, 10_000), st.integers(1, 30), st.integers(0, 3), st.sampled_from([0.0, 1.0, 5.0]))
def test_every_length_is_met_by_a_whole_projective_tree(seed, shortest, spread, temperature):
    torch.manual_seed(seed)
    output = MODEL.generate(
        num_return_sequences=4,
        min_length=shortest,
        max_length=shortest + spread,
        temperature=temperature,
        return_dict_in_generate=True,
    )
    for heads, length in zip(output.heads.tolist(), output.sequences.count_nonzero(1).tolist(), strict=True):
        assert shortest <= length <= shortest + spread
        check_tree(heads[:length])
        assert projectivize(heads[:length]) == heads[:length]
    assert replay(MODEL, output).log_probability.isfinite().all()  # so every open slot was filled


@pytest.mark.parametrize("propagation", ["causal", "broadcast"])
def test_mixed_precision_trains_and_decodes(propagation):
    model = random_wordgraph(propagation=propagation, final_round=True)
    with torch.autocast("cpu", torch.bfloat16):
        output = model.generate(num_return_sequences=8, return_dict_in_generate=True)
        loss = replay(model, output).loss
    loss.backward()
    assert loss.item() == pytest.approx(replay(model, output).loss.item(), rel=0.02)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.grad is not None)
    assert model.bfloat16().generate(num_return_sequences=8).count_nonzero(1).min() > 0


def test_the_final_round_picks_words_again_but_keeps_the_tree():
    model, outputs = random_wordgraph(final_round=True), []
    for final_round in (False, True):
        torch.manual_seed(0)
        outputs.append(model.generate(num_return_sequences=20, final_round=final_round, return_dict_in_generate=True))
    assert outputs[0].heads.equal(outputs[1].heads)
    assert outputs[0].tags.equal(outputs[1].tags)
    assert not outputs[0].sequences.equal(outputs[1].sequences)
    scored = replay(model, outputs[0])
    assert scored.loss > -scored.log_probability.mean()
