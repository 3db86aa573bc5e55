"""Features for pairs of nodes, from any embedder of nodes."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import check_array

from skgraph._base.estimator import (
    GraphEstimator,
    all_or_nothing,
    check_fitted,
    graph_steps,
    with_graph,
)
from skgraph._compat.sklearn import HasMethods, StrOptions
from skgraph._encoding.preprocessing import why_bound_to_graph
from skgraph._io.storage import public
from skgraph._memory import require_memory
from skgraph._typing import GraphLike, MatrixLike
from skgraph.graph import Graph
from skgraph.graph._types.node_sets import NodeSet
from skgraph.graph._types.relations import EdgeType
from skgraph.link._pairs import (
    given_graph,
    note_columns,
    read_pairs,
    refuse_repeats,
    refuse_swapped,
)

_OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "hadamard": np.multiply,
    "average": lambda a, b: (a + b) / 2,
    "l1": lambda a, b: np.abs(a - b),
    "l2": lambda a, b: np.square(a - b),
    "dot": lambda a, b: np.einsum("ij,ij->i", a, b)[:, None],
    "concatenate": lambda a, b: np.hstack([a, b]),
}


@public
@dataclass(repr=False, eq=False)
class EdgeEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GraphEstimator):
    """Turn pairs of node ids into features, by combining the vectors of their ends.

    The embedder learns from the graph alone. It sees neither the pairs nor ``y``, so
    the pairs that a classifier trains on look like those that it is asked about later.

    Parameters
    ----------
    embedder : transformer of node ids
        Such as `Node2Vec`, `SAGEEmbedder` or a pipeline. A copy is fitted on all nodes.
        Wrap a fitted one in ``sklearn.frozen.FrozenEstimator`` to use it as it is.
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data, optional
        The graph, for an embedder that names none.
    edge_type : str or tuple, optional
        The relation whose pairs ``X`` holds; needed only if there are several. The
        embedder needs no ``node_type``: it is asked about the types of both ends.
    operator : str, default="hadamard"
        For vectors a and b, ``"hadamard"`` is ``a * b``, ``"average"`` their mean,
        ``"l1"`` is ``abs(a - b)``, ``"l2"`` is ``(a - b) ** 2``, and ``"dot"`` the one
        column ``a @ b``. Only ``"concatenate"`` depends on the order of the ends.
    allow_edges : bool, default=False
        Whether to accept pairs that the graph already joins. Their features give the
        edge away, which is a leak if the task is to predict it.

    Attributes
    ----------
    graph_ : Graph
    embedder_ : transformer
        The fitted copy.
    embedding_ : ndarray of shape (n_nodes, n_components)
        The vectors, in the order of ``graph_.nodes``; NaN for types at neither end.
    feature_names_in_ : ndarray of shape (2,)
        The columns of ``X``, if they had names.

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import EdgeEmbedder, SpectralEmbedding, split_edges
    >>> graph, pairs, y = split_edges(nx.karate_club_graph(), random_state=0)
    >>> nodes = SpectralEmbedding(graph=graph, n_components=4)
    >>> EdgeEmbedder(nodes).fit_transform(pairs).shape
    (24, 4)
    """

    embedder: TransformerMixin | None = None
    _: KW_ONLY
    graph: "GraphLike | None" = None
    edge_type: str | EdgeType | None = None
    operator: str = "hadamard"
    allow_edges: bool = False

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GraphEstimator._parameter_constraints,
        "embedder": [HasMethods(["fit", "transform"])],
        "edge_type": [str, tuple, None],
        "operator": [StrOptions(set(_OPERATORS))],
        "allow_edges": ["boolean"],
    }

    @all_or_nothing
    def fit(self, X: MatrixLike | None = None, y: object = None) -> Self:
        """Embed all nodes. The pairs in ``X`` are only checked, and ``y`` is unused."""
        embedder = clone(self.embedder)
        self.graph_ = self._share_graph(steps := list(graph_steps(embedder)))
        self._edge_type = self.edge_type
        sources, *targets = self._node_sets()
        if X is not None:
            refuse_repeats(read_pairs(self, X, self.graph_, self._edge_type))
        for step in steps if len(self.graph_.node_types) > 1 else ():
            if targets and not hasattr(step, "most_similar"):
                raise ValueError(
                    f"{type(step).__name__} does not embed {sources.name!r} and "
                    f"{targets[0].name!r} nodes in one space. Use Node2Vec, "
                    "FactorizationEmbedding or SAGEEmbedder; or PairFeatures in place "
                    "of EdgeEmbedder."
                )
            if not step.__sklearn_is_fitted__():
                step.set_params(node_type=sources.name)
        note_columns(self, X)
        self._operator = self.operator
        self.embedder_ = embedder.fit(self.graph_.ids(node_type=sources.name), None)
        self._embed_nodes()
        return self

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Return a row of features for each pair of node ids in ``X``."""
        check_fitted(self)
        pairs = read_pairs(self, X, self.graph_, self._edge_type).rows
        vectors = self.embedding_
        if self._operator == "concatenate":
            refuse_swapped(self, X)
        require_memory(
            4 * len(pairs) * vectors[0].nbytes,
            f"A table of features for {len(pairs):,} pairs",
            "Transform fewer pairs at a time.",
        )
        return _OPERATORS[self._operator](vectors[pairs[:, 0]], vectors[pairs[:, 1]])

    @property
    def _n_features_out(self) -> int:
        nobody = self.embedding_[:0]
        return _OPERATORS[self._operator](nobody, nobody).shape[1]

    def _share_graph(self, steps: list[GraphEstimator]) -> Graph:
        """Return the one graph that is named, and give it to the steps without any."""
        named = [one.graph for one in (self, *steps) if one.graph is not None]
        # A frozen step has learned from graph_, whatever became of its graph since.
        named += [step.graph_ for step in steps if step.__sklearn_is_fitted__()]
        graph, *others = map(given_graph, named or [None])
        for other in others:
            if other._fingerprint != graph._fingerprint or not other.nodes.equals(
                graph.nodes
            ):
                raise ValueError(
                    f"EdgeEmbedder and its steps name different graphs, {graph} and "
                    f"{other}, so a pair could be an edge of one of them. Pass "
                    "graph=train_graph in one place only, and fit frozen steps on it."
                )
        for step in steps:
            if step.graph is None:
                step.graph = graph
        return graph

    def _node_sets(self) -> list[NodeSet]:
        """Return the type of the sources, and that of the targets if it is another."""
        names = self.graph_._relation(self._edge_type).edge_type[::2]
        return [self.graph_._node_set(name) for name in dict.fromkeys(names)]

    def _embed_nodes(self) -> None:
        graph = self.graph_
        if len(graph.node_types) == 1:
            self.embedding_ = _vectors(self.embedder_, graph.ids())
            return
        embedder, parts = copy.deepcopy(self.embedder_), {}
        for nodes in self._node_sets():
            for step in graph_steps(embedder):
                if step.__sklearn_is_fitted__():
                    step._parser.node_type = nodes.name
            parts[nodes] = _vectors(embedder, graph.ids(node_type=nodes.name))
        first = next(iter(parts.values()))
        self.embedding_ = np.full((graph.n_nodes, first.shape[1]), np.nan, first.dtype)
        for nodes, vectors in parts.items():
            self.embedding_[nodes.start : nodes.stop] = vectors

    def _why_bound_to_graph(self) -> str | None:
        if not any(graph_steps(self.embedder_)):
            return "its embedder does not read a graph"
        reason = why_bound_to_graph(self.embedder_)
        return reason and reason.replace("preprocessor", "embedder", 1)

    def _move_to(self, graph: Graph) -> None:
        self.__dict__["graph"] = self.graph_ = graph
        self.embedder_ = with_graph(self.embedder_, graph)
        self.embedder = clone(self.embedder)  # only frozen steps stay fitted
        for step in graph_steps(self.embedder):  # so that a later fit finds one graph
            if step.__sklearn_is_fitted__():
                step._move_to(graph)
            else:
                step.graph = graph
        self._embed_nodes()

    def __setstate__(self, stored: dict[str, Any]) -> None:
        super().__setstate__(stored)
        if hasattr(self, "graph_") and not self.graph_.n_nodes:
            # This is the copy that with_graph(model, None) makes.
            self.embedding_ = self.embedding_[:0].copy()


def _vectors(embedder: Any, ids: np.ndarray) -> np.ndarray:
    dtype = [np.float64, np.float32]
    return check_array(embedder.transform(ids), dtype=dtype, input_name="the embedding")
