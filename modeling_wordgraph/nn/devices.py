"""Which device to run on, and how to suit the work to it."""

import torch
from torch import Tensor

from modeling_wordgraph.errors import InputError


def default_device() -> str | None:
    """None leaves the choice to Accelerate or transformers. On a Mac they would take MPS, which is untried."""
    return "cpu" if torch.backends.mps.is_available() else None


def usable_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:  # PyTorch asserts that it was built with CUDA
        raise InputError(f"cannot use the device {name}: {str(error).split('. ')[0].splitlines()[0]}") from None


def waiting_is_dear(tensor: Tensor) -> bool:
    """A GPU stands idle whenever Python reads one of its results, so it would rather do some needless arithmetic."""
    return not tensor.is_cpu


def capacity(device: torch.device) -> int:
    """How many times a CPU's pass the device takes at once. A GPU needs large ones to be kept busy."""
    return max(torch.cuda.get_device_properties(device).total_memory // 2**33, 1) if device.type == "cuda" else 1
