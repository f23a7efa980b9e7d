"""The one training loop.

A step's batch and random numbers depend only on the seed, the stage, the step and the process, so a
run that resumes from a checkpoint repeats an unbroken one exactly.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from tqdm import tqdm

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.nn.devices import capacity
from modeling_wordgraph.training.checkpoint import Checkpoint, copied
from modeling_wordgraph.training.host import deferred_interrupt, seed_all
from modeling_wordgraph.training.objective import Objective
from modeling_wordgraph.training.recipe import Stage

logger = logging.getLogger(__name__)

LOG_STEPS = 25  # reading a loss waits for the device
MAX_CHECK_STEPS = 5000  # between checkpoints, however long an epoch is


class StageLoop:
    """Trains one stage from wherever `checkpoint` stands, and leaves the model with its best weights."""

    def __init__(
        self, accelerator: Accelerator, objective: Objective, stage: Stage, checkpoint: Checkpoint, folder: Path
    ) -> None:
        self.accelerator, self.objective, self.stage = accelerator, objective, stage
        self.checkpoint, self.run, self.folder = checkpoint, checkpoint.run, folder
        self.examples = objective.data.train
        self.steps_per_epoch = len(self._epoch(0))
        self.steps = stage.steps(self.steps_per_epoch)
        self.totals: dict[str, Any] = Counter()
        self.clock = time.perf_counter()

        objective.to(accelerator.device).requires_grad_(False)
        groups: list[dict[str, Any]] = []
        tables = {module.weight for module in objective.modules() if isinstance(module, nn.Embedding)}
        for parameters, scale in objective.players():
            kinds = [
                ([p for p in parameters if p in tables], scale * stage.embedding_rate, stage.weight_decay),
                ([p for p in parameters if p not in tables and p.ndim > 1], scale, stage.weight_decay),
                ([p for p in parameters if p.ndim == 1], scale, 0.0),  # biases and gains
            ]
            groups += [
                {"params": [p.requires_grad_() for p in chosen], "scale": rate, "weight_decay": decay}
                for chosen, rate, decay in kinds
            ]
        optimizer = torch.optim.AdamW(groups, betas=stage.betas, fused=True)
        if checkpoint.objective:
            self._restore(optimizer)
        self.parallel, self.optimizer = accelerator.prepare(objective, optimizer)

    def train(self) -> None:
        run, interval = (
            self.run,
            min(self.steps_per_epoch, MAX_CHECK_STEPS, math.ceil(self.steps / self.objective.checks)),
        )
        self.objective.prepare(quiet=not self.accelerator.is_main_process)
        if run.step == 0 and self.objective.keeps_start:
            self._check()
        quiet = None if self.accelerator.is_main_process else True
        self.objective.train()
        self.clock = time.perf_counter()
        with (
            deferred_interrupt() as interrupted,
            tqdm(desc=self.stage.objective, total=self.steps, initial=run.step, disable=quiet) as bar,
        ):
            for rows in self._batches():
                self._step(rows)
                bar.update()
                due = run.step % interval == 0 or run.step % self.steps_per_epoch == 0 or run.step == self.steps
                if run.step % LOG_STEPS == 0 or due:
                    bar.set_postfix(self._training_figures(), refresh=False)
                if due:
                    self._check()
                if interrupted.is_set() and self.accelerator.is_main_process:
                    self._save()
                    logger.info("Saved at step %d. Continue with --resume.", run.step)
                    raise KeyboardInterrupt
        # Other processes receive these weights when the next stage wraps the model.
        self.objective.model.load_state_dict(self.checkpoint.best)
        self.objective.requires_grad_(True).zero_grad()

    def _epoch(self, number: int) -> list[np.ndarray]:
        return self.examples.epoch(self.stage.batch_size, (self.run.seed, self.run.stage, number))

    def _batches(self) -> Iterator[np.ndarray]:
        epoch, offset = divmod(self.run.step, self.steps_per_epoch)
        stream = (rows for number in count(epoch) for rows in self._epoch(number))
        return islice(stream, offset, offset + self.steps - self.run.step)

    def _step(self, rows: np.ndarray) -> None:
        accelerator, stage, run = self.accelerator, self.stage, self.run
        processes = accelerator.num_processes
        seed_all(accelerator.device, run.seed, run.stage, run.step, accelerator.process_index)
        for group in self.optimizer.param_groups:
            group["lr"] = group["scale"] * stage.rate(run.step, self.steps)
        own = rows[accelerator.process_index :: processes]
        most = self.examples.rows_in_a_pass(self.examples.lengths[rows[0]]) * capacity(accelerator.device)
        parts = np.array_split(own, max(stage.accumulation, math.ceil(len(own) / most)))
        for number, part in enumerate(parts, 1):
            # A process with no share still takes part, at no weight, or the others would wait for ever.
            batch = self.examples[part if len(part) else rows[:1]]
            with nullcontext() if number == len(parts) else accelerator.no_sync(self.parallel):
                batch = {name: tensor.to(accelerator.device, non_blocking=True) for name, tensor in batch.items()}
                figures: dict[str, Tensor] = self.parallel(batch, run.step / self.steps)
                # Processes average their gradients; every sentence weighs the same, in a short batch too.
                share = len(part) * processes
                accelerator.backward(figures["loss"] * (share / min(stage.batch_size, len(self.examples))))
            for name, value in figures.items():
                self.totals[name] += value.detach() * len(part)
            self.totals["sentences"] += len(part)
        if stage.max_grad_norm:
            accelerator.clip_grad_norm_(self.objective.parameters(), stage.max_grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        run.step += 1
        run.sentences += len(rows)

    def _training_figures(self) -> dict[str, float]:
        """Means over all processes' sentences since the last validation."""
        local = torch.tensor([float(total) for total in self.totals.values()], device=self.accelerator.device)
        totals = dict(zip(self.totals, self.accelerator.reduce(local, "sum").tolist(), strict=True))
        seen = totals.pop("sentences", 0)
        figures = {name: total / seen for name, total in totals.items()}
        if not all(map(math.isfinite, figures.values())):
            raise self._diverged()
        return figures

    def _check(self) -> None:
        """Validates, keeps the weights if they are the best so far, and writes a checkpoint."""
        run, figures = self.run, self._training_figures()
        self.totals.clear()
        if not self.accelerator.is_main_process:
            return
        seed_all(self.accelerator.device, run.seed, run.stage)
        self.objective.eval()
        with torch.no_grad():
            figures |= self.objective.validate()
        self.objective.train()
        if not all(map(math.isfinite, figures.values())):
            raise self._diverged()
        record = {"stage": self.stage.objective, "step": run.step, "epoch": round(run.step / self.steps_per_epoch, 2)}
        run.history.append(record | figures)
        if (rank := self.objective.rank(figures)) <= run.best_rank and rank < math.inf:
            run.best_rank, run.kept = rank, run.history[-1]
            self.checkpoint.best = copied(self.objective.model.state_dict())
        logger.info(
            "%s, epoch %s: %s",
            record["stage"],
            record["epoch"],
            ", ".join(f"{name} {value:.3f}" for name, value in figures.items()),
        )
        self.accelerator.log(
            {f"{self.stage.objective}/{name}": value for name, value in figures.items()}, step=run.sentences
        )
        if run.step:
            self._save()

    def _save(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.objective.parameters()):
            raise self._diverged()
        now = time.perf_counter()
        self.run.seconds += now - self.clock
        self.clock = now
        state = self.optimizer.state_dict()["state"]
        self.checkpoint.optimizer = {
            f"{index}/{name}": value for index in state for name, value in state[index].items()
        }
        self.checkpoint.objective = self.objective.state_dict()
        self.run.scaler = self.accelerator.scaler.state_dict() if self.accelerator.scaler else {}
        self.checkpoint.save(self.folder)

    def _restore(self, optimizer: torch.optim.Optimizer) -> None:
        self.objective.load_state_dict(self.checkpoint.objective)
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in self.checkpoint.optimizer.items():
            index, name = key.split("/")
            state.setdefault(int(index), {})[name] = value
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        if self.accelerator.scaler and self.run.scaler:
            self.accelerator.scaler.load_state_dict(self.run.scaler)

    def _diverged(self) -> InputError:
        return InputError(
            f"the loss is not finite by step {self.run.step}; any checkpoint in {self.folder} is from before that. "
            "Lower the recipe's learning_rate"
        )
