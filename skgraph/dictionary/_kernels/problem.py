"""The least-squares problem for the kernels, while the codes stand still."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from skgraph._memory import require_memory
from skgraph.dictionary._codes.atoms import Atoms, zero_filled
from skgraph.dictionary._codes.spaces import Eigenbasis


@dataclass(frozen=True)
class Problem:
    """The loss as a function of the kernels, in shares of the signals' energy.

    An L1 penalty is on atoms of unit length, so for fixed codes it grows with the
    length of each atom. A parabola that touches it from above stands in for it.
    """

    atoms: Atoms
    codes: sparse.csr_array
    signals: np.ndarray
    """NaN where a value is missing."""
    energy: float
    alpha: float
    """The weight of the L1 penalty, if the codes have one."""

    @cached_property
    def shares(self) -> np.ndarray:
        """What each unscaled atom's squared length costs: (n_bands, n_nodes)."""
        scales, codes = self.atoms.scales, self.codes
        use = np.bincount(codes.indices, np.abs(codes.data), scales.size)
        return self.alpha * use.reshape(scales.shape) * scales**2

    def quadratic(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return H and b of the loss ``w'Hw - 2b'w``, up to a constant.

        The kernel of band s is ``sum(w[s, q] * terms[s, q])``, and w is flattened.
        """
        space, size = self.atoms.space, terms.shape[1]
        if isinstance(space, Eigenbasis) and not np.isnan(self.signals.min()):
            products, targets = self.by_frequency(space)
            hessian = np.block(
                [
                    [
                        first * products[:, s, t] @ second.T
                        for t, second in enumerate(terms)
                    ]
                    for s, first in enumerate(terms)
                ]
            )
            linear = np.einsum("sql,ls->sq", terms, targets).ravel()
        else:
            hessian, linear = self._by_nodes(terms)
        for band in range(len(terms) if self.alpha else 0):
            own = slice(band * size, (band + 1) * size)
            hessian[own, own] += space.overlaps(terms[band], self.shares[band])
        return hessian / self.energy, linear / self.energy

    def by_frequency(self, space: Eigenbasis) -> tuple[np.ndarray, np.ndarray]:
        """Return H and b for the gains at each eigenvalue, as if NaN were 0."""
        n_bands, n_nodes = self.atoms.scales.shape
        products = np.zeros((n_nodes, n_bands, n_bands))
        targets = np.zeros((n_nodes, n_bands))
        for rows, spectra in self.atoms.spectra(self.codes, space):
            wanted = zero_filled(self.signals[rows]) @ space.eigenvectors
            products += np.einsum("sml,tml->stl", spectra, spectra).T
            targets += np.einsum("sml,ml->sl", spectra, wanted).T
        return products, targets

    def _by_nodes(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = terms.shape[0] * terms.shape[1]
        hessian, linear = np.zeros((size, size)), np.zeros(size)
        for rows, nodes, space, bands in self.atoms.patches(self.codes, size, terms):
            wanted = self.signals[rows, nodes].T
            require_memory(
                16 * size * wanted.size,
                f"Updating {size:,} coefficients on {len(wanted):,} nodes",
                "Lower order or n_kernels.",
            )
            design = np.empty((*terms.shape[:2], *wanted.shape))
            for functions, given, out in zip(terms, bands, design, strict=True):
                space.filters(functions).analyze(given, out)
            is_seen = ~np.isnan(wanted.ravel())
            flat = design.reshape(size, -1)
            flat = flat if is_seen.all() else flat.compress(is_seen, axis=1)
            hessian += flat @ flat.T
            linear += flat @ wanted.ravel()[is_seen]
        return hessian, linear
