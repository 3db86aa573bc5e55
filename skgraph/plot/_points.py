"""Points coloured by number or by class, with a shape for each node type."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize

from skgraph.graph import Graph
from skgraph.plot._canvas import LEGEND_ENTRIES, MARKERS, Key, dot, palette

# Hollow, since every shade of grey is some colour map's value.
_MISSING = {"facecolors": "white", "edgecolors": "0.6", "linewidths": 0.6}
_OTHER_TYPE = {"color": "0.45"}
_MANY = 20_000  # of more points, each cell of a grid shows one
_N_CELLS = 200  # along the longer side
_FEW = 200  # outliers, or points of a rare class, which are shown in any case


@dataclass(frozen=True, eq=False)
class Points:
    """The places of all points. Values are given for a run of them."""

    places: np.ndarray
    stops: dict[str, int] = field(default_factory=dict)
    """Where the points of each type end, if there are several types."""
    valued: slice = field(default_factory=lambda: slice(None))

    @classmethod
    def of(cls, graph: Graph, places: np.ndarray, node_type: str | None) -> Self:
        if len(graph.node_types) == 1:
            return cls(places)
        stops = {name: nodes.stop for name, nodes in graph._node_sets.items()}
        if node_type is None:
            return cls(places, stops)
        own = graph._node_set(node_type)
        return cls(places, stops, slice(own.start, own.stop))

    def by_value(self, ax: Axes, values: Any, colorbar: bool, style: Any) -> None:
        """Colour points by number: around zero if both signs matter, and NaN hollow."""
        try:
            values = pd.Series(values).to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The values must be numbers ({error}). Draw classes with plot.labels."
            ) from error
        known = np.isfinite(values)
        rows, values = self._background(ax, known, style), values[known]
        # The few nodes that stand out, as in a wavelet, must not be covered up.
        order = np.argsort(np.abs(values - (np.median(values) if len(values) else 0)))
        stands_out = np.arange(len(rows)) >= len(rows) - _FEW
        style = color_scale(values, style)
        dots = self._draw(ax, rows[order], style, values[order], stands_out)
        if colorbar and dots:
            ax.figure.colorbar(dots, ax=ax, shrink=0.7)

    def by_class(self, ax: Axes, classes: Any, style: Any) -> Key:
        """Colour points by class, and leave those without one hollow."""
        codes, names = pd.factorize(pd.Series(classes), sort=True)
        style = dict(style)
        colors = palette(len(names), style.pop("cmap", None))
        rows, codes = self._background(ax, codes >= 0, style), codes[codes >= 0]
        has_key = len(names) <= LEGEND_ENTRIES
        is_rare = has_key & (np.bincount(codes) <= _FEW)[codes]
        self._draw(ax, rows, style, colors[codes], is_rare)
        # A missing label turns the integers beside it into floats.
        shown = (int(n) if isinstance(n, float) and n % 1 == 0 else n for n in names)
        return list(zip(map(dot, colors), shown, strict=True)) if has_key else []

    def by_type(self, ax: Axes, style: Any) -> Key:
        """Give each type a colour, besides its shape."""
        rows = np.arange(len(self.places))
        if not self.stops:
            self._draw(ax, rows, style)
            return []
        style = dict(style)
        colors = palette(len(self.stops), style.pop("cmap", None))
        self._draw(ax, rows, style, colors[self._types])
        return self.key(*colors)

    def key(self, *colors: Any) -> Key:
        """Return the legend's entries for the types."""
        entries = zip(self.stops, cycle(colors), cycle(MARKERS))
        return [(dot(c, marker), name) for name, c, marker in entries][:LEGEND_ENTRIES]

    def _background(self, ax: Axes, known: np.ndarray, style: Any) -> np.ndarray:
        """Draw the points without a value, and return the others."""
        every = np.arange(len(self.places))
        size = {"s": style["s"]} if np.isscalar(style.get("s")) else {}
        missing = {"color": "0.85"} if len(every) > _MANY else _MISSING
        self._draw(ax, np.delete(every, self.valued), _OTHER_TYPE | size)
        self._draw(ax, every[self.valued][~known], missing | size)
        return every[self.valued][known]

    def _draw(
        self,
        ax: Axes,
        rows: np.ndarray,
        style: Any,
        colors: Any = None,
        is_needed: Any = False,
    ) -> Any:
        area = ax.bbox.width * ax.bbox.height * (72 / ax.figure.dpi) ** 2
        sizes = np.full(len(rows), np.clip(0.25 * area / len(self.places), 2, 90))
        shown, dots = np.ones(len(rows), bool), None
        is_many = len(self.places) > _MANY
        if is_many:
            counts = self._thinned(rows)
            shown = (counts > 0) | is_needed
            fullness = np.log1p(counts.clip(1)) / np.log1p(counts.max(initial=1))
            sizes = (0.4 + 2 * fullness) * area / _N_CELLS**2
        style = {"linewidths": 0, "rasterized": is_many, "zorder": 2} | style
        if np.ndim(style.get("s")):
            sizes = np.asarray(style.pop("s"))[rows - (self.valued.start or 0)]
        for kind in pd.unique(self._types[rows]):
            own = shown & (self._types[rows] == kind)
            each = {"s": sizes[own], "marker": MARKERS[kind % len(MARKERS)]}
            each |= {} if colors is None else {"c": colors[own]}
            dots = ax.scatter(*self.places[rows[own], :2].T, **each | style)
        return dots

    def _thinned(self, rows: np.ndarray) -> np.ndarray:
        """Return each cell's number of points at a random one of them, and else 0."""
        cells, order = (
            self._cells[rows],
            np.random.default_rng(0).permutation(len(rows)),
        )
        chosen, counts = np.full((_N_CELLS + 1) ** 2, -1), np.zeros(len(rows), np.intp)
        chosen[cells[order]] = order
        counts[chosen[chosen >= 0]] = np.bincount(cells, None, len(chosen))[chosen >= 0]
        return counts

    @cached_property
    def _cells(self) -> np.ndarray:
        places = np.nan_to_num(self.places - np.nanmin(self.places, axis=0))
        steps = (_N_CELLS * places / (places.max(axis=0) + 1e-300)).astype(np.intp)
        return steps[:, 0] * (_N_CELLS + 1) + steps[:, 1]

    @cached_property
    def _types(self) -> np.ndarray:
        stops = list(self.stops.values())
        return np.searchsorted(stops, np.arange(len(self.places)), "right")


def color_scale(values: np.ndarray, style: dict[str, Any]) -> dict[str, Any]:
    """Add one scale for all of these finite values, around 0 if both signs matter."""
    low, high = values.min(initial=0), values.max(initial=0)
    is_signed = min(-low, high) > 0.02 * max(-low, high)
    style = ({"cmap": "coolwarm"} if is_signed else {}) | style
    if "norm" not in style:
        limits = style.pop("vmin", None), style.pop("vmax", None)
        is_free = is_signed and limits == (None, None)
        style["norm"] = CenteredNorm() if is_free else Normalize(*limits)
        style["norm"].autoscale_None(values)
    return style
