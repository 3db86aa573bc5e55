"""The dense steps of subspace iteration, on a tall block of vectors.

They go through its rows in chunks that stay in the cache, on all threads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from skgraph._compiled.threads import map_blocks

_CHUNK_ROWS = 2048


def sum_over_rows(
    task: Callable[[slice], Any], n_rows: int, work: int, min_rows: int = 1
) -> Any:
    """Add up ``task(rows)`` over chunks of rows, in an order that threads keep."""

    def total(start: int, stop: int) -> Any:
        firsts = range(start, stop, _CHUNK_ROWS)
        return sum(task(slice(i, min(i + _CHUNK_ROWS, stop))) for i in firsts)

    return sum(map_blocks(total, n_rows, work, min_rows))


def rotate(block: np.ndarray, rotation: np.ndarray, out: np.ndarray) -> None:
    """Set ``out``, which may be the block, to ``block @ rotation``."""
    rotation = rotation.astype(block.dtype)

    def task(rows: slice) -> int:
        out[rows] = block[rows] @ rotation
        return 0

    sum_over_rows(task, len(block), len(block) * rotation.size)
