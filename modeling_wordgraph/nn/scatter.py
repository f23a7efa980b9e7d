"""Aggregation over neighbourhoods of varying size: torch-scatter when installed, PyTorch otherwise."""

from torch import Tensor

try:
    import torch_scatter
except ImportError, OSError, RuntimeError:  # absent, or compiled for another PyTorch; the results are the same
    torch_scatter = None


def scatter_add(totals: Tensor, messages: Tensor, receivers: Tensor) -> Tensor:
    """Adds each messages[e] to totals[receivers[e]], in place."""
    if torch_scatter is not None:
        return torch_scatter.scatter_sum(messages, receivers, dim=0, out=totals)
    return totals.index_add_(0, receivers, messages)


def scatter_sum(messages: Tensor, receivers: Tensor, size: int) -> Tensor:
    """out[v] = the sum of messages[e] over the edges e with receivers[e] == v."""
    return scatter_add(messages.new_zeros(size, messages.shape[-1]), messages, receivers)
