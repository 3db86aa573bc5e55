"""The feature encoder: from a graph's features and weights to a network's input."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding import preprocessing
from skgraph._encoding.balance import learn_balanced_scaling, number_outputs
from skgraph._encoding.scaling import Matrix, learn_scaling, scaled
from skgraph._encoding.tables import TableEncoder
from skgraph._io.mapped import is_mapped
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph._validation.samples import Nodes, Samples
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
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
    numbers: np.ndarray | None = None
    """Which features are numbers, if others are categories, words or indicators."""

    def rows(self, nodes: np.ndarray) -> Matrix:
        """Return the input for the nodes at some positions."""
        return scaled(self.features, nodes, **self.scaling)


@stored_part
@dataclass(eq=False)
class FeatureEncoder:
    """Preprocesses, encodes and scales features, and stands in for none."""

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
    table: Any = None
    """The `TableEncoder` of the features, or of the preprocessor's output."""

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
        inputs = self._inputs(samples, self._fit(samples, given or samples.graph))
        return replace(inputs, is_plain=self.preprocessor is None)

    def transform(self, samples: Samples) -> NodeInputs:
        """Return the input for the graph of some samples."""
        return self._inputs(samples, self._features(samples))

    def weighted(self, graph: Graph) -> Graph:
        """Return the graph with the edge weights that the network sees."""
        return reweighted(graph, self.weighting)

    def of_table(self, table: Table, reset: bool) -> Table:
        """Encode rows that have no graph yet; ``reset`` fits on them if need be."""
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
        return self._features(samples)

    def scale(self, features: Matrix) -> Matrix:
        """Return all rows, scaled."""
        return scaled(features, np.arange(features.shape[0]), **self.scaling)

    def by_column(self, graph: Graph, effects: np.ndarray) -> pd.Series:
        """Add up the effects of the inputs from each of the user's columns."""
        table, names = graph.features, None
        if table is None:
            names = graph.nodes if self.learns_nodes else STRUCTURAL_NAMES
        else:
            columns = self.table.columns
            totals = np.bincount(self.table.sources, effects, columns.n_columns)
            effects, names = totals.astype(effects.dtype), columns.columns
        if names is None and self.preprocessor is not None:
            with suppress(AttributeError):  # not every transformer names its output
                names = self.preprocessor.get_feature_names_out()
        elif names is None and isinstance(table, pd.DataFrame):
            names = table.columns
        index = pd.Index(range(len(effects)) if names is None else names)
        return pd.Series(effects, index.to_flat_index().rename("feature"))

    def why_bound_to_graph(self) -> str | None:
        if self.learns_nodes:
            return "its graph has no features, so it learned a vector for each node"
        return preprocessing.why_bound_to_graph(self.preprocessor)

    def _fit(self, samples: Samples, given: Graph) -> Matrix:
        graph = samples.graph
        self.learns_nodes &= graph.features is None
        if self.preprocessor is not None:
            _require_room_to_preprocess(graph.features)
            self.preprocessor, table = preprocessing.fit_preprocessor(
                self.preprocessor, graph, given
            )
            self.table, features = TableEncoder.learn(table)
        elif graph.features is not None:
            self.table, features = TableEncoder.of_own(graph)
        else:
            features = self._features(samples)
        if self.learns_nodes:
            self.scaling = {"keep_sparse": True, "unit_rows": True}
        elif self.scale_features and not self._is_plain:
            self.scaling = learn_balanced_scaling(self.table, features)
        else:
            self.scaling = learn_scaling(
                features, self.scale_features, self.scale_by_column
            )
        return features

    @property
    def _is_plain(self) -> bool:
        return self.table is None or self.table.is_plain

    def _features(self, samples: Samples) -> Matrix:
        graph, table = samples.graph, samples.graph.features
        if table is None and not self.learns_nodes:
            return structural_features(self.weighted(graph), samples.direction)
        if table is None:
            # The first layer's weights are then a vector for each node. A node starts
            # from its neighbours' vectors too, or its own would memorise its label.
            return gcn_operator(self.weighted(graph), samples.direction, True)
        if isinstance(samples, Nodes) and samples.is_preprocessed:
            return table
        if self.preprocessor is None:
            return self.table.of_graph(graph)
        _require_room_to_preprocess(table)
        return self.table.transform(
            preprocessing.apply_preprocessor(self.preprocessor, graph)
        )

    def _inputs(self, samples: Samples, features: Matrix) -> NodeInputs:
        return NodeInputs(
            self.weighted(samples.graph),
            samples.direction,
            features,
            self.scaling,
            is_plain=self.preprocessor is None and self._is_plain,
            numbers=None if self._is_plain else number_outputs(self.table),
        )


def _require_room_to_preprocess(table: Any) -> None:
    if is_mapped(table):
        require_memory(
            16 * table.size,
            "Running the preprocessor on all the mapped features",
            "Transform them in chunks into a new file, map that, and pass "
            "preprocessor=None. Scaling needs no preprocessor.",
        )
