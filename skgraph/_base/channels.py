"""Signals that may have several values at each node."""

from typing import Any

import numpy as np
from scipy import sparse

from skgraph._base.outliers import usual_range
from skgraph._base.signals import SignalEstimator, allocate
from skgraph._compiled.bounds import checked_copy
from skgraph.graph import NeighborsGraph, as_graph

_BLOCK = 2**18  # values that are worked on in float64 at a time
_LARGEST = 1e15  # squares of gradients have to stay within float32


class ChannelReader(SignalEstimator):
    """An estimator whose ``X`` may have a third axis, for channels."""

    n_channels_: int

    def _read_channels(self, X: Any, *, reset: bool, name: str = "X") -> np.ndarray:
        """Return floats of shape (n_signals, n_nodes, n_channels); perhaps a view."""
        if sparse.issparse(X):
            X = checked_copy(X, name)
        elif not hasattr(X, "columns"):
            X = np.asanyarray(X)
        if np.ma.is_masked(X):
            raise ValueError(
                f"{name} has masked values. Fill them, as by GraphImputer."
            )
        n_channels, n_axes = 1, len(X.shape)
        if not reset and self.n_channels_ > 1:
            self._refuse_lone_signal(X.shape, name)
        if len(X.shape) > 2:
            n_channels = self._count_channels(X.shape, reset, name)
            X = X.transpose(0, 2, 1).reshape(-1, X.shape[1])
        if getattr(X, "dtype", np.dtype(float)).itemsize < 4:  # as pixels are
            X = X.astype(np.float32) if X.dtype.kind in "biuf" else X
        values = self._read_signals(X, reset=reset, name=name, n_axes=n_axes)
        if reset:
            self.n_channels_ = n_channels
        if n_channels != self.n_channels_:
            raise ValueError(
                f"{name} has {n_channels} channel(s), but the model was fitted on "
                f"{self.n_channels_}. Pass the shape (n_signals, {values.shape[1]}, "
                f"{self.n_channels_})."
            )
        return values.reshape(-1, n_channels, values.shape[1]).transpose(0, 2, 1)

    def _refuse_lone_signal(self, shape: tuple[int, ...], name: str) -> None:
        if shape == (self.graph_.n_nodes, self.n_channels_):
            raise ValueError(
                f"{name} has the shape of one signal, {shape}, but it needs a first "
                f"axis for signals. Pass np.asarray({name})[None]."
            )

    def _count_channels(self, shape: tuple[int, ...], reset: bool, name: str) -> int:
        graph = self.graph if reset else self.graph_
        n_nodes = shape[1]
        if not isinstance(graph, NeighborsGraph):
            n_nodes = as_graph(graph).n_nodes
        if len(shape) != 3 or shape[1] != n_nodes or not shape[2]:
            raise ValueError(
                f"{name} has shape {shape}, but signals with channels have the shape "
                f"(n_signals, {n_nodes} nodes, n_channels). For images use {name}."
                f"reshape(len({name}), n_pixels, -1); if the channels come first, "
                f"{name}.transpose(0, 2, 1)."
            )
        return shape[2]

    def _learn_scale(self, signals: np.ndarray, rows: np.ndarray | None) -> None:
        """Measure each channel on some rows; with None, leave signals as they are."""
        self._means = np.zeros(self.n_channels_)
        self._scales = np.ones(self.n_channels_)
        self._bounds = None
        if rows is None:
            return
        channels = range(self.n_channels_)
        bounds = np.transpose(
            [usual_range(signals[rows, :, c], self.graph_) for c in channels]
        )
        self._bounds = bounds if np.isfinite(bounds).any() else None
        parts = [rows[part] for part in _blocks(len(rows), signals[0].size)]
        count = len(rows) * signals.shape[1]
        for part in parts:
            self._means += (
                self._clipped(signals[part]).sum(axis=(0, 1), dtype=np.float64) / count
            )
        squares = (np.square(self._clipped(signals[p]) - self._means) for p in parts)
        spread = np.sqrt(sum(square.sum(axis=(0, 1)) for square in squares) / count)
        # What is left of a constant channel is rounding.
        self._scales = np.where(spread > 1e-12 * abs(self._means), spread, 1.0)

    def _clipped(self, signals: np.ndarray) -> np.ndarray:
        """Outliers stay the most extreme values, since the class may rest on them."""
        return signals if self._bounds is None else signals.clip(*self._bounds)

    def _scaled(self, signals: np.ndarray) -> np.ndarray:
        """Return a float32 copy, centred first so that no offset costs precision."""
        out = allocate(signals.shape, np.dtype(np.float32))
        for part in _blocks(len(signals), signals[0].size):
            values = (self._clipped(signals[part]) - self._means) / self._scales
            if max(values.max(), -values.min()) > _LARGEST:
                raise ValueError(
                    "Some values of the signals are too large to compute with. Fit "
                    "with scale_signals=True, and keep to the units used at fit."
                )
            out[part] = values
        return out


def _blocks(n_rows: int, width: int) -> list[slice]:
    size = max(_BLOCK // width, 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]
