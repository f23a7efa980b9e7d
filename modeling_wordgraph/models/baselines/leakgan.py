"""LeakGAN: the discriminator leaks its features to a manager, whose goals steer a worker."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.models.baselines.left_to_right import LeftToRightModel, State, run_lstm
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.nn.discriminator import WIDTHS, Discriminator
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.linear import Linear
from modeling_wordgraph.nn.softmax import WordSoftmax


class LeakGANConfig(SentenceConfig):
    model_type = "leakgan"

    embedding_size: int = 128
    hidden_size: int = 32
    goal_size: int = 16
    horizon_size: int = 4  # the steps over which a goal holds
    discriminator_size: int = 32
    filter_size: int = 32


class LeakGANModel(LeftToRightModel):
    """f_t = features(words so far);  g_t = manager(f_t), a unit vector;  w_t = W (g_t + ... + g_{t-c+1})

    p(word) = softmax(V (O_t w_t)), where the worker makes the matrix O_t from the words so far.
    The original's O_t has a row for every word; factoring it through V makes it affordable on a CPU.
    """

    config_class = LeakGANConfig

    def __init__(self, config: LeakGANConfig) -> None:
        super().__init__(config)
        hidden = config.hidden_size
        self.discriminator = Discriminator(config.vocab_size, config.discriminator_size, config.filter_size)
        features = self.discriminator.feature_size
        self.manager, self.goal = nn.LSTM(features, hidden, batch_first=True), Linear(hidden, features)
        self.embedding = Table(config.vocab_size, config.embedding_size, std=0.1)
        self.worker = nn.LSTM(config.embedding_size, hidden, batch_first=True)
        self.goal_embedding, self.actions = (
            Linear(features, config.goal_size),
            Linear(hidden, hidden * config.goal_size),
        )
        self.output = WordSoftmax(hidden, config.vocab_size, has_end=True)
        self.post_init()

    def manage(self, previous: Tensor, state: State = ()) -> tuple[Tensor, Tensor, State]:
        """The leaked features and the goal after each word. No gradient returns to the discriminator."""
        with torch.no_grad():
            embedded = _after(state[0] if state else None, self.discriminator.embedding(previous), max(WIDTHS) - 1)
            features = self.discriminator.activations(embedded).cummax(1).values
            features = torch.maximum(features, state[1][:, None]) if state else features
        hidden, memory = run_lstm(self.manager, features, state[2:])
        return (
            features,
            functional.normalize(self.goal(hidden), dim=-1),
            (embedded[:, previous.shape[1] :], features[:, -1], *memory),
        )

    def advance(self, previous: Tensor, state: State = ()) -> tuple[Tensor, State]:
        _, goals, manager_state = self.manage(previous, state[3:])
        # The manager learns only from where the features go, and not from the worker's loss.
        goals = _after(state[0] if state else None, self.goal_embedding(goals.detach()), self.config.horizon_size - 1)
        steering = goals.unfold(1, self.config.horizon_size, 1).sum(-1)
        hidden, memory = run_lstm(self.worker, self.embedding(previous), state[1:3])
        actions = self.actions(hidden).unflatten(-1, (-1, self.config.goal_size))
        return (actions * steering[:, :, None]).sum(-1), (goals[:, previous.shape[1] :], *memory, *manager_state)


def _after(history: Tensor | None, steps: Tensor, length: int) -> Tensor:
    """`steps` with `length` steps of history before them, which are zeros at the start of a sentence."""
    return functional.pad(steps, (0, 0, length, 0)) if history is None else torch.cat([history, steps], 1)
