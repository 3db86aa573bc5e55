"""The sample parser for signals that may have several values at each node."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skgraph._compiled.bounds import checked_copy
from skgraph._io.storage import stored_part
from skgraph._validation.samples import Samples
from skgraph._validation.signals import SignalParser


@dataclass(frozen=True)
class Signals(Samples):
    """Samples that are signals."""

    values: Any = None
    """Floats of shape (n_signals, n_nodes, n_channels); perhaps a view of ``X``."""
    noun = "signal"

    def has_same_features(self, other: Self) -> bool:
        return self.values is other.values

    def check_length(self, values: np.ndarray, name: str) -> None:
        if len(values) != len(self.rows):
            raise ValueError(
                f"{name} has {len(values)} labels for {len(self.rows)} signals. Give "
                "one for each signal, not for each node."
            )


@stored_part
@dataclass(eq=False)
class ChannelParser(SignalParser):
    """Reads an ``X`` that may have a third axis, for channels."""

    n_channels: int = 1

    def fit(self, owner: Any, X: Any) -> Signals:
        signals = self._signals(owner, X, "X", reset=True)
        owner.n_channels_ = self.n_channels
        return signals

    def resume(self, owner: Any, X: Any, fitted: Self, same_nodes: bool) -> Signals:
        old, new = fitted.graph, self.graph
        is_same = fitted.links_columns
        if not self.links_columns:
            is_same = new._fingerprint == old._fingerprint and new.nodes.equals(
                old.nodes
            )
        if not is_same:
            raise ValueError(
                "warm_start continues a network for another graph. Pass "
                "warm_start=False to start anew."
            )
        vars(self).update(vars(fitted))
        return self.read(owner, X)

    def read(self, owner: Any, X: Any, name: str = "X") -> Signals:
        return self._signals(owner, X, name, reset=False)

    def locate(self, owner: Any, X: Any, n_rows: int) -> Signals:
        return Signals(self.graph, np.arange(n_rows), "both")

    def _signals(self, owner: Any, X: Any, name: str, *, reset: bool) -> Signals:
        if sparse.issparse(X):
            X = checked_copy(X, name)
        elif not hasattr(X, "columns"):
            X = np.asanyarray(X)
        if np.ma.is_masked(X):
            raise ValueError(
                f"{name} has masked values. Fill them, as by GraphImputer."
            )
        n_channels, n_axes = 1, len(X.shape)
        if not reset and self.n_channels > 1:
            self._refuse_lone_signal(X.shape, name)
        if len(X.shape) > 2:
            n_channels = self._count_channels(X.shape, reset, name)
            X = X.transpose(0, 2, 1).reshape(-1, X.shape[1])
        if getattr(X, "dtype", np.dtype(float)).itemsize < 4:  # as pixels are
            X = X.astype(np.float32) if X.dtype.kind in "biuf" else X
        values = self.values(owner, X, reset=reset, name=name, n_axes=n_axes)
        if reset:
            self.n_channels = n_channels
        if n_channels != self.n_channels:
            raise ValueError(
                f"{name} has {n_channels} channel(s), but the model was fitted on "
                f"{self.n_channels}. Pass the shape (n_signals, {values.shape[1]}, "
                f"{self.n_channels})."
            )
        values = values.reshape(-1, n_channels, values.shape[1]).transpose(0, 2, 1)
        return Signals(self.graph, np.arange(len(values)), "both", values)

    def _refuse_lone_signal(self, shape: tuple[int, ...], name: str) -> None:
        if shape == (self.graph.n_nodes, self.n_channels):
            raise ValueError(
                f"{name} has the shape of one signal, {shape}, but it needs a first "
                f"axis for signals. Pass np.asarray({name})[None]."
            )

    def _count_channels(self, shape: tuple[int, ...], reset: bool, name: str) -> int:
        n_nodes = shape[1] if reset and self.links_columns else self.graph.n_nodes
        if len(shape) != 3 or shape[1] != n_nodes or not shape[2]:
            raise ValueError(
                f"{name} has shape {shape}, but signals with channels have the shape "
                f"(n_signals, {n_nodes} nodes, n_channels). For images use {name}."
                f"reshape(len({name}), n_pixels, -1); if the channels come first, "
                f"{name}.transpose(0, 2, 1)."
            )
        return shape[2]
