"""Memory that one step frees, the next will ask for again."""

import torch


def keep_freed_memory() -> None:
    """Stops glibc from giving it back to the system, after which page faults add a fifth to the next step.

    glibc keeps up to twice the largest block that it has freed, among blocks under 32 MB: see mallopt(3).
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")
