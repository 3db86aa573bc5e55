"""The feature encoder: from a graph's features and weights to a network's input."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skgraph._encoding import preprocessing, vectors
from skgraph._encoding.balance import learn_balanced_scaling, number_outputs
from skgraph._encoding.blocks import Columns, deviations, joined
from skgraph._encoding.scaling import Matrix, learn_scaling, scaled
from skgraph._encoding.tables import TableEncoder
from skgraph._encoding.timed import History, Timing
from skgraph._encoding.timeline import Pasts, known_before
from skgraph._encoding.typed import InputBlock, choose_blocks, learn_scales
from skgraph._encoding.vectors import NodeVectors
from skgraph._io.mapped import is_mapped
from skgraph._io.storage import stored_part
from skgraph._memory import require_memory
from skgraph._validation.samples import Nodes, Samples
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._cache import kept_for
from skgraph.graph._convert.ids import examples
from skgraph.graph._convert.tables import Table
from skgraph.graph._relations import EdgeType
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
    blocks: list[Columns] | None = None
    """What the features were joined from, if so. They are then scaled already."""
    roots: Any = None
    """For timed rows, their `Nodes` in ``graph``, which holds the past of each."""
    origins: np.ndarray | None = None
    """For timed rows, each node's position in the graph of events."""

    def rows(self, nodes: np.ndarray) -> Matrix:
        """Return the input for the nodes at some positions."""
        if self.blocks is not None:
            return self.features[nodes]
        return scaled(self.features, nodes, **self.scaling)

    def unscaled(self, nodes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return some numbers in their own units."""
        if self.blocks is not None:
            return deviations(self.blocks, nodes, columns)
        part: Any = self.features[np.ix_(nodes, columns)]
        return part.toarray() if sparse.issparse(part) else part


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
    """With types, times or summed edge features, a list of `InputBlock`."""
    timing: Any = None
    """The `Timing`, if the rows of the fit had times."""

    @property
    def reads_edges(self) -> bool:
        """Whether the inputs depend on the edges."""
        return self.blocks is not None or self.table is None

    @property
    def has_one_relation(self) -> bool:
        """Whether the blocks know one relation, which then needs no name."""
        return len(self._edge_types) == 1

    @property
    def _edge_types(self) -> set[EdgeType]:
        blocks = (block for block in self.blocks or () if block.kind == "edges")
        return {summary.edge_type for block in blocks for summary in block.encoder}

    @property
    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        return {"preprocessor_": self.preprocessor}

    def fit(self, training: Targets, given: Graph | None) -> NodeInputs:
        """Learn from the graph of the samples, which may be a part of the given one."""
        samples = training.samples
        if samples.times is not None:
            return self._fit_timed(samples)
        if self.scale_weights:
            self.weighting = learn_weighting(samples.graph, *training.on_nodes)
        if self.scaling:  # a table was encoded in order to link its rows
            return self.transform(samples)
        graph, given = samples.graph, given or samples.graph
        if graph._is_typed or (self.aggregates_edges and graph._has_edge_features):
            self.blocks = choose_blocks(self, samples, given)
            self.fit_blocks(samples, self._block_values(samples))
            return self.transform(samples)
        inputs = self._inputs(samples, self._fit(samples, given))
        return replace(inputs, is_plain=self.preprocessor is None)

    def transform(self, samples: Samples) -> NodeInputs:
        """Return the input for the graph of some samples."""
        if self.blocks is None:
            return self._inputs(samples, self._features(samples))
        if self.timing is not None:
            return self._of_pasts(samples, *self._read_pasts(samples))

        def make() -> NodeInputs:  # what is kept for a graph must not refer to it
            inputs = self.joined(samples, self._block_values(samples))
            return replace(inputs, graph=None)  # type: ignore[arg-type]

        return replace(self._kept(samples, make), graph=self.weighted(samples.graph))

    def _kept(self, samples: Samples, make: Callable[[], Any]) -> Any:
        """Keep, for each graph, what the encoder that last read it has made of it."""
        kept = kept_for(samples.graph)
        key = kept_for(self).setdefault("token", object()), samples.direction
        if (entry := kept.get(InputBlock)) is None or entry[0] != key:
            entry = kept[InputBlock] = key, make()
        return entry[1]

    def _fit_timed(self, samples: Any) -> NodeInputs:
        """Learn from the events before the last row, and from the rows' own pasts."""
        past = known_before(samples.graph, samples.times.max())
        self.blocks = choose_blocks(self, replace(samples, graph=past), past)
        self.timing = Timing.of(past, samples.times.max())
        pasts, values = self._read_pasts(samples)
        if self.scale_weights:
            self.weighting = learn_weighting(pasts.graph)
        self.fit_blocks(replace(samples, graph=pasts.graph), values)
        return self._of_pasts(samples, pasts, values)

    def _read_pasts(self, samples: Samples) -> tuple[Pasts, list[Any]]:
        make = partial(History.of, self, samples.graph, samples.direction)
        return self._kept(samples, make).read(samples, self.timing)

    def _of_pasts(self, samples: Any, pasts: Pasts, values: list[Any]) -> NodeInputs:
        roots = replace(samples.at(pasts.roots), graph=pasts.graph)
        return replace(self.joined(roots, values), roots=roots, origins=pasts.origins)

    def fit_blocks(self, samples: Any, values: list[Any]) -> None:
        """Learn the scales of the blocks from their values on the samples' graph."""
        is_sparse = learn_scales(self.blocks, values, samples.graph.n_nodes)
        self.scaling = {"keep_sparse": is_sparse}
        tables = [block.encoder for block in self.blocks if block.kind == "table"]
        fitted = (t.preprocessor for t in tables if t.preprocessor is not None)
        self.preprocessor = next(fitted, None)
        learned = (block.encoder for block in self.blocks if block.kind == "vectors")
        self.vectors = next(learned, None)
        names = [nodes.name for nodes in self.vectors.node_sets] if self.vectors else []
        own_type = getattr(samples, "node_type", None)
        self.learns_nodes = own_type in names if own_type else bool(names)

    def joined(self, samples: Samples, values: list[Any]) -> NodeInputs:
        """Return the input, given the values of the blocks on the samples' graph."""
        graph, columns, numbers, left = samples.graph, [], [], 0
        for block, own in zip(self.blocks, values, strict=True):
            start = 0 if block.node_type is None else block.nodes_in(graph).start
            columns.append(Columns(start, own, block.scaling))
            numbers.append(left + block.numbers)
            left += block.width
        return NodeInputs(
            self.weighted(graph),
            samples.direction,
            joined(columns, graph.n_nodes, **self.scaling),
            self.scaling,
            is_plain=False,
            numbers=np.concatenate(numbers),
            blocks=columns,
        )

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
        return (
            pd.Series(effects, index).groupby(level=0, sort=False, dropna=False).sum()
        )

    def input_names(self, graph: Graph) -> pd.Index:
        """Return, for each input, the user's column or node that it comes from."""
        if self.blocks is not None:
            names = [name for block in self.blocks for name in block.names(graph)]
            return pd.Index(names, dtype=object, tupleize_cols=False)
        if self.table is None:
            return (
                self.vectors.node_sets[0].ids
                if self.vectors
                else pd.Index(STRUCTURAL_NAMES)
            )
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
        known, given = self._edge_types, set(graph.edge_types)
        if known and not known & given and len(known) + len(given) > 2:
            raise ValueError(
                f"The model was fitted on the relations {examples(sorted(known))}, and "
                "the new graph has none of them. Give its relations the same names."
            )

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

    def _block_values(self, samples: Samples) -> list[Any]:
        graph, weighted = samples.graph, self.weighted(samples.graph)
        return [
            block.values(
                weighted if block.kind == "vectors" else graph,
                samples.direction,
                self.has_one_relation,
            )
            for block in self.blocks
        ]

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
