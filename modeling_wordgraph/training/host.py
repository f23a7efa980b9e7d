"""What a run borrows from the program that calls it, and gives back as it was."""

import atexit
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState, GradientState


def own_generators(device: torch.device) -> AbstractContextManager:
    """Inside this, `seed_all` leaves the caller's random numbers alone."""
    if device.type == "cpu":
        return torch.random.fork_rng([])
    return torch.random.fork_rng([device], device_type=device.type)


def seed_all(device: torch.device, *keys: int) -> None:
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


@contextmanager
def own_accelerator(**options: Any) -> Iterator[Accelerator]:
    """Accelerate keeps its settings once a process, and would refuse a second precision or carry the first over."""
    shared = [(state._shared_state, dict(state._shared_state)) for state in (AcceleratorState, GradientState)]
    try:
        for state, _ in shared:
            state.clear()
        accelerator = Accelerator(**options)
        atexit.register(PartialState().destroy_process_group)  # not sooner: the caller may train again
        with own_generators(accelerator.device):
            yield accelerator
    finally:
        for state, before in shared:
            state.clear()
            state.update(before)


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Holds Ctrl-C back until the step in hand is whole."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
