"""Running serial kernels over blocks of rows, from a plain thread pool.

numba's own pools reset torch's thread count, or die on fork or under concurrent
calls. This one does neither. Blocks depend on the size of the job alone, so results
do not depend on the number of threads.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

# Work is counted in multiply-adds of a dense product; this many take about 0.5 ms,
# enough to pay for waking a thread.
BLOCK_WORK = 20_000_000
_MAX_BLOCKS = 128

_Result = TypeVar("_Result")
_limit: ContextVar[int | None] = ContextVar("skgraph_threads", default=None)


def n_threads() -> int:
    """Return the number of threads that kernels may use here."""
    return _limit.get() or _default_threads()


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Use ``n_jobs`` threads within the block: -1 is all cores, None is no change."""
    if n_jobs is not None and n_jobs < 0:
        n_jobs = max(joblib.cpu_count() + 1 + n_jobs, 1)
    token = _limit.set(n_jobs or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def limit_blas(count: int) -> AbstractContextManager[object]:
    """Give dense products this many threads within a block.

    OpenBLAS has one count for the process. Where fits overlap in threads, the first
    sets it, and the others' round-off may vary.
    """
    return _native_pools().limit(limits=count, user_api="blas")


def map_blocks(
    task: Callable[[int, int], _Result], n_rows: int, work: int, min_rows: int = 1
) -> list[_Result]:
    """Call ``task(start, stop)`` on blocks that cover the rows; return the results."""
    n_blocks = min(work // BLOCK_WORK, n_rows // min_rows, _MAX_BLOCKS)
    if n_blocks < 2:
        return [task(0, n_rows)]
    n_blocks = 1 << (n_blocks.bit_length() - 1)  # shares out evenly on most machines
    bounds = pairwise(n_rows * i // n_blocks for i in range(n_blocks + 1))
    pending = iter(list(enumerate(bounds)))
    results: list[Any] = [None] * n_blocks

    def drain() -> None:
        for i, (start, stop) in pending:
            results[i] = task(start, stop)

    helpers = [_pool().submit(drain) for _ in range(min(n_threads(), n_blocks) - 1)]
    try:
        drain()
    finally:
        list(pending)  # after an error or Ctrl-C, leave the helpers nothing to start
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


@cache
def _default_threads() -> int:
    """All cores, or the share that joblib or a scheduler gave this process."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdigit() and int(share) else joblib.cpu_count()


@cache
def _native_pools() -> ThreadpoolController:
    """Look for BLAS only once, since that takes milliseconds."""
    return ThreadpoolController()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_BLOCKS, thread_name_prefix="skgraph")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
