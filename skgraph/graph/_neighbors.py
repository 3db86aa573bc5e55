"""A graph that is built from the rows of a table."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, gen_batches

from skgraph._compat.sklearn import search_tree
from skgraph._compiled.bounds import checked
from skgraph._compiled.forking import fork_safe_openmp
from skgraph._io.storage import public, restore, store
from skgraph._memory import require_memory
from skgraph._typing import MatrixLike
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.tables import as_table, describe_columns, in_order_of
from skgraph.graph._graph import Graph

_BATCH_ROWS = 2**13


@public
@dataclass(repr=False, eq=False)
class NeighborsGraph(BaseEstimator):
    """Link each row of ``X`` to its nearest rows, for tables that have no graph.

    Pass it as ``graph=``, and tune it as ``graph__n_neighbors``. After ``fit``, each
    row attaches to its nearest training rows only, so rows that are predicted
    together do not affect each other.

    Parameters
    ----------
    n_neighbors : int, default=10
        How many rows each row points to; all others if there are fewer.
    metric : str or callable, default="euclidean"
        Any metric of `sklearn.neighbors.NearestNeighbors` but ``"precomputed"``.
    columns : list of names or positions, optional
        Seek neighbours in these columns of ``X`` alone, such as coordinates, as they
        are and unscaled. All columns stay features. ``metric="haversine"`` takes the
        latitude and then the longitude, in radians.

    Examples
    --------
    >>> from skgraph import NeighborsGraph
    >>> NeighborsGraph(n_neighbors=1).build([[0.0], [1.0], [5.0]])
    Graph(3 nodes, 3 directed edges)
    """

    n_neighbors: int = 10
    _: KW_ONLY
    metric: str | Callable[..., float] = "euclidean"
    columns: Sequence[Hashable] | None = None

    def build(self, X: MatrixLike) -> Graph:
        """Return the graph with an edge from each row to each of its neighbours."""
        return self._link(self._points(X))

    def attach(self, X: MatrixLike, new_rows: MatrixLike) -> sparse.csr_array:
        """Return the edges from new rows to rows of ``X``, of shape (n_new, n_rows)."""
        points = self._points(in_order_of(X, checked(new_rows, "new_rows")))
        return edges_to_nearest(self._search(self._points(X)), points, self.n_neighbors)

    def _points(self, X: Any) -> Any:
        """Return the columns in which neighbours are sought."""
        if self.columns is None:
            return X
        table: Any = as_table(X, "X")
        places = _positions(self.columns, table)
        part = table.iloc[:, places] if hasattr(table, "iloc") else table[:, places]
        try:
            return check_array(part, accept_sparse="csr", dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Neighbours are sought in columns={self.columns!r}, so these must "
                "hold a finite number in every row. Convert them with pd.to_numeric, "
                f"and drop the rows without one: X.dropna(subset={self.columns!r})."
            ) from error

    def _link(self, points: Any) -> Graph:
        search = self._search(points)
        n_neighbors = min(self.n_neighbors, search.n_samples_fit_ - 1)
        if not n_neighbors:
            return Graph(sparse.csr_array((1, 1)))
        _require_room(search.n_samples_fit_, n_neighbors)
        if (tree := search_tree(search)) is not None:
            return Graph(_edges_within(tree, n_neighbors))
        with fork_safe_openmp():
            return Graph(search.kneighbors_graph(n_neighbors=n_neighbors))

    def _search(self, X: Any) -> Any:
        from sklearn.neighbors import NearestNeighbors  # slow to import

        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise ValueError(
                f"n_neighbors must be a positive integer; got {self.n_neighbors!r}."
            )
        if self.metric == "precomputed":
            raise ValueError(
                "NeighborsGraph reads X as features, not as distances. Pass "
                "graph=kneighbors_graph(distances, 10, metric='precomputed') instead."
            )
        return NearestNeighbors(metric=self.metric).fit(checked(X, "X"))

    def __getstate__(self) -> dict[str, Any]:
        return store(self.__dict__)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self.__dict__.update(restore(type(self), stored))


def _positions(columns: Any, table: Any) -> list[int]:
    """Find columns by name, or else by position."""
    wanted = list(columns) if pd.api.types.is_list_like(columns) else [columns]
    names, width = list(getattr(table, "columns", ())), table.shape[1]
    if wanted and all(name in names for name in wanted):
        return [names.index(name) for name in wanted]
    if wanted and all(
        type(c) is not bool and c in range(-width, width) for c in wanted
    ):
        return [int(place) for place in wanted]
    raise ValueError(
        f"NeighborsGraph has columns=[{examples(wanted)}], but X has "
        f"{describe_columns(table)}. Give some of its names or positions. If an "
        "earlier step dropped the names, use pipe.set_output(transform='pandas')."
    )


def _edges_within(tree: Any, n_neighbors: int) -> sparse.csr_array:
    """Do as ``kneighbors_graph``, but in the tree's order, which suits the cache."""
    points, order = map(np.asarray, tree.get_arrays()[:2])
    ends = np.empty((len(order), n_neighbors), np.intp)
    for batch in gen_batches(len(order), _BATCH_ROWS):
        rows = order[batch]
        found = tree.query(points[rows], n_neighbors + 1, return_distance=False)
        is_other = found != rows[:, None]
        is_other[is_other.all(axis=1), 0] = False  # its copies crowded a row out
        ends[rows] = found[is_other].reshape(len(rows), -1)
    indptr = np.arange(0, ends.size + 1, n_neighbors)
    return sparse.csr_array(
        (np.ones(ends.size), ends.ravel(), indptr), (len(order),) * 2
    )


def edges_to_nearest(search: Any, rows: Any, n_neighbors: int) -> sparse.csr_array:
    """Return the edges from new rows to those of a fitted ``NearestNeighbors``."""
    n_neighbors = min(n_neighbors, search.n_samples_fit_)
    _require_room(np.shape(rows)[0], n_neighbors)
    with fork_safe_openmp():
        return sparse.csr_array(search.kneighbors_graph(rows, n_neighbors))


def _require_room(n_rows: int, n_neighbors: int) -> None:
    require_memory(
        40 * n_rows * int(n_neighbors),
        f"Linking {n_rows:,} rows to {n_neighbors:,} neighbours each",
        "Lower n_neighbors.",
    )
