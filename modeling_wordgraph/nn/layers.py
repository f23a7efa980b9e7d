"""Small modules that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from modeling_wordgraph.nn.linear import Linear


class Table(nn.Embedding):
    """An embedding with a chosen initial scale."""

    def __init__(self, count: int, size: int, std: float = 0.3) -> None:
        self.std = std
        super().__init__(max(count, 1), size)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.std)


class Features(Table):
    """Embeds several small categories with one lookup, side by side. Only the last may exceed `stride`."""

    def __init__(self, categories: int, stride: int, last: int, size: int) -> None:
        super().__init__((categories - 1) * stride + last, size, std=1.0)
        self.stride = stride

    def forward(self, input: Tensor) -> Tensor:  # [..., categories] -> [..., categories * size]
        starts = torch.arange(0, input.shape[-1] * self.stride, self.stride, device=input.device)
        return super().forward(input + starts).flatten(-2)


class Dropout(nn.Dropout):
    """Dropout that draws eight units from each random number, since drawing is slow on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p or not input.is_cpu:
            return super().forward(input) if self.training else input
        count, dropped = input.numel(), min(round(self.p * 256), 255)
        noise = torch.empty(-(-count // 8), dtype=torch.long).random_(-(2**63), None).view(torch.uint8)[:count]
        return input * (noise >= dropped).view(input.shape).to(input.dtype).mul_(256 / (256 - dropped))


class FeedForward(nn.Module):
    """A residual gated layer (SwiGLU)."""

    def __init__(self, size: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(size), Linear(size, 2 * inner), Linear(inner, size)
        self.dropout = Dropout(dropout)

    def forward(self, hidden: Tensor) -> Tensor:
        values, gates = self.up(self.norm(hidden)).chunk(2, -1)
        return hidden + self.down(self.dropout(values * functional.silu(gates)))
