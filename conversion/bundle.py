"""A trained model to a bundled one, named after its folder: its data without its code, and its card.

python conversion/bundle.py runs/wordgraph-imdb
"""

import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from modeling_wordgraph import load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.hub.cards import BUNDLED, NAME_LINE, bundled_card


def _fits_int32(tensor: torch.Tensor) -> bool:
    return tensor.dtype == torch.long and tensor.equal(tensor.int().long())


def main(folder: Path, half: bool = False) -> None:
    """Copy a model into this checkout's package. With `half`, its parameters and counts take half their bytes."""
    (BUNDLED / folder.name).mkdir(parents=True, exist_ok=True)
    for file in folder.glob("*.json"):
        shutil.copyfile(file, BUNDLED / folder.name / file.name)
    weights = load_file(folder / "model.safetensors")
    if half:
        learned = dict(load(folder)[0].named_parameters())
        weights = {name: tensor.half() if name in learned else tensor for name, tensor in weights.items()}
        weights = {name: tensor.int() if _fits_int32(tensor) else tensor for name, tensor in weights.items()}
    save_file(weights, BUNDLED / folder.name / "model.safetensors", {"format": "pt"})
    for name in ("config.json", "tokenizer_config.json"):  # or trust_remote_code would look for the code here
        settings = json.loads((folder / name).read_bytes())
        del settings["auto_map"]
        (BUNDLED / folder.name / name).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
    line = f'import modeling_wordgraph\n\nname = modeling_wordgraph.checkpoint_path("{folder.name}")  # this folder'
    bundled_card(folder.name).write_text(
        NAME_LINE.sub(line, (folder / "README.md").read_text(encoding="utf-8")), encoding="utf-8"
    )


if __name__ == "__main__":
    script(main)
