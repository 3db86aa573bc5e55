"""The feature encoder: from a graph's features and weights to a network's input."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding import preprocessing, vectors
from skgraph._encoding.balance import learn_balanced_scaling, number_outputs
from skgraph._encoding.block_encoder import BlockEncoder
from skgraph._encoding.inputs import NodeInputs
from skgraph._encoding.pieces import Matrix
from skgraph._encoding.scaling import learn_scaling, scaled
from skgraph._encoding.tables import TableEncoder
from skgraph._encoding.vectors import NodeVectors
from skgraph._io.mapped import is_mapped
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph._validation.samples import Nodes, Samples
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._convert.tables import Table
from skgraph.graph._structure import STRUCTURAL_NAMES, structural_features
from skgraph.graph._weighting import learn_weighting, reweighted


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
    """Whether each sample node gets a vector of its own, if it has no features."""
    aggregates_edges: bool = False
    """Whether edge features are summed up in the nodes' inputs."""
    scaling: dict[str, Any] = field(default_factory=dict)
    """The arguments for `scaled`; empty until they are learned."""
    weighting: dict[str, float] | None = None
    table: Any = None
    """The `TableEncoder` of the features, or of the preprocessor's output."""
    vectors: Any = None
    """The `NodeVectors`, if any are learned."""
    blocks: Any = None
    """With types, times or summed edge features, the `BlockEncoder` that does all."""

    @property
    def timing(self) -> Any:
        """The `Timing`, if the rows of the fit had times."""
        return self.blocks and self.blocks.timing

    @property
    def reads_edges(self) -> bool:
        """Whether the inputs depend on the edges."""
        return self.blocks is not None or self.table is None

    @property
    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        return {"preprocessor_": self.preprocessor}

    def fit(self, training: Targets, given: Graph | None) -> NodeInputs:
        """Learn from the graph of the samples, which may be a part of the given one."""
        samples = training.samples
        graph, given = samples.graph, given or samples.graph
        if samples.times is not None:
            return self._adopt(BlockEncoder.learn_timed(self, samples), samples)
        if self.scale_weights:
            self.weighting = learn_weighting(graph, *training.on_nodes)
        if self.scaling:  # a table was encoded in order to link its rows
            return self.transform(samples)
        if graph._is_typed or (self.aggregates_edges and graph._has_edge_features):
            return self._adopt(BlockEncoder.learn(self, samples, given), samples)
        inputs = self._inputs(samples, self._fit(samples, given))
        return replace(inputs, is_plain=self.preprocessor is None)

    def transform(self, samples: Samples) -> NodeInputs:
        """Return the input for the graph of some samples, or for timed rows' pasts."""
        if self.blocks is not None:
            return self.blocks.transform(samples)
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
        index = self.input_names(graph).to_flat_index().rename("feature")
        groups = pd.Series(effects, index).groupby(level=0, sort=False, dropna=False)
        return groups.sum()

    def input_names(self, graph: Graph) -> pd.Index:
        """Return, for each input, the user's column or node that it comes from."""
        if self.blocks is not None:
            names = [name for one in self.blocks.blocks for name in one.names(graph)]
            return pd.Index(names, dtype=object, tupleize_cols=False)
        if self.learns_nodes:
            return self.vectors.node_sets[0].ids
        if self.table is None:
            return pd.Index(STRUCTURAL_NAMES)
        table, columns = graph.features, self.table.columns.columns
        if columns is None and self.preprocessor is not None:
            with suppress(AttributeError):  # not every transformer names its output
                columns = self.preprocessor.get_feature_names_out()
        elif columns is None and isinstance(table, pd.DataFrame):
            columns = table.columns
        if columns is None:
            columns = range(self.table.columns.n_columns)
        return pd.Index(columns)[self.table.sources]

    def why_bound_to_graph(self) -> str | None:
        return preprocessing.why_bound_to_graph(self.preprocessor)

    def name_vectors(self, graph: Any) -> None:
        """Note whose the learned vectors are, which earlier formats did not store."""
        if self.learns_nodes and self.vectors is None:
            self.vectors = NodeVectors.of(graph, [graph._node_set(None)])

    def check_graph(self, graph: Graph) -> None:
        """Refuse a graph on which what was learned would mean nothing."""
        if self.vectors is not None:
            self.vectors.check(graph)
        if self.blocks is not None:
            self.blocks.check_relations(graph)

    def _adopt(self, blocks: BlockEncoder, samples: Samples) -> NodeInputs:
        """Take on what the blocks have learned, and return the samples' input."""
        self.blocks, self.weighting = blocks, blocks.weighting
        self.scaling = {"keep_sparse": blocks.keep_sparse}
        fitted = (table.preprocessor for table in blocks.encoders("table"))
        self.preprocessor = next((one for one in fitted if one is not None), None)
        self.vectors = next(iter(blocks.encoders("vectors")), None)
        names = [nodes.name for nodes in self.vectors.node_sets] if self.vectors else []
        own_type = getattr(samples, "node_type", None)
        self.learns_nodes = own_type in names if own_type else bool(names)
        return blocks.transform(samples)

    def _fit(self, samples: Samples, given: Graph) -> Matrix:
        graph = samples.graph
        self.learns_nodes &= graph.features is None
        self.name_vectors(graph)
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
            self.scaling = dict(vectors.SCALING)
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
            return self.vectors.propagated(self.weighted(graph), samples.direction)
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
