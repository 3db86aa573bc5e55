"""Refusing, before any work is done, a job that would not fit in memory."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_ASSUMED_BYTES = 16 * 2**30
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
    limits = []
    with suppress(AttributeError, ValueError, OSError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits, default=_ASSUMED_BYTES)
