"""Subspace iteration: a tall block of vectors is multiplied and rotated in turns.

Unlike Lanczos from one vector, it finds every copy of a repeated eigenvalue, of which
grids have many. Its dense steps take the rows in chunks that stay in the cache.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from skgraph._compiled.jit import empty
from skgraph._compiled.linalg.panels import PANEL
from skgraph._compiled.threads import map_blocks

_CHUNK_ROWS = 2048
_ROW_BYTES = 128
# Up to this work for a step each thread has its own panel. Beyond, they share rows.
_PRIVATE_PANEL_WORK = 100_000_000

Round = tuple[
    Callable[[np.ndarray], None], Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
]
"""One function multiplies the block in place. The other solves the small problem
within its span, and returns the values and the rotation that gives their vectors."""


def subspace_iteration(
    block: np.ndarray, rounds: Iterable[Round]
) -> Iterator[np.ndarray]:
    """Yield the values after each round. The block's first columns are the vectors."""
    for multiply, solve in rounds:
        multiply(block)
        values, rotation = solve(block)
        _rotate(block, rotation.astype(block.dtype))
        yield values


def random_block(
    shape: tuple[int, int], dtype: Any, rng: np.random.Generator
) -> np.ndarray:
    """Return vectors to start from."""
    block = rng.random(dtype=dtype, out=empty(shape, dtype))
    block -= 0.5
    return block


def by_panels(
    task: Callable[[np.ndarray, slice, bool], np.ndarray],
    block: np.ndarray,
    dtype: Any,
    column_work: int,
    n_steps: int,
    *,
    can_share: bool = True,
) -> None:
    """Replace a few columns at a time with ``task(panel, columns, shares_rows)``.

    A panel is a copy of them in ``dtype``, padded with zeros to a multiple of `PANEL`.
    The task may overwrite it, and use the threads itself if it ``shares_rows``.
    ``column_work`` is that of one of its steps on one column.
    """
    width = _ROW_BYTES // np.dtype(dtype).itemsize
    panels = list(gen_batches(block.shape[1], width))
    is_large = column_work * width > _PRIVATE_PANEL_WORK
    shares_rows = can_share and (is_large or len(panels) == 1)

    def do_panels(first: int, last: int) -> None:
        for columns in panels[first:last]:
            count = columns.stop - columns.start
            panel = empty((len(block), count + -count % PANEL), dtype)
            panel[:, :count], panel[:, count:] = block[:, columns], 0
            block[:, columns] = task(panel, columns, shares_rows)[:, :count]

    work = 0 if shares_rows else column_work * block.shape[1] * n_steps
    map_blocks(do_panels, len(panels), work)


def sum_over_rows(
    task: Callable[[slice], Any], n_rows: int, work: int, min_rows: int = 1
) -> Any:
    """Add up ``task(rows)`` over chunks of rows, in an order that threads keep."""

    def total(start: int, stop: int) -> Any:
        firsts = range(start, stop, _CHUNK_ROWS)
        return sum(task(slice(i, min(i + _CHUNK_ROWS, stop))) for i in firsts)

    return sum(map_blocks(total, n_rows, work, min_rows))


def _rotate(block: np.ndarray, rotation: np.ndarray) -> None:
    def task(rows: slice) -> int:
        block[rows, : rotation.shape[1]] = block[rows] @ rotation
        return 0

    sum_over_rows(task, len(block), len(block) * rotation.size)
