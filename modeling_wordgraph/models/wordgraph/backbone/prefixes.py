"""From a backbone's state after each prefix of a sentence to the vectors that the head hears."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.models.wordgraph.backbone.piece_head import PieceCounts, PieceHead
from modeling_wordgraph.models.wordgraph.configuration import WordGraphConfig
from modeling_wordgraph.nn.adapter import Adapter
from modeling_wordgraph.nn.backbone import Backbone, Reader, load_backbone
from modeling_wordgraph.nn.layers import Dropout
from modeling_wordgraph.nn.linear import Linear

LOWEST = -14.0  # log-probabilities below this are all alike to the network


@dataclass(kw_only=True)
class Prefixes:
    """What the network makes of the backbone's state at each position. Position 0 is that of no word."""

    last: Tensor  # the backbone's last layer
    masses: Tensor  # its log-probability that the next piece is of each kind
    normalisers: Tensor
    hidden: Tensor
    messages: Tensor  # what the word that ends here sends

    def rows(self, positions: list[int]) -> Prefixes:
        return Prefixes(**{name: table[positions] for name, table in vars(self).items()})

    def extended(self, more: Prefixes) -> Prefixes:
        return Prefixes(**{name: torch.cat([table, getattr(more, name)]) for name, table in vars(self).items()})


class PrefixEncoder(nn.Module):
    """Holds all that ties a network to its backbone, apart from the backbone itself, which models share."""

    state_mean: Tensor
    state_scale: Tensor

    def __init__(self, config: WordGraphConfig) -> None:
        super().__init__()
        hidden, kinds = config.hidden_size, max(len(config.tag_names), 1) + 1
        self.config, self.continuation = config, kinds - 1
        self.adapter = Adapter(config.adapter_rank, *config.adapted_sizes)
        self.piece_counts = PieceCounts(config.piece_entries, config.backbone_size, kinds)
        self.prefix, self.masses = Linear(config.backbone_state_size, hidden), Linear(kinds, hidden, bias=False)
        self.message, self.dropout = Linear(hidden, config.message_size), Dropout(config.dropout)
        self.register_buffer("state_mean", torch.zeros(config.backbone_state_size))
        self.register_buffer("state_scale", torch.ones(config.backbone_state_size))
        self._word_head: PieceHead | None = None
        self.register_load_state_dict_post_hook(PrefixEncoder.forget_backbone)

    @property
    def backbone(self) -> Backbone:
        """With the adapter merged in."""
        return self.word_head.backbone

    @property
    def word_head(self) -> PieceHead:
        config, device = self.config, self.state_mean.device
        if self._word_head is None or self._word_head.backbone.device != device:
            backbone = load_backbone(
                config.backbone, config.backbone_revision, device, *filter(None, [self.adapter.update()])
            )
            if backbone.digest != config.backbone_digest:
                raise InputError(f"{backbone.name} is no longer the language model that this model was trained on")
            with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
                self._word_head = PieceHead(backbone, self.piece_counts, config.fused_words)
        return self._word_head

    def forget_backbone(self, *unused: object) -> None:
        """Must follow any change to the adapter or to the counts of pieces."""
        self._word_head = None

    def __getstate__(self) -> dict:
        return super().__getstate__() | {"_word_head": None}  # a copy shares the backbone

    @torch.no_grad()
    def with_masses(self, states: Tensor) -> Tensor:
        """All that the network needs of the backbone at each position, which is what training stores."""
        with torch.autocast(states.device.type, enabled=False):
            return torch.cat([states, self.word_head.masses(states)], 1)

    def read(self, prompts: Sequence[tuple[int, ...]], sentences: Sequence[Sequence[int]]) -> Tensor:
        """`with_masses` before each sentence's first piece and after each of its pieces, end to end."""
        backbone = self.backbone
        reader = Reader(backbone, prompts)
        pieces = nn.utils.rnn.pad_sequence([torch.tensor(each, dtype=torch.long) for each in sentences], True)
        states = torch.cat([reader.first_states[:, None], reader.read(pieces.to(backbone.device))], 1)
        return self.with_masses(torch.cat([row[: len(each) + 1] for row, each in zip(states, sentences, strict=True)]))

    def prefixes(self, stored: Tensor, first: bool = True) -> Prefixes:
        """Takes rows of `with_masses`. The `first` ones of a batch get position 0 before them."""
        stored, size = functional.pad(stored.float(), (0, 0, int(first), 0)), len(self.state_mean)
        states, masses = stored[:, :size], stored[:, size:-1].clamp_min(LOWEST)
        hidden = self.prefix(self.dropout((states - self.state_mean) * self.state_scale)) + self.masses(
            masses.roll(1, 1) / 4 + 1
        )
        messages = self.message(functional.gelu(hidden))
        if first:
            messages = functional.pad(messages[1:], (0, 0, 1, 0))
        last = states[:, : self.config.backbone_size]
        return Prefixes(last=last, masses=masses, normalisers=stored[:, -1], hidden=hidden, messages=messages)
