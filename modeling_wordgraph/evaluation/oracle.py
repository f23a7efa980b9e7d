"""The synthetic oracle: a random LSTM that writes linearised trees, and so knows their true likelihood.

A node is "(", its left subtrees, its tag, its word, its right subtrees, and ")". Tags go in the XPOS column.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.evaluation.seeding import seeded
from modeling_wordgraph.nn.sampling import Sampler, pick
from modeling_wordgraph.syntax.sentence import Sentence
from modeling_wordgraph.syntax.trees import dependents

END, OPEN, CLOSE, TAG, WORD = range(5)  # the kinds of action
PENALTY = 30.0  # taken from the logit of an illegal action, in sampling and in scoring alike


class Brackets:
    """The counters that say what is legal next in one sequence. An illegal action changes none of them."""

    def __init__(self, min_words: int, max_words: int) -> None:
        self.min_words, self.max_words = min_words, max_words
        self.nodes = 0
        self.has_word: list[bool] = []  # for each open bracket
        self.after_tag = False

    def legal(self) -> list[bool]:
        kinds = set()
        if self.after_tag:
            kinds = {WORD}
        elif not self.has_word:
            kinds = {END if self.nodes else OPEN}
        else:
            if self.nodes < self.max_words:
                kinds.add(OPEN)
            if not self.has_word[-1]:
                kinds.add(TAG)
            elif len(self.has_word) > 1 or self.nodes >= self.min_words:
                kinds.add(CLOSE)
        return [kind in kinds for kind in range(5)]

    def advance(self, kind: int) -> None:
        if not self.legal()[kind]:
            return
        self.after_tag = kind == TAG
        if kind == OPEN:
            self.nodes += 1
            self.has_word.append(False)
        elif kind == WORD:
            self.has_word[-1] = True
        elif kind == CLOSE:
            self.has_word.pop()


class Oracle:
    """Its weights are standard normal, as in SeqGAN's oracle, and depend only on `seed`."""

    def __init__(
        self, seed: int = 0, tags: int = 50, words: int = 5000, min_words: int = 5, max_words: int = 12, size: int = 32
    ) -> None:
        self.limits = min_words, max_words
        self.actions = ["", "(", ")", *(f"t{tag}" for tag in range(tags)), *(f"w{word}" for word in range(words))]
        self.ids = {action: index for index, action in enumerate(self.actions)}
        self.kinds = torch.tensor([END, OPEN, CLOSE] + [TAG] * tags + [WORD] * words)
        with torch.random.fork_rng([]):
            self.embedding, self.lstm = nn.Embedding(len(self.actions), size), nn.LSTMCell(size, size)
            self.output = nn.Linear(size, len(self.actions))
            torch.default_generator.manual_seed(seed)
            for parameter in nn.ModuleList([self.embedding, self.lstm, self.output]).parameters():
                nn.init.normal_(parameter).requires_grad_(False)
        self.output.bias[self.kinds == TAG] -= 4  # or fifty tags would leave one "(" no chance of a left child

    def _run(self, rows: int, given: Tensor | None) -> tuple[Tensor, Tensor]:
        """Draws actions, or follows those given. Returns them with each row's log-probability."""
        counters = [Brackets(*self.limits) for _ in range(rows)]
        action, state, live = torch.zeros(rows, dtype=torch.long), None, torch.ones(rows, dtype=torch.bool)
        taken: list[Tensor] = []
        total = torch.zeros(rows)
        while live.any():
            state = self.lstm(self.embedding(action), state)
            illegal = ~torch.tensor([counter.legal() for counter in counters])
            logits = self.output(state[0]) - (PENALTY * illegal)[:, self.kinds]
            action = (Sampler()(logits) if given is None else given[:, len(taken)]) * live
            total += pick(logits, action) * live
            for counter, kind in zip(counters, self.kinds[action].tolist(), strict=True):
                counter.advance(kind)
            taken.append(action)
            live = action != END
        return torch.stack(taken, 1), total

    def sample(self, count: int, seed: int = 0) -> list[Sentence]:
        """Trees for a training set. The rare draw with an illegal action is no tree, and is drawn again."""
        trees: list[Sentence] = []
        with seeded(seed):
            while len(trees) < count:
                rows = self._run(min(count - len(trees), 128), None)[0].tolist()
                sequences = ([self.actions[action] for action in row if action] for row in rows)
                trees += [delinearise(sequence) for sequence in sequences if self.is_legal(sequence)]
        return trees

    def is_legal(self, sequence: Sequence[str]) -> bool:
        counter = Brackets(*self.limits)
        for kind in self.kinds[self._encode(sequence)].tolist():
            if not counter.legal()[kind]:
                return False
            counter.advance(kind)
        return True

    def score(self, samples: Sequence[Sentence | Sequence[str]]) -> dict[str, float]:
        """Takes trees, or the actions that a sequence model wrote. Lower `nll`, in nats an action, is better."""
        sequences = [
            (linearise(each) if each.heads else each.tokens) if isinstance(each, Sentence) else each for each in samples
        ]
        rows = [torch.tensor(self._encode(sequence)) for sequence in sequences]
        batches = (
            nn.utils.rnn.pad_sequence(rows[start : start + 128], batch_first=True) for start in range(0, len(rows), 128)
        )
        return {
            "nll": -sum(self._run(len(batch), batch)[1].sum().item() for batch in batches) / sum(map(len, rows)),
            "legal": sum(map(self.is_legal, sequences)) / len(rows),
            "distinct": len(set(map(tuple, sequences))) / len(rows),
        }

    def _encode(self, sequence: Sequence[str]) -> list[int]:
        if unknown := [action for action in sequence if not action or action not in self.ids]:
            raise InputError(f"the oracle has no action {unknown[0]!r}")
        return [self.ids[action] for action in sequence] + [END]


def linearise(tree: Sentence) -> list[str]:
    children, actions = dependents(tree.heads), []
    stack: list[int | str] = [children[0][0]]
    while stack:
        if isinstance(item := stack.pop(), str):
            actions.append(item)
        else:
            left, right = (
                [child for child in children[item] if child < item],
                [child for child in children[item] if child > item],
            )
            stack += reversed(["(", *left, tree.xpos[item - 1], tree.tokens[item - 1], *right, ")"])
    return actions


def delinearise(actions: Sequence[str]) -> Sentence:
    """Takes a legal sequence."""
    tokens, tags = [], []
    heads: list[int] = []
    brackets: list[list[int]] = [[0]]  # for each open one: its own word's position, once known, then its children
    for action in actions:
        if action == "(":
            brackets.append([0])
        elif action == ")":
            position, *children = brackets.pop()
            brackets[-1].append(position)
            for child in children:
                heads[child - 1] = position
        elif action.startswith("t"):
            tags.append(action)
        else:
            tokens.append(action)
            heads.append(0)
            brackets[-1][0] = len(tokens)
    return Sentence.from_row(
        {"tokens": tokens, "tags": tags, "heads": heads, "relations": ["dep" if head else "root" for head in heads]}
    )
