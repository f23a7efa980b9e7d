"""What a run borrows from the program that calls it, and gives back as it was."""

import atexit
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs, PartialState
from accelerate.state import AcceleratorState, GradientState
from accelerate.utils import patch_environment

from modeling_wordgraph.errors import InputError
from modeling_wordgraph.nn.devices import default_device, usable_device

PATIENCE = timedelta(days=7)  # of a process that waits for another to parse, validate or save; NCCL's is 10 minutes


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
def own_accelerator(device: str | None, **options: Any) -> Iterator[Accelerator]:
    """Accelerate keeps its settings once a process, and would refuse a second precision or carry the first over."""
    states = (AcceleratorState, GradientState, *(() if torch.distributed.is_initialized() else (PartialState,)))
    shared = [(state._shared_state, dict(state._shared_state)) for state in states]
    handlers = [
        DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False),
        InitProcessGroupKwargs(timeout=PATIENCE),
    ]
    try:
        for state, _ in shared:
            state.clear()
        device = device or default_device()
        named = {"ACCELERATE_TORCH_DEVICE": str(usable_device(device))} if device else {}
        if device and ":" in device and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise InputError(f"each process takes a device of its own, so name a kind of device, and not {device}")
        with patch_environment(**({} if "WORLD_SIZE" in os.environ else named)):
            accelerator = Accelerator(cpu=device == "cpu", kwargs_handlers=handlers, **options)
        if torch.distributed.is_initialized():  # the group outlives the run, since the caller may train again
            atexit.register(PartialState().destroy_process_group)
            shared = shared[:2]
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
