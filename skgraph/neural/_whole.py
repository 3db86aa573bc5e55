"""Training a network on whole graphs with known outputs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skgraph._base.estimator import all_or_nothing
from skgraph._base.nodes import Nodes
from skgraph._compat.sklearn import StrOptions
from skgraph._encoding.features import FeatureReader
from skgraph._encoding.preprocessing import needs_graph
from skgraph._encoding.scaling import Matrix, scaled
from skgraph._memory import require_memory
from skgraph._progress import ProgressBar
from skgraph._training.loaders.batches import Sampling
from skgraph._training.loaders.graphs import Collator, GraphBatch
from skgraph._training.schedule import CosineDecay
from skgraph._validation.constraints import COUNT
from skgraph._validation.graphs import Collection, check_same_columns, read_graphs
from skgraph._validation.targets import Targets
from skgraph.graph import Graph
from skgraph.graph._convert.tables import take_rows
from skgraph.graph._operators import heard_weights
from skgraph.graph._structure import structural_features
from skgraph.neural._estimator import NetworkEstimator
from skgraph.neural._message_passing import LayerStack
from skgraph.neural._stopping import STOPPING_CONSTRAINTS
from skgraph.neural._tasks import Supervised
from skgraph.nn.conv.catalogue import built_in
from skgraph.nn.models.graph import ReadoutNetwork
from skgraph.nn.models.pooling import READOUTS

_AUTO_EPOCHS = 60
_AUTO_MIN_STEPS = 300
_AUTO_DECAY = 1e-4
_AS_FOR_NODES = "direction", "preprocessor", "scale_features", "scale_weights"


@dataclass(kw_only=True, repr=False, eq=False)
class WholeGraphNetwork(
    Supervised,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    LayerStack,
    FeatureReader,
):
    """A network with one output for each graph. `GraphClassifier` has the docs."""

    conv: Any = "gin"
    n_layers: int = 3
    norm: str | None = "batch"
    readout: str = "sum"
    direction: str = "both"
    preprocessor: Any = None
    scale_features: bool = True
    scale_weights: bool = True
    lr: float = 0.005
    batch_size: int = 64
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    patience: int = 50

    form_: ClassVar[Any] = "graphs"  # type: ignore[misc]
    _network_class: ClassVar[Any] = ReadoutNetwork
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LayerStack._parameter_constraints,
        **STOPPING_CONSTRAINTS,
        **{n: NetworkEstimator._parameter_constraints[n] for n in _AS_FOR_NODES},
        "readout": [StrOptions(set(READOUTS))],
        "batch_size": [COUNT],
    }

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on the graphs for which ``y`` has something.

        Parameters
        ----------
        X : list or array of Graph, NetworkX graph, PyG Data or adjacency matrix
            Graphs of any sizes. All have features with the same columns, or none has.
        y : array-like of shape (n_graphs,) or (n_graphs, n_outputs)
            What to predict for each graph, with NaN or None where that is not known.
            For a classifier, several columns are labels of 0 or 1.
        sample_weight : array-like of shape (n_graphs,), optional
            How much each graph counts in the loss.
        X_val, y_val : optional
            A validation set, in the form of ``X`` and ``y``. It is not trained on.
        """
        if needs_graph(self.preprocessor):
            raise ValueError(
                "A step of the preprocessor works on one graph, and X holds many. "
                "Apply that step to each, and pass Graph(adjacency, features=result)."
            )
        with self._fitting(X, y, sample_weight, X_val, y_val):
            if is_fresh := not self._is_resuming():
                self._draw_seed()
                self._scaling = {}  # to be learned anew
            self._direction = self.direction
            graphs = self._read_graphs(X, reset=is_fresh)
            given = self._given_targets(graphs, y, sample_weight)
            with self._training():
                if X_val is None:
                    self._train(*self._hold_out(given))
                else:
                    others = self._read_graphs(X_val, name="X_val")
                    self._train(given, self._given_targets(others, y_val, name="y_val"))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return a vector for each graph: the readouts of all layers, side by side.

        Returns
        -------
        ndarray of shape (n_graphs, n_layers * hidden_units), float32
            GCNII and AGNN have two more layers.
        """
        check_is_fitted(self)
        return self._forward(X, self.net_.module_.embed)

    @property
    def _n_features_out(self) -> int:
        return sum(self._architecture["widths"][1:-1])

    def _predictions(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._link(self._forward(X, self.net_.module_))

    def _forward(self, X: Any, function: Any) -> np.ndarray:
        graphs, outputs = self._read_graphs(X), []
        collator = self._collator(graphs, self._features(graphs.graph))
        bar = ProgressBar(
            total=len(graphs.rows), unit="graph", delay=1, disable=not self.verbose
        )
        self.net_.module_.eval()
        with self._predicting(), torch.no_grad(), bar:
            for batch, segments in collator.parts(graphs.rows):
                part = GraphBatch([(batch, segments)], len(segments.sizes))
                outputs.append(function(part).numpy(force=True))
                bar.update(len(part))
        return np.concatenate(outputs)

    def _read_graphs(self, X: Any, reset: bool = False, name: str = "X") -> Collection:
        """Check the graphs against those at fit, and give them features if needed."""
        graphs = read_graphs(X, self._direction, name)
        graph = graphs.graph
        if reset:  # the columns, without any row
            self._columns = take_rows(graph.features, np.arange(0))
            self._n_edge_features = max(graphs.edge_widths, default=0)
            self._learn_weighting(graph)
        check_same_columns(self._columns, graph.features, "The training set", name)
        if built_in(self.conv)[0] is None:  # the built-in layers read no edge features
            graph = self._with_edge_features(graphs, name)
        # A preprocessor must see that there are no features, and say so.
        if graph.features is None and not (reset and self.preprocessor is not None):
            features = structural_features(self._weighted(graph), self._direction)
            graph = graph._replace(features=features)
        return replace(graphs, graph=graph)

    def _with_edge_features(self, graphs: Collection, name: str) -> Graph:
        width = self._n_edge_features
        if others := graphs.edge_widths - {width}:
            raise ValueError(
                f"fit has seen {width} edge features, but a graph of {name} has "
                f"{min(others)}. Give all graphs the same, or give none any."
            )
        if width and not graphs.edge_widths:
            return graphs.graph._replace(edge_features=np.empty((0, width)))
        return graphs.graph

    def _scored_nodes(self, X: Any, n_rows: int) -> Nodes:
        nothing: Any = None  # checking y takes only the number of graphs
        return Collection(nothing, np.arange(n_rows), self._direction, bounds=nothing)

    def _collator(
        self, graphs: Collection, features: Matrix, **options: Any
    ) -> Collator:
        network, inputs = self.net_.module_, partial(scaled, features, **self._scaling)
        options["n_layers"] = network.n_graph_layers
        batcher = network.batcher(
            self._weighted(graphs.graph), graphs.direction, inputs, **options
        )
        return Collator(batcher, graphs.bounds)

    def _train(self, training: Targets, validation: Targets | None) -> None:
        graphs = cast(Collection, training.nodes)
        features = self._training_features(graphs.graph)
        n_outputs = len(self._output_names())
        decay = [] if self._has_own_schedule() else [("decay", CosineDecay())]
        architecture = self._describe(features.shape[1], n_outputs, graphs.graph)
        if self.norm == "batch" and _are_nodes_alike(
            self._weighted(graphs.graph), graphs.direction, features
        ):
            architecture["norm"] = None  # it would turn every row into zeros
        self._build_net(
            architecture,
            _AUTO_DECAY,
            [*self._stoppers(validation), *decay],
            **self._net_settings(training),
        )
        sizes = np.diff(graphs.bounds)[graphs.rows]
        sampling = Sampling(int(self.batch_size), (), self._seed)
        n_steps = sampling.n_steps(len(sizes))
        self.net_.module_.calibrate(sizes, n_steps)
        collator = checker = self._collator(graphs, features, training=True)
        n_others = min(self.batch_size, len(sizes)) - 1  # beside the largest graph
        self._require_memory(
            collator, min(sizes.max() + n_others * sizes.mean(), sizes.sum())
        )
        if validation is not None and validation.nodes.graph is not graphs.graph:
            others = cast(Collection, validation.nodes)
            checker = self._collator(others, self._features(others.graph))
        self._run(
            collator.labelled(*training.arrays, sampling),
            None if validation is None else checker.labelled(*validation.arrays),
            max(_AUTO_EPOCHS, _AUTO_MIN_STEPS // n_steps),
        )

    def _describe(self, n_inputs: int, n_outputs: int, graph: Graph) -> dict[str, Any]:
        architecture = super()._describe(n_inputs, self.hidden_units, graph)
        architecture["widths"].append(n_outputs)
        return architecture | {"readout": self.readout}

    def _require_memory(self, collator: Collator, n_nodes: float) -> None:
        operator = collator.batcher.operator
        convs, degree = (
            [layer.conv for layer in collator.batcher.layers],
            operator.nnz / operator.shape[0],
        )
        floats = sum(c.floats_per_node + degree * c.floats_per_arc for c in convs)
        require_memory(
            4 * n_nodes * floats,
            f"A batch of about {n_nodes:,.0f} nodes",
            "Lower batch_size, hidden_units or n_layers.",
        )

    def _why_bound_to_graph(self) -> str | None:
        return "it holds no graph, so pass it the new ones as X"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _are_nodes_alike(graph: Graph, direction: str, features: Matrix) -> bool:
    """Tell whether all nodes have one degree and the same features, as in cycles."""
    if np.ptp(heard_weights(graph, direction).sum(axis=1)):
        return False
    spans: Any = features.max(axis=0) - features.min(axis=0)
    return not (spans.toarray() if sparse.issparse(spans) else spans).any()
