"""Training and sampling beside the LSTM yardstick, at equal parameters, batch size and threads.

The two take turns, and each ratio is the median over the rounds.
"""

import json
import random
import statistics
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from common import corpus, peer, table, timed

from modeling_wordgraph import checkpoint_path, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.loading import RESULTS
from modeling_wordgraph.models.base import SentenceModel
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.training import train
from modeling_wordgraph.training.recipe import Recipe

yardstick, score = peer("yardstick"), peer("score")


class Peer:
    def __init__(self, treebank: Path, parameters: int | None, hidden: int | None = None) -> None:
        sentences = score.read(str(treebank))
        ids = {word: index for index, word in enumerate(["", *sorted({word for each in sentences for word in each})])}
        self.rows = [[ids[word] for word in each] for each in sentences]
        size = hidden or yardstick.hidden_size(len(ids), parameters)
        self.model = yardstick.LanguageModel(len(ids), size)

    def training_rate(self, steps: int) -> float:
        """Sentences a second."""
        plan = list(islice(cycle(yardstick.batches(self.rows, 1)), steps))
        return yardstick.train(self.model.train(), plan, "cpu")

    def sampling_rate(self, batches: int) -> float:
        """Words a second."""
        longest = max(map(len, self.rows))
        draws = range(batches)
        seconds, rows = timed(
            lambda: [row for _ in draws for row in yardstick.sample(self.model.eval(), 1.0, longest, "cpu")]
        )
        return sum(map(len, rows)) / seconds


def training_rate(recipe: Recipe, treebank: Path, valid: Path, steps: int, **model: str) -> float:
    """Sentences a second over the whole loop: batching, a validation and a checkpoint included."""
    with TemporaryDirectory() as folder:
        limited = recipe.with_limits(max_steps=steps)
        limited.stages, limited.model = limited.stages[:1], limited.model | model
        return train(treebank, folder, valid=valid, recipe=limited)["train_samples_per_second"]


def sampling_rate(model: SentenceModel, batches: int) -> float:
    """Words a second, in the yardstick's batches."""
    size = yardstick.SAMPLE_BATCH
    seconds, ids = timed(lambda: model.generate(num_return_sequences=batches * size, batch_size=size))
    return int(ids.count_nonzero()) / seconds


def few_sentences(treebank: Path, folder: str, count: int = 200) -> Path:
    """A validation set in proportion to a run of a few hundred steps."""
    path = Path(folder, "valid.conllu")
    path.write_text(
        "".join(map(format_conllu, islice(read_conllu(treebank), count), range(count), strict=False)), encoding="utf-8"
    )
    return path


def compare(name: str, unit: str, rounds: list[tuple[float, float]]) -> dict[str, str]:
    ratios = sorted(own / other for own, other in rounds)
    own, other = (statistics.median(side) for side in zip(*rounds, strict=True))
    ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return {"measure": name, "ours": f"{own:,.0f} {unit}", "yardstick": f"{other:,.0f}", "ratio": ratio}


def main(model: str = "wordgraph-imdb", threads: int = 1, steps: int = 200, rounds: int = 5) -> None:
    """`model` was trained on imdb. Training is timed on the first stage of its own recipe."""
    torch.set_num_threads(threads)
    random.seed(0)
    treebank, generator = corpus("imdb", "train"), load(model)[0]
    recipe = Recipe(**json.loads(Path(checkpoint_path(model), RESULTS).read_bytes())["recipe"])
    other = Peer(treebank, generator.num_parameters())
    with TemporaryDirectory() as folder:
        valid = few_sentences(corpus("imdb", "valid"), folder)
        trained = [
            (training_rate(recipe, treebank, valid, steps), other.training_rate(steps // 2)) for _ in range(rounds)
        ]
    sampled = [(sampling_rate(generator, 6), other.sampling_rate(3)) for _ in range(3 * rounds)]
    table([compare("training", "sentences/s", trained), compare("sampling", "words/s", sampled)])


if __name__ == "__main__":
    script(main)
