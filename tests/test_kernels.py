"""Fast numerical code against its plain version."""

import pytest
import torch
from helpers import TAGS, WORDS, python, random_wordgraph
from hypothesis import given
from hypothesis import strategies as st
from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from modeling_wordgraph.nn import linear as kernels
from modeling_wordgraph.nn import scatter
from modeling_wordgraph.nn.layers import Dropout
from modeling_wordgraph.nn.sampling import Sampler, pick


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
@pytest.mark.parametrize("shape", [(333, 200), (7, 48, 200)])
@pytest.mark.parametrize("outputs", [90, 450], ids=["narrow", "wide"])
@pytest.mark.parametrize("has_bias", [True, False])
def test_linear_on_onednn_equals_pytorchs(monkeypatch, shape, outputs, has_bias):
    products, product = [], kernels._product
    monkeypatch.setattr(kernels, "HAS_ONEDNN", True)  # it runs on any processor, though it only pays with AVX-512
    monkeypatch.setattr(kernels, "_product", lambda *factors: products.append(factors[0].shape) or product(*factors))
    torch.manual_seed(0)
    inputs = [torch.randn(size, requires_grad=True) for size in [shape, (outputs, 200), (outputs,)][: 2 + has_bias]]
    own, plain = kernels.linear(*inputs), torch.nn.functional.linear(*inputs)
    torch.testing.assert_close(own, plain, atol=1e-3, rtol=1e-4)
    gradient = torch.randn_like(plain)
    gradients = (torch.autograd.grad(output, inputs, gradient) for output in (own, plain))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)
    with torch.no_grad():
        torch.testing.assert_close(kernels.linear(*inputs), plain, atol=1e-3, rtol=1e-4)
    assert len(products) == 4
    assert products[1][0] == min(outputs, 200)  # the weight's gradient starts with the narrower factor


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_frozen_linear_layer_equals_pytorchs(dtype):
    torch.manual_seed(0)
    weight, bias = torch.randn(90, 200, dtype=dtype), torch.randn(90, dtype=dtype)
    for inputs in (torch.randn(1, 200, dtype=dtype), torch.randn(3, 40, 400, dtype=dtype)[..., :200]):
        expected = torch.nn.functional.linear(inputs, weight, bias)
        torch.testing.assert_close(kernels.frozen_linear(weight, bias)(inputs), expected, atol=0.05, rtol=0.02)


def test_a_torch_scatter_that_fails_to_load_is_done_without(tmp_path):
    (tmp_path / "torch_scatter.py").write_text("raise OSError('undefined symbol')")
    code = "from modeling_wordgraph import load; print(len(load()[0].generate(num_return_sequences=3)))"
    assert python("-c", code, cwd=tmp_path) == "3\n"


@pytest.mark.parametrize("propagation", ["causal", "broadcast"])
def test_torch_scatter_and_pytorch_agree_in_training_and_in_decoding(monkeypatch, propagation):
    if scatter.torch_scatter is None:
        pytest.skip("the scatter extra is not installed")
    results, calls, real = [], [], scatter.torch_scatter.scatter_sum
    monkeypatch.setattr(
        scatter.torch_scatter, "scatter_sum", lambda *args, **kwargs: calls.append(1) or real(*args, **kwargs)
    )
    for backend in (scatter.torch_scatter, None):
        monkeypatch.setattr(scatter, "torch_scatter", backend)
        model = random_wordgraph(propagation=propagation)
        output = model.generate(num_return_sequences=16, return_dict_in_generate=True)
        model(output.sequences, output.tags, output.heads, output.relations).loss.backward()
        results.append([output.sequences, output.heads, *(p.grad for p in model.parameters() if p.grad is not None)])
    assert calls
    torch.testing.assert_close(*results)


@given(st.integers(0, 1000))
def test_the_factored_softmax_equals_a_masked_one(seed):
    lexicon = random_wordgraph(seed).network.lexicon
    queries, words, tags = torch.randn(30, 8) * 9, torch.randint(1, WORDS, (30,)), torch.randint(TAGS, (30,))
    dense = pick(lexicon.dense_logits(queries, tags, lexicon.table(lexicon.entries)), lexicon.find(words, tags))
    torch.testing.assert_close(lexicon.log_probability(queries, words, tags), dense)
    greedy = lexicon.sampler(Sampler(temperature=0))
    assert greedy(queries, tags).equal(greedy.draw_densely(queries, tags))


@pytest.mark.parametrize(
    "sampler", [Sampler(temperature=0.4), Sampler(temperature=2.5), Sampler(temperature=0.7, top_p=0.8)]
)
def test_words_are_drawn_by_tag_as_often_as_from_the_masked_softmax(sampler):
    lexicon = random_wordgraph().network.lexicon
    torch.manual_seed(0)
    lexicon.bias.data.normal_()
    queries, tags = (torch.randn(1, 8) * 9).expand(20_000, -1), torch.arange(20_000) % TAGS
    draw = lexicon.sampler(sampler)
    shares = [way(queries, tags).bincount(minlength=WORDS) / len(tags) for way in (draw, draw.draw_densely)]
    torch.testing.assert_close(*shares, atol=0.015, rtol=0)


def test_a_tiny_temperature_takes_the_likeliest_word_in_half_precision():
    lexicon = random_wordgraph().network.lexicon.half()
    torch.manual_seed(0)
    queries, tags = (torch.randn(30, 8) * 9).half(), torch.arange(30) % TAGS
    assert lexicon.sampler(Sampler(temperature=1e-6))(queries, tags).equal(
        lexicon.sampler(Sampler(temperature=0))(queries, tags)
    )


@given(st.integers(0, 1000), st.floats(0.3, 2), st.integers(2, 30), st.floats(0.1, 1), st.floats(0, 0.5))
def test_filters_keep_what_those_of_transformers_keep(seed, temperature, top_k, top_p, min_p):
    torch.manual_seed(seed)
    logits = expected = torch.randn(5, 20) * 2
    for warper in (
        TemperatureLogitsWarper(temperature),
        TopKLogitsWarper(top_k),
        TopPLogitsWarper(top_p),
        MinPLogitsWarper(min_p),
    ):
        expected = warper(None, expected)
    weights = Sampler(temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p).weights(logits)
    torch.testing.assert_close(weights / weights.sum(-1, keepdim=True), expected.softmax(-1))


def test_draws_follow_the_distribution_and_never_take_a_masked_choice():
    torch.manual_seed(0)
    probabilities = torch.tensor([0, 0.1, 0, 0.6, 0.3, 0])
    shares = Sampler()(probabilities.log().expand(50_000, -1)).bincount(minlength=6) / 50_000
    torch.testing.assert_close(shares, probabilities, atol=0.01, rtol=0)
    assert not shares[probabilities == 0].any()


def test_dropout_drops_its_share_at_every_offset_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(20_000, 8))
    torch.testing.assert_close((dropped == 0).float().mean(0), torch.full((8,), 0.25), atol=0.015, rtol=0)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
