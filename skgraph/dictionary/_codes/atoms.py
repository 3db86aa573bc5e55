"""A dictionary as an operator: filters whose columns are scaled to unit length."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from skgraph._memory import require_memory
from skgraph.dictionary._codes.spaces import Eigenbasis, Space

# Signals pass through in blocks whose products with all atoms take this much.
_BLOCK_BYTES = 2**26


@dataclass(frozen=True)
class Atoms:
    """Atom ``band * n_nodes + node`` is that band's kernel, centred on that node.

    Signals and codes are rows here.
    """

    space: Space
    functions: np.ndarray
    """A row for each band, in the form that ``space`` holds kernels in."""
    scales: np.ndarray
    """Of shape (n_bands, n_nodes): 1 / length, or 0 for an atom that vanishes."""

    def __len__(self) -> int:
        return self.scales.size

    @cached_property
    def matrix(self) -> np.ndarray:
        """All atoms, of shape (n_atoms, n_nodes)."""
        n_nodes = self.space.n_nodes
        require_memory(
            8 * (3 * len(self) + n_nodes) * n_nodes,
            f"A matrix of {len(self):,} atoms on {n_nodes:,} nodes",
            "Ask for those that you need, as in model.atoms([node]).",
        )
        if not isinstance(self.space, Eigenbasis):
            return np.ascontiguousarray(self.correlate(np.eye(n_nodes)).T)
        vectors = self.space.eigenvectors
        spectra = self.functions[:, None] * vectors
        spectra *= self.scales[..., None]
        return spectra.reshape(-1, n_nodes) @ vectors.T

    def correlate(self, signals: np.ndarray) -> np.ndarray:
        """Return the product of each signal with each atom."""
        shape = len(signals), *self.scales.shape
        if isinstance(self.space, Eigenbasis):
            vectors = self.space.eigenvectors
            spectra = (signals @ vectors)[:, None] * self.functions
            out = (spectra.reshape(-1, len(vectors)) @ vectors.T).reshape(shape)
        else:
            out = np.empty(shape)
            filters = self.space.filters(self.functions)
            filters.analyze(signals.T, out.transpose(1, 2, 0))
        out *= self.scales
        return out.reshape(len(signals), -1)

    def combine(self, codes: np.ndarray | sparse.csr_array) -> np.ndarray:
        """Return the signals that have these codes."""
        if not sparse.issparse(codes):
            bands = codes.reshape(-1, *self.scales.shape) * self.scales
            if isinstance(self.space, Eigenbasis):
                vectors = self.space.eigenvectors
                spectra = (bands.reshape(-1, len(vectors)) @ vectors).reshape(
                    bands.shape
                )
                return np.einsum("sl,msl->ml", self.functions, spectra) @ vectors.T
            filters = self.space.filters(self.functions)
            return filters.synthesize(bands.transpose(1, 2, 0)).T
        out = np.zeros((codes.shape[0], self.space.n_nodes))
        if isinstance(self.space, Eigenbasis):
            for rows, spectra in self.spectra(codes, self.space):
                summed = np.einsum("sl,sml->ml", self.functions, spectra)
                out[rows] = summed @ self.space.eigenvectors.T
            return out
        for rows, nodes, space, bands in self.patches(codes):
            out[rows, nodes] = space.filters(self.functions).synthesize(bands).T
        return out

    def pick(self, indices: np.ndarray) -> np.ndarray:
        """Return some atoms, of shape (len(indices), n_nodes)."""
        parts = np.ones(len(indices)), indices, np.arange(len(indices) + 1)
        return self.combine(sparse.csr_array(parts, (len(indices), len(self))))

    def weighted_lengths(self, weights: np.ndarray) -> np.ndarray | None:
        """Return the atoms' lengths under each row of node weights, if affordable."""
        if isinstance(self.space, Eigenbasis):
            return np.sqrt(weights @ (self.matrix**2).T)
        if not self.space.can_list_atoms(self.functions.shape[1] - 1):
            return None
        squares = self.space.weighted_squares(self.functions, weights)
        lengths = np.sqrt(squares, order="C")
        lengths *= self.scales
        return lengths.reshape(len(weights), -1)

    def spectra(
        self, codes: sparse.csr_array, space: Eigenbasis
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield blocks of rows, and the Fourier transforms of what the bands take.

        Those have the shape (n_bands, n_rows, n_nodes).
        """
        n_bands, n_nodes = self.scales.shape
        for rows in self.blocks(codes.shape[0]):
            lines, bands, centres, values = self._entries(codes, rows)
            height = rows.stop - rows.start
            entries = values, (bands * height + lines, centres)
            stack = sparse.coo_array(entries, (n_bands * height, n_nodes))
            yield rows, (stack @ space.eigenvectors).reshape(n_bands, height, n_nodes)

    def patches(
        self, codes: sparse.csr_array, depth: int = 0, terms: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray | slice, Space, np.ndarray]]:
        """Split codes into blocks of rows, each with the nodes that its atoms reach.

        Yield the rows, those nodes, their space, and what the bands' filters take, of
        shape (n_bands, n_reached, n_rows). ``terms`` are the functions that will be
        applied, if not the atoms' own.
        """
        order = (self.functions if terms is None else terms).shape[-1] - 1
        for rows in self.blocks(codes.shape[0], depth):
            lines, bands, centres, values = self._entries(codes, rows)
            nodes, space, places = self.space.around(centres, order)
            given = np.zeros((len(self.scales), space.n_nodes, rows.stop - rows.start))
            np.add.at(given, (bands, places, lines), values)
            yield rows, nodes, space, given

    def blocks(self, n_signals: int, depth: int = 0, room: int = 1) -> Iterator[slice]:
        """Split signals so that their bands, and ``depth`` more each, take little."""
        size = room * _BLOCK_BYTES // (8 * (len(self) + depth * self.space.n_nodes))
        size = max(size - size % 8, 8)  # the Chebyshev engine takes 8 at once
        for start in range(0, n_signals, size):
            yield slice(start, min(start + size, n_signals))

    def _entries(self, codes: sparse.csr_array, rows: slice) -> tuple[np.ndarray, ...]:
        """Return the row, band, centre and unscaled value of each coefficient."""
        indptr = codes.indptr[rows.start : rows.stop + 1]
        atoms, values = (a[indptr[0] : indptr[-1]] for a in (codes.indices, codes.data))
        lines = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
        bands, centres = np.divmod(atoms, self.space.n_nodes)
        return lines, bands, centres, values * self.scales[bands, centres]


def unit_atoms(space: Space, functions: np.ndarray) -> Atoms:
    """Return the atoms of some kernels."""
    lengths = np.sqrt(space.squared_lengths(functions).clip(0))
    # What is left below this is round-off, which scaling would turn into an atom.
    is_real = lengths > 1e-6 * np.abs(space.gains(functions)).max(axis=1)[:, None]
    return Atoms(space, functions, is_real / np.where(is_real, lengths, 1))


def zero_filled(signals: np.ndarray) -> np.ndarray:
    """Return a copy with 0 for NaN."""
    return np.where(np.isnan(signals), 0, signals)
