"""The immutable graph that estimators take as a parameter."""

import os
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._io.mapped import unchanged
from skgraph._io.storage import public, restore, store
from skgraph._typing import ArrayLike, EdgesLike, MatrixLike, NodeIds
from skgraph.graph import _summary
from skgraph.graph._convert.adjacency import fingerprint
from skgraph.graph._convert.derived import (
    edge_frame,
    plain_relation,
    rows_of_subgraph,
    subgraph_parts,
    with_relations,
)
from skgraph.graph._convert.edge_table import Columns
from skgraph.graph._convert.extension import extended_parts
from skgraph.graph._convert.foreign import is_from, networkx_parts, pyg_parts
from skgraph.graph._convert.ids import as_index, read_mask
from skgraph.graph._convert.parts import check_sizes, read_parts
from skgraph.graph._convert.tables import Table, read_only
from skgraph.graph._convert.typed import Rules, edge_parts, table_parts
from skgraph.graph._file import load_parts, save_parts
from skgraph.graph._types import node_sets as typed_nodes
from skgraph.graph._types import relations as typed_edges
from skgraph.graph._types.clock import Clock
from skgraph.graph._types.node_sets import NodeSet
from skgraph.graph._types.relations import EdgeType, Relation

EMPTIED = "skgraph.emptied"
"""As a key of the memo of ``deepcopy``, it leaves of each graph only its columns."""


