"""Where the nodes of a graph go in a picture."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skgraph._linalg.product import multiply
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.ids import as_index
from skgraph.graph._convert.tables import as_table, match_rows
from skgraph.graph._operators import loopless_weights, transitions
from skgraph.graph._samplers.k_hop import k_hop

_MAX_SPRING_WORK = 500_000  # pushes and pulls in one step
_SPRING_STEPS = 300
_REPELLING_NODES = 64
_GRAVITY = 0.3  # keeps the components together
_N_PIVOTS, _SMOOTHING_STEPS = 12, 10
_LARGE_COMPONENT = 0.05  # of the nodes


def layout(graph: Graph, coords: Any) -> np.ndarray:
    """Return the given coordinates, else the graph's, else a layout of our own."""
    if coords is None and graph.coords is None:
        if "layout" not in (kept := kept_for(graph)):
            kept["layout"] = _own_layout(graph)
        return kept["layout"]
    if isinstance(coords, dict):  # as from NetworkX's layouts
        coords = pd.DataFrame(list(coords.values()), as_index(list(coords)))
    table = as_table(graph.coords if coords is None else coords, "coords")
    if isinstance(table, pd.DataFrame) or table.shape[0] != graph.n_nodes:
        table = match_rows(table, as_index(graph.nodes), "coords")
    points = np.asarray(table, dtype=np.float64)
    return np.c_[points, np.zeros(len(points))][:, :2]


def _own_layout(graph: Graph) -> np.ndarray:
    weights = loopless_weights(graph, "both")
    is_small = _REPELLING_NODES * graph.n_nodes + 2 * weights.nnz <= _MAX_SPRING_WORK
    points = _springs(weights) if is_small else _by_component(weights)
    return np.c_[points.real, points.imag]


def _by_component(weights: sparse.csr_array) -> np.ndarray:
    """Put the large components side by side, and all other nodes in rows below."""
    owners = connected_components(weights, connection="strong")[1]
    sizes, points, left = np.bincount(owners), np.zeros(len(owners), complex), 0.0
    is_large = sizes > _LARGE_COMPONENT * len(owners)
    for component in np.flatnonzero(is_large):
        nodes = np.flatnonzero(owners == component)
        side = len(nodes) ** 0.5
        own = _pivots(weights, nodes) * side
        points[nodes] = own - own.real.min() + left - 1j * own.imag.min()
        left += np.ptp(own.real) + 0.1 * side
    others = np.flatnonzero(~is_large[owners])
    others = others[np.argsort(owners[others], kind="stable")]
    width = int(max(left, len(others) ** 0.5)) + 1
    rows, columns = np.divmod(np.arange(len(others)), width)
    columns = np.where(rows % 2, width - 1 - columns, columns)
    points[others] = columns - 1j * (rows + 0.05 * width)
    return points


def _pivots(weights: sparse.csr_array, nodes: np.ndarray) -> np.ndarray:
    """Harel and Koren's layout of a component: principal axes of a few distances.

    Averaging those over neighbours first brings out the communities.
    """
    rng = np.random.default_rng(0)
    if 2 * len(nodes) < weights.shape[0]:
        weights, nodes = weights[nodes][:, nodes], np.arange(len(nodes))
    x = np.empty((weights.shape[0], _N_PIVOTS), np.float32)
    for column in x.T:
        column[:] = k_hop(weights, rng.choice(nodes, 1)).hops()
    x -= x.mean(axis=1, keepdims=True)  # being far from all pivots is no direction
    x += rng.uniform(-0.5, 0.5, x.shape)
    mean = transitions(weights, np.float32)
    for _ in range(_SMOOTHING_STEPS):
        x = 0.4 * x + 0.6 * multiply(mean, x)
    x = x[nodes] - np.median(x[nodes[:: 1 + len(nodes) // 10_000]], axis=0)
    # A few long chains must neither choose the axes nor shrink the picture.
    radii = np.linalg.norm(x, axis=1)
    limit = 1.5 * np.quantile(radii, 0.9) + 1e-9
    x /= (1 + (radii[:, None] / limit) ** 8.0) ** 0.125
    axes = np.linalg.eigh(x.T @ x)[1]
    return (x @ axes[:, -1] + 1j * (x @ axes[:, -2])) / (1.5 * limit)


def _springs(weights: sparse.csr_array) -> np.ndarray:
    """Fruchterman and Reingold's layout, in linear time: only a sample repels."""
    edges, n_nodes = weights.tocoo(), weights.shape[0]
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
    return _gathered(points, connected_components(edges, directed=False)[1])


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
