"""Pictures with a point for each node."""

from collections.abc import Hashable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skgraph._typing import ArrayLike, GraphLike, MatrixLike
from skgraph._validation.columns import is_default, positions_of
from skgraph.graph import Graph, as_graph
from skgraph.graph._convert.ids import as_index, as_nodes, examples, refuse_other_order
from skgraph.plot import _canvas
from skgraph.plot._edges import draw_edges
from skgraph.plot._layout import layout
from skgraph.plot._points import Points

_MAX_PANELS = 64


def signal(
    graph: GraphLike,
    values: ArrayLike,
    *,
    node_type: str | None = None,
    edge_values: Hashable = None,
    coords: MatrixLike | None = None,
    title: str | None = None,
    colorbar: bool = True,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw a graph with its nodes coloured by number.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
    values : array-like of shape (n_nodes,), Series or dict
        A Series is matched by its index. NaN, and nodes it leaves out, are hollow.
    node_type : str, optional
        The type whose nodes have the values. Other types are grey.
    edge_values : column name, optional
        A feature of the edges to colour them by, or ``"weight"``, or their time. By
        default each of several relations has a colour.
    coords : array or DataFrame of shape (n_nodes, 2), or dict by node, optional
        The default is ``graph.coords``, or else a layout by the edges.
    title : str, optional
    colorbar : bool, default=True
    ax : matplotlib.axes.Axes, optional
    **style
        Passed to `matplotlib.axes.Axes.scatter`, such as ``s``, ``cmap`` or ``vmax``.

    Examples
    --------
    >>> from skgraph import Graph, plot
    >>> ax = plot.signal(Graph.from_edges([(0, 1), (1, 2)]), [0.0, 0.5, 1.0])
    """
    graph = as_graph(graph)
    values = _by_node(values, graph, node_type)
    ax, points, key = _draw_graph(graph, node_type, edge_values, coords, title, ax)
    points.by_value(ax, values, colorbar, style)
    _canvas.show_key(ax, points.key("0.45") + key, below=True)
    return ax


def labels(
    graph: GraphLike,
    values: ArrayLike | None = None,
    *,
    node_type: str | None = None,
    edge_values: Hashable = None,
    coords: MatrixLike | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw a graph with its nodes coloured by class; a legend names up to 20.

    Parameters
    ----------
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data
    values : array-like of shape (n_nodes,), Series or dict, optional
        A Series is matched by its index. None, NaN and missing nodes are hollow. The
        default is each node's type.
    node_type, edge_values, coords, title, ax, **style
        As for `signal`.

    Examples
    --------
    >>> from skgraph import Graph, plot
    >>> ax = plot.labels(Graph.from_edges([(0, 1), (1, 2)]), ["tea", None, "coffee"])
    """
    graph = as_graph(graph)
    values = None if values is None else _by_node(values, graph, node_type)
    ax, points, key = _draw_graph(graph, node_type, edge_values, coords, title, ax)
    if values is None:
        key = points.by_type(ax, style) + key
    else:
        key = points.by_class(ax, values, style) + points.key("0.45") + key
    _canvas.show_key(ax, key, below=False)
    return ax


def fourier_modes(
    model: BaseEstimator,
    modes: int | Sequence[int] | None = None,
    *,
    coords: MatrixLike | None = None,
    **style: Any,
) -> np.ndarray:
    """Draw modes of a fitted `GraphFourierTransform`, and return an array of axes.

    Parameters
    ----------
    model : GraphFourierTransform
    modes : int or sequence of int, optional
        How many of the lowest modes, or which ones. The default is up to six.
    coords, **style
        As for `signal`.

    Examples
    --------
    >>> from skgraph import Graph, GraphFourierTransform, plot
    >>> path = Graph.from_edges([(0, 1), (1, 2)])
    >>> plot.fourier_modes(GraphFourierTransform(graph=path).fit([[0, 0, 0]])).shape
    (3,)
    """
    check_is_fitted(model, "frequencies_")
    n_modes = len(model.frequencies_)
    chosen = np.asarray(min(6, n_modes) if modes is None else modes)
    chosen = chosen if chosen.ndim else np.arange(min(int(chosen), _MAX_PANELS + 1))
    if not 0 < len(chosen) <= _MAX_PANELS or not np.isin(chosen, range(n_modes)).all():
        raise ValueError(
            f"modes must pick between 1 and {_MAX_PANELS} of the model's {n_modes} "
            "modes, as in modes=3 for the lowest three, or modes=[0, 2]."
        )
    points = layout(model.graph_, coords)
    n_columns = min(len(chosen), max(3, int(np.ceil(len(chosen) ** 0.5))))
    n_rows = -(-len(chosen) // n_columns)
    figure = plt.figure(figsize=(3 * n_columns, 3 * n_rows), layout="constrained")
    for panel, mode in enumerate(chosen, start=1):
        ax = figure.add_subplot(n_rows, n_columns, panel)
        values = model.components_[mode]
        title = f"mode {mode}, λ = {model.frequencies_[mode]:.3g}"
        limit = np.abs(values).max()
        options = {"cmap": "coolwarm", "vmin": -limit, "vmax": limit} | style
        options |= {"coords": points, "title": title, "colorbar": False}
        signal(model.graph_, values, ax=ax, **options)
    return np.array(figure.axes)


def embedding(
    points: MatrixLike,
    values: ArrayLike | None = None,
    *,
    title: str | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw an embedding; more than two columns by their first principal components.

    Parameters
    ----------
    points : array-like of shape (n_points, n_components)
    values : array-like of shape (n_points,), optional
        Classes, or numbers that are not all whole, to colour the points by.
    title, ax, **style
        As for `signal`.

    Examples
    --------
    >>> from skgraph import plot
    >>> ax = plot.embedding([[0, 0], [0, 1], [2, 2]], ["a", "a", "b"])
    """
    table = check_array(points, input_name="points", ensure_min_features=2)
    if values is not None:
        if np.shape(values) != (len(table),):
            raise ValueError(
                f"values has shape {np.shape(values)}, for {len(table)} points. Give "
                "one value for each row of points."
            )
        if isinstance(points, pd.DataFrame):
            refuse_other_order(values, as_index(points.index), "values", "points.index")
    is_reduced = table.shape[1] > 2
    table = PCA(2, random_state=0).fit_transform(table) if is_reduced else table
    ax, dots = _canvas.axes(ax, title), Points(table)
    if values is None:
        dots.by_type(ax, style)
    elif (column := pd.Series(values)).dtype.kind == "f" and (column % 1 > 0).any():
        dots.by_value(ax, column, True, style)
    else:
        _canvas.show_key(ax, dots.by_class(ax, column, style), below=False)
    name = "principal component" if is_reduced else "component"
    ax.set(xlabel=f"{name} 1", ylabel=f"{name} 2")
    return ax


def _draw_graph(
    graph: Graph, node_type: Any, edge_values: Any, coords: Any, title: Any, ax: Any
) -> tuple[Axes, Points, _canvas.Key]:
    """Draw the edges; return the axes, the nodes' places, and the edges' legend."""
    points = Points.of(graph, layout(graph, coords), node_type)
    ax = _canvas.axes(ax, title)
    return ax, points, draw_edges(ax, graph, points.places, edge_values)


def _by_node(values: Any, graph: Graph, node_type: str | None) -> Any:
    """Return a value for each node of the type, or without one for each node."""
    if isinstance(values, dict):
        values = pd.Series(list(values.values()), as_index(list(values)))
    elif isinstance(values, pd.DataFrame) and 1 in values.shape:
        values = values.iloc[:, 0] if values.shape[1] == 1 else values.iloc[0]
    if node_type is None and len(graph.node_types) > 1:
        if isinstance(values, pd.Series):  # by type and id, or else refused
            rows = graph.positions(as_nodes(values.index, "The index of values"))
            return values.set_axis(rows).reindex(range(graph.n_nodes))
        if np.shape(values) == (graph.n_nodes,):
            return values
    nodes = graph._node_set(node_type).ids
    if isinstance(values, pd.Series) and not is_default(values.index, nodes):
        ids = as_nodes(values.index, "The index of values")
        rows = positions_of(ids, nodes)
        if (rows < 0).any():
            raise ValueError(
                f"The index of values names no nodes: {examples(ids[rows < 0])}. If it "
                "follows graph.nodes, pass values.to_numpy()."
            )
        return values.set_axis(rows).reindex(range(len(nodes)))
    if np.shape(values) not in [(n := len(nodes),), (1, n), (n, 1)]:
        kind = "nodes" if node_type is None else f"nodes of the type {node_type!r}"
        raise ValueError(
            f"values has shape {np.shape(values)}, and the graph {n} {kind}. Give one "
            "value for each node, such as one row of a table of signals, or a Series "
            "indexed by node id."
        )
    return np.asarray(values, None if hasattr(values, "dtype") else object).ravel()
