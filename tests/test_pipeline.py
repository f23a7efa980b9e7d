import pytest
from transformers import pipeline

from modeling_wordgraph import InputError


def test_the_pipeline_returns_text_and_trees_and_takes_constraints(trained, tmp_path):
    pipeline("syntax-generation", model=str(trained("wordgraph"))).save_pretrained(tmp_path)
    generator = pipeline("syntax-generation", model=str(tmp_path), max_length=9)
    rows = generator(num_return_sequences=3, keywords=["Zed"])
    assert [list(row) for row in rows] == [["text", "tokens", "tags", "heads", "relations", "lemmas", "feats"]] * 3
    assert all("Zed" in row["text"] and len(row["tokens"]) <= 9 for row in rows)
    assert {"Ann", "Bo"} <= set(generator("Ann Bo")[0]["tokens"])
    first, second = generator(["Ann", {"root": "Bo"}], num_return_sequences=2)
    assert all("Ann" in row["tokens"] for row in first)
    assert [row["tokens"][row["heads"].index(0)] for row in second] == ["Bo", "Bo"]
    with pytest.raises(InputError, match="num_beams"):
        generator(num_beams=2)


def test_grammargan_through_the_pipeline(trained):
    [row] = pipeline("syntax-generation", model=str(trained("grammargan")))(tags="DT NN VBZ .")
    assert row["tags"] == ["DT", "NN", "VBZ", "."]
