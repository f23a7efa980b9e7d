"""Small corpora, recipes and strategies that several test files use."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import strategies as st
from tiny_backbones import tiny_backbone
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

from modeling_wordgraph import WordGraphConfig, WordGraphModel
from modeling_wordgraph.models.encoding import collate
from modeling_wordgraph.nn.statistics import Statistics
from modeling_wordgraph.syntax.trees import projectivize
from modeling_wordgraph.training import load_recipe

ROOT = Path(__file__).parents[1]
TOY = ROOT / "examples" / "toy.conllu"
SHARED = ROOT.parent / "shared"
RECIPES = ["wordgraph", "wordgraph-backbone", "wordgraph-paper", "grammargan", "lstm", "seqgan", "leakgan"]
MODEL_RECIPES = [name for name in RECIPES if name != "seqgan"]  # SeqGAN's model is the LSTM
CLOSED_RECIPES = [name for name in MODEL_RECIPES if name != "wordgraph-backbone"]  # with a closed vocabulary

needs_shared = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="the corpora in ../shared are absent")
needs_english = pytest.mark.skipif(
    not importlib.util.find_spec("en_core_web_sm"), reason="spaCy's en_core_web_sm is not installed"
)

SMALL = {
    "wordgraph": {"embedding_size": 16, "hidden_size": 48, "message_size": 24, "dropout": 0.05},
    "wordgraph-backbone": {"hidden_size": 48, "message_size": 16, "dropout": 0.05},
    "grammargan": {
        "embedding_size": 16,
        "hidden_size": 32,
        "generator_size": 32,
        "tag_embedding_size": 8,
        "filter_size": 4,
    },
    "leakgan": {"embedding_size": 8, "hidden_size": 8, "goal_size": 4, "discriminator_size": 8, "filter_size": 4},
}


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *phrases):
        """Whether the command failed with one line that holds every phrase."""
        last = self.err.splitlines()[-1] if self.err else ""
        return self.status == 1 and last.startswith("error: ") and all(phrase in last for phrase in phrases)


def small_recipe(name, steps, **model):
    recipe = load_recipe(name).with_limits(max_steps=steps, epochs=100, batch_size=32)
    recipe.model |= SMALL.get(name, {"embedding_size": 8, "hidden_size": 8}) | model
    if name == "wordgraph-backbone":
        recipe.model["backbone"], recipe.stages[1].learning_rate = tiny_backbone(), 0.01
    if name == "wordgraph":
        recipe.stages[0].options = {"share": 0.6}
    return recipe


def conllu(*sentences):
    """CoNLL-U from sentences such as "A/DET/2/det cat/NOUN/0/root+ ./PUNCT/2/punct", where "+" is no space."""
    blocks = []
    for sentence in sentences:
        lines = []
        for number, word in enumerate(sentence.split(" "), 1):
            form, tag, head, relation = word.removesuffix("+").rsplit("/", 3)
            misc = "SpaceAfter=No" if word.endswith("+") else "_"
            lines.append(f"{number}\t{form}\t_\t{tag}\t_\t_\t{head}\t{relation}\t_\t{misc}\n")
        blocks.append("".join(lines) + "\n")
    return "".join(blocks)


def python(*arguments, cwd=None, path=None, **environment):
    """Runs Python and returns its output. With `path`, only that and the other libraries can be imported."""
    if path is not None:  # without `site`, the editable install of this package is not found
        arguments = ("-S", *arguments)
        environment["PYTHONPATH"] = os.pathsep.join([*map(str, path), str(Path(torch.__file__).parents[1])])
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@st.composite
def any_heads(draw, max_words=12):
    """Any tree, crossing arcs included."""
    order = draw(st.permutations(range(1, draw(st.integers(1, max_words)) + 1)))
    heads = [0] * len(order)
    for count, position in enumerate(order[1:], 1):
        heads[position - 1] = order[draw(st.integers(0, count - 1))]
    return heads


def projective_heads(max_words=12):
    return any_heads(max_words).map(projectivize)


WORDS, TAGS, RELATIONS = 14, 3, 4


@st.composite
def tree_batches(draw, max_words=9):
    """Arguments of `forward` for `random_wordgraph`."""
    trees = draw(st.lists(projective_heads(max_words), min_size=1, max_size=4))

    def column(low, high):
        return [draw(st.lists(st.integers(low, high - 1), min_size=len(tree), max_size=len(tree))) for tree in trees]

    labels = draw(st.lists(st.integers(0, 2), min_size=len(trees), max_size=len(trees)))
    return collate(
        {
            "input_ids": column(2, WORDS),
            "tags": column(0, TAGS),
            "heads": trees,
            "relations": column(0, RELATIONS),
            "label_ids": labels,
        }
    )


def random_wordgraph(seed=0, **settings):
    """An untrained model for which any word can have any tag, and any length up to 12 is likely."""
    torch.manual_seed(seed)
    names = {"tag_names": list("ABC"), "relation_names": list("wxyz"), "label_names": ["neg", "pos"]}
    sizes = {"embedding_size": 8, "hidden_size": 12, "message_size": 8}
    model = WordGraphModel(
        WordGraphConfig(vocab_size=WORDS, longest=12, tag_sizes=[WORDS - 1] * TAGS, **names, **sizes | settings)
    )
    entries = torch.tensor([tag * WORDS + word for tag in range(TAGS) for word in range(1, WORDS)])
    roles, nothing = torch.ones(3, RELATIONS, TAGS, dtype=torch.long), torch.zeros(0, dtype=torch.long)
    lengths = torch.tensor([0] + [1] * 12)
    model.set_statistics(
        Statistics(
            entries=entries,
            entry_counts=(entries % WORDS > 1) * 3,
            length_counts=lengths,
            roles=roles,
            word_classes=torch.randint(9, (WORDS, 2)),
            openings=nothing,
            opening_counts=nothing,
        )
    )
    return model.eval()


def tiny_judge(folder):
    """Saves a random GPT-2 that knows the words "a" and "b"."""
    words = Tokenizer(models.WordLevel({"<s>": 0, "a": 1, "b": 2}, "<s>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<s>").save_pretrained(folder)
    judge = GPT2LMHeadModel(GPT2Config(vocab_size=3, n_embd=8, n_layer=1, n_head=1, initializer_range=1.0)).eval()
    judge.save_pretrained(folder)
    return judge
