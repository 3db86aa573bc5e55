"""The way back from bands to signals: the inverse transform, and denoising."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skgraph._base.signals import FLOATS
from skgraph._compiled.threads import limit_threads
from skgraph.spectral import _thresholding
from skgraph.spectral._design import Filters
from skgraph.spectral._filtering import Filtering


class Synthesis(Filtering):
    """A bank of filters from whose bands the signals can be rebuilt."""

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the signals whose coefficients are nearest to ``X``.

        This undoes `transform` to round-off, for any bank that covers the spectrum and
        at any order. Under ``samples="nodes"`` it takes a row for every node, in the
        order seen at fit.
        """
        check_is_fitted(self)
        table = check_array(X, dtype=FLOATS, input_name="X", estimator=self)
        n_nodes = self.graph_.n_nodes
        rows = self._rows_of_all_nodes(X) if self._on_nodes else self._columns
        width = self._n_bands * (len(self._names) if self._on_nodes else n_nodes)
        if table.shape[1] != width:
            raise ValueError(
                f"X has {table.shape[1]} columns, but transform gives {width}. Pass "
                "all bands side by side, with zeros for those to leave out."
            )
        bands = self._as_bands(table, self._n_bands)
        with limit_threads(self.n_jobs):
            bands = bands if rows is None else bands[:, np.argsort(rows)]
            return self._as_rows(self._filters(self.graph_).invert(bands), rows)

    def estimate_noise(self, X: Any) -> np.ndarray:
        """Return the standard deviation of the white noise in each signal."""
        with limit_threads(self.n_jobs):
            _, _, _, bands, gains = self._decompose(X)
        return _thresholding.estimate_noise(bands, gains)

    def denoise(
        self,
        X: Any,
        *,
        noise: Any = None,
        mode: str = "garrote",
        threshold: float | None = None,
    ) -> np.ndarray:
        """Drop the wavelet coefficients that noise alone could explain.

        The mean of each signal and the low-pass band stay as they are.

        Parameters
        ----------
        X : array-like
            As for `transform`.
        noise : float or array-like of shape (n_signals,), optional
            The noise's standard deviation; by default from `estimate_noise`.
        mode : {"garrote", "hard", "soft"}, default="garrote"
            A coefficient c beyond its limit t shrinks by ``t² / c``, not at all, or t.
        threshold : float, optional
            The limit, in standard deviations of the noise in a coefficient. The
            defaults of the three modes are 2, 3 and 1.5.

        Returns
        -------
        ndarray with a row for each row of ``X``
        """
        threshold = _thresholding.check_rule(mode, threshold)
        with limit_threads(self.n_jobs):
            filters, means, rows, bands, gains = self._decompose(X)
            limits = threshold * _thresholding.noise_levels(noise, bands, gains)
            for band, gain in zip(bands[1:], gains[1:], strict=True):
                _thresholding.shrink(band, np.outer(gain, limits), mode)
            return self._as_rows(filters.invert(bands) + means, rows)

    def _decompose(self, X: Any) -> tuple[Filters, Any, Any, np.ndarray, np.ndarray]:
        """Return filters, means, rows, the bands of centred signals and noise gains."""
        check_is_fitted(self)
        self._refuse_attached_rows()
        filters, signals, rows = self._read(X, needs_all=True)
        means = signals.mean(axis=0, dtype=np.float64).astype(signals.dtype)
        _, bands = self._allocate(self._n_bands, len(signals), signals)
        filters.analyze(signals - means, bands)
        gains = _thresholding.noise_gains(filters, self._n_bands, len(signals))
        return filters, means, rows, bands, gains

    def _as_rows(self, signals: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
        signals = signals if rows is None else signals[rows]
        return signals if self._on_nodes else signals.T

    def _rows_of_all_nodes(self, X: Any) -> np.ndarray:
        self._refuse_attached_rows()
        rows, n_nodes = self._rows, self.graph_.n_nodes
        if isinstance(X, pd.DataFrame) and self.form_ == "frame":
            rows = self.graph_.positions(X.index)
        if rows is None or len(X) != n_nodes or len(np.unique(rows)) != n_nodes:
            raise ValueError(
                f"The inverse needs the coefficients of all {n_nodes} nodes, once "
                "each. Fit and transform them all, as in fit_transform(graph.ids())."
            )
        return rows

    def _refuse_attached_rows(self) -> None:
        if self._attaches_rows():
            raise ValueError(
                "Rows that attach to a NeighborsGraph have no inverse transform. Build "
                "the graph first: graph=NeighborsGraph().build(X)."
            )
