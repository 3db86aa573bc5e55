"""The parameters that shape a network for signals, and what they come to on a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._memory import require_memory
from skgraph._training.net import ClassifierNet
from skgraph._validation.constraints import COUNT
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.neural._base import AUTO, NetHolder
from skgraph.nn._ops.coarsening import Arrays, Level, pyramid, with_spectrum
from skgraph.nn.conv.signal import is_cheaper_in_basis
from skgraph.nn.models.signal import SignalBatch, SignalNetwork

_MAX_FREE = 5000  # nodes; the time to find all eigenvectors grows with their cube
_COUNTS = [COUNT, list, tuple]


@dataclass(kw_only=True, repr=False, eq=False)
class SignalStack(NetHolder):
    """Convolutions, pooling and dense layers; see `ChebNetSignalClassifier`."""

    conv: str = "chebyshev"
    order: int | Sequence[int] = 8
    n_filters: int | Sequence[int] = (32, 64)
    pool_size: int | Sequence[int] | str = "auto"
    hidden_units: int | Sequence[int] = 512

    _net_class = ClassifierNet
    _network_class = SignalNetwork
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NetHolder._parameter_constraints,
        "conv": [StrOptions({"chebyshev", "spectral"})],
        "order": [Interval(Integral, 0, None, closed="left"), list, tuple],
        "n_filters": _COUNTS,
        "pool_size": [*_COUNTS, AUTO],
        "hidden_units": _COUNTS,
    }

    @property
    def clusters_(self) -> list[np.ndarray]:
        """For each convolution, the cluster into which each of its nodes is pooled."""
        return [level["clusters"] for level in self._levels]

    def _lay_out(
        self, graph: Graph, n_channels: int, n_classes: int, batch_size: int
    ) -> dict[str, Any]:
        """Coarsen the graph, and return the arguments that shape the network."""
        channels = [n_channels, *self._counts("n_filters")]
        n_convs, is_free = len(channels) - 1, self.conv == "spectral"
        if not n_convs:
            raise ValueError("n_filters is empty. Give a number for each convolution.")
        if is_free and graph.n_nodes > _MAX_FREE:
            raise ValueError(
                f"conv='spectral' needs all eigenvectors, so it takes up to "
                f"{_MAX_FREE:,} nodes; got {graph.n_nodes:,}. Use conv='chebyshev'."
            )
        levels = self._coarsen(graph, n_convs)
        sizes = [len(level["clusters"]) for level in levels]
        terms = sizes if is_free else [k + 1 for k in self._counts("order", n_convs, 0)]
        n_pooled = (int(levels[-1]["clusters"].max()) + 1) * channels[-1]
        widths = [n_pooled, *self._counts("hidden_units"), n_classes]

        shapes = list(zip(channels[:-1], channels[1:], terms, strict=True))
        _require_room(sizes, shapes, widths, is_free, batch_size)
        self._levels: list[Arrays] = [
            with_spectrum(level)
            if "basis" not in level and (is_free or is_cheaper_in_basis(level, *shape))
            else level
            for level, shape in zip(levels, shapes, strict=True)
        ]
        return {
            "channels": channels,
            "n_terms": terms,
            "is_free": is_free,
            "widths": widths,
        }

    def _coarsen(self, graph: Graph, n_convs: int) -> list[Arrays]:
        sizes: Sequence[int | None] = [None] * n_convs
        if self.pool_size != "auto":
            sizes = self._counts("pool_size", n_convs)
        if any(size and size & (size - 1) for size in sizes):
            raise ValueError(
                "Pooling merges nodes in pairs, so pool_size is 1, 2, 4, 8 and so on; "
                f"got {self.pool_size!r}."
            )
        if not self._is_resuming():
            self._pool_sizes = sizes
            return pyramid(graph, sizes, self._seed)
        if sizes != self._pool_sizes:
            raise ValueError(
                "warm_start continues a network with its clusters, but pool_size or "
                "the number of convolutions has changed. Pass warm_start=False."
            )
        return self._levels

    def _counts(
        self, name: str, length: int | None = None, least: int = 1
    ) -> list[int]:
        """Read a parameter that is one number, or one for each layer."""
        given = getattr(self, name)
        counts = [given] * (length or 1) if isinstance(given, Integral) else given
        if not all(isinstance(n, Integral) and int(n) >= least for n in counts):
            raise ValueError(
                f"{name} must hold integers of at least {least}; got {given!r}."
            )
        if length and len(counts) != length:
            raise ValueError(
                f"n_filters={self.n_filters!r} makes {length} convolution(s), but "
                f"{name} is {given!r}. Give one number, or one for each."
            )
        return [int(count) for count in counts]

    def _batch(self, signals: np.ndarray) -> SignalBatch:
        kept, device = kept_for(self.net_), self.net_.module_.layers[0].bias.device
        if (levels := kept.get(device)) is None:
            levels = kept[device] = [Level(level, device) for level in self._levels]
        return SignalBatch(signals, levels)


def _require_room(
    sizes: list[int],
    shapes: list[tuple[int, int, int]],
    widths: list[int],
    is_free: bool,
    batch_size: int,
) -> None:
    n_weights = sum(a * b for a, b in pairwise(widths))
    per_signal = sum(widths)
    for n_nodes, (n_inputs, n_outputs, n_terms) in zip(sizes, shapes, strict=True):
        n_weights += n_terms * n_inputs * n_outputs
        per_signal += n_nodes * ((1 if is_free else n_terms) * n_inputs + n_outputs)
    # A weight comes with its gradient, Adam's two moments and a copy of the best.
    require_memory(
        20 * n_weights + 8 * batch_size * per_signal,
        f"Training {n_weights:,} weights on {batch_size:,} signals at a time",
        f"Pooling leaves {widths[0] // shapes[-1][1]:,} of {sizes[0]:,} nodes. Lower "
        "hidden_units, n_filters, batch_size or order, or raise pool_size, though "
        "that hardly merges the leaves of a hub, and no isolated nodes.",
    )
