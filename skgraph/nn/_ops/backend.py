"""Where tensors live, and which code computes with them there."""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from skgraph._compiled.jit import empty
from skgraph._compiled.threads import limit_threads, n_threads

FLOATS = {torch.float32: "float32", torch.float64: "float64"}

# torch's thread count for each fit in progress, from before the first of them.
_thread_counts: list[int] = []
_lock = threading.Lock()
_is_nested = ContextVar("skgraph_owns_threads", default=False)
_forked = threading.Event()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked.set)


def uses_numba(device: torch.device) -> bool:
    """Tell whether compiled loops do the work, and not torch's own operations."""
    return device.type == "cpu"


def widened(x: torch.Tensor) -> torch.Tensor:
    """Undo mixed precision after a dense product, so that all sums stay float32."""
    return x.float() if x.dtype == torch.bfloat16 else x


def new_rows(like: torch.Tensor, n_rows: int, width: int) -> torch.Tensor:
    """Allocate the output of a compiled loop."""
    if n_rows * width < 2**16:  # there the cost of the call matters most
        return like.new_empty(n_rows, width)
    return torch.from_numpy(empty((n_rows, width), FLOATS[like.dtype]))


@contextmanager
def own_threads(n_jobs: int | None) -> Iterator[None]:
    """Give torch's threads, or ``n_jobs`` of them, to our pool within the block.

    torch's workers would spin on the cores that the compiled loops need, hang in a
    forked child, and round sums differently for each number of threads.
    """
    with _lock:
        usual = _thread_counts[0] if _thread_counts else torch.get_num_threads()
        _thread_counts.append(usual)
    # A callback may predict within a fit, which must then go on as it was.
    before = torch.get_num_threads() if _is_nested.get() else usual
    token = _is_nested.set(True)
    try:
        keep_torch_serial()
        with limit_threads(n_jobs or usual):
            yield
    finally:
        _is_nested.reset(token)
        with _lock:
            _thread_counts.pop()
            torch.set_num_threads(before)


@contextmanager
def torch_threads() -> Iterator[None]:
    """Lend the threads back to torch within the block, for other people's layers."""
    before = torch.get_num_threads()
    count = before if _is_forked() else n_threads()
    try:
        if count != before:
            torch.set_num_threads(count)
        yield
    finally:
        if count != before:
            torch.set_num_threads(before)


def _is_forked() -> bool:
    """A child that was the first to import this module has missed the hook."""
    return _forked.is_set() or (
        multiprocessing.parent_process() is not None
        and multiprocessing.get_start_method(allow_none=True) == "fork"
    )


def keep_torch_serial() -> None:
    """Make torch run on the calling thread alone; each thread has its own count."""
    if torch.get_num_threads() != 1:
        torch.set_num_threads(1)
