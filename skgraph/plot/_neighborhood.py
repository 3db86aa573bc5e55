"""A picture of the nodes around an explained one, with their effects and labels."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.lines import Line2D

from skgraph.graph._convert.ids import as_index, find
from skgraph.plot import _canvas
from skgraph.plot._edges import draw_lines
from skgraph.plot._points import Points

_MAX_PARALLEL = 6


def draw_neighborhood(ax: Axes, explanation: Any, k: int, labels: Any) -> None:
    """Draw the ``k`` nodes with the largest effects, in rings by their distance."""
    place = explanation._place
    graph, effects = place.graph, explanation._by_position
    parents = _tree(place, effects.index.drop(place.row, errors="ignore")[:k], k)
    rows = pd.Index(sorted(parents))
    points = _rings(parents, place.row).loc[rows].to_numpy()
    places = np.c_[points.real, points.imag]

    edges = place.edges_of(rows.to_numpy())
    edges = edges[edges["target"].isin(rows)]
    edges = edges[edges["source"] < edges["target"]]  # each is seen from both ends
    for end in "source", "target":
        edges[end] = rows.get_indexer(edges[end])
    edges = edges.groupby(["source", "target", "kind"]).head(_MAX_PARALLEL)
    key = draw_lines(ax, graph, places, edges)

    stops = {name: rows.searchsorted(s.stop) for name, s in graph._node_sets.items()}
    dots = Points(places, stops if len(stops) > 1 else {})
    values = effects.reindex(rows, fill_value=0).to_numpy()
    style = {"cmap": "coolwarm", "norm": CenteredNorm(0, abs(values).max() or 1)}
    sizes = np.where(rows == place.row, 700, 300)
    outline = {"edgecolors": "0.3", "linewidths": 0.8, "clip_on": False}
    dots.by_value(ax, values, False, style | outline | {"s": sizes})
    key = dots.key("0.45") + key
    key += _name(ax, place, rows, points, _known(explanation, labels))
    low, high = places.min(axis=0, initial=-1), places.max(axis=0, initial=1)
    limits = np.transpose([low, high]) + np.outer(high - low, [-0.12, 0.12])
    ax.set(xlim=limits[0], ylim=limits[1], aspect="auto")
    _canvas.show_key(ax, key, below=True)


def _tree(place: Any, wanted: pd.Index, k: int) -> dict[int, int]:
    """Return each node's parent, on shortest paths from the centre to those wanted.

    If they are fewer than ``k``, direct neighbours make up the number.
    """
    parents, ring = pd.Series({place.row: place.row}), np.array([place.row])
    while len(ring) and (len(parents) == 1 or not wanted.isin(parents.index).all()):
        edges = place.edges_of(ring)
        edges = edges[~edges["target"].isin(parents.index)]
        # A path through a node that is drawn anyway adds none to the picture.
        ranks = wanted.get_indexer(edges["source"]) % (len(wanted) + 1)
        edges = edges.iloc[ranks.argsort(kind="stable")]
        found = edges.drop_duplicates("target").set_index("target")["source"]
        parents, ring = pd.concat([parents, found]), found.index.to_numpy()
    near = parents.index[parents == place.row][1 : k + 1]
    tree = {place.row: place.row}
    for node in wanted[wanted.isin(parents.index)].append(near).unique()[:k]:
        while node not in tree:
            tree[node] = parents[node]
            node = parents[node]
    return tree


def _rings(parents: dict[int, int], centre: int) -> pd.Series:
    """Return complex places: the leaves share the angles, and a parent lies between."""
    angles: dict[int, float] = {}
    depths, leaves = {}, []

    def visit(node: int, depth: int) -> float:
        children = [n for n, parent in parents.items() if parent == node != n]
        if not children:
            leaves.append(node)
        own = [visit(child, depth + 1) for child in children] or [len(leaves)]
        angles[node], depths[node] = float(np.mean(own)), depth
        return angles[node]

    visit(centre, 0)
    turn = 2j * np.pi / len(leaves)
    return pd.Series({n: depths[n] * np.exp(turn * angles[n]) for n in parents})


def _known(explanation: Any, labels: Any) -> pd.Series:
    """Return labels by position in the graph; those of other nodes are dropped."""
    own = explanation._place.node_set
    if labels is None:
        return pd.Series(dtype=object)
    if isinstance(labels, dict):
        labels = pd.Series(list(labels.values()), as_index(list(labels)))
    if not isinstance(labels, pd.Series):
        if np.shape(labels) != (own.size,):
            raise ValueError(
                f"labels has shape {np.shape(labels)}, for {own.size} nodes. Say whose "
                "they are, as in labels=pd.Series(y, index=ids)."
            )
        labels = pd.Series(labels, own.ids)
    labels = labels.dropna()
    rows = find(as_index(labels.index), own.ids)
    if len(rows) and rows.max() < 0:
        raise ValueError(
            "The index of labels names no nodes. Say whose they are, as in "
            "labels=pd.Series(y.to_numpy(), index=ids)."
        )
    known = labels.set_axis(own.start + rows)[rows >= 0]
    return known[~known.index.duplicated(keep="last")]


def _name(
    ax: Axes, place: Any, rows: pd.Index, points: np.ndarray, labels: pd.Series
) -> _canvas.Key:
    """Write each node's id under it, and any known label over it."""
    for row, point in zip(rows, points, strict=True):
        own = next(s for s in place.graph._node_sets.values() if row < s.stop)
        is_centre, at = row == place.row, (point.real, point.imag)
        name = place.node if is_centre else own.ids[row - own.start]
        look: Any = {"textcoords": "offset points", "ha": "center", "size": 8}
        look |= _canvas.AS_TEXT
        gap, box = 19 if is_centre else 14, {"boxstyle": "round,pad=0.3", "lw": 0}
        plain = box | {"fc": "white", "alpha": 0.8}
        ax.annotate(
            _canvas.short(name, 16), at, (0, -gap), va="top", bbox=plain, **look
        )
        if row in labels.index:
            text, dark = _canvas.short(labels[row], 16), box | {"fc": "0.2"}
            ax.annotate(text, at, (0, gap), va="bottom", c="white", bbox=dark, **look)
    sample = Line2D([], [], color="0.2", lw=8, solid_capstyle="butt")
    return [(sample, "known label")] if labels.index.isin(rows).any() else []
