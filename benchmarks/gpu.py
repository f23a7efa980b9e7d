"""WordGraph beside the cuDNN yardstick. It needs only torch, transformers and accelerate, and no corpus:
both train on sentences that the bundled model writes.

    python benchmarks/gpu.py
"""

import argparse
import sys

import torch
from accelerate import Accelerator
from common import ROOT, peer, table, timed

sys.path.insert(0, str(ROOT))  # it runs from a checkout, without installing
from modeling_wordgraph import load

yardstick = peer("yardstick")


def main(steps: int, sample_batches: list[int]) -> None:
    accelerator = Accelerator()
    device, model = str(accelerator.device), load(device=str(accelerator.device))[0]
    words = model.config.vocab_size
    other = yardstick.LanguageModel(words, yardstick.hidden_size(words, model.num_parameters())).to(device)
    rows = []
    for size in sample_batches:
        yardstick.SAMPLE_BATCH = size
        for _ in range(2):  # the first warms up
            seconds, ids = timed(lambda size=size: model.generate(num_return_sequences=size, batch_size=size).cpu())
            other_seconds, written = timed(lambda: yardstick.sample(other.eval(), 1.0, model.config.longest, device))
        rates = int(ids.count_nonzero()) / seconds, sum(map(len, written)) / other_seconds
        rows.append((f"words a second, in batches of {size}", *rates))

    batches = []
    for length in range(15, 29):
        trees = model.generate(
            num_return_sequences=yardstick.BATCH, min_length=length, max_length=length, return_dict_in_generate=True
        )
        columns = {name: trees[name].cpu() for name in ("tags", "heads", "relations")}
        batches.append({"input_ids": trees.sequences.cpu(), **columns})
    plan = [batches[step % len(batches)] for step in range(steps)]
    model, optimizer = accelerator.prepare(model.train(), torch.optim.AdamW(model.parameters(), 1e-4, fused=True))

    def train() -> float:
        for batch in plan:
            loss = model(**{name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}).loss
            accelerator.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()  # waits for the device

    lines = [[[yardstick.END, *row, yardstick.END] for row in batch["input_ids"].tolist()] for batch in plan]
    for _ in range(2):
        rates = steps * yardstick.BATCH / timed(train)[0], yardstick.train(other.train(), lines, device)
    rows.append(("sentences trained a second", *rates))
    name = torch.cuda.get_device_name() if accelerator.device.type == "cuda" else device
    table(
        [
            {name: label, "WordGraph": f"{own:,.0f}", "yardstick": f"{theirs:,.0f}", "ratio": own / theirs}
            for label, own, theirs in rows
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--sample-batches", type=int, nargs="+", default=[500, 10_000])
    main(**vars(parser.parse_args()))
