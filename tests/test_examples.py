import re

from helpers import ROOT, TOY, python


def test_the_toy_treebank_is_what_its_script_writes():
    assert python(ROOT / "examples/toy_treebank.py") == TOY.read_text()


def test_the_parser_example_reports_its_scores(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr("modeling_wordgraph.training.recipe.Stage.steps", lambda self, steps_per_epoch: 2)
    import augment_parser

    augment_parser.main(TOY, TOY, TOY, size=30, generated=30, updates=20, seeds=1)
    scores = re.findall(r"mean, (.*): LAS ([\d.]+)", capsys.readouterr().out)
    assert [name for name, score in scores if float(score) > 20] == ["real", "real and swapped", "real and augmented"]
