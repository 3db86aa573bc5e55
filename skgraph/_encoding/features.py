"""The feature encoder: from a graph's features and weights to a network's input."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding import preprocessing
from skgraph._encoding.scaling import Matrix, as_numbers, learn_scaling, scaled
from skgraph._io.mapped import is_mapped
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph._validation.samples import Samples
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.tables import Table
from skgraph.graph._operators import gcn_operator
from skgraph.graph._structure import STRUCTURAL_NAMES, structural_features
from skgraph.graph._weighting import learn_weighting, reweighted


@dataclass(frozen=True, eq=False)
class NodeInputs:
    """A graph as a network sees it."""

    graph: Graph
    """With the scaled edge weights."""
    direction: str
    features: Matrix
    """Before scaling, which is done for the rows that are read."""
    scaling: dict[str, Any]
    is_plain: bool
    """Whether the graph alone decides the features, so that fits can share work."""

    def rows(self, nodes: np.ndarray) -> Matrix:
        """Return the input for the nodes at some positions."""
        return scaled(self.features, nodes, **self.scaling)


@stored_part
@dataclass(eq=False)
class FeatureEncoder:
    """Runs the preprocessor, scales features and weights, and stands in for none."""

    preprocessor: Any = None
    """The user's, and after fitting its fitted copy."""
    scale_features: bool = True
    scale_weights: bool = False
    scale_by_column: bool = True
    learns_nodes: bool = False
    """Whether each node of a graph without features gets a vector of its own."""
    scaling: dict[str, Any] = field(default_factory=dict)
    """The arguments for `scaled`; empty until they are learned."""
    weighting: dict[str, float] | None = None

    @property
    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        return {"preprocessor_": self.preprocessor}

    def fit(self, training: Targets, given: Graph | None) -> NodeInputs:
        """Learn from the graph of the samples, which may be a part of the given one."""
        samples = training.samples
        if self.scale_weights:
            self.weighting = learn_weighting(samples.graph, *training.on_nodes)
        if self.scaling:  # a table was encoded in order to link its rows
            return self.transform(samples)
        return self._inputs(samples, self._fit(samples, given or samples.graph))

    def transform(self, samples: Samples) -> NodeInputs:
        """Return the input for the graph of some samples."""
        return self._inputs(samples, self._features(samples))

    def weighted(self, graph: Graph) -> Graph:
        """Return the graph with the edge weights that the network sees."""
        return reweighted(graph, self.weighting)

    def of_table(self, table: Table, reset: bool) -> Table:
        """Preprocess rows that have no graph yet; ``reset`` fits on them if need be."""
        graph = Graph(sparse.csr_array((table.shape[0],) * 2))._replace(features=table)
        samples = Samples(graph, np.arange(0), "both")
        if reset and not self.scaling:
            if preprocessing.needs_graph(self.preprocessor):
                raise ValueError(
                    "Under graph=NeighborsGraph() the preprocessor runs before there "
                    "is a graph. Give its graph steps their own, as in GraphFilter("
                    "graph=NeighborsGraph(), samples='nodes')."
                )
            return self._fit(samples, graph)
        return table if self.preprocessor is None else self._features(samples)

    def scale(self, features: Matrix) -> Matrix:
        """Return all rows, scaled."""
        return scaled(features, np.arange(features.shape[0]), **self.scaling)

    def feature_names(self, graph: Graph, width: int) -> pd.Index:
        """Name the columns of the input, or else number them."""
        table, names = graph.features, None
        if table is None:
            names = graph.nodes if self.learns_nodes else STRUCTURAL_NAMES
        elif self.preprocessor is not None:
            with suppress(AttributeError):  # not every transformer names its output
                names = self.preprocessor.get_feature_names_out()
        elif isinstance(table, pd.DataFrame):
            names = table.columns
        names = range(width) if names is None else names
        return pd.Index(names).to_flat_index().rename("feature")

    def why_bound_to_graph(self) -> str | None:
        if self.learns_nodes:
            return "its graph has no features, so it learned a vector for each node"
        return preprocessing.why_bound_to_graph(self.preprocessor)

    def _fit(self, samples: Samples, given: Graph) -> Matrix:
        graph = samples.graph
        self.learns_nodes &= graph.features is None
        if self.preprocessor is None:
            features = self._features(samples)
        else:
            _require_room_to_preprocess(graph.features)
            self.preprocessor, table = preprocessing.fit_preprocessor(
                self.preprocessor, graph, given
            )
            features = as_numbers(table)
        self.scaling = {"keep_sparse": True, "unit_rows": True}
        if not self.learns_nodes:
            self.scaling = learn_scaling(
                features, self.scale_features, self.scale_by_column
            )
        return features

    def _features(self, samples: Samples) -> Matrix:
        graph, table = samples.graph, samples.graph.features
        if table is None and not self.learns_nodes:
            return structural_features(self.weighted(graph), samples.direction)
        if table is None:
            # The first layer's weights are then a vector for each node. A node starts
            # from its neighbours' vectors too, or its own would memorise its label.
            return gcn_operator(self.weighted(graph), samples.direction, True)
        if self.preprocessor is not None and not getattr(samples, "is_preprocessed", 0):
            _require_room_to_preprocess(table)
            return as_numbers(
                preprocessing.apply_preprocessor(self.preprocessor, graph)
            )
        if kept_for(graph).get("holds numbers"):
            return table
        numbers = as_numbers(table)
        kept_for(graph)["holds numbers"] = numbers is table
        return numbers

    def _inputs(self, samples: Samples, features: Matrix) -> NodeInputs:
        graph, is_plain = self.weighted(samples.graph), self.preprocessor is None
        return NodeInputs(graph, samples.direction, features, self.scaling, is_plain)


def _require_room_to_preprocess(table: Any) -> None:
    if is_mapped(table):
        require_memory(
            16 * table.size,
            "Running the preprocessor on all the mapped features",
            "Transform them in chunks into a new file, map that, and pass "
            "preprocessor=None. Scaling needs no preprocessor.",
        )
