"""What the shallow embedders share: parameters, checks and the frame of ``fit``."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, check_random_state

from skgraph._base.embedding import NodeEmbedding, unless_repeated
from skgraph._base.estimator import all_or_nothing
from skgraph._compiled.threads import limit_threads
from skgraph._memory import require_memory
from skgraph._typing import ArrayLike, MatrixLike, RandomStateLike
from skgraph._validation.constraints import COUNT, N_JOBS
from skgraph.graph._operators import message_weights
from skgraph.graph._weighting import learn_weighting, reweighted

Learned = dict[str, np.ndarray]


class ShallowEmbedding(NodeEmbedding):
    """An embedder that learns from edges alone. Subclasses define `_embed`."""

    n_components: int
    scale_weights: bool
    n_jobs: int | None
    random_state: RandomStateLike
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeEmbedding._parameter_constraints,
        "n_components": [COUNT],
        "scale_weights": ["boolean"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike | None = None) -> Self:
        """Embed the graph. With ids as ``X``, that is all its nodes, listed or not."""
        graph = self._read_fitted_nodes(X).graph
        self._require_edges()
        require_memory(
            graph.n_nodes * (12 * int(self.n_components) + 600)
            + 40 * graph.adjacency.nnz,
            f"An embedding of {graph.n_nodes:,} x {self.n_components:,}",
            "Ask for fewer columns, as in n_components=32.",
        )
        if self.scale_weights:
            self._weighting = learn_weighting(graph, use_features=False)
        weights = message_weights(reweighted(graph, self._weighting), self.direction)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        embed = partial(self._embed, weights, np.random.default_rng(seed))
        with limit_threads(self.n_jobs):
            self.__dict__.update(unless_repeated(self, embed))
        return self

    def _embed(self, weights: sparse.csr_array, rng: np.random.Generator) -> Learned:
        """Return the attributes to set: ``embedding_``, in float32, and any others."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
