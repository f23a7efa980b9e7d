"""The convolutional discriminator of all three GANs."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.nn.layers import Table
from modeling_wordgraph.nn.linear import Linear

WIDTHS = (2, 3, 4, 5)


class Discriminator(nn.Module):
    """Filters of several widths, pooled by their maximum over time, then a highway layer.

    The filters look only backwards, so one pass gives the features of every prefix.
    """

    def __init__(self, symbols: int, size: int, filters: int) -> None:
        super().__init__()
        self.feature_size = features = filters * len(WIDTHS)
        self.embedding = Table(symbols, size)
        self.filters = nn.ModuleList(Linear(width * size, filters) for width in WIDTHS)
        self.highway, self.verdict = Linear(features, 2 * features), Linear(features, 1)

    def activations(self, embedded: Tensor) -> Tensor:
        """[rows, steps, features], from embeddings that start with `max(WIDTHS) - 1` steps of history."""
        windows = embedded.unfold(1, max(WIDTHS), 1).mT
        return torch.cat(
            [layer(windows[:, :, -width:].flatten(2)) for width, layer in zip(WIDTHS, self.filters, strict=True)], -1
        ).relu()

    def forward(self, symbols: Tensor) -> Tensor:
        """The logit that each row is real. Takes ids padded with 0, or one-hot rows that carry a gradient."""
        if symbols.is_floating_point():
            embedded, lengths = symbols @ self.embedding.weight, (symbols.argmax(-1) > 0).sum(1)
        else:
            embedded, lengths = self.embedding(symbols), (symbols > 0).sum(1)
        # Each row is read from one 0 before it to one 0 after it, however much padding follows.
        edge = self.embedding.weight[:1].expand(len(embedded), 1, -1).to(embedded.dtype)
        activations = self.activations(functional.pad(torch.cat([edge, embedded, edge], 1), (0, 0, max(WIDTHS) - 1, 0)))
        inside = torch.arange(activations.shape[1], device=lengths.device) <= lengths[:, None] + 1
        features = (activations * inside[..., None]).max(1).values
        change, gate = self.highway(features).chunk(2, -1)
        return self.verdict(features + gate.sigmoid() * (change.relu() - features))[:, 0]
