"""Refusing, before any work is done, a job that would not fit in memory."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")
_CONTAINER_LIMITS = "memory.max", "memory/memory.limit_in_bytes"


def fits_in_memory(n_bytes: float) -> bool:
    """Tell whether a job leaves a quarter of the memory to everything else."""
    return n_bytes <= 0.75 * total_memory()


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Raise `ValueError` unless `fits_in_memory`."""
    if not fits_in_memory(n_bytes):
        raise ValueError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and there are "
            f"{total_memory() / 1e9:,.1f} GB in all. {remedy}"
        )


@cache
def total_memory() -> int:
    """Return the bytes of the machine, or of the container if that has fewer."""
    limits = [psutil.virtual_memory().total]
    for name in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):  # no limit, or not Linux
            limits.append(int((_CGROUP / name).read_bytes()))
    return min(limits)
