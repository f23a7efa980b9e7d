"""The LSTM language model: a baseline in itself, and SeqGAN's generator."""

from torch import Tensor, nn

from modeling_wordgraph.models.baselines.left_to_right import LeftToRightModel, State, run_lstm
from modeling_wordgraph.models.configuration import SentenceConfig
from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.softmax import WordSoftmax


class LstmConfig(SentenceConfig):
    model_type = "lstm"

    embedding_size: int = 128
    hidden_size: int = 32


class LstmModel(LeftToRightModel):
    config_class = LstmConfig

    def __init__(self, config: LstmConfig) -> None:
        super().__init__(config)
        self.embedding = Table(config.vocab_size, config.embedding_size, std=0.1)
        self.lstm = nn.LSTM(config.embedding_size, config.hidden_size, batch_first=True)
        self.output = WordSoftmax(config.hidden_size, config.vocab_size, has_end=True)
        self.post_init()

    def advance(self, previous: Tensor, state: State = ()) -> tuple[Tensor, State]:
        return run_lstm(self.lstm, self.embedding(previous), state)
