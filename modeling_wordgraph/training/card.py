"""The model card."""

import html
import re
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.training.recipe import Recipe

TAG = "modeling-wordgraph"
DESCRIPTIONS = {
    "wordgraph": "A WordGraph model. It grows a sentence from its root, with a tag, a head and a relation per word.",
    "grammargan": "A GrammarGAN model. It invents a tag sequence, and then writes its words from left to right.",
    "lstm": "An LSTM language model, a baseline that writes words from left to right, without syntax.",
    "leakgan": "A LeakGAN model, a baseline that writes words from left to right, without syntax.",
}

TEMPLATE = """\
---
{metadata}
---

# {title}

{description}
It was trained with `modeling-wordgraph`, and loads without that package.

```python
from transformers import AutoModel, AutoTokenizer

name = {name!r}  # this folder, or its id on the Hub
model = AutoModel.from_pretrained(name, trust_remote_code=True)
tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=True)
print(tokenizer.batch_decode(model.generate(num_return_sequences=5), skip_special_tokens=True))
```

{samples}## Training data

{train_sentences:,} sentences of {corpus}.

{credit}
{parent}
## Results

| measure | value |
| --- | --- |
{results}

## Limits

- Each sentence stands alone, and nothing makes it true. It repeats the slant and the language of the corpus.
- The vocabulary{seeds} come from the training text, so names and rare words in it are
  published with the model, and whole sentences can recur.
- Any tags and trees follow the corpus's scheme, and are its own guesses.
"""
SAMPLES = "The first samples of seed 0 that are not sentences of the corpus:\n\n{}\n\n"
BACKBONE = """

Its words come from the language model {}.
That model is not stored here, and is loaded on first use. Its licence and its biases apply too."""
PARENT = """
It was fine-tuned from the model {}, and carries words and phrases of that model's training text too.
The credit and the licence on that model's card apply to them.
"""


def write_card(
    path: Path, name: str, config: SentenceConfig, recipe: Recipe, results: dict[str, Any], samples: list[str]
) -> None:
    parent = results.get("parent")
    backbone, revision = getattr(config, "backbone", None), getattr(config, "backbone_revision", None)
    source = (
        f"{plain(backbone)}, at commit {plain(revision)}"
        if backbone and revision
        else "in the folder that its config.json names"
    )
    metadata = ModelCardData(
        base_model=parent["name"] if parent and parent["on_hub"] else backbone if revision else None,
        language=recipe.card.language,
        license=recipe.card.license,
        library_name="transformers",
        tags=[config.model_type, TAG],
    )
    figures = {
        "parameters": ("num_parameters", ","),
        "validation loss, in nats a sentence with any syntax": ("valid_loss", ".2f"),
        "samples copied from the training text, of 1,000": ("copied", ".1%"),
        "the same, among those of eight words or more": ("copied_long", ".1%"),
    }
    rows = [
        f"| {label} | {results[key]:{style}} |"
        for label, (key, style) in figures.items()
        if results.get(key) is not None
    ]
    block = "\n".join("    " + " ".join(sample.split()) for sample in samples)  # an indented block stays text
    text = TEMPLATE.format(
        metadata=metadata.to_yaml(),
        title=plain(name),
        name=name,
        description=DESCRIPTIONS[config.model_type] + BACKBONE.format(source) * bool(backbone),
        samples=SAMPLES.format(block) if samples else "",
        parent=PARENT.format(plain(parent["name"])) if parent else "",
        train_sentences=results["corpus"]["train_sentences"],
        corpus=plain(results["corpus"]["name"]),
        credit=recipe.card.data or "Add the corpus's source, credit and licence here before you share the model.",
        results="\n".join(rows),
        seeds=" and the seed patterns" if config.opening_length else " and its spelling rules",
    )
    ModelCard(text).save(path)


def plain(text: str) -> str:
    """Text that Markdown and HTML show as it is."""
    line = " ".join(text.encode(errors="replace").decode().split())  # a file's name need not be Unicode
    return html.escape(re.sub(r"([\\`*_\[\]|#!])", r"\\\1", line), quote=False)
