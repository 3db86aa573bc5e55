"""Choosing a device, and working within what it has."""

import multiprocessing
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from skgraph._memory import total_memory

# Pools number their processes in turn. Dask's are given their GPUs by dask-cuda.
_POOL_WORKER = re.compile(r"(?:LokyProcess|PoolWorker)-(\d+)$")


def choose_device(device: str | torch.device) -> torch.device:
    """Resolve ``"auto"``, and refuse a device that this machine lacks."""
    if device == "auto":
        return _own_gpu() if torch.cuda.is_available() else torch.device("cpu")
    try:
        return torch.empty(0, device=device).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise ValueError(
            f"device={device!r} is not available: {str(error).splitlines()[0]}. Use "
            "device='auto', which takes a CUDA GPU if there is one, or device='cpu'."
        ) from error


def device_or_cpu(device: str | torch.device) -> torch.device:
    """Choose for a fitted model, which may have been stored on a machine with a GPU."""
    try:
        return choose_device(device)
    except ValueError:
        return torch.device("cpu")


def _own_gpu() -> torch.device:
    """Deal the GPUs out to the workers of a parallel search."""
    if worker := _POOL_WORKER.search(multiprocessing.current_process().name):
        return torch.device("cuda", (int(worker[1]) - 1) % torch.cuda.device_count())
    return torch.device("cuda", torch.cuda.current_device())


def memory_of(device: torch.device) -> int:
    """Return the bytes of a GPU, or else of the machine."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return total_memory()


@contextmanager
def working_on(device: torch.device, remedy: str) -> Iterator[None]:
    """Make a GPU the current one, and say what to do if its memory runs out."""
    try:
        with ExitStack() as stack:
            if device.type == "cuda":
                stack.enter_context(torch.cuda.device(device))
                # The sampling thread and earlier fits use this one, not the caller's.
                stack.enter_context(torch.cuda.stream(torch.cuda.default_stream()))
            yield
    except torch.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(
            f"The memory of {device} ran out. {remedy}, or pass device='cpu'."
        ) from error


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether a device multiplies such numbers in hardware."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
