"""A low-rank update to the linear layers of a frozen language model (LoRA; Hu et al., 2022)."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.pytorch_utils import Conv1D

from modeling_wordgraph.errors import InputError


class Adapter(nn.Module):
    """W + up.T @ down, with the factors of all the layers side by side. It starts as no change."""

    def __init__(self, rank: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.down, self.up = nn.Parameter(torch.randn(rank, inputs)), nn.Parameter(torch.zeros(rank, outputs))

    def reset_parameters(self) -> None:
        nn.init.normal_(self.down, std=0.04)
        nn.init.zeros_(self.up)

    @contextmanager
    def attached(self, body: nn.Module) -> Iterator[None]:
        """For training: the layers of `body` add their update as they run."""

        def add(down: Tensor, up: Tensor, layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
            return output + inputs[0] @ down.T @ up

        dtype = next(body.parameters()).dtype
        with ExitStack() as hooks:
            if self.up.is_cpu:  # the fused kernel's backward pass is slow on short texts
                hooks.enter_context(sdpa_kernel(SDPBackend.MATH))
            for layer, _, down, up in _factors(body, self.down.to(dtype), self.up.to(dtype)):
                hooks.enter_context(layer.register_forward_hook(partial(add, down, up)))
            yield

    def update(self) -> Update | None:
        """A copy of the present weights, if they change anything."""
        down, up = (each.detach().float().cpu().clone() for each in (self.down, self.up))
        digest = hashlib.sha256(down.numpy().tobytes() + up.numpy().tobytes()).hexdigest()
        return Update(digest=digest, down=down, up=up) if up.any() else None


@dataclass(frozen=True, kw_only=True)
class Update:
    digest: str
    down: Tensor = field(compare=False)
    up: Tensor = field(compare=False)

    def merge_into(self, body: nn.Module) -> None:
        """After this, the update costs no time."""
        if adapted_sizes(body) != (self.down.shape[1], self.up.shape[1]):
            raise InputError("the backbone is no longer the language model that this model was trained on")
        for _, weight, down, up in _factors(body, self.down, self.up):
            weight.copy_(weight.float() + (up.T @ down).to(weight.device))


def adapted_sizes(body: nn.Module) -> tuple[int, int]:
    """The inputs and the outputs of all the adapted layers together."""
    outputs, inputs = zip(*(weight.shape for _, weight in _layers(body)), strict=True)
    return sum(inputs), sum(outputs)


def _layers(body: nn.Module) -> list[tuple[nn.Module, Tensor]]:
    """Each with its weight as [outputs, inputs]. GPT-2 stores it transposed."""
    layers = [each for each in body.modules() if isinstance(each, nn.Linear | Conv1D)]
    layers = layers[len(layers) // 3 :]  # the lowest third then needs no backward pass
    return [(each, each.weight.T if isinstance(each, Conv1D) else each.weight) for each in layers]


def _factors(body: nn.Module, down: Tensor, up: Tensor) -> Iterator[tuple[nn.Module, Tensor, Tensor, Tensor]]:
    layers, weights = zip(*_layers(body), strict=True)
    outputs, inputs = zip(*(weight.shape for weight in weights), strict=True)
    return zip(layers, weights, down.split(inputs, 1), up.split(outputs, 1), strict=True)
