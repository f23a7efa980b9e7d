"""Quality against diversity over a range of temperatures. Any model's BLEU rises as it cools."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
lazy from matplotlib.figure import Figure

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.evaluation.ngrams import Tokens, bleu
from modeling_wordgraph.evaluation.seeding import seeded
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.text.tokenizer import WordGraphTokenizer

TEMPERATURES = (1.0, 0.9, 0.8, 0.7, 0.6)
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")

Point = dict[str, float]


def draw(
    model: SentenceModel, tokenizer: WordGraphTokenizer, count: int, seed: int = 0, **options: Any
) -> list[Sentence]:
    with seeded(seed, model.device):
        batches = model.stream(tokenizer=tokenizer, num_return_sequences=count, **options)
        return [sentence for batch in batches for sentence in model.sentences(batch, tokenizer)]


def point(samples: Sequence[Tokens], test: Sequence[Tokens]) -> Point:
    return {"self_bleu_4": round(bleu(samples)[4], 4), "test_bleu_4": round(bleu(samples, test)[4], 4)}


def sweep(
    model: SentenceModel,
    tokenizer: WordGraphTokenizer,
    test: Sequence[Tokens],
    temperatures: Sequence[float] = TEMPERATURES,
    count: int = 3000,
    **options: Any,
) -> list[Point]:
    """One point for each temperature. `test` is split into lower-cased words."""
    curve = []
    for temperature in temperatures:
        sentences = draw(model, tokenizer, count, temperature=temperature, **options)
        curve.append(
            {"temperature": temperature} | point([" ".join(each.tokens).lower().split() for each in sentences], test)
        )
    return curve


def margin(own: Point, curve: Sequence[Point]) -> float | None:
    """Test BLEU-4 above a peer's curve at the same self-BLEU-4, or None outside the curve's range."""
    diversity, quality = zip(*sorted((each["self_bleu_4"], each["test_bleu_4"]) for each in curve), strict=True)
    if not diversity[0] <= own["self_bleu_4"] <= diversity[-1]:
        return None
    return round(own["test_bleu_4"] - float(np.interp(own["self_bleu_4"], diversity, quality)), 4)


def plot_format(path: Path) -> str:
    """The format that the name asks for. Call it before a sweep, so as not to find out afterwards that it fails."""
    try:
        from matplotlib.backend_bases import FigureCanvasBase
    except ImportError:
        raise InputError("plotting needs Matplotlib: pip install matplotlib") from None
    format = path.suffix[1:].lower() or "png"
    if format not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path}: the name must end in that of a picture format, such as .png, .svg or .pdf")
    return format


def plot(
    curves: Mapping[str, Sequence[Point]], real: Point | None, file: Path | IO[bytes], format: str | None = None
) -> None:
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    for number, (name, curve) in enumerate(curves.items()):
        style: Any = {"color": COLOURS[number % len(COLOURS)], "marker": "osD^vP<>"[number % 8], "markersize": 4}
        axes.plot(
            [each["self_bleu_4"] for each in curve],
            [each["test_bleu_4"] for each in curve],
            label=name.replace("$", r"\$"),
            **style,
        )
    if real:
        axes.plot(real["self_bleu_4"], real["test_bleu_4"], "k*", markersize=13, label="real text")
    axes.set(xlabel="self-BLEU-4 (lower is more diverse)", ylabel="test BLEU-4 (higher is better)")
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="upper left", fontsize="small")
    figure.savefig(file, format=format, dpi=130)
