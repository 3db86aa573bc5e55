"""The immutable graph that estimators take as a parameter."""

import os
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._io.mapped import unchanged
from skgraph._io.storage import public, restore, store
from skgraph._typing import ArrayLike, EdgesLike, MatrixLike, NodeIds
from skgraph.graph import _summary
from skgraph.graph._convert.adjacency import among, fingerprint
from skgraph.graph._convert.foreign import is_from, networkx_parts, pyg_parts
from skgraph.graph._convert.ids import as_index, as_nodes, locate, refuse_other_order
from skgraph.graph._convert.parts import check_sizes, edge_parts, read_parts
from skgraph.graph._convert.tables import Table, read_only, take_rows
from skgraph.graph._file import load_parts, save_parts


@public
class Graph:
    """Nodes, the weighted edges between them, and their features.

    A graph copies what it is given and never changes afterwards, so searches share
    one graph between all their folds and candidates. Only an adjacency or features
    that are mapped read-only, as by ``np.load(path, mmap_mode="r")``, stay in their
    file, which may then be replaced or deleted but not written to.

    Parameters
    ----------
    adjacency : sparse matrix or array of shape (n_nodes, n_nodes)
        ``adjacency[i, j]`` is the weight of the edge i -> j: finite, not negative,
        and 0 for no edge. An undirected graph has a symmetric adjacency.
    features : array, sparse matrix or DataFrame, optional
        One row per node. A DataFrame is matched to ``nodes`` by its index.
    nodes : array-like of shape (n_nodes,), optional
        Any distinct ids, for the rows of ``adjacency``. The default is the index of
        ``features`` if that is a DataFrame, and 0..n-1 otherwise.
    edge_features : array of shape (adjacency.nnz, n_edge_features), optional
        One row per stored entry of ``adjacency``, in the order of
        ``scipy.sparse.coo_array(adjacency)``.
    coords : array or DataFrame of shape (n_nodes, n_dimensions), optional
        Where the nodes lie in space.

    Examples
    --------
    >>> from skgraph import Graph
    >>> graph = Graph([[0, 1, 0], [1, 0, 2], [0, 2, 0]], nodes=["a", "b", "c"])
    >>> graph
    Graph(3 nodes, 2 edges, weighted)
    >>> graph.ids([True, False, True]).tolist()
    [['a'], ['c']]
    """

    def __init__(
        self,
        adjacency: MatrixLike,
        *,
        features: MatrixLike | None = None,
        nodes: NodeIds | None = None,
        edge_features: MatrixLike | None = None,
        coords: MatrixLike | None = None,
    ) -> None:
        self._hold(read_parts(adjacency, nodes, features, edge_features, coords))

    @classmethod
    def from_edges(
        cls,
        edges: EdgesLike,
        *,
        source: Hashable = None,
        target: Hashable = None,
        weight: Hashable = "auto",
        features: MatrixLike | None = None,
        nodes: NodeIds | None = None,
        edge_features: Sequence[Hashable] | None = None,
        directed: bool = False,
        unknown: str = "error",
        duplicates: str = "error",
    ) -> Self:
        """Build a graph from a table with one edge per row.

        Parameters
        ----------
        edges : DataFrame or array of shape (n_edges, 2)
            Empty rows are skipped. Ids match across tables whether they were read
            as numbers or as text, and spaces around them do not count.
        source, target : column names, optional
            The two ends. The default is the columns called source and target, from
            and to, or src and dst; or else the first two that are not empty, which
            are refused if one looks like a date or a serial number.
        weight : column name or None, default="auto"
            ``"auto"`` takes a column called weight or weights, unless another
            argument names it. Without a column every edge has weight 1.
        features : DataFrame, array or sparse matrix, optional
            One row per node. A DataFrame's index holds the ids; the rows of an
            array follow ``nodes``, or else are the nodes 0..n-1.
        nodes : array-like, optional
            All ids, in the order wanted, isolated nodes included. The default is
            the rows of ``features``. Without those, integers are sorted, and other
            ids come in order of first appearance.
        edge_features : list of column names, optional
            Columns to keep as features of the edges.
        directed : bool, default=False
            Whether a row is an edge from source to target, or one both ways.
        unknown : {"error", "drop", "keep"}, default="error"
            What to do with an end that ``features`` or ``nodes`` lacks: refuse it,
            drop its edges, or keep it as a node whose features are NaN.
        duplicates : {"error", "sum", "mean", "max", "min"}, default="error"
            How to merge an edge that is listed with several weights. Repeats
            without weights are one edge, unless ``"sum"`` counts them. An edge
            listed once in each direction with equal weights needs no rule, but
            ``"sum"`` adds up both rows.

        Examples
        --------
        >>> from skgraph import Graph
        >>> Graph.from_edges([("ann", "bo"), ("bo", "cy"), ("bo", "ann")])
        Graph(3 nodes, 2 edges)
        """
        table = edges, source, target, weight, edge_features
        return cls(**edge_parts(*table, nodes, features, directed, unknown, duplicates))

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        weight: str | None = "weight",
        features: Any = None,
        edge_features: Sequence[Hashable] | None = None,
        duplicates: str = "error",
    ) -> Self:
        """Convert a NetworkX graph, keeping its node ids and their order.

        Parameters
        ----------
        graph : networkx.Graph
            Directed graphs and multigraphs too.
        weight : str or None, default="weight"
            The edge attribute with the weights; an edge without it has weight 1.
        features : str, list of str, or table, optional
            A node attribute that holds vectors, a list of attributes that become
            columns, or a table as for `Graph`.
        edge_features : list of str, optional
            Edge attributes to keep as features of the edges. A vector gives several
            columns, and an edge without the attribute has NaN.
        duplicates : {"error", "sum", "mean", "max", "min"}, default="error"
            How to merge parallel edges, as in `from_edges`.
        """
        return cls(**networkx_parts(graph, weight, features, edge_features, duplicates))

    @classmethod
    def from_pyg(cls, data: Any, *, duplicates: str = "error") -> Self:
        """Convert a PyG ``Data``.

        Parameters
        ----------
        data : torch_geometric.data.Data
            ``edge_index`` gives the edges, ``edge_weight`` or else ``weight`` their
            weights, ``x`` the features, ``edge_attr`` or else ``edge_type`` the edge
            features, and ``pos`` the coordinates.
        duplicates : {"error", "sum", "mean", "max", "min"}, default="error"
            How to merge repeated edges, as in `from_edges`.
        """
        return cls(**pyg_parts(data, duplicates))

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, mmap: bool = False, verify: bool = True
    ) -> Self:
        """Read a file that `save` wrote.

        Parameters
        ----------
        path : str or path
            The file.
        mmap : bool, default=False
            Whether the arrays stay in the file, to be read as they are needed. Ids
            and a DataFrame of features are read into memory either way.
        verify : bool, default=True
            Whether to compare the checksums of mapped arrays, which reads them once.
            Those of the others, and the structure of sparse ones, are always checked.

        Raises
        ------
        ValueError
            If the file is damaged, is no graph, or is from a later release.
        """
        graph = object.__new__(cls)
        graph._hold(load_parts(path, mmap=mmap, verify=verify))
        return graph

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole graph to one file of plain arrays, with no pickle in it.

        An existing file is replaced in one step, once the new one is complete.

        Parameters
        ----------
        path : str or path
            The file, under exactly this name.

        Examples
        --------
        >>> from skgraph import Graph
        >>> Graph.from_edges([("ann", "bo"), ("bo", "cy")]).save("friends.npz")
        >>> Graph.load("friends.npz")
        Graph(3 nodes, 2 edges)
        """
        save_parts(path, self._parts)

    @property
    def adjacency(self) -> sparse.csr_array:
        """The weights of the edges, as a read-only float64 CSR array."""
        return read_only(unchanged(self._parts["adjacency"]))

    @property
    def nodes(self) -> pd.Index:
        """The ids of the nodes, as an index named ``"node"``."""
        return self._parts["nodes"].view()

    @property
    def features(self) -> Table | None:
        """The features of the nodes, in their order, or None."""
        return read_only(unchanged(self._parts["features"]))

    @property
    def edge_features(self) -> np.ndarray | None:
        """One row for each entry of ``adjacency.data``, or None."""
        return read_only(unchanged(self._parts["edge_features"]))

    @property
    def coords(self) -> np.ndarray | None:
        """The coordinates of the nodes, or None."""
        return read_only(unchanged(self._parts["coords"]))

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self._parts["nodes"])

    @property
    def n_edges(self) -> int:
        """The number of edges, each counted once if the graph is undirected."""
        return self._facts["n_edges"]

    @property
    def directed(self) -> bool:
        """Whether some edge lacks a reverse edge of the same weight."""
        return self._facts["directed"]

    def ids(self, mask: ArrayLike | None = None) -> np.ndarray:
        """Return node ids as one column, ready to be the ``X`` of an estimator.

        Parameters
        ----------
        mask : boolean array-like of shape (n_nodes,), optional
            Which nodes to return; all of them by default.

        Returns
        -------
        ndarray of shape (n_selected, 1)
        """
        nodes = self.nodes if mask is None else self.nodes[self._check_mask(mask)]
        return np.array(nodes)[:, None]

    def positions(self, ids: NodeIds) -> np.ndarray:
        """Return the rows of ``adjacency`` and ``features`` for the given ids."""
        return locate(as_index(ids), self._parts["nodes"], "the input", "the graph")

    def subgraph(self, ids: NodeIds) -> Self:
        """Return the given nodes, in that order, with the edges between them."""
        rows = self.positions(as_nodes(ids, "ids"))
        adjacency, entries = among(self.adjacency, rows)
        return self._replace(
            adjacency=adjacency,
            nodes=self.nodes[rows],
            features=take_rows(self.features, rows),
            edge_features=take_rows(self.edge_features, entries),
            coords=take_rows(self.coords, rows),
        )

    def _check_mask(self, mask: Any) -> np.ndarray:
        values = np.asarray(mask)
        if values.dtype != bool or values.shape != (self.n_nodes,):
            raise ValueError(
                f"mask must hold one boolean for each of the {self.n_nodes} nodes; got "
                f"{values.dtype} of shape {values.shape}. Use mask.astype(bool) for a "
                "0/1 mask, and graph.ids()[positions] for positions."
            )
        if isinstance(mask, pd.Series):
            refuse_other_order(mask, self.nodes, "mask", "graph.nodes")
        return values

    def _replace(self, **parts: Any) -> Self:
        """Return a graph with some parts swapped for others, which go unchecked."""
        graph = object.__new__(type(self))
        graph._hold(self._parts | parts, None if "adjacency" in parts else self._facts)
        return graph

    def _hold(self, parts: dict[str, Any], facts: dict[str, Any] | None = None) -> None:
        """Count the edges now, so that showing a graph or estimator reads no array.

        The facts are never stored: compiled loops rely on ``directed``.
        """
        self._parts = parts
        self._facts = facts or _summary.facts_of(parts["adjacency"])

    @cached_property
    def _fingerprint(self) -> bytes:
        """What equal adjacencies share, also across processes."""
        return fingerprint(self.adjacency)

    def __repr__(self) -> str:
        return _summary.as_text(self)

    def _repr_html_(self) -> str:
        return _summary.as_html(self)

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return store({name: unchanged(part) for name, part in self._parts.items()})

    def __setstate__(self, stored: dict[str, Any]) -> None:
        parts = {
            name: np.asarray(part) if isinstance(part, np.memmap) else part
            for name, part in restore(type(self), stored).items()
        }
        try:
            check_sizes(parts)
        except ValueError as error:
            raise ValueError(
                f"The stored graph is damaged: {error}. Build the graph again."
            ) from None
        self._hold(parts)


def as_graph(graph: Any) -> Graph:
    """Return a `Graph` for anything that ``graph=`` accepts as a given graph."""
    if isinstance(graph, Graph):
        return graph
    if is_from("networkx", graph):
        return Graph.from_networkx(graph)
    if is_from("torch_geometric", graph):
        return Graph.from_pyg(graph)
    if hasattr(graph, "shape") or isinstance(graph, list):
        return Graph(graph)
    raise ValueError(
        f"graph={graph!r:.60} is no graph. Pass graph=Graph(adjacency, features=X), "
        "graph=Graph.from_edges(edges), a SciPy, NetworkX or PyG graph, or "
        "graph=NeighborsGraph() to link similar rows of a table."
    )
