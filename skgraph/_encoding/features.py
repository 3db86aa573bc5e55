"""The way from a graph's features to a network's input."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from skgraph._base.nodes import NodeEstimator, Nodes
from skgraph._encoding import preprocessing
from skgraph._encoding.scaling import Matrix, as_numbers, learn_scaling, scaled
from skgraph._io.mapped import is_mapped
from skgraph._memory import require_memory
from skgraph._validation.attachment import attach, attached_nodes
from skgraph.graph import Graph, NeighborsGraph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.tables import Table, as_table
from skgraph.graph._operators import gcn_operator
from skgraph.graph._structure import STRUCTURAL_NAMES, structural_features
from skgraph.graph._weighting import learn_weighting, reweighted
from skgraph.nn.conv.catalogue import built_in


class _Preprocessed(Graph):
    """Rows of a table, whose features have been through the preprocessor."""


class FeatureReader(NodeEstimator):
    """A node estimator that runs its ``preprocessor``, and then scales the features."""

    conv: Any
    preprocessor: Any
    scale_features: bool
    scale_weights: bool
    preprocessor_: Any
    _scaling: dict[str, Any]
    """The arguments for `scaled`; empty until they are learned."""

    _weighting: dict[str, float] | None
    """The argument for `reweighted`."""
    _job: Any

    def _learn_weighting(self, graph: Graph, *labelled: np.ndarray) -> None:
        self._weighting = None
        if self.scale_weights:
            self._weighting = learn_weighting(graph, *labelled)

    def _weighted(self, graph: Graph) -> Graph:
        """Return the graph with the weights that the network sees."""
        return reweighted(graph, self._weighting)

    def _training_features(self, graph: Graph) -> Matrix:
        """Return the features before scaling, and fit whatever is not yet fitted."""
        if self._scaling:
            return self._features(graph)
        self.preprocessor_, table = None, graph.features
        self._learns_nodes = table is None and built_in(self.conv)[0] != "sage"
        if self.preprocessor is not None:
            _require_room_to_preprocess(table)
            self.preprocessor_, table = preprocessing.fit_preprocessor(
                self.preprocessor, graph, getattr(self, "graph_", graph)
            )
        if self._learns_nodes:
            self._scaling = {"keep_sparse": True, "unit_rows": True}
            return self._features(graph)
        features = (
            self._features(graph) if self.preprocessor_ is None else as_numbers(table)
        )
        by_column = self._job is None or self._job.version > 1
        self._scaling = learn_scaling(features, self.scale_features, by_column)
        return features

    def _features(self, graph: Graph) -> Matrix:
        """Return the features before scaling."""
        table = graph.features
        if table is None and not self._learns_nodes:
            return structural_features(self._weighted(graph), self._direction)
        if table is None:
            # The first weights are then a vector for each node. A node starts from
            # its neighbours' vectors too, or its own would just memorise its label.
            return gcn_operator(self._weighted(graph), self._direction, True)
        if isinstance(graph, _Preprocessed):
            return table
        if self.preprocessor_ is not None:
            _require_room_to_preprocess(table)
            return as_numbers(
                preprocessing.apply_preprocessor(self.preprocessor_, graph)
            )
        if kept_for(graph).get("holds numbers"):
            return table
        numbers = as_numbers(table)
        kept_for(graph)["holds numbers"] = numbers is table
        return numbers

    def _feature_names(self, graph: Graph) -> pd.Index:
        """Name the columns of `_features`, or else number them."""
        table, names = graph.features, None
        if table is None:
            names = graph.nodes if self._learns_nodes else STRUCTURAL_NAMES
        elif self.preprocessor_ is not None:
            with suppress(AttributeError):  # not every transformer names its output
                names = self.preprocessor_.get_feature_names_out()
        elif isinstance(table, pd.DataFrame):
            names = table.columns
        names = range(self._architecture["widths"][0]) if names is None else names
        return pd.Index(names).to_flat_index().rename("feature")

    def _check_table(self, X: Any, reset: bool) -> Table:
        """Leave gaps and text to the preprocessor, which runs before the linking."""
        preprocessor = self.preprocessor if reset else self.preprocessor_
        if preprocessor is None:
            return super()._check_table(X, reset)
        if preprocessing.needs_graph(preprocessor):
            raise ValueError(
                "Under graph=NeighborsGraph() the preprocessor runs before there is a "
                "graph. Give its graph steps their own, as in GraphFilter("
                "graph=NeighborsGraph(), samples='nodes')."
            )
        table = as_table(X, "X")
        validate_data(self, table, reset=reset, skip_check_array=True)
        return table

    def _read_table(
        self, X: Any, neighbors: NeighborsGraph, reset: bool, n_hops: int | None
    ) -> Nodes:
        """Preprocess new rows alone, and once for both their links and the network."""
        if reset or self.preprocessor_ is None:
            return super()._read_table(X, neighbors, reset, n_hops)
        table = self._like_training_rows(self._check_table(X, reset=False))
        kept, new = kept_for(neighbors), self._features(_unlinked(table))
        if (known := kept.get("features")) is None:
            known = kept["features"] = self._features(_unlinked(self._training_rows))
        points = partial(self._as_points, known), self._as_points(new)
        linked, near = attach(self.graph_, self._direction, neighbors, *points, n_hops)
        graph = object.__new__(_Preprocessed)
        vars(graph).update(vars(linked))
        return attached_nodes(graph, near, known, new)

    def _points(self, table: Table, *, reset: bool) -> Any:
        read = self._training_features if reset else self._features
        return self._as_points(read(_unlinked(table)))

    def _as_points(self, features: Matrix) -> Matrix:
        """Link rows as the network sees them, so that no unit decides who is near."""
        if self._neighbors is not None and self._neighbors.metric != "euclidean":
            return features  # other metrics need the values as they are
        return scaled(features, np.arange(features.shape[0]), **self._scaling)

    def _why_bound_to_graph(self) -> str | None:
        if self._learns_nodes:
            return "its graph has no features, so it learned a vector for each node"
        reason = preprocessing.why_bound_to_graph(self.preprocessor_)
        return reason or super()._why_bound_to_graph()


def _unlinked(table: Table) -> Graph:
    return Graph(sparse.csr_array((table.shape[0],) * 2))._replace(features=table)


def _require_room_to_preprocess(table: Any) -> None:
    if is_mapped(table):
        require_memory(
            16 * table.size,
            "Running the preprocessor on all the mapped features",
            "Transform them in chunks into a new file, map that, and pass "
            "preprocessor=None. Scaling needs no preprocessor.",
        )
