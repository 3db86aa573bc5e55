"""This process's part of the GPUs: which one it takes, and how much of its memory."""

import multiprocessing
import os
import re
import tempfile
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import psutil
import torch
from filelock import FileLock, Timeout

from skgraph._memory import total_memory

# Dask's workers are given their GPUs by dask-cuda.
_POOL_WORKER = re.compile(r"(?:LokyProcess|PoolWorker)-\d+$")


def own_gpu() -> torch.device:
    """Deal the GPUs out to the workers of a parallel search, or of torchrun."""
    if (pool := _pool()) and (n_gpus := torch.cuda.device_count()) > 1:
        return torch.device("cuda", _slot(pool, os.getpid())[0] % n_gpus)
    local = int(os.getenv("LOCAL_RANK") or 0) % torch.cuda.device_count()
    return torch.device("cuda", torch.cuda.current_device() or local)


def memory_of(device: torch.device) -> int:
    """Return the bytes of a GPU that this process may use, or else the machine's."""
    return _share_of(device) if device.type == "cuda" else total_memory()


@cache  # or equal fits of one process could choose different batches
def _share_of(gpu: torch.device) -> int:
    free = torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu)
    return free // -(-_n_workers() // torch.cuda.device_count())


def _pool() -> int | None:
    """Return the id of the parent process, if this one is a worker of its pool."""
    parent = multiprocessing.parent_process()
    is_worker = _POOL_WORKER.search(multiprocessing.current_process().name)
    return parent.pid if parent and is_worker else None


@cache
def _slot(pool: int, pid: int) -> tuple[int, FileLock]:
    """Hold the first number that no other worker has; a process's end frees it."""
    for number in count():
        path = Path(tempfile.gettempdir(), f"skgraph-{pool}-{number}.lock")
        lock = FileLock(path, thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return number, lock


def _n_workers() -> int:
    """Count the pool's processes: their command lines differ in numbers alone."""

    def command(process: psutil.Process) -> str | None:
        with suppress(psutil.Error):  # it has just ended
            return re.sub(r"\d+", "", " ".join(process.cmdline()))
        return None

    if (pool := _pool()) is None:
        return 1
    siblings = psutil.Process(pool).children(recursive=True)
    return max([*map(command, siblings)].count(command(psutil.Process())), 1)
