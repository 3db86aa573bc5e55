"""Training skip-gram on a stream of walks, with one result for any number of threads.

Each round of walks first moves the context vectors and then the nodes' own, while the
other table stands still. Both halves descend the same loss.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from skgraph._compiled.draws import alias_table
from skgraph._compiled.graph.skipgram import COST, count_pairs, update
from skgraph._compiled.jit import empty, frozen
from skgraph._compiled.threads import map_blocks, n_threads
from skgraph._memory import require_memory
from skgraph._progress import ProgressBar
from skgraph.graph._samplers.negatives import noise_distribution
from skgraph.graph._samplers.walks import Walker

_BATCH_STEPS = 2**19
# The tables take at least this many turns, so that neither runs ahead of the other.
_MIN_ROUNDS = 256
_N_SHARES = 128
# The kernel is compiled for these two numbers of columns at a time.
_NARROW, _WIDE = 32, 128


@dataclass
class Corpus:
    """Walks from every node with a way out, made afresh in batches on each pass."""

    weights: sparse.csr_array
    n_walks: int
    length: int
    p: float
    q: float
    seed: int
    verbose: int = 0

    def __post_init__(self) -> None:
        require_memory(
            40 * self.length * n_threads(),
            f"A walk of {self.length:,} nodes",
            "Take more and shorter ones, as in walk_length=80.",
        )
        self._walker = Walker(self.weights, self.p, self.q)
        self._is_dead_end = np.diff(self.weights.indptr) == 0
        self._starts = np.flatnonzero(~self._is_dead_end)
        self._ends_early = self._is_dead_end[self.weights.indices].any()

    def __len__(self) -> int:
        return self.n_walks * len(self._starts)

    def batches(self, purpose: str) -> Iterator[np.ndarray]:
        """Yield the same walks on every call, with -1 past a dead end."""
        rng, size = np.random.default_rng(self.seed), -(-_BATCH_STEPS // self.length)
        options = {"unit": "walk", "unit_scale": True, "disable": not self.verbose}
        with ProgressBar(desc=purpose, total=len(self), **options) as bar:
            for _ in range(self.n_walks):
                starts = rng.permutation(self._starts)
                for batch in gen_batches(len(starts), size):
                    seed = int(rng.integers(2**63))
                    walks = self._walker.walk(starts[batch], self.length, seed)
                    if self._ends_early:
                        walks[:, 1:][self._is_dead_end[walks[:, :-1]]] = -1
                    yield walks
                    bar.update(len(walks))


def new_tables(n_nodes: int, n_components: int) -> np.ndarray:
    """Return zeros for own and context vectors, as wide as the kernel needs them."""
    tables = empty((2, n_nodes, _NARROW * -(-n_components // _NARROW)), np.float32)
    tables[:] = 0
    return tables


def train(
    tables: np.ndarray,
    corpus: Corpus,
    window: int,
    n_negatives: int,
    lr: float,
    rng: np.random.Generator,
) -> None:
    """Fit `new_tables` in place. A node that is in no pair gets zeros.

    At the optimum, ``own[u] @ context[v]`` is the log of v's share among the nodes
    around u over its share of the noise.
    """
    counts = np.zeros(tables.shape[1])
    for walks in corpus.batches("counting"):
        count_pairs(walks, window, counts)
    tables[:, counts == 0] = 0
    blank = (np.float32(0),) * (_NARROW if tables.shape[2] % _WIDE else _WIDE)
    # Starting scores at the logit of a true pair spares all vectors a large common
    # part, which would force small steps.
    shared = blank, -np.log(n_negatives), window
    halves = [
        partial(update, *half, *shared) for half in _halves(tables, counts, n_negatives)
    ]
    # Threads own ranges of nodes that have equal shares of the visits.
    bounds = np.searchsorted(
        counts.cumsum(), np.arange(_N_SHARES) * counts.sum() / _N_SHARES
    )
    bounds = np.r_[bounds, len(counts)]

    def run(half: Any, start: int, stop: int) -> None:
        half(bounds[start], bounds[stop])

    n_left, size = len(corpus), max(len(corpus) // _MIN_ROUNDS, 1)
    for batch in corpus.batches("training"):
        for walks in np.array_split(batch, -(-len(batch) // size)):
            rate, work = lr * n_left / len(corpus), COST * walks.size * tables.shape[2]
            for half in halves:
                task = partial(run, partial(half, walks, rate, rng.integers(2**63)))
                # Every block reads all the walks, so a thread gets only one.
                map_blocks(task, _N_SHARES, work, max(_N_SHARES // n_threads(), 1))
            n_left -= len(walks)


def _halves(
    tables: np.ndarray, counts: np.ndarray, n_negatives: int
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield the moving table, the fixed one, the negatives' law and the strengths."""
    own, context = tables
    visits = counts / counts[counts > 0].mean()
    noise = noise_distribution(visits)
    noise *= visits.sum() / noise.sum()
    divisor = np.where(counts > 0, visits, 1)
    # Rare nodes take longer steps and hubs shorter ones, as they would under AdaGrad.
    pull = divisor**-0.5
    # A node is a negative as often as the noise says, but moves only when visited.
    turns = (context, own, visits, noise / divisor), (own, context, noise, 1)
    for moving, fixed, law, share in turns:
        strengths = frozen(np.c_[pull, pull * n_negatives * share], np.float32)
        yield moving, fixed, alias_table(law), strengths
