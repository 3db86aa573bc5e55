"""Choosing a device that works, and going back to the CPU if it fails."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import torch

from skgraph._gpu.memory import own_gpu
from skgraph._gpu.self_test import self_test

CPU = torch.device("cpu")

_Value = TypeVar("_Value")
_failures: dict[int, str] = {}
_avoids_gpu = ContextVar("skgraph_avoids_gpu", default=False)
# Outside torch's allocator, a full card or a failed kernel is a plain RuntimeError.
_GPU_ERROR = re.compile(r"CUDA|CUBLAS|cuDNN|HIP error")


def choose_device(device: str | torch.device) -> torch.device:
    """Resolve ``"auto"``, and refuse a device that this machine cannot use."""
    if device == "auto":
        return CPU if _avoids_gpu.get() else auto_device()[0]
    try:
        chosen = torch.empty(0, device=device).device
        if chosen.type not in ("cpu", "meta"):
            _test_once(chosen, os.getpid())
    except (AssertionError, ImportError, RuntimeError) as error:
        raise ValueError(
            f"device={device!r} is not available: {_reason(error)}. Use "
            "device='auto', which takes a CUDA GPU if one works, or device='cpu'."
        ) from error
    return chosen


def auto_device() -> tuple[torch.device, str]:
    """Return the device that ``"auto"`` takes, and why."""
    if not torch.cuda.is_available():
        is_built = torch.backends.cuda.is_built()
        return CPU, "torch finds no GPU" if is_built else "this torch has no CUDA"
    if (pid := os.getpid()) not in _failures:  # a forked child has its own answer
        try:
            _test_once(gpu := own_gpu(), pid)
            return gpu, f"{torch.cuda.get_device_name(gpu)} passed the self-test"
        except Exception as error:  # whatever went wrong, the CPU works
            _failures[pid] = f"the GPU failed the self-test: {_reason(error)}"
        _warn(f"takes the CPU, because {_failures[pid]}")
    return CPU, _failures[pid]


def device_or_cpu(device: str | torch.device) -> torch.device:
    """Choose for a fitted model, which may have been stored on a machine with a GPU."""
    try:
        return choose_device(device)
    except ValueError:
        return CPU


def or_on_cpu(
    device: str | torch.device,
    job: Callable[[], _Value],
    on_cpu: Callable[[], _Value] | None = None,
) -> _Value:
    """Do a job. If the GPU of ``"auto"`` fails, do it again with "auto" as the CPU."""
    try:
        return job()
    except RuntimeError as error:
        is_full = isinstance(error, torch.OutOfMemoryError)
        is_gpus = is_full or _GPU_ERROR.search(str(error))
        if device != "auto" or not is_gpus or _avoids_gpu.get():
            raise
        if not torch.cuda.is_available():
            raise
        reason = "ran out of memory" if is_full else f"failed: {_reason(error)}"
    # The traceback is gone by now, and with it the job's tensors.
    _warn(f"does this on the CPU, because the GPU {reason}")
    token = _avoids_gpu.set(True)
    try:
        return (on_cpu or job)()
    finally:
        _avoids_gpu.reset(token)


@cache
def _test_once(device: torch.device, pid: int) -> None:
    self_test(device)


def _reason(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")


def _warn(what: str) -> None:
    message = f"device='auto' {what}. Pass device='cpu' to go there at once."
    warnings.warn(message, stacklevel=1)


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