@public
class Graph:
    """Nodes, the weighted edges between them, and their features.

    Nodes and edges may be of several types, and edges may be timed events: see
    `from_tables`.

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
    edge_features : array or DataFrame with adjacency.nnz rows, optional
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
        features: MatrixLike | Mapping[str, MatrixLike] | None = None,
        nodes: NodeIds | Mapping[str, NodeIds] | None = None,
        edge_features: Sequence[Hashable] | None = None,
        bipartite: bool | None = None,
        edge_type: Hashable = None,
        time: Hashable = None,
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
            Columns to keep as features of the edges: numbers, categories, text or
            dates. Rows between the same ends that differ in them are parallel edges.
        bipartite : bool, optional
            Whether the two columns are two node types, named after them, each with
            its own ids; ``features`` and ``nodes`` are then dicts by type. It must be
            given if columns such as user and item share ids, and no table of nodes is.
        edge_type : column name, optional
            Makes a relation of each value of this column.
        time : column name, optional
            Makes each row an event, at the date or number in this column.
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
        columns = Columns(source, target, weight, edge_features, time, edge_type)
        rules = Rules(directed, unknown, duplicates)
        return cls._of(edge_parts(edges, columns, nodes, features, bipartite, rules))

    @classmethod
    def from_tables(
        cls,
        nodes: Mapping[str, MatrixLike],
        edges: Mapping[EdgeType, EdgesLike],
        *,
        time: Hashable = None,
        directed: bool = True,
        unknown: str = "error",
    ) -> Self:
        """Build a heterogeneous graph from a table for each node type and relation.

        Parameters
        ----------
        nodes : dict
            For each node type, a DataFrame indexed by id, or a dense or sparse matrix
            with the ids 0..n-1. A type that is left out has no features. Each type
            has its own ids.
        edges : dict
            For each ``(source type, relation, target type)``, a table whose first two
            columns are the ends. Its other columns are edge features. Rows between
            the same ends are one edge, unless they differ in time or features.
        time : column name, optional
            Makes each row an event, at the date or number in this column. The edges
            of a table without it always hold.
        directed : bool, default=True
            Whether a relation within one node type has a direction. Estimators read
            every relation in reverse too.
        unknown : {"error", "drop", "keep"}, default="error"
            What to do with an end that its type's table lacks, as in `from_edges`.

        Examples
        --------
        >>> import pandas as pd
        >>> from skgraph import Graph
        >>> users = pd.DataFrame({"age": [31, 45]}, index=[1, 2])
        >>> paid = pd.DataFrame({"user": [1, 2, 2], "shop": 1, "amount": [5, 9, 4]})
        >>> Graph.from_tables({"user": users}, {("user", "pays", "shop"): paid})
        Graph(3 nodes of 2 types, 3 edges)
        """
        rules = Rules(directed, unknown, "error")
        return cls._of(table_parts(nodes, edges, time, rules))

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        weight: str | None = "weight",
        features: Any = None,
        edge_features: Sequence[Hashable] | None = None,
        edge_type: Hashable = None,
        time: Hashable = None,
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
        edge_type, time : str, optional
            The edge attributes with each edge's relation and time.
        duplicates : {"error", "sum", "mean", "max", "min"}, default="error"
            How to merge parallel edges, as in `from_edges`.
        """
        columns = Columns(None, None, weight, edge_features, time, edge_type)
        return cls._of(networkx_parts(graph, columns, features, duplicates))

    @classmethod
    def from_pyg(
        cls, data: Any, *, time: str | None = None, duplicates: str = "error"
    ) -> Self:
        """Convert a PyG ``Data`` or ``HeteroData``.

        Parameters
        ----------
        data : torch_geometric.data.Data or HeteroData
            ``edge_index`` gives the edges, ``edge_weight`` or else ``weight`` their
            weights, ``x`` the features and ``edge_attr`` the edge features. A ``Data``
            also gives its relations by ``edge_type``, and its coordinates by ``pos``.
            Of a relation and its exact reverse, the first is kept.
        time : str, optional
            The edge attribute with each edge's time.
        duplicates : {"error", "sum", "mean", "max", "min"}, default="error"
            How to merge repeated edges, as in `from_edges`.
        """
        return cls._of(pyg_parts(data, time, duplicates))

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
            Whether the arrays stay in the file, to be read as they are needed. Ids,
            DataFrames, and the tables of types and times are read into memory anyway.
        verify : bool, default=True
            Whether to compare the checksums of mapped arrays, which reads them once.
            Those of the others, and the structure of sparse ones, are always checked.

        Raises
        ------
        ValueError
            If the file is damaged, is no graph, or is from a later release.
        """
        return cls._of(load_parts(path, mmap=mmap, verify=verify))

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
        """The weights of the edges, as a read-only float64 CSR array.

        Parallel edges add up, whatever their relation and time. A relation between two
        node types is entered both ways.
        """
        return read_only(unchanged(self._parts["adjacency"]))

    @property
    def nodes(self) -> pd.Index:
        """The ids, as an index named ``"node"``; with several types, type and id."""
        ids = self._parts["nodes"]
        return (self._typed_index if ids is None else ids).view()

    @property
    def features(self) -> Table | None:
        """The nodes' features in their order. With several types, see `features_of`."""
        return read_only(unchanged(self._parts["features"]))

    @property
    def edge_features(self) -> np.ndarray | None:
        """A row for each directed edge, in the order of ``adjacency.data``, or None.

        Parallel edges have a row each. `edges` has the columns' names and types, and
        is the only way to those of a graph with several node types or relations.
        """
        table = unchanged(self._parts["edge_features"])
        return read_only(table if isinstance(table, np.ndarray) else self._edge_array)

    @property
    def coords(self) -> np.ndarray | None:
        """The coordinates of the nodes, or None."""
        return read_only(unchanged(self._parts["coords"]))

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return self._parts["adjacency"].shape[0]

    @property
    def n_edges(self) -> int:
        """The number of edges, each counted once if the graph is undirected."""
        return self._facts["n_edges"]

    @property
    def directed(self) -> bool:
        """Whether some edge lacks a reverse edge of the same weight in `adjacency`."""
        return self._facts["directed"]

    @property
    def node_types(self) -> list[str]:
        """The names of the node types; ``["node"]`` if they were given none."""
        return list(self._node_sets)

    @property
    def edge_types(self) -> list[EdgeType]:
        """The source type, name and target type of each relation."""
        held = self._parts["relations"]
        return [r.edge_type for r in held] if held else [typed_edges.PLAIN]

    @property
    def time(self) -> Hashable:
        """The name of the column of times, or None if the edges are no events."""
        return self._clock and self._clock.column

    def ids(
        self, mask: ArrayLike | None = None, *, node_type: str | None = None
    ) -> np.ndarray:
        """Return node ids as one column, ready to be the ``X`` of an estimator.

        Parameters
        ----------
        mask : boolean array-like, optional
            Which nodes of the type to return; all of them by default.
        node_type : str, optional
            Needed only if there are several.

        Returns
        -------
        ndarray of shape (n_selected, 1)
        """
        ids = self._node_set(node_type).ids
        return np.array(ids if mask is None else ids[read_mask(mask, ids)])[:, None]

    def positions(self, ids: NodeIds, *, node_type: str | None = None) -> np.ndarray:
        """Return the rows of `adjacency` for ids, or for pairs of a type and an id."""
        if node_type is None and len(self._node_sets) > 1:
            return typed_nodes.typed_positions(self._node_sets, ids)
        return self._node_set(node_type).locate(as_index(ids), "the input")

    def features_of(self, node_type: str) -> Table | None:
        """Return the features of the nodes of one type, in their order, or None."""
        return read_only(unchanged(self._node_set(node_type).features))

    def edges(self, edge_type: str | EdgeType | None = None) -> pd.DataFrame:
        """Return a relation's edges: source, target, any weight and time, features.

        Parameters
        ----------
        edge_type : str or (source type, relation, target type), optional
            Needed only if there are several.
        """
        return edge_frame(self._relation(edge_type), self._node_sets, self._clock)

    def subgraph(self, ids: NodeIds | Mapping[str, NodeIds]) -> Self:
        """Return the given nodes, in that order, with the edges between them.

        With several node types, pass a dict of ids by type. A type that it leaves out
        keeps all its nodes.
        """
        return self._of(subgraph_parts(self, rows_of_subgraph(self, ids)))

    def before(self, time: object) -> Self:
        """Return all nodes, with the events strictly before a time.

        Edges without a time always hold.
        """
        if self._clock is None:
            raise ValueError(
                "This graph has no times. Name their column, as in "
                "Graph.from_edges(edges, time='at')."
            )
        (tick,) = self._clock.read([time], "The time given to before")
        return self._with_relations(
            [r if r.times is None else r.take(r.times < tick) for r in self._relations]
        )

    def extend(
        self,
        edges: EdgesLike | Mapping[str | EdgeType, EdgesLike] | None = None,
        features: MatrixLike | Mapping[str, MatrixLike] | None = None,
        *,
        nodes: NodeIds | Mapping[str, NodeIds] | None = None,
        unknown: str = "error",
        duplicates: str | None = None,
    ) -> Self:
        """Return a graph with further edges and nodes. New nodes follow the old.

        Parameters
        ----------
        edges : table, or dict of tables by relation, optional
            With the columns of the table that the graph was built from. An end that
            is new becomes a node, if its type has no features.
        features : table, or dict of tables by node type, optional
            The rows of new nodes, and any that replace those of old ones. A DataFrame
            is indexed by id; the rows of a matrix follow ``nodes``, or else are new
            nodes that continue 0..n-1.
        nodes : array-like, or dict of them by node type, optional
            Ids to add, also without edges.
        unknown : {"error", "drop", "keep"}, default="error"
            What to do with a new end that lacks features, as in `from_edges`.
        duplicates : {"error", "sum", "mean", "max", "min"}, optional
            How to merge a weighted edge with one that the graph has. The default is
            the rule that it was built with, unless that was ``"mean"``.

        Examples
        --------
        >>> from skgraph import Graph
        >>> Graph.from_edges([("ann", "bo")]).extend([("bo", "cy")])
        Graph(3 nodes, 2 edges)
        """
        return self._of(
            extended_parts(self, edges, features, nodes, unknown, duplicates)
        )

    @cached_property
    def _node_sets(self) -> dict[str, NodeSet]:
        parts, name = self._parts, self.edge_types[0][0]
        only = NodeSet(name, parts["nodes"], parts["features"])
        return {nodes.name: nodes for nodes in parts["node_sets"] or [only]}

    def _node_set(self, node_type: str | None) -> NodeSet:
        return typed_nodes.select(self._node_sets, node_type)

    def _fitted_node_set(self, node_type: str | None) -> NodeSet:
        """Return the nodes of a type that a fit saw. An only type may have any name."""
        return self._node_set(node_type if len(self._node_sets) > 1 else None)

    @cached_property
    def _relations(self) -> list[Relation]:
        return self._parts["relations"] or [plain_relation(self)]

    def _relation(self, edge_type: str | EdgeType | None) -> Relation:
        return typed_edges.select(self._relations, edge_type)

    @property
    def _clock(self) -> Clock | None:
        return self._parts["clock"]

    @property
    def _is_typed(self) -> bool:
        return len(self._node_sets) > 1 or len(self.edge_types) > 1

    @property
    def _has_edge_features(self) -> bool:
        tables = [r.features for r in self._parts["relations"] or ()]
        return any(t is not None for t in (self._parts["edge_features"], *tables))

    @cached_property
    def _typed_index(self) -> pd.MultiIndex:
        return typed_nodes.typed_index(self._parts["node_sets"])

    @cached_property
    def _edge_array(self) -> np.ndarray | None:
        if self._is_typed or not self._has_edge_features:
            return None
        return np.asarray(self._relations[0].features)

    def _with_relations(self, relations: Sequence[Relation]) -> Self:
        """Return the same nodes with other edges, whose rows are sorted."""
        return self._of(with_relations(self, relations))

    def _replace(self, **parts: Any) -> Self:
        """Return a graph with some parts swapped for others, which go unchecked."""
        facts = None if "adjacency" in parts else self._facts
        return self._of(self._parts | parts, facts)

    @classmethod
    def _of(cls, parts: dict[str, Any], facts: dict[str, Any] | None = None) -> Self:
        graph = object.__new__(cls)
        graph._hold(parts, facts)
        return graph

    def _hold(self, parts: dict[str, Any], facts: dict[str, Any] | None = None) -> None:
        """Count the edges now, so that showing a graph or estimator reads no array.

        The facts are never stored: compiled loops rely on ``directed``.
        """
        self._parts = parts
        self._facts = facts or _summary.facts_of(parts["adjacency"], parts["relations"])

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

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        return self.subgraph([]) if EMPTIED in memo else self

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
