"""What `LinkPredictor` reads: the input of its layers, and the features of pairs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skgraph._encoding.features import FeatureEncoder
from skgraph._encoding.pieces import Matrix
from skgraph._io.storage import stored_part
from skgraph._training.loaders.batcher import Batcher
from skgraph._validation.samples import Samples
from skgraph.graph import Graph
from skgraph.graph._operators import loopless_weights
from skgraph.link import _low_pass
from skgraph.link._links import Links, are_linked, mean_weight, relations_like
from skgraph.link._negatives import log_density
from skgraph.link._pair_features import ScaledPairFeatures, n_columns
from skgraph.nn.models.inputs import Batch
from skgraph.nn.models.link import PairNetwork

_FEW_NEIGHBORS = 6


@stored_part
@dataclass(eq=False)
class PairEncoder:
    """Says which features describe a pair, and holds what they need from the fit."""

    unit: float
    """The mean edge weight."""
    is_ordered: bool
    """Whether the first end differs from the second, by direction or by type."""
    weighs_by_rarity: bool = False
    """Whether rare node features count more in the cosine."""
    relies_on_paths: bool = False
    """Whether training starts with the head, and draws hard non-edges."""
    other_relations: list[Any] = field(default_factory=list)
    """Those that may join a pair without implying a link."""
    has_low_pass: bool = False
    factors: Any = None
    """Those of the low-pass filter, on the graph that the model is on."""
    noise: Any = None
    """How the non-edges of training were drawn, for `log_density`."""

    @classmethod
    def of(
        cls, links: Links, weighted: Graph, is_ordered: bool, learns_nodes: bool
    ) -> "PairEncoder":
        """Choose the features for some links."""
        # With few edges and no features, many links have no short path. Only learned
        # vectors find those, and they learn best from uniform non-edges.
        is_sparse = links.graph.adjacency.nnz < _FEW_NEIGHBORS * links.graph.n_nodes
        alike = [r.edge_type for r in relations_like(links.graph, links.relation)]
        return cls(
            mean_weight(weighted),
            is_ordered,
            weighs_by_rarity=True,
            relies_on_paths=bool(links.sides) or not (learns_nodes and is_sparse),
            other_relations=[name for name in alike if name not in links.implying],
            has_low_pass=links.sides is not None,
        )

    @property
    def n_columns(self) -> int:
        n_own = len(self.other_relations) + self.has_low_pass * _low_pass.N_COLUMNS
        return n_columns(self.is_ordered) + n_own


@dataclass(eq=False)
class LinkInputs:
    """The known graph, with all that is derived from it for scoring pairs."""

    graph: Graph
    """The given one, with the links among the fitted pairs."""
    edge_type: Any
    direction: str
    encoder: FeatureEncoder
    pair_encoder: PairEncoder

    @cached_property
    def links(self) -> Links:
        return Links(self.graph, self.edge_type)

    @cached_property
    def weights(self) -> sparse.csr_array:
        """The symmetric weights along which paths run."""
        weighted = self.encoder.weighted(self.graph)
        return loopless_weights(weighted, "both") / self.pair_encoder.unit

    @cached_property
    def features(self) -> Matrix:
        """The scaled input, as far as it does not depend on the links."""
        if not self.encoder.reads_edges:
            return self._scaled(self.graph)
        return self._scaled(self.links.without(np.ones(len(self.links), bool)))

    @cached_property
    def _is_isolated(self) -> np.ndarray:
        return np.diff(self.weights.indptr) == 0

    @property
    def compared_features(self) -> Matrix | None:
        """The rows whose cosine describes a pair, if its ends have the same columns."""
        source, _, target = self.graph._relation(self.edge_type).edge_type
        if source != target or self.graph.features_of(source) is None:
            return None
        if not self.pair_encoder.weighs_by_rarity:
            return self.features
        features = sparse.csr_array(self.features)
        counts = np.bincount(features.indices, minlength=features.shape[1])
        rarity = np.log1p(self.graph.n_nodes / counts.clip(1), dtype=np.float32)
        return features @ sparse.diags_array(rarity)

    @cached_property
    def pair_features(self) -> ScaledPairFeatures:
        graph, settings = self.encoder.weighted(self.graph), self.pair_encoder
        features = self.compared_features
        return ScaledPairFeatures(graph, features, settings.is_ordered, settings.unit)

    def describe(self, pairs: np.ndarray, grouped: bool = False) -> np.ndarray:
        """Return the features that leave a pair's own edge out by themselves."""
        columns = [self.pair_features.of(pairs, grouped=grouped)]
        for name in self.pair_encoder.other_relations:
            is_joined = np.zeros(len(pairs), bool)
            if name in self.graph.edge_types:
                is_joined = are_linked(pairs, self.graph, name)
            columns.append(is_joined[:, None])
        return np.hstack(columns, dtype=np.float32)

    def for_scoring(self, pairs: np.ndarray, grouped: bool = False) -> np.ndarray:
        """Return all features, and a last column to add to the logits."""
        settings, columns = self.pair_encoder, [self.describe(pairs, grouped)]
        if settings.has_low_pass:
            columns.append(_low_pass.low_pass_columns(settings.factors, pairs))
        if settings.noise is not None:
            columns.append(log_density(columns[0], settings.noise)[:, None])
        return np.hstack(columns)

    def with_cold_start(
        self, pairs: np.ndarray, logits: np.ndarray, vectors: np.ndarray
    ) -> np.ndarray:
        """Score a bipartite source without edges by popularity, and by its features.

        Training may have met none, and would take the lack of paths for a dislike.
        """
        if not self.pair_encoder.has_low_pass:
            return logits
        indptr = self.weights.indptr
        rows = np.flatnonzero(np.logical_or(*self._is_isolated[pairs.T]))
        if not len(rows) or not (sides := self.links.sides):
            return logits
        relation, ends = self.links.relation, self.links.oriented(pairs[rows])
        has_features = self.graph.features_of(relation.source_type) is not None
        if has_features and not relation.is_bipartite:  # the head reads their cosine
            return logits
        sources, targets = (indptr[ends + 1] - indptr[ends]).T
        is_cold = (sources == 0) & self.links.can_join(ends)
        found = np.log((targets[is_cold] + 1) / (np.diff(indptr)[sides[1]].mean() + 1))
        if has_features:
            found += np.einsum("ij,ij->i", *vectors[ends[is_cold].T])
        logits[rows[is_cold]] = found
        return logits

    def factors(self, graph: Graph) -> np.ndarray | None:
        """Return those of the low-pass filter on some of the edges, scaled to all."""
        if not self.pair_encoder.has_low_pass:
            return None
        weights = loopless_weights(self.encoder.weighted(graph), "both")
        if weights.nnz:
            weights = weights * (self.weights.sum() / weights.sum())
        sides = self.links.sides or (self.links.nodes,) * 2
        return _low_pass.low_pass_factors(weights, sides)

    def batcher(self, network: PairNetwork, graph: Graph, training: bool) -> Batcher:
        """Return what makes the input of the layers on these edges."""
        features = self._scaled(graph) if self.encoder.reads_edges else self.features

        def rows(nodes: np.ndarray) -> Matrix:
            is_all = np.array_equal(nodes, np.arange(graph.n_nodes))
            return features if is_all else features[nodes]

        weighted = self.encoder.weighted(graph)
        return Batcher.of(network, weighted, self.direction, rows, training=training)

    def batch(
        self, network: PairNetwork, graph: Graph, training: bool = False
    ) -> Batch:
        """Return the input that gives all nodes their vectors on these edges."""
        batcher = self.batcher(network, graph, training)
        return batcher.exact(np.arange(graph.n_nodes), prune=False, reused=training)

    def _scaled(self, graph: Graph) -> Matrix:
        nodes = Samples(graph, np.arange(graph.n_nodes), self.direction)
        return self.encoder.transform(nodes).rows(nodes.rows)
