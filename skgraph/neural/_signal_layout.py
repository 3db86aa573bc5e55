"""The parameters that shape a network for signals, and what they come to on a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

from skgraph._memory import require_memory
from skgraph.graph import Graph
from skgraph.nn._ops.coarsening import Arrays, pyramid, with_spectrum
from skgraph.nn.conv.signal import is_cheaper_in_basis

_MAX_FREE = 5000  # nodes; the time to find all eigenvectors grows with their cube


@dataclass(frozen=True)
class Layout:
    """Convolutions, pooling and dense layers, as `ChebNetSignalClassifier` has them."""

    conv: str
    order: Any
    n_filters: Any
    pool_size: Any
    hidden_units: Any

    @property
    def pool_sizes(self) -> Sequence[int | None]:
        """The most nodes in a cluster after each convolution; None for ``"auto"``."""
        if not (n_convs := len(self._counts("n_filters"))):
            raise ValueError("n_filters is empty. Give a number for each convolution.")
        if self.pool_size == "auto":
            return [None] * n_convs
        sizes = self._counts("pool_size", n_convs)
        if any(size & (size - 1) for size in sizes):
            raise ValueError(
                "Pooling merges nodes in pairs, so pool_size is 1, 2, 4, 8 and so on; "
                f"got {self.pool_size!r}."
            )
        return sizes

    def coarsen(self, graph: Graph, seed: int) -> list[Arrays]:
        """Return the graph of each convolution, with its clusters."""
        if self.conv == "spectral" and graph.n_nodes > _MAX_FREE:
            raise ValueError(
                f"conv='spectral' needs all eigenvectors, so it takes up to "
                f"{_MAX_FREE:,} nodes; got {graph.n_nodes:,}. Use conv='chebyshev'."
            )
        return pyramid(graph, self.pool_sizes, seed)

    def architecture(
        self, levels: list[Arrays], n_channels: int, n_classes: int, batch_size: int
    ) -> tuple[dict[str, Any], list[Arrays]]:
        """Return the network's shape, and the levels with any eigenvectors it needs."""
        channels, is_free = (
            [n_channels, *self._counts("n_filters")],
            self.conv == "spectral",
        )
        sizes = [len(level["clusters"]) for level in levels]
        terms = (
            sizes if is_free else [k + 1 for k in self._counts("order", len(levels), 0)]
        )
        n_pooled = (int(levels[-1]["clusters"].max()) + 1) * channels[-1]
        widths = [n_pooled, *self._counts("hidden_units"), n_classes]

        shapes = list(zip(channels[:-1], channels[1:], terms, strict=True))
        _require_room(sizes, shapes, widths, is_free, batch_size)
        levels = [
            with_spectrum(level)
            if "basis" not in level and (is_free or is_cheaper_in_basis(level, *shape))
            else level
            for level, shape in zip(levels, shapes, strict=True)
        ]
        shape = {"channels": channels, "n_terms": terms, "is_free": is_free}
        return shape | {"widths": widths}, levels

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
