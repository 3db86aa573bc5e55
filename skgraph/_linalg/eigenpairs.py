"""The lowest eigenpairs of any graph's Laplacian, put together from its components.

Eigenvalue 0 repeats once for each component. Its eigenvectors are known, and would
only slow a solver down and come out mixed at random.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skgraph._linalg.eigensolver import Eigensolver, lift_null
from skgraph._linalg.layout import part_of
from skgraph._linalg.low_degree import fix_entries
from skgraph.graph import Graph
from skgraph.graph._components import components
from skgraph.graph._laplacians import degrees, laplacian

# Components up to this size are solved many at a time, as stacks of dense matrices.
_STACKED_NODES = 64


class Batch(NamedTuple):
    """The lowest eigenpairs above 0 of some components of equal size."""

    nodes: np.ndarray  # (n_components, size)
    values: np.ndarray  # (n_components, n_pairs)
    vectors: np.ndarray  # (n_components, size, n_pairs)


class Spectrum:
    """A graph's symmetric Laplacian, split by connected component.

    The random-walk Laplacian has the eigenvalues of the normalised one, and its
    eigenvectors divided by ``scale``. So it is the normalised one that is held.
    ``fix_low_degree`` gives up the last digits of orthogonality to keep that division
    sound.
    """

    def __init__(
        self, graph: Graph, kind: str, *, fix_low_degree: bool = False
    ) -> None:
        self._fix_low_degree = fix_low_degree and kind == "random_walk"
        is_normalized = kind != "combinatorial"
        self.matrix = laplacian(graph, "normalized" if is_normalized else kind, "both")
        self.scale = ones = np.ones(graph.n_nodes)
        roots = np.sqrt(degrees(graph)) if is_normalized else ones
        roots[roots == 0] = 1
        if kind == "random_walk":
            self.scale = roots

        labels = components(self.matrix)
        sizes = np.bincount(labels)
        ranking = np.argsort(-sizes, kind="stable")
        self.sizes = sizes[ranking]
        """The number of nodes in each component, largest first."""
        self.labels = np.argsort(ranking)[labels]
        """The component of each node."""
        self.norms = np.sqrt(np.bincount(self.labels, roots**2))
        """For each component, the length of its null vector before scaling."""
        self.null = roots / self.norms[self.labels]
        """The unit null vectors of all components, side by side in one vector."""

    def lowest(
        self, n_wanted: int, solver: Eigensolver
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest eigenvalues above 0, and orthonormal eigenvectors."""
        batches = list(self.batches(n_wanted, solver)) if n_wanted else []
        if len(self.sizes) == 1 and batches:
            return batches[0].values[0], batches[0].vectors[0]
        values = np.concatenate([[], *(batch.values.ravel() for batch in batches)])
        chosen = np.argsort(values, kind="stable")[:n_wanted]
        vectors, start = np.zeros((len(self.null), n_wanted)), 0
        for batch in batches:
            stop = start + batch.values.size
            (columns,) = np.nonzero((start <= chosen) & (chosen < stop))
            part, pair = np.unravel_index(chosen[columns] - start, batch.values.shape)
            vectors[batch.nodes[part], columns[:, None]] = batch.vectors[part, :, pair]
            start = stop
        return values[chosen], vectors

    def batches(self, n_wanted: int, solver: Eigensolver) -> Iterator[Batch]:
        """Yield up to ``n_wanted`` eigenpairs above 0 for each component."""
        order = np.argsort(self.labels, kind="stable")
        start = 0
        for size, count in Counter(self.sizes.tolist()).items():
            n_pairs = min(n_wanted, size - 1)
            stacks = [count] if size <= _STACKED_NODES else [1] * count
            for height in stacks if n_pairs else []:
                rows = slice(start, start + height * size)
                nodes, start = order[rows].reshape(height, size), rows.stop
                part = part_of(self.matrix, nodes.ravel())
                if size <= _STACKED_NODES:
                    values, vectors = _solve_stack(part, self.null[nodes])
                else:
                    found = solver.solve(part, self.null[nodes[0]], n_pairs)
                    values, vectors = (array[None] for array in found)
                batch = Batch(nodes, values[:, :n_pairs], vectors[..., :n_pairs])
                if self._fix_low_degree:
                    fix_entries(part, self.scale[nodes], *batch[1:], solver.tol)
                yield batch


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Make the largest entry of each eigenvector positive, in place.

    On a symmetric graph entries tie but for the solver's error, so the first of
    those that come close to the largest decides.
    """
    high, low = vectors.max(axis=-2, keepdims=True), vectors.min(axis=-2, keepdims=True)
    close, signs = 0.99 * np.maximum(high, -low), np.where(high > -low, 1.0, -1.0)
    if (np.minimum(high, -low) >= close).any():
        first = ((vectors >= close) | (vectors <= -close)).argmax(-2, keepdims=True)
        signs = np.where(np.take_along_axis(vectors, first, -2) < 0, -1.0, 1.0)
    vectors *= signs
    return vectors


def _solve_stack(
    matrix: sparse.csr_array, nulls: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Diagonalise a block-diagonal matrix with a block for each row of ``nulls``."""
    (height, size), entries = nulls.shape, matrix.tocoo()
    stack = np.zeros((height * size, size))
    stack[entries.row, entries.col % size] = entries.data
    stack = stack.reshape(height, size, size)
    tops = 2 * stack.max(axis=(1, 2))[:, None]
    values, vectors = np.linalg.eigh(lift_null(stack, nulls, tops))
    return np.maximum(values, 0), vectors
