"""The lines between nodes: by relation or by a feature, and a sample if they crowd."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.lines import Line2D

from skgraph.graph import Graph
from skgraph.graph._convert.ids import examples
from skgraph.graph._types.relations import Relation
from skgraph.plot._canvas import AS_TEXT, LEGEND_ENTRIES, Key, palette, short
from skgraph.plot._points import color_scale

# More lines, or more widths of the picture in all, would only make a grey patch.
_MAX_EDGES, _MAX_LENGTH = 50_000, 1_500
_MAX_BEND = 0.3  # of the length of a parallel edge
_STYLES: Any = "-", "--", ":", "-."


def draw_edges(ax: Axes, graph: Graph, places: np.ndarray, column: Any) -> Key:
    """Draw a graph's edges, hide the axes, and return the entries for a legend."""
    relations = graph._relations
    values = None if column is None else _values(graph, column)
    ends = [_ends(graph, relation) for relation in relations]
    kinds = np.repeat(np.arange(len(ends)), [pairs.shape[1] for pairs in ends])
    sources, targets = np.hstack(ends)
    is_directed = np.array([relation.directed for relation in relations])[kinds]
    rows = np.flatnonzero((sources < targets) | (is_directed & (sources > targets)))
    shown = _sample(rows, sources, targets, places)
    if len(shown) < len(rows):
        note = f"{len(shown):,} of {len(rows):,} edges"
        ax.text(1, 0, note, size=7, color="0.4", ha="right", transform=ax.transAxes)
    edges = pd.DataFrame({"source": sources[shown], "target": targets[shown]})
    edges["kind"] = kinds[shown]
    if values is not None:
        edges["value"] = values.array[shown]
    elif not graph._is_typed and graph._parts["relations"] is None:
        edges[["source", "target"]] = np.sort(edges[["source", "target"]])
        edges = edges.drop_duplicates()  # an edge and its reverse make one line
    return draw_lines(ax, graph, places, edges, column)


def draw_lines(
    ax: Axes, graph: Graph, places: np.ndarray, edges: pd.DataFrame, column: Any = None
) -> Key:
    """Draw a table of source, target, kind (a relation's number) and perhaps value."""
    ax.set_aspect("equal")
    ax.set_axis_off()
    names, kinds = [name for _, name, _ in graph.edge_types], edges["kind"].to_numpy()
    width = float(np.clip(12 / max(len(edges), 1) ** 0.4, 0.15, 1.2))
    lines = LineCollection(_curves(edges, places), linewidths=width, zorder=1)
    lines.set_rasterized(len(edges) > 20_000)
    ax.add_collection(lines)
    if column is not None:
        key = _color_by(ax, lines, edges["value"], column)
        if len(names) > 1:
            lines.set_linestyle([_STYLES[kind % len(_STYLES)] for kind in kinds] or "-")
            styles = (Line2D([], [], color="0.4", ls=ls) for ls in cycle(_STYLES))
            key += list(zip(styles, names, strict=False))[:LEGEND_ENTRIES]
        return key
    colors = np.array([(0.7, 0.7, 0.7, 1)])
    if len(names) > 1:
        colors = palette(len(names), "Set2" if len(names) <= 8 else None)
    lines.set_color(colors[kinds])
    seen = np.unique(kinds)[: LEGEND_ENTRIES * graph._is_typed]
    return [(Line2D([], [], color=colors[kind]), names[kind]) for kind in seen]


def _color_by(ax: Axes, lines: LineCollection, values: pd.Series, name: Any) -> Key:
    """Colour the lines by number or by category; those without a value stay grey."""
    kind = values.dtype.kind
    if kind not in "iufM":
        codes, names = pd.factorize(values, sort=True)
        colors = palette(len(names), "Dark2" if len(names) <= 8 else None)
        lines.set_color(np.vstack([colors, (0.85, 0.85, 0.85, 1)])[codes])
        entries = zip(colors, names, strict=True)
        key = [(Line2D([], [], color=c), f"{name}: {short(n)}") for c, n in entries]
        return key if len(key) <= LEGEND_ENTRIES else []
    start = values.min()
    days = (values - start) / pd.Timedelta("1D") if kind == "M" else values
    numbers = days.to_numpy(np.float64, na_value=np.nan)
    known = numbers[np.isfinite(numbers)]
    # Amounts have heavy tails, which would leave all other edges one colour.
    is_skewed = (
        len(known) and 0 < 5 * np.median(known) < known.max() and known.min() > 0
    )
    scale = color_scale(known, {"norm": LogNorm()} if is_skewed else {})
    lines.set(array=numbers, **{"cmap": "plasma"} | scale)
    lines.set_cmap(lines.get_cmap().with_extremes(bad="0.85"))
    bar = ax.figure.colorbar(lines, ax=ax, shrink=0.7, location="left")
    label = f"{name}, in days from {short(start)}" if kind == "M" else str(name)
    bar.set_label(label, **AS_TEXT)
    return []


def _ends(graph: Graph, relation: Relation) -> np.ndarray:
    starts = (
        graph._node_sets[relation.source_type],
        graph._node_sets[relation.target_type],
    )
    return np.array(
        [relation.sources + starts[0].start, relation.targets + starts[1].start]
    )


def _values(graph: Graph, column: Any) -> pd.Series:
    """Return a column for all relations in turn, with NaN for those that lack it."""
    known: dict[Any, None] = {}
    parts, start = [], 0
    for relation in graph._relations:
        table = pd.DataFrame(relation.features)
        if relation.weights is not None and "weight" not in table:
            table = table.assign(weight=relation.weights)
        if relation.times is not None and graph._clock is not None:
            table = table.copy(deep=False)
            table[graph.time] = graph._clock.show(relation.times)
        known |= dict.fromkeys(table)
        if column in table:
            parts.append(table[column].set_axis(range(start, start + len(table))))
        start += len(relation.sources)
    if not parts:
        raise ValueError(
            f"The edges have no column {column!r}, only {examples(known, 8) or 'ends'}."
            f" Keep it with Graph.from_edges(edges, edge_features=[{column!r}])."
        )
    return pd.concat(parts).reindex(range(start))


def _sample(
    rows: np.ndarray, sources: np.ndarray, targets: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """Return as many of the rows as a picture has room for, in random order."""
    rng = np.random.default_rng(0)
    rows = rng.choice(rows, min(len(rows), _MAX_EDGES), replace=False)
    lengths = np.linalg.norm(places[sources[rows]] - places[targets[rows]], axis=1)
    side = (np.nanmax(places, axis=0) - np.nanmin(places, axis=0)).max()
    return rows[np.nancumsum(lengths) <= _MAX_LENGTH * side]


def _curves(edges: pd.DataFrame, places: np.ndarray) -> Any:
    """Return straight lines, or arcs that fan out if some edges are parallel."""
    low, high = np.sort(edges[["source", "target"]].to_numpy(np.intp)).T
    pairs = pd.Series(low).groupby([low, high])
    counts = pairs.transform("size").to_numpy()
    if (counts == 1).all():
        return np.stack([places[low], places[high]], axis=1)
    bends = (
        (pairs.cumcount().to_numpy() - (counts - 1) / 2) * _MAX_BEND / counts.clip(2)
    )
    t, along = np.linspace(0, 1, 9)[:, None], (places[high] - places[low])[:, None]
    across = bends[:, None, None] * along[..., ::-1] * [1, -1]
    return places[low][:, None] + t * along + 4 * t * (1 - t) * across
