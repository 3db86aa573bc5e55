"""The treatment of edge weights by everything that learns.

A weight ``w`` becomes ``scale * min(w / ceiling, 1) ** power``, and a self-loop 1.
The ceiling cuts off outliers, the scale makes the mean 1, and the power keeps weights
nearly even unless heavier edges are seen to join more similar nodes.
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._io.mapped import empty_beside
from skgraph.graph._blocks import BLOCK_ENTRIES, cut
from skgraph.graph._cache import kept_for
from skgraph.graph._edge_similarity import (
    Sample,
    feature_similarity,
    neighborhood_overlap,
    sample_edges,
    target_similarity,
)
from skgraph.graph._graph import Graph
from skgraph.graph._types.relations import Relation

# Few powers, so that the folds of a search mostly share one graph and its operators.
_POWERS = (1, 0.7, 0.5, 0.35, 0.25, 0.17, 0.12, 0.08, 0.05, 0.03, 0.02, 0.01, 0.003, 0)
_HARMLESS_SPREAD = 0.4  # of the logarithms of weights that are mere noise
_OUTLIERS_PER_NODE = 0.01
_HEADROOM = 3  # of the ceiling over the heaviest edge that is no outlier
_SIGNIFICANT_Z = 3.0
_NEARLY_BEST = 0.9
_SMALLEST = 1e-30  # still an edge in float32
_MOST_KEPT = 4
_UNWEIGHTED = {"ceiling": 1.0, "power": 0.0, "scale": 1.0}


def learn_weighting(
    graph: Graph,
    rows: np.ndarray | None = None,
    targets: np.ndarray | None = None,
    *,
    use_features: bool = True,
) -> dict[str, float]:
    """Return the numbers that `reweighted` takes.

    ``rows`` are the positions of labelled nodes, and ``targets`` their class codes
    or a float matrix with NaN for what is unknown.
    """
    if not graph._facts["weighted"]:
        return dict(_UNWEIGHTED)
    kept, key = kept_for(graph), (learn_weighting, use_features)
    if (found := kept.get(key)) is None:
        found = kept[key] = _without_labels(graph, use_features)
    weights, ceiling, power = found
    if not power:
        return dict(_UNWEIGHTED)
    if power < 1 and rows is not None and targets is not None:
        evidence = target_similarity(graph, np.asarray(rows), np.asarray(targets))
        power = max(power, _supported_power(*evidence, ceiling))
    scale = 1 / np.mean(_tempered(weights, ceiling, power))
    return {"ceiling": ceiling, "power": float(power), "scale": float(scale)}


def reweighted(graph: Graph, weighting: dict[str, float] | None) -> Graph:
    """Return the graph with other weights, or itself if they stay as they are."""
    if weighting is None:
        return graph
    if not graph._facts["weighted"] and _apply(np.ones(1), weighting) == 1:
        return graph
    kept: Any = kept_for(graph)
    key, recent = tuple(sorted(weighting.items())), kept.get(reweighted, {})
    if key not in recent:
        others = list(recent.items())[1 - _MOST_KEPT :]
        recent = kept[reweighted] = dict([*others, (key, _changed(graph, weighting))])
    return recent[key] or graph


def _changed(graph: Graph, weighting: dict[str, float]) -> Graph | None:
    """Return None in place of the graph itself, which its own store must not hold."""
    adjacency, is_same = graph.adjacency, True
    indptr, indices = adjacency.indptr, adjacency.indices
    weights = empty_beside(adjacency, (adjacency.nnz,), np.float64)
    for start, stop in cut(indptr, BLOCK_ENTRIES):
        part = slice(indptr[start], indptr[stop])
        sources = np.repeat(np.arange(start, stop), np.diff(indptr[start : stop + 1]))
        old = adjacency.data[part]
        weights[part] = np.where(sources == indices[part], 1, _apply(old, weighting))
        is_same = is_same and np.array_equal(weights[part], old)
    relations = graph._parts["relations"]
    if relations and any(relation.weights is not None for relation in relations):
        is_same, relations = False, [_of_relation(r, weighting) for r in relations]
    if is_same:
        return None
    changed = sparse.csr_array((weights, indices, indptr), adjacency.shape)
    return graph._replace(adjacency=changed, relations=relations)


def _of_relation(edges: Relation, weighting: dict[str, float]) -> Relation:
    if edges.weights is None:
        return edges
    is_loop = (edges.sources == edges.targets) & (not edges.is_bipartite)
    return replace(
        edges, weights=np.where(is_loop, 1, _apply(edges.weights, weighting))
    )


def _apply(weights: np.ndarray, weighting: dict[str, float]) -> np.ndarray:
    tempered = _tempered(weights, weighting["ceiling"], weighting["power"])
    return weighting["scale"] * tempered


def _tempered(weights: np.ndarray, ceiling: float, power: float) -> np.ndarray:
    return np.maximum((np.minimum(weights, ceiling) / ceiling) ** power, _SMALLEST)


def _without_labels(
    graph: Graph, use_features: bool
) -> tuple[np.ndarray, float, float]:
    """Return a sorted sample of the weights, their ceiling, and a power."""
    edges = sample_edges(graph)
    weights = np.sort(edges.weights)
    if not len(weights):
        return weights, 1.0, 0.0
    share = _OUTLIERS_PER_NODE * graph.n_nodes / graph.n_edges
    n_outliers = int(np.ceil(min(share, _OUTLIERS_PER_NODE) * len(weights)))
    usual = float(weights[max(-1 - n_outliers, -len(weights))])
    ceiling = min(_HEADROOM * usual, sys.float_info.max)
    spread = np.std(_logarithms(weights, ceiling))
    if spread < 1e-9:
        return weights, ceiling, 0.0
    power = next(p for p in _POWERS if p * spread <= _HARMLESS_SPREAD)
    if power < 1 and use_features:
        power = max(power, _supported_power(*feature_similarity(graph, edges), ceiling))
    if power < 1:
        evidence = neighborhood_overlap(
            graph, edges, lambda weights: _tempered(weights, ceiling, 1)
        )
        power = max(power, _supported_power(*evidence, ceiling))
    return weights, ceiling, power


def _logarithms(weights: np.ndarray, ceiling: float) -> np.ndarray:
    return np.log(np.minimum(weights, ceiling)) - np.log(ceiling)


def _supported_power(edges: Sample, similarity: np.ndarray, ceiling: float) -> float:
    """Return the highest power at which sums over neighbours are nearly least noisy.

    It is 0 unless the similarity of the ends depends significantly on the weight.
    """
    logarithms = _logarithms(edges.weights, ceiling)
    if len(similarity) < 2 or min(np.ptp(similarity), np.ptp(logarithms)) < 1e-9:
        return 0.0
    products = (logarithms - logarithms.mean()) * (similarity - similarity.mean())
    if abs(products.sum()) <= _SIGNIFICANT_Z * np.linalg.norm(products):
        return 0.0

    def signal_to_noise(power: float) -> float:
        weights = _tempered(edges.weights, ceiling, power)
        return abs(weights @ similarity) / np.linalg.norm(weights)

    ratios = np.array([signal_to_noise(power) for power in _POWERS])
    return _POWERS[np.argmax(ratios >= _NEARLY_BEST * ratios.max())]
