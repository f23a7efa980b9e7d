"""Run by torchrun for test_distributed.py: trains every recipe, and notes what each process saw and wrote."""

import json
import os
import sys
from pathlib import Path

from helpers import RECIPES, TOY, small_recipe

from modeling_wordgraph.training import train
from modeling_wordgraph.training.batches import Examples
from modeling_wordgraph.training.checkpoint import Checkpoint
from modeling_wordgraph.training.loop import StageLoop


def plain_recipe(accumulation=1):
    """One epoch with no randomness. Of the 380 sentences, batches of 379 leave one process with nothing."""
    recipe = small_recipe("wordgraph", 6, dropout=0.0).with_limits(batch_size=379, accumulation=accumulation)
    recipe.stages[0].objective, recipe.stages[0].options = "likelihood", {"rare_word_dropout": 0.0}
    return recipe


if __name__ == "__main__":
    folder, notes = Path(sys.argv[1]), {"rows": [], "saves": 0, "sums": {}}
    step, fetch, save = StageLoop._step, Examples.__getitem__, Checkpoint.save

    def noted_step(self, rows):
        Examples.__getitem__ = lambda examples, part: notes["rows"].append(part.tolist()) or fetch(examples, part)
        step(self, rows)
        Examples.__getitem__ = fetch
        notes["sums"][self.folder.name] = sum(
            parameter.double().sum().item() for parameter in self.objective.parameters()
        )

    def noted_save(self, path):
        notes["saves"] += 1
        save(self, path)

    StageLoop._step, Checkpoint.save = noted_step, noted_save
    train(TOY, folder / "plain", recipe=plain_recipe())
    for name in RECIPES:
        train(TOY, folder / name, recipe=small_recipe(name, 5))
    (folder / f"rank-{os.environ['RANK']}.json").write_text(json.dumps(notes))
