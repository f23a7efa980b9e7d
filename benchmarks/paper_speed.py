"""The paper's WordGraph beside LSTMs of its sizes, and beside its literal one-tree version; and the metrics' speed."""

import sys
from itertools import islice
from tempfile import TemporaryDirectory

import torch
from common import ROOT, corpus, table, timed
from speed import Peer, few_sentences, score, training_rate

from modeling_wordgraph import WordGraphConfig, WordGraphModel, load
from modeling_wordgraph.cli.running import script
from modeling_wordgraph.corpus.files import read_conllu
from modeling_wordgraph.evaluation.nearest import edit_distance
from modeling_wordgraph.evaluation.ngrams import bleu
from modeling_wordgraph.syntax.trees import projectivize
from modeling_wordgraph.training import load_recipe

sys.path.append(str(ROOT / "tests"))


def one_tree_rate(count: int = 32) -> float:
    """Sentences a second, for the loss and its gradients alone."""
    from one_tree import OneTree

    tokenizer = load()[1]
    network = WordGraphModel(WordGraphConfig(vocab_size=len(tokenizer), **load_recipe("wordgraph-paper").model)).network
    trees = [
        (list(map(tokenizer.word_id, each.tokens, each.upos, strict=True)), projectivize(each.heads))
        for each in islice(read_conllu(corpus("imdb", "valid")), count)
    ]
    return count / timed(lambda: [OneTree(network, *tree).loss().backward() for tree in trees])[0]


def main(threads: int = 1, steps: int = 150) -> None:
    torch.set_num_threads(threads)
    treebank = corpus("imdb", "train")
    with TemporaryDirectory() as folder:
        valid = few_sentences(corpus("imdb", "valid"), folder)
        rates = {
            f"recipe {name}": training_rate(load_recipe(name), treebank, valid, steps)
            for name in ("lstm", "wordgraph-paper")
        }
        rates["the same, with the linear update"] = training_rate(
            load_recipe("wordgraph-paper"), treebank, valid, steps, update_function="linear"
        )
    rates |= {
        "yardstick, hidden size 32": Peer(treebank, None, hidden=32).training_rate(steps),
        "one tree at a time": one_tree_rate(),
    }
    own = rates["recipe wordgraph-paper"]
    table(
        [
            {"training": name, "sentences a second": f"{rate:,.0f}", "against wordgraph-paper": f"{rate / own:.2f}"}
            for name, rate in rates.items()
        ]
    )

    train, test = score.read(str(treebank)), score.read(str(corpus("imdb", "test")))
    table(
        [
            {
                "measure": "BLEU, 10,000 against 10,000",
                "seconds": timed(lambda: bleu(train[:10_000], test))[0],
                "score.py": timed(lambda: score.bleu(train[:10_000], test))[0],
            },
            {
                "measure": "nearest edit distance, 3,000 against 80,000",
                "seconds": timed(lambda: edit_distance(test[:3000], train))[0],
            },
        ]
    )


if __name__ == "__main__":
    script(main)
