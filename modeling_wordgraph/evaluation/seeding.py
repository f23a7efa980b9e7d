"""Repeatable draws that leave the caller's random generators as they were."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seeds the CPU's generator and that of `device`. `torch.manual_seed` would seed every other device for good."""
    others = [device] if device and device.type != "cpu" else []
    with torch.random.fork_rng(others, device_type=others[0].type if others else None):
        torch.default_generator.manual_seed(seed)
        for other in others:
            torch.get_device_module(other).set_rng_state(torch.Generator(other).manual_seed(seed).get_state(), other)
        yield
