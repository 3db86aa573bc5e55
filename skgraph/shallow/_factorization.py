"""Vectors for nodes from a low-rank factorisation of their similarities."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from skgraph._compat.sklearn import Interval, StrOptions
from skgraph._io.storage import public
from skgraph._memory import require_memory
from skgraph._typing import GraphLike, RandomStateLike
from skgraph._validation.constraints import COUNT
from skgraph.shallow._base import Learned, ShallowEmbedding
from skgraph.shallow._factors import factorize, unit_rows
from skgraph.shallow._similarities import SIMILARITIES, similarity_series


@public
@dataclass(kw_only=True, repr=False, eq=False)
class FactorizationEmbedding(ShallowEmbedding):
    """Embed nodes by a truncated SVD of a similarity matrix, which is never formed.

    With ``S ≈ U Σ Vᵀ``, a node's vector is its row of ``U Σ^1/2``. Time and memory are
    linear in nodes and edges. Features are ignored, and a node that reaches none
    gets zeros. A new row, or a new node after `with_graph`, gets the weighted mean of
    its neighbours.

    Large connected components share out the columns by size. The nodes of the others
    get a random projection of their rows of ``S``, of the same mean length.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph whose nodes the rows of ``X`` are. Types and times are dropped.
    node_type : str, optional
        The type whose ids ``X`` holds; needed only if the graph has several.
    n_components : int, default=128
        Length of the vectors. Columns beyond the rank of ``S`` are zero.
    similarity : {"cooccurrence", "transition", "katz", "adjacency"}, \
default="cooccurrence"
        With ``W`` the weights over the largest one, ``D`` their row sums, and ``r``
        from 1 to ``order``:

        - ``"cooccurrence"``: the mean of ``(D^-1/2 W D^-1/2)^r``. That is how often
          two nodes meet on a walk, over the roots of how often each is visited.
        - ``"transition"``: the mean of ``(D^-1 W)^r``.
        - ``"katz"``: the sum of ``decay^(r-1) (W / ‖W‖₂)^r``.
        - ``"adjacency"``: ``W``.
    order : int, default=10
        The most hops between similar nodes. Ignored for ``"adjacency"``.
    decay : float, default=0.5
        In (0, 1]: how much less each further hop counts. For ``"katz"`` only.
    normalize : bool, default=True
        Whether to scale each vector to length 1, which takes out the node's degree.
    n_iter : int, default=3
        Rounds of the randomised SVD. More bring it closer to the exact one.
    direction : {"both", "out", "in"}, default="both"
        On a directed graph, ``"out"`` describes a node by where it leads, and
        ``"in"`` by what leads to it.
    scale_weights : bool, default=True
        Whether to even out edge weights, unless they prove informative, and to give
        self-loops the mean weight. False takes the weights as they are.
    n_jobs : int, optional
        Number of threads; all cores by default. It has no bearing on the result.
    random_state : int, RandomState instance or None, default=0
        Seeds the start of the SVD.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    embedding_ : float32 ndarray of shape (n_nodes, n_components)
        The vectors of all nodes that ``fit`` saw.
    nodes_ : pandas.Index of shape (n_nodes,)
        Their ids; with several node types, the type and id of each.
    singular_values_ : ndarray of shape (n_components,)
        The singular value of each column, in falling order.

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import FactorizationEmbedding, Graph
    >>> graph = Graph.from_networkx(nx.barbell_graph(4, 0))
    >>> model = FactorizationEmbedding(graph=graph, n_components=2).fit(graph.ids())
    >>> sorted(model.most_similar(0, k=3)[0].tolist())
    [1, 2, 3]
    """

    graph: GraphLike | None = None
    node_type: str | None = None
    n_components: int = 128
    similarity: str = "cooccurrence"
    order: int = 10
    decay: float = 0.5
    normalize: bool = True
    n_iter: int = 3
    direction: str = "both"
    scale_weights: bool = True
    n_jobs: int | None = None
    random_state: RandomStateLike = 0
    verbose: int = 0

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ShallowEmbedding._parameter_constraints,
        "similarity": [StrOptions(set(SIMILARITIES))],
        "order": [COUNT],
        "decay": [Interval(Real, 0, 1, closed="right")],
        "normalize": ["boolean"],
        "n_iter": [COUNT],
    }

    def _embed(self, weights: sparse.csr_array, rng: np.random.Generator) -> Learned:
        require_memory(16 * int(self.order), "A term for each hop", "Lower order.")
        series = similarity_series(weights, self.similarity, self.order, self.decay)
        values, vectors = factorize(
            series, int(self.n_components), self.n_iter, rng, self.verbose
        )
        vectors = unit_rows(vectors) if self.normalize else vectors
        return {"singular_values_": values, "embedding_": vectors}

    def _place_nodes(self) -> None:
        # Under a similarity of one hop, neighbours need not be alike at all.
        two_hops = self.similarity == "adjacency" or self.order == 1
        vectors = self.embedding_ = self._carry_over(self.embedding_, 0.0, two_hops)
        if self.normalize:
            vectors[self._is_placed] = unit_rows(vectors[self._is_placed])
