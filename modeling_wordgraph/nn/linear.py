"""Matrix products on the library that PyTorch's own LSTM uses.

On a CPU, `functional.linear` runs on MKL, which leaves AVX-512 unused on AMD processors, while
`nn.LSTM` runs on oneDNN, which is twice as fast there. Large float32 products go to oneDNN too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

HAS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(torch.ops.mkldnn, "_linear_pointwise")
# Below these numbers of multiplications, a call costs more than it saves. Training compiles three kernels a shape.
MIN_IN_TRAINING, MIN_IN_DECODING = 4_000_000, 500_000


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        inputs, weight = ctx.saved_tensors
        to_bias = gradient.sum(0) if ctx.needs_input_grad[2] else None
        # oneDNN copies a first factor that is transposed, so the narrower one goes first.
        is_wide = weight.shape[0] > 2 * weight.shape[1]
        to_weight = _product(inputs.T, gradient.T).T if is_wide else _product(gradient.T, inputs.T)
        return _product(gradient, weight.T), to_weight, to_bias


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The same as `functional.linear`."""
    training = torch.is_grad_enabled()
    if not (
        HAS_ONEDNN
        and inputs.numel() * weight.shape[0] >= (MIN_IN_TRAINING if training else MIN_IN_DECODING)
        and inputs.is_cpu
        and inputs.numel() >= 8 * inputs.shape[-1]  # a few rows would be mostly padding
        and inputs.dtype == weight.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
    ):
        return functional.linear(inputs, weight, bias)
    if inputs.ndim > 2:
        return linear(inputs.flatten(0, -2), weight, bias).unflatten(0, inputs.shape[:-1])
    product = _OneDnnLinear.apply if training else _product
    # oneDNN compiles a kernel for each shape, so rows are rounded up, to sizes that whole batches tend to have.
    rows, size = inputs.shape
    if spare := -rows % (16 if training else 20):
        return product(torch.cat([inputs, inputs.new_zeros(spare, size)]), weight, bias)[:rows]
    return product(inputs, weight, bias)


def frozen_linear(weight: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
    """`linear` with a weight that never changes. oneDNN would otherwise lay a bfloat16 one out anew at every call."""
    if not (HAS_ONEDNN and weight.is_cpu and weight.dtype == torch.bfloat16):
        return partial(linear, weight=weight, bias=bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight)
    return lambda inputs: (
        functional.linear(inputs, weight, bias) if inputs.requires_grad else _product(inputs, packed, bias)
    )


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
