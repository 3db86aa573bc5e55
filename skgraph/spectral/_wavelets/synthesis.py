"""The way back from bands to signals: the inverse transform, and denoising."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from skgraph._base.estimator import check_fitted
from skgraph._compiled.threads import limit_threads
from skgraph._typing import ArrayLike, MatrixLike
from skgraph._validation.signals import FLOATS, dense
from skgraph.kernels import Bank
from skgraph.spectral._filters.base import Filtering
from skgraph.spectral._wavelets.noise import noise_floor
from skgraph.spectral._wavelets.risk import least_risk
from skgraph.spectral._wavelets.thresholding import (
    Denoiser,
    check_noise,
    check_rule,
    evened,
)

# An estimate of the noise errs upwards, where it does harm.
_TRUST = 0.87


class Synthesis(Filtering):
    """A bank of filters from whose bands the signals can be rebuilt."""

    shrinkage: str
    scale_weights: bool
    kernel_: Any

    def inverse_transform(self, X: MatrixLike) -> np.ndarray:
        """Return the signals whose coefficients are nearest to ``X``.

        This undoes `transform` to round-off, for any bank that covers the spectrum and
        at any order. Under ``samples="nodes"`` it takes a row for every node, in the
        order seen at fit.
        """
        check_fitted(self)
        table = check_array(X, dtype=FLOATS, input_name="X", estimator=self)
        n_nodes = self.graph_.n_nodes
        rows = self._rows_of_all_nodes(X) if self._on_nodes else self._parser.columns
        n_features = self._n_bands * (len(self._names) if self._on_nodes else n_nodes)
        if table.shape[1] != n_features:
            raise ValueError(
                f"X has {table.shape[1]} columns, but transform gives {n_features}. "
                "Pass all bands side by side, with zeros for those to leave out."
            )
        bands = self._as_bands(table, self._n_bands)
        with limit_threads(self.n_jobs):
            bands = bands if rows is None else bands[:, np.argsort(rows)]
            return self._as_rows(self._filters(self.graph_).invert(bands), rows)

    def estimate_noise(self, X: MatrixLike) -> np.ndarray:
        """Return the standard deviation of the white noise in each signal."""
        with limit_threads(self.n_jobs):
            denoisers, signals, _ = self._read_noisy(X)
            return self._noise_levels(denoisers, signals)

    def denoise(
        self,
        X: MatrixLike,
        *,
        noise: ArrayLike | None = None,
        mode: str = "garrote",
        threshold: float | None = None,
    ) -> np.ndarray:
        """Drop the wavelet coefficients that noise alone could explain.

        The mean of each signal and the low-pass band stay as they are. Pass many
        signals at once: together they tell noise from roughness far better.

        Parameters
        ----------
        X : array-like
            As for `transform`.
        noise : float or array-like of shape (n_signals,), optional
            The noise's standard deviation; by default from `estimate_noise`.
        mode : {"garrote", "hard", "soft"}, default="garrote"
            A coefficient c beyond its limit t shrinks by ``t² / c``, not at all, or t.
        threshold : float, optional
            The limit, in standard deviations of the noise in a coefficient. By
            default it is chosen; under ``shrinkage="fixed"`` the three modes have
            2, 3 and 1.5.

        Returns
        -------
        ndarray with a row for each row of ``X``
        """
        usual = check_rule(mode, threshold)
        with limit_threads(self.n_jobs):
            denoisers, signals, rows = self._read_noisy(X)
            if noise is None:
                levels = self._noise_levels(denoisers, signals)
            else:
                levels = check_noise(noise, signals.shape[1])
            if threshold is None and self.shrinkage == "sure":
                levels = _TRUST * levels if noise is None else levels
                denoised = least_risk(denoisers, signals, levels, usual, mode)
            else:
                denoised = denoisers[0].denoise(signals, usual * levels, mode)
        return self._as_rows(denoised, rows)

    def _read_noisy(self, X: Any) -> tuple[list[Denoiser], np.ndarray, Any]:
        """Return ways to denoise, a column for each signal, and the nodes to report."""
        check_fitted(self)
        self._validate_params()  # those of denoise may be set after fit
        self._require_whole_signals()
        rows: np.ndarray | None
        if self._on_nodes:
            nodes = self._read_features(X, reset=False)
            graph, rows = nodes.graph, nodes.rows
            signals = dense(self._signals.measured(nodes))
        else:
            graph, rows = self.graph_, self._parser.columns
            signals = self._read_signals(X, reset=False).T
        graphs = [graph]
        if self.scale_weights and isinstance(self.kernel_, Bank):
            graphs = evened(graph)
        shape = self._n_bands, graph.n_nodes
        return [Denoiser(self._filters(g), *shape) for g in graphs], signals, rows

    def _noise_levels(self, denoisers: list[Denoiser], signals: np.ndarray) -> Any:
        if self.shrinkage == "fixed":
            return denoisers[0].noise(signals)
        return noise_floor(denoisers[0], signals)

    def _as_rows(self, signals: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
        signals = signals if rows is None else signals[rows]
        return signals if self._on_nodes else self._parser.for_next_step(signals.T)

    def _rows_of_all_nodes(self, X: Any) -> np.ndarray:
        self._require_whole_signals()
        rows, n_nodes = self._rows, self.graph_.n_nodes
        if isinstance(X, pd.DataFrame) and self.form_ == "frame":
            rows = self.graph_.positions(X.index)
        if rows is None or len(X) != n_nodes or len(np.unique(rows)) != n_nodes:
            raise ValueError(
                f"The inverse needs the coefficients of all {n_nodes} nodes, once "
                "each. Fit and transform them all, as in fit_transform(graph.ids())."
            )
        return rows

    def _require_whole_signals(self) -> None:
        if self._attaches_rows():
            raise ValueError(
                "Rows that attach to a NeighborsGraph have no inverse transform. Build "
                "the graph first: graph=NeighborsGraph().build(X)."
            )
        if self._on_nodes and len(self.graph_.node_types) > 1:
            raise ValueError(
                "With several node types each feature is missing on the other types, "
                "so it cannot be inverted or denoised. Give every node a value: "
                "graph=Graph(graph.adjacency, features=values)."
            )
