"""How often samples have crossing arcs: on Sequoia, and on a copy in which most trees do. It resumes if stopped."""

import random
from dataclasses import replace
from pathlib import Path

import torch
from common import RUNS, corpus, table

from modeling_wordgraph import load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.syntax.trees import dependents, projectivize
from modeling_wordgraph.training import train


def scrambled(sentence: Sentence, chance: random.Random) -> Sentence:
    """Nine in ten adjectives and complements of a verb's nouns leave their noun, for the far side of the verb."""
    children, keys = dependents(sentence.heads), list(map(float, range(len(sentence.heads) + 1)))
    for word, (noun, relation) in enumerate(zip(sentence.heads, sentence.relations, strict=True), 1):
        verb = sentence.heads[noun - 1]
        if relation in ("amod", "nmod") and verb and sentence.upos[verb - 1] == "VERB" and chance.random() < 0.9:
            phrase = [word]
            for place in phrase:
                phrase += children[place]
                keys[place] = verb + (0.25 if noun < verb else -0.75) + place / 4000
    order = sorted(range(len(keys)), key=keys.__getitem__)
    names = ("tokens", "lemmas", "upos", "xpos", "feats", "relations")
    return replace(
        sentence,
        **{name: [getattr(sentence, name)[place - 1] for place in order[1:]] for name in names},
        heads=[order.index(sentence.heads[place - 1]) for place in order[1:]],
        spaces=[True] * len(sentence.tokens),
        multiwords=[],
    )


def crossing(sentences: list[Sentence]) -> str:
    return f"{sum(projectivize(each.heads) != each.heads for each in sentences) / len(sentences):.1%}"


def main(folder: Path = RUNS / "crossing", recipe: str = "wordgraph", samples: int = 3000) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    chance, real, rows = random.Random(0), list(read_conllu(corpus("sequoia", "train"))), []
    for name, trees in {"sequoia": real, "scrambled": [scrambled(each, chance) for each in real]}.items():
        path = folder / f"{name}.conllu"
        path.write_text("".join(map(format_conllu, trees, range(len(trees)), strict=True)), encoding="utf-8")
        train(path, folder / f"{name}-{Path(recipe).stem}", recipe=recipe, resume=True)
        model, tokenizer = load(folder / f"{name}-{Path(recipe).stem}")
        row = {"treebank": name, "labels for lifts": len(model.config.lifts), "its trees": crossing(trees)}
        for title, options in {"samples": {}, "at temperature 1": {"temperature": 1.0}}.items():
            torch.manual_seed(0)
            output = model.generate(num_return_sequences=samples, return_dict_in_generate=True, **options)
            row[title] = crossing(model.sentences(output, tokenizer))
        rows.append(row)
    table(rows)


if __name__ == "__main__":
    script(main)
