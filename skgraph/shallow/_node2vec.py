"""Vectors for nodes from skip-gram on random walks."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._io.storage import public
from skgraph._typing import GraphLike, RandomStateLike
from skgraph._validation.constraints import AUTO, COUNT, POSITIVE
from skgraph.shallow._base import Learned, ShallowEmbedding
from skgraph.shallow._factors import factorize, unit_rows
from skgraph.shallow._similarities import similarity_series
from skgraph.shallow._skipgram import Corpus, new_tables, train

_RATES = {"spectral": 0.01, "random": 0.025}


@public
@dataclass(kw_only=True, repr=False, eq=False)
class Node2Vec(ShallowEmbedding):
    """Give similar vectors to nodes that random walks visit close together.

    This is node2vec (Grover and Leskovec, 2016), and DeepWalk at ``p = q = 1``. Walks
    take edges in proportion to their weights, and are never all held in memory. A
    node's vector is the mean of its two skip-gram vectors; that of an isolated node is
    zero. Features are ignored. A new row, or a new node after `with_graph`, gets the
    weighted mean of its neighbours.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the rows of ``X`` are. Types and times are dropped.
    node_type : str, optional
        The type whose ids ``X`` holds; needed only if the graph has several.
    n_components : int, default=128
        Length of the vectors.
    n_walks : int, default=10
        Number of walks from each node.
    walk_length : int, default=80
        Number of nodes on a walk. It ends early at a node with no way out.
    window : int, default=10
        The most steps between two nodes that count as a pair; nearer ones count more.
    p, q : float, default=1
        A high ``p`` keeps a walk from turning back. A high ``q`` keeps it near where
        it was, and a low one drives it outwards. See `skgraph.graph.random_walks`.
    n_negatives : int, default=5
        The weight of random pairs against that of true ones.
    lr : float or "auto", default="auto"
        The first learning rate, at most 1. It falls linearly to zero. ``"auto"`` is
        0.01 from a spectral start and 0.025 from a random one.
    init : {"spectral", "random"}, default="spectral"
        Where training starts: at the vectors of `FactorizationEmbedding`, or at noise
        as in the paper, which needs many more walks on a dense graph.
    direction : {"both", "out", "in"}, default="both"
        Whether walks take edges either way, forwards or backwards.
    scale_weights : bool, default=True
        Whether to even out edge weights, unless they prove informative, and to give
        self-loops the mean weight. False takes the weights as they are.
    n_jobs : int, optional
        Number of threads; all cores by default. It has no bearing on the result.
    random_state : int, RandomState instance or None, default=None
        Seeds the start, the walks and the negatives.
    verbose : int, default=0
        1 shows progress bars.

    Attributes
    ----------
    embedding_ : float32 ndarray of shape (n_nodes, n_components)
        The vectors of all nodes that ``fit`` saw.
    nodes_ : pandas.Index of shape (n_nodes,)
        Their ids; with several node types, the type and id of each.

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import Graph, Node2Vec
    >>> graph = Graph.from_networkx(nx.barbell_graph(4, 0))
    >>> model = Node2Vec(graph=graph, n_components=8, random_state=0).fit(graph.ids())
    >>> sorted(model.most_similar(0, k=3)[0].tolist())
    [1, 2, 3]
    """

    graph: GraphLike | None = None
    node_type: str | None = None
    n_components: int = 128
    n_walks: int = 10
    walk_length: int = 80
    window: int = 10
    p: float = 1.0
    q: float = 1.0
    n_negatives: int = 5
    lr: float | str = "auto"
    init: str = "spectral"
    direction: str = "both"
    scale_weights: bool = True
    n_jobs: int | None = None
    random_state: RandomStateLike = None
    verbose: int = 0

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ShallowEmbedding._parameter_constraints,
        "n_walks": [COUNT],
        "walk_length": [Interval(Integral, 2, None, closed="left")],
        "window": [Interval(Integral, 1, 2**31, closed="left")],
        "p": [POSITIVE],
        "q": [POSITIVE],
        "n_negatives": [COUNT],
        "lr": [Interval(Real, 0, 1, closed="right"), AUTO],
        "init": [StrOptions(set(_RATES))],
    }

    def _embed(self, weights: sparse.csr_array, rng: np.random.Generator) -> Learned:
        walks = int(self.n_walks), int(self.walk_length), self.p, self.q
        corpus = Corpus(weights, *walks, int(rng.integers(2**63)), self.verbose)
        tables = self._first_tables(weights, rng)
        lr = _RATES[self.init] if self.lr == "auto" else float(self.lr)
        train(tables, corpus, int(self.window), int(self.n_negatives), lr, rng)
        return {"embedding_": tables[..., : self.n_components].mean(axis=0)}

    def _first_tables(
        self, weights: sparse.csr_array, rng: np.random.Generator
    ) -> np.ndarray:
        n_nodes, n_components = weights.shape[0], int(self.n_components)
        start: Any = 0
        if self.init == "spectral":
            # A window looks both ways along a walk, whichever way that runs.
            is_symmetric = self.direction == "both"
            edges = weights if is_symmetric else weights.maximum(weights.T)
            order = min(self.window, self.walk_length - 1)
            series = similarity_series(edges, "cooccurrence", order)
            start = unit_rows(factorize(series, n_components, 3, rng, self.verbose)[1])
        tables = new_tables(n_nodes, n_components)
        tables[..., :n_components] = start
        del start
        # Columns that start at zero in both tables would stay there.
        noise = rng.random((n_nodes, n_components), dtype=np.float32)
        noise -= 0.5
        noise *= 0.3 / n_components**0.5
        tables[0, :, :n_components] += noise
        return tables
