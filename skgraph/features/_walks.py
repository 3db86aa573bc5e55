"""Random walks along paths of relations, and how likely they are to return."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph.features._metapaths import Step, loopless
from skgraph.features._relations import Path, Relations
from skgraph.features._returns import return_probabilities, returns_along
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._operators import loopless_weights, transitions
from skgraph.graph._weighting import _apply


@dataclass(frozen=True)
class Links:
    """Reads the steps of a model from a graph, which may lack some relations."""

    graph: Graph
    direction: str
    weighting: dict[str, float] | None

    def edges(self, step: Step) -> sparse.csr_array:
        """Return a 1 for each node and each of its rows in the relation."""
        indptr, _, rows, relation = self._loopless(step)
        shape = len(indptr) - 1, len(relation.sources) if relation else 0
        return sparse.csr_array((np.ones(len(rows), np.float32), rows, indptr), shape)

    def step(self, step: Step, dtype: type = np.float32) -> sparse.csr_array:
        """Return the operator of the mean over neighbours; parallel edges count."""
        kept = kept_for(self.graph)
        key = Links, step, self.direction, str(self.weighting), dtype
        if (found := kept.get(key)) is None:
            indptr, neighbors, rows, relation = self._loopless(step)
            weights = np.ones(len(rows))
            if relation and relation.weights is not None:
                weights = relation.weights[rows]
                weights = _apply(weights, self.weighting) if self.weighting else weights
            shape = len(indptr) - 1, self._size(step.neighbor_type)
            matrix = sparse.csr_array((weights, neighbors, indptr), shape, copy=True)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            found = kept[key] = transitions(matrix, dtype)
        return found

    def _size(self, node_type: str) -> int:
        return self.graph._fitted_node_set(node_type).size

    def _loopless(self, step: Step) -> tuple[Any, ...]:
        edges = step.find(self.graph, self.direction)
        return *loopless(edges, self._size(step.node_type)), edges and edges.relation


@dataclass(frozen=True)
class Walks:
    """The paths along which labels reach the nodes of their own type."""

    ids: pd.Index
    paths: Sequence[Path]
    step: Callable[[Hashable], sparse.csr_array]
    """In double precision, which taking away a node's own label needs."""
    returns: Callable[[Path, np.ndarray], np.ndarray]
    """Each node's probability of ending where it began; right for the given rows."""

    @classmethod
    def plain(cls, graph: Graph, relations: Relations, paths: Sequence[Path]) -> Self:
        """Return the walks on a graph of one relation."""

        @cache
        def step(name: Any) -> sparse.csr_array:
            return transitions(loopless_weights(graph, relations[name]), np.float64)

        def returns(path: Path, rows: np.ndarray) -> np.ndarray:
            return return_probabilities(graph, *(relations[name] for name in path))

        return cls(graph.nodes, paths, step, returns)

    @classmethod
    def typed(cls, links: Links, ids: pd.Index, paths: Sequence[Path]) -> Self:
        """Return the walks from the nodes with these ids, which are all of a type."""

        def step(one: Any) -> sparse.csr_array:
            return links.step(one, np.float64)

        def returns(path: Path, rows: np.ndarray) -> np.ndarray:
            return returns_along([step(one) for one in path], rows)

        return cls(ids, paths, step, returns)
