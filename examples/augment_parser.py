"""Do generated trees help a parser that has few real ones?

    python examples/augment_parser.py train.conllu dev.conllu test.conllu

For each seed it takes 500 real sentences, trains WordGraph on them, and trains a spaCy parser three times
for the same number of updates: on the real sentences alone, with those of `augment` mixed in at first, and with trees
whose content words were swapped at random.
"""

import random
import statistics
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import spacy
import torch
from spacy.tokens import Doc
from spacy.training import Example

from modeling_wordgraph import Sentence, augment, load
from modeling_wordgraph.augmentation import content_places
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.syntax.conllu import format_conllu
from modeling_wordgraph.training import train

BATCH, CHECKS = 8, 4
ENCODER = {"width": 64, "depth": 3}


def as_example(nlp: spacy.Language, sentence: Sentence) -> Example:
    heads = [head - 1 if head else place for place, head in enumerate(sentence.heads)]
    relations = [
        relation if head else "ROOT" for relation, head in zip(sentence.relations, sentence.heads, strict=True)
    ]
    words = Doc(nlp.vocab, words=sentence.tokens, sent_starts=[place == 0 for place in range(len(heads))])
    return Example(words, Doc(nlp.vocab, words=sentence.tokens, heads=heads, deps=relations))


def attachment(nlp: spacy.Language, sentences: list[Sentence]) -> tuple[float, float]:
    """Labelled and unlabelled attachment scores, over all words."""
    examples = [as_example(nlp, sentence) for sentence in sentences]
    parsed = nlp.pipe(example.predicted for example in examples)
    pairs = [
        pair
        for example, document in zip(examples, parsed, strict=True)
        for pair in zip(document, example.reference, strict=True)
    ]
    attached = [(own, gold) for own, gold in pairs if own.head.i == gold.head.i]
    return 100 * sum(own.dep == gold.dep for own, gold in attached) / len(pairs), 100 * len(attached) / len(pairs)


def parser_scores(
    real: list[Sentence], generated: list[Sentence], dev: list[Sentence], test: list[Sentence], updates: int, seed: int
) -> tuple[float, float]:
    """The test scores of the parser that does best on `dev`."""
    spacy.util.fix_random_seed(seed)
    nlp = spacy.blank("xx")
    nlp.add_pipe("parser", config={"min_action_freq": 1, "model": {"tok2vec": ENCODER}})
    own, extra = ([as_example(nlp, sentence) for sentence in sentences] for sentences in (real, generated))
    optimizer = nlp.initialize(lambda: own)
    optimizer.learn_rate = 0.002
    best_score, best = -1.0, b""
    for update in range(1, updates + 1):
        # Generated trees make half of each batch, and leave the last quarter of training to the real ones.
        share = BATCH // 2 if extra and update <= 0.75 * updates else 0
        nlp.update(random.sample(own, BATCH - share) + random.sample(extra, share), sgd=optimizer, drop=0.1)
        if update % max(updates // CHECKS, 1) == 0 and (score := attachment(nlp, dev)[0]) > best_score:
            best_score, best = score, nlp.to_bytes()
    return attachment(nlp.from_bytes(best), test)


def swapped(trees: list[Sentence], count: int, draws: random.Random) -> list[Sentence]:
    """The simple alternative: each content word gives way to one from anywhere with the same tags and features."""
    words = defaultdict(list)
    for tree in trees:
        for at in content_places(tree):
            words[tree.upos[at], tree.xpos[at], tree.feats[at]].append(tree.tokens[at])

    def new(tree: Sentence) -> Sentence:
        tokens = list(tree.tokens)
        for at in content_places(tree):
            tokens[at] = draws.choice(words[tree.upos[at], tree.xpos[at], tree.feats[at]])
        return replace(tree, tokens=tokens)

    return [new(tree) for tree in trees for _ in range(count)]


def main(
    train_file: Path,
    dev_file: Path,
    test_file: Path,
    size: int = 500,
    generated: int = 4000,
    updates: int = 1000,
    seeds: int = 3,
) -> None:
    pool, dev, test = (list(read_conllu(path, need_trees=True)) for path in (train_file, dev_file, test_file))
    scores: dict[str, list[tuple[float, float]]] = {"real": [], "real and swapped": [], "real and augmented": []}
    for seed in range(seeds):
        real = random.Random(seed).sample(pool, size)
        with TemporaryDirectory() as folder:
            Path(folder, "real.conllu").write_text(
                "".join(map(format_conllu, real, range(size), strict=True)), encoding="utf-8"
            )
            train(Path(folder, "real.conllu"), Path(folder, "model"), seed=seed)
            model, tokenizer = load(Path(folder, "model"))
        torch.manual_seed(seed)
        count = -(-generated // size)
        added = [], swapped(real, count, random.Random(seed)), list(augment(model, tokenizer, real, count))
        for name, sentences in zip(scores, added, strict=True):
            scores[name].append(parser_scores(real, sentences, dev, test, updates, seed))
            print("seed {}, {}: LAS {:.1f}, UAS {:.1f}".format(seed, name, *scores[name][-1]), flush=True)
    for name, rows in scores.items():
        print("mean, {}: LAS {:.1f}, UAS {:.1f}".format(name, *map(statistics.fmean, zip(*rows, strict=True))))


if __name__ == "__main__":
    script(main)
