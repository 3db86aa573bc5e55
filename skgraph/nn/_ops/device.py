"""Where tensors live, and which code computes with them there."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from skgraph._compiled.jit import empty
from skgraph._compiled.threads import limit_threads

FLOATS = {torch.float32: "float32", torch.float64: "float64"}

# torch's thread count for each fit in progress, from before the first of them.
_thread_counts: list[int] = []
_lock = threading.Lock()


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
    try:
        keep_torch_serial()
        with limit_threads(n_jobs or usual):
            yield
    finally:
        with _lock:
            _thread_counts.pop()
            torch.set_num_threads(usual)


def keep_torch_serial() -> None:
    """Make torch run on the calling thread alone; each thread has its own count."""
    if torch.get_num_threads() != 1:
        torch.set_num_threads(1)
