"""Agreement and validity of samples from Sequoia, with and without morphology, and what it costs. It resumes."""

import re
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import torch
from common import RUNS, corpus, table

from modeling_wordgraph import Sentence, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.sweep import draw
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.syntax.trees import dependents
from modeling_wordgraph.training import load_recipe, train

BOTH, NUMBER = ("Gender", "Number"), ("Number",)
NOMINAL = ("NOUN", "PROPN", "PRON")


class Judge:
    """French agreement, by the genders and numbers that each written form has anywhere in Sequoia.

    It reads a sentence's forms, tags and tree, and never its FEATS. A form that is never marked agrees with any.
    """

    def __init__(self) -> None:
        self.values: defaultdict[tuple[str, str, str], set[str]] = defaultdict(set)
        for split in ("train", "valid", "test"):
            for sentence in read_conllu(corpus("sequoia", split)):
                for form, tag, feats in zip(sentence.tokens, sentence.upos, sentence.feats, strict=True):
                    for name, _, value in (pair.partition("=") for pair in feats.split("|")):
                        self.values[form.lower(), tag, name].add(value)

    def clashes(self, sentence: Sentence) -> Iterator[tuple[int, int]]:
        for word, noun, names in self.pairs(sentence):
            sets = ([self.possible(sentence, place, name) for place in (word, noun)] for name in names)
            if any(own and other and own.isdisjoint(other) for own, other in sets):
                yield word, noun

    def possible(self, sentence: Sentence, place: int, name: str) -> set[str]:
        return self.values[sentence.tokens[place].lower(), sentence.upos[place], name]

    def pairs(self, sentence: Sentence) -> Iterator[tuple[int, int, tuple[str, ...]]]:
        """Each determiner, adjective and verb with its noun, and the features in which they must agree."""
        tags, relations = sentence.upos, sentence.relations
        families = [[child - 1 for child in children] for children in dependents(sentence.heads)[1:]]

        def has(head: int, *names: str) -> list[int]:
            return [child for child in families[head] if relations[child].startswith(names)]

        def is_a(place: int, form: str) -> bool:
            return form in self.possible(sentence, place, "VerbForm")

        for head in range(len(tags)):
            for child in has(head, "det", "amod", "acl") if tags[head] in NOMINAL else ():
                if tags[child] in ("DET", "ADJ") or (relations[child] == "acl" and is_a(child, "Part")):
                    yield child, head, BOTH
            for subject in has(head, "nsubj"):
                if tags[subject] in NOMINAL and not has(subject, "conj"):  # two singulars take a plural
                    auxiliaries = has(head, "aux", "cop")
                    yield from ((verb, subject, NUMBER) for verb in auxiliaries or [head] if is_a(verb, "Fin"))
                    if (tags[head] == "ADJ" and has(head, "cop")) or has(head, "aux:pass"):
                        yield head, subject, BOTH


def level_3_errors(sentences: list[Sentence], path: Path) -> Counter[str]:
    path.write_text("".join(map(format_conllu, sentences, range(len(sentences)), strict=True)), encoding="utf-8")
    validator = [Path(sys.executable).with_name("udvalidate"), "--lang", "fr", "--level", "3", "--max-err", "0", path]
    report = subprocess.run(validator, capture_output=True, text=True)
    return Counter(re.findall(r"\[L\d (?!WARNING)\w+ ([\w-]+)\]", report.stdout + report.stderr))


def measures(name: str, sentences: list[Sentence], judge: Judge, folder: Path) -> dict[str, str]:
    errors = level_3_errors(sentences, folder / "judged.conllu")
    participles = [
        "Voice=Pass" in sentence.feats[head - 1]
        for sentence in sentences
        for head, relation in zip(sentence.heads, sentence.relations, strict=True)
        if relation == "nsubj" and "VerbForm=Part" in sentence.feats[head - 1]
    ]
    print(f"{name}: {dict(errors.most_common())}", file=sys.stderr)
    return {
        "sentences": name,
        "with a clash": f"{statistics.fmean(any(judge.clashes(each)) for each in sentences):.1%}",
        "level 3 errors in 1,000": f"{1000 * errors.total() / len(sentences):.1f}",
        "active participles marked passive": f"{statistics.fmean(participles):.1%}",
    }


def main(folder: Path = RUNS / "morphology", samples: int = 10_000) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    judge, models, results = Judge(), {}, {}
    rows = [measures("the training corpus", list(read_conllu(corpus("sequoia", "train"))), judge, folder)]
    for name in ("with", "without"):
        recipe = load_recipe("wordgraph")
        recipe.model["morphology"] = name == "with"
        data = {"corpus": corpus("sequoia", "train"), "valid": corpus("sequoia", "valid")}
        results[name] = train(**data, output=folder / name, recipe=recipe, resume=True)
        models[name], tokenizer = load(folder / name)
        rows.append(measures(f"samples {name} morphology", draw(models[name], tokenizer, samples), judge, folder))
    table(rows)

    def seconds(name: str, rows: int, batches: int) -> float:
        torch.manual_seed(0)
        start = time.process_time()
        models[name].generate(num_return_sequences=rows * batches, batch_size=rows)
        return time.process_time() - start

    ratios = {"training": results["with"]["train_samples_per_second"] / results["without"]["train_samples_per_second"]}
    for name, size in (("sampling, batches of 500", (500, 2)), ("sampling, one at a time", (1, 10))):
        ratios[name] = statistics.median(seconds("without", *size) / seconds("with", *size) for _ in range(5))
    table([{"speed with morphology, over that without": name, "ratio": ratio} for name, ratio in ratios.items()])


if __name__ == "__main__":
    script(main)
