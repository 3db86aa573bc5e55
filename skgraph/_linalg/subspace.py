"""Subspace iteration: a tall block of vectors is multiplied and rotated in turns.

Unlike Lanczos from one vector, it finds every copy of a repeated eigenvalue, of which
grids have many. Its dense steps take the rows in chunks that stay in the cache.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from skgraph._compiled.jit import empty
from skgraph._compiled.threads import map_blocks

_CHUNK_ROWS = 2048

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
