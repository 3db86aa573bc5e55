"""Where the nodes of a graph go in a picture, and the lines between them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skgraph.graph import Graph
from skgraph.graph._convert.ids import as_index
from skgraph.graph._convert.tables import as_table, match_rows
from skgraph.graph._operators import loopless_weights

_MAX_SPRING_NODES = 50_000
_SPRING_STEPS = 300
_REPELLING_NODES = 64
_GRAVITY = 0.3  # keeps the components together
# More lines than this take long to draw, and only make a grey patch.
_MAX_EDGES = 500_000
# Agg overflows on a path that crosses too many pixels.
_EDGES_PER_PATH = 2_000


def layout(graph: Graph, coords: Any) -> np.ndarray:
    """Return the given coordinates, else the graph's, else a spring layout."""
    if coords is None:
        coords = graph.coords if graph.coords is not None else _springs(graph)
    elif isinstance(coords, dict):  # as from NetworkX's layouts
        coords = pd.DataFrame(list(coords.values()), as_index(list(coords)))
    points = match_rows(as_table(coords, "coords"), graph.nodes, "coords")
    points = np.asarray(points, dtype=np.float64)
    return np.c_[points, np.zeros(len(points))][:, :2]


def draw_edges(ax: Axes, graph: Graph, points: np.ndarray) -> None:
    """Draw the edges as a few broken lines, and hide the axes."""
    edges = sparse.triu(loopless_weights(graph, "both"))
    if 0 < edges.nnz <= _MAX_EDGES:
        breaks = np.full((edges.nnz, 2), np.nan)
        path = np.hstack([points[edges.row], points[edges.col], breaks])
        width = float(np.clip(12 / edges.nnz**0.4, 0.1, 1))
        is_dense = edges.nnz > 20_000
        for start in range(0, edges.nnz, _EDGES_PER_PATH):
            part = path[start : start + _EDGES_PER_PATH].reshape(-1, 2)
            ax.plot(*part.T, color="0.7", lw=width, zorder=1, rasterized=is_dense)
    ax.set_aspect("equal")
    ax.set_axis_off()


def _springs(graph: Graph) -> np.ndarray:
    """Fruchterman and Reingold's layout, in linear time: only a sample repels."""
    if graph.n_nodes > _MAX_SPRING_NODES:
        raise ValueError(
            f"The graph has no coordinates, and {graph.n_nodes:,} nodes are too many "
            "for a spring layout. Pass coords=, such as SpectralEmbedding(graph=graph, "
            "n_components=2).fit_transform(graph.ids()), or draw a graph.subgraph(ids)."
        )
    edges, n_nodes = loopless_weights(graph, "both").tocoo(), graph.n_nodes
    stiffness = edges.data / edges.data.mean() if edges.nnz else edges.data
    rng = np.random.default_rng(0)
    # Points are complex numbers, and an edge at rest is about 1 long.
    points = (rng.normal(size=(n_nodes, 2)) @ [1, 1j]).astype(np.complex64)
    for stride in np.geomspace(n_nodes**0.5, 0.02, _SPRING_STEPS):
        others = rng.choice(points, min(n_nodes, _REPELLING_NODES), replace=False)
        apart = points[:, None] - others
        push = (apart * (1 / (apart.real**2 + apart.imag**2 + 0.1))).mean(axis=1)
        force = n_nodes * push - _GRAVITY * points
        along = points[edges.col] - points[edges.row]
        np.add.at(
            force, edges.row, (stiffness * along * abs(along)).astype(force.dtype)
        )
        points += force * (stride / np.maximum(abs(force), stride))
    points = _gathered(points, connected_components(edges, directed=False)[1])
    return np.c_[points.real, points.imag]


def _gathered(points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Bring far strays to the rim of a main component, so that it fills the picture."""
    sizes = np.bincount(owners)
    if sizes.max() <= max(len(points) / 2, 1):
        return points
    main = points[owners == sizes.argmax()]
    points, rim = points - main.mean(), 1.1 * abs(main - main.mean()).max()
    centres = np.bincount(owners, points.real) + 1j * np.bincount(owners, points.imag)
    centres /= sizes
    widths = np.zeros(len(sizes))
    np.maximum.at(widths, owners, abs(points - centres[owners]))
    excess = np.maximum(abs(centres) - rim - widths, 0)
    return points - (excess * np.exp(1j * np.angle(centres)))[owners]
