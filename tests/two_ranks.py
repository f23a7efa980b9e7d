"""Run by torchrun for test_distributed.py: trains every recipe, and notes what each process saw and wrote."""

import json
import os
import shutil
import sys
from pathlib import Path

import torch
from helpers import RECIPES, TOY, small_recipe
from tiny_backbones import tiny_backbone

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
    tiny_backbone()  # once there is a process group, transformers saves only from the first rank
    step, fetch, save = StageLoop._step, Examples.__getitem__, Checkpoint.save

    def noted_step(self, rows):
        Examples.__getitem__ = lambda examples, part: notes["rows"].append(part.tolist()) or fetch(examples, part)
        step(self, rows)
        Examples.__getitem__ = fetch
        notes["sums"][self.folder.name.removesuffix(f"-{os.environ['RANK']}")] = sum(
            parameter.double().sum().item() for parameter in self.objective.parameters()
        )

    def noted_save(self, path):
        notes["saves"] += 1
        save(self, path)

    StageLoop._step, Checkpoint.save = noted_step, noted_save
    train(TOY, folder / "plain", recipe=plain_recipe())

    # As on machines without a shared disk, only the first process has the folder of the run that stops.
    def keep_a_copy(self, path):
        save(self, path)
        if self.run.step == 2:
            shutil.copytree(path, folder / "resumed-0")

    Checkpoint.save = keep_a_copy
    train(TOY, folder / "unbroken", recipe=plain_recipe())
    Checkpoint.save = noted_save
    train(TOY, folder / f"resumed-{os.environ['RANK']}", recipe=plain_recipe(), resume=True)
    notes["patience"] = torch.distributed.group.WORLD._get_backend(torch.device("cpu")).options._timeout.days
    for name in RECIPES:
        train(TOY, folder / name, recipe=small_recipe(name, 5))
    (folder / f"rank-{os.environ['RANK']}.json").write_text(json.dumps(notes))
