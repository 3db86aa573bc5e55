"""Graph-level classification and regression: a row of ``X`` is a graph."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from skgraph._base.estimator import check_fitted
from skgraph._base.predictors import Classifier, Regressor
from skgraph._compat.sklearn import StrOptions
from skgraph._encoding.features import FeatureEncoder, NodeInputs
from skgraph._encoding.preprocessing import needs_graph
from skgraph._gpu.fallback import predicts_with_cpu_fallback
from skgraph._progress import ProgressBar
from skgraph._training.loaders.batches import Sampling
from skgraph._training.loaders.graphs import Collator, GraphLoader
from skgraph._training.muon import Muon, suits_muon
from skgraph._training.run import Run
from skgraph._training.schedule import CosineDecay
from skgraph._training.trainer import Plan, has_scheduler, predicting
from skgraph._typing import GraphLike
from skgraph._validation.classes import ClassEncoder
from skgraph._validation.constraints import AUTO, COUNT
from skgraph._validation.graphs import GraphParser
from skgraph._validation.numbers import NumberEncoder
from skgraph._validation.targets import Targets
from skgraph.graph._operators import message_weights
from skgraph.neural._base import Auto, Optimizer, Scoring
from skgraph.neural._declaration import estimator, with_parameters
from skgraph.neural._message_passing import Conv, MessagePassingEstimator
from skgraph.nn.conv.catalogue import built_in
from skgraph.nn.models.graph import READOUTS, ReadoutNetwork
from skgraph.nn.models.inputs import GraphBatch

_MUON_GRAPHS = 2000  # on fewer, its closer fit does not carry over to new graphs
_EPOCHS, _MUON_EPOCHS = 60, 30
_AUTO_DECAY = 1e-4
# GINE's is a prior that the graphs outweigh as they grow in number, down to that.
_GINE_DECAY, _GINE_PRIOR = 5e-3, 6.0


@with_parameters
class GraphLevelNetwork(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, MessagePassingEstimator
):
    """A network with one output for each graph.

    Parameters
    ----------
    conv : str, class or callable
        The message passing layer, as for `GNNClassifier`. ``"gin"`` becomes ``"gine"``
        if the graphs have edge features or several relations.
    norm : {"batch", "layer"} or None
        The normalisation after each graph layer. ``"batch"`` is left out if all nodes
        have one degree and the same features, since it would erase them.
    self_term : bool or "auto"
        Whether each layer adds a linear layer on the node's own features. ``"auto"``
        does so for GINE.
    readout : {"sum", "mean", "max"}
        How a graph's rows become one. Only the sum tells a graph from two copies of
        it. It is divided by the mean size of the training graphs.
    dropout : float
        The share of the dense layer's units dropped in training.
    lr : float
        The first learning rate. In each ``fit`` it falls towards 0 along half a
        cosine, unless ``callbacks`` has an ``LRScheduler``.
    weight_decay : float, list of float, or "auto"
        The L2 penalty on weight matrices; ``"auto"`` is 1e-4, or for GINE on n graphs
        ``6 / n``, between that and 5e-3. A list has a value for each graph layer and
        for the two dense ones.
    max_epochs : int or "auto"
        The most passes over the graphs in one ``fit``. ``"auto"`` is 60, and 30 with
        Muon; for a small set, as many as make 300 steps.
    batch_size : int
        The most graphs in a step.
    unlabeled : "auto", None or a label
        The value in ``y`` that means no label, as NaN and None always do. Under
        ``"auto"``, -1 beside two or more other classes is refused.
    """

    conv: Conv = "gin"
    n_layers: int = 3
    norm: Literal["batch", "layer"] | None = "batch"
    self_term: bool | Auto = "auto"
    readout: Literal["sum", "mean", "max"] = "sum"
    optimizer: Optimizer = "auto"
    lr: float = 0.005
    batch_size: int = 64
    early_stopping: bool | Auto = "auto"
    validation_fraction: float = 0.1
    patience: int = 50
    scoring: Scoring = None

    _module_class: ClassVar = ReadoutNetwork
    _constraints: ClassVar = {
        "readout": [StrOptions(set(READOUTS))],
        "batch_size": [COUNT],
        "self_term": ["boolean", AUTO],
    }

    @predicts_with_cpu_fallback
    def transform(self, X: Sequence[GraphLike]) -> np.ndarray:
        """Return a vector for each graph: the readouts of all layers, concatenated.

        Returns
        -------
        ndarray of shape (n_graphs, n_layers * hidden_units), float32
            GCNII and AGNN have two more layers.
        """
        check_fitted(self)
        return self._forward(X, self.net_.module_.embed)

    def _sample_parser(self) -> GraphParser:
        if needs_graph(self.preprocessor):
            raise ValueError(
                "A step of the preprocessor works on one graph, and X holds many. "
                "Apply that step to each, and pass Graph(adjacency, features=result)."
            )
        return GraphParser(self.direction, keeps_edge_features=True)

    def _feature_encoder(self, run: Run) -> FeatureEncoder:
        encoder = replace(super()._feature_encoder(run), learns_nodes=False)
        encoder.aggregates_edges &= built_in(self.conv)[0] != "gin"  # GINE reads them
        return encoder

    def _plan(
        self, training: Targets, inputs: NodeInputs, run: Run, fitted: Any
    ) -> Plan:
        graph, resolved = training.samples.graph, {}
        has_edge_data = graph._has_edge_features or graph._is_typed
        has_edge_data &= run.version > 2  # an older checkpoint goes on as it began
        is_gine = fitted._architecture["conv"] == "gine" if fitted else has_edge_data
        if is_gine and built_in(self.conv)[0] == "gin":
            resolved["conv"] = "gine"
        layers = self._layers(inputs, self.hidden_units, graph, run, **resolved)
        layers["widths"].append(len(self._targets.output_names))
        layers["readout"] = self.readout
        if self.norm == "batch" and not has_edge_data and _are_nodes_alike(inputs):
            layers["norm"] = None  # it would turn every row into zeros
        is_gine, weight_decay = layers["conv"] == "gine", _AUTO_DECAY
        if self.self_term == "auto":
            layers["self_term"] = is_gine
        if is_gine:
            prior = _GINE_PRIOR / len(training.values)
            weight_decay = min(max(prior, _AUTO_DECAY), _GINE_DECAY)
        decay = [] if has_scheduler(self.callbacks) else [("decay", CosineDecay())]
        loss = self._targets.loss_settings(training)
        has_many = len(training.values) >= _MUON_GRAPHS
        has_many |= bool(fitted) and fitted.net_.optimizer is Muon
        optimizer = (
            "muon" if has_many and suits_muon([self.hidden_units] * 2) else "adam"
        )
        return Plan(
            layers, weight_decay, optimizer, callbacks=decay, loss_settings=loss
        )

    def _loader(self, training: Targets, inputs: NodeInputs, run: Run) -> GraphLoader:
        sampling = Sampling(int(self.batch_size), (), run.seed)
        epochs = _MUON_EPOCHS if self.net_.optimizer is Muon else _EPOCHS
        return GraphLoader(self.net_.module_, inputs, sampling, epochs)

    @predicts_with_cpu_fallback
    def _predict(self, X: Any) -> np.ndarray:
        check_fitted(self)
        return self._targets.activate(self._forward(X, self.net_.module_))

    def _forward(self, X: Any, function: Any) -> np.ndarray:
        graphs, network, outputs = self._parser.read(self, X), self.net_.module_, []
        collator = Collator.of(network, self._features.transform(graphs), graphs.bounds)
        bar = ProgressBar(
            total=len(graphs.rows), unit="graph", delay=1, disable=not self.verbose
        )
        network.eval()
        with predicting(self.net_, self.n_jobs), torch.no_grad(), bar:
            for batch, segments in collator.parts(graphs.rows):
                part = GraphBatch([(batch, segments)], len(segments.sizes))
                outputs.append(function(part).numpy(force=True))
                bar.update(len(part))
        return np.concatenate(outputs)

    @property
    def _n_features_out(self) -> int:
        return sum(self._architecture["widths"][1:-1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        tags.input_tags.allow_nan = tags.input_tags.string = False
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        tags.transformer_tags.preserves_dtype = []
        return tags


@estimator
class GraphClassifier(Classifier, GraphLevelNetwork):
    """Classify whole graphs with a graph neural network.

    ``X`` is a list of `Graph`, NetworkX or PyG objects or adjacency matrices, of any
    sizes. All have features with the same columns, or none has.

    Each graph layer is followed by a normalisation and a ReLU. A readout sums each
    layer's rows up for each graph, and two dense layers predict from all readouts.
    Graphs without features get nine of their structure, such as degrees and triangles.

    Attributes
    ----------
    classes_
    net_
    history_
    n_iter_
    best_epoch_
    preprocessor_

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import GraphClassifier
    >>> kinds = nx.path_graph, nx.wheel_graph
    >>> graphs = [kind(n) for n in range(5, 15) for kind in kinds]
    >>> model = GraphClassifier(random_state=0).fit(graphs, ["path", "wheel"] * 10)
    >>> model.predict([nx.wheel_graph(16), nx.path_graph(16)]).tolist()
    ['wheel', 'path']
    """

    class_weight: dict[Hashable, float] | Literal["balanced"] | None = None
    unlabeled: Hashable = "auto"

    def predict_proba(self, X: Sequence[GraphLike]) -> np.ndarray:
        """Return the probability of each class or label, in float32, for each graph."""
        return self._predict(X)

    def _target_encoder(self) -> ClassEncoder:
        return ClassEncoder(self.unlabeled, self.class_weight, takes_multilabel=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@estimator
class GraphRegressor(Regressor, GraphLevelNetwork):
    """Predict one or several numbers for each graph with a graph neural network.

    It minimises the squared error of standardised outputs, so their units need no care.
    NaN or None in ``y`` is a value that is not known.
    ``X`` and the network are as for `GraphClassifier`.

    Attributes
    ----------
    n_outputs_
    net_
    history_
    n_iter_
    best_epoch_
    preprocessor_

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import GraphRegressor
    >>> graphs = [nx.gnp_random_graph(12, 0.4, seed=seed) for seed in range(100)]
    >>> y = [sum(nx.triangles(graph).values()) / 3 for graph in graphs]
    >>> model = GraphRegressor(random_state=0).fit(graphs[:80], y[:80])
    >>> model.score(graphs[80:], y[80:]) > 0.8
    True
    """

    dropout: float = 0.0

    def _target_encoder(self) -> NumberEncoder:
        return NumberEncoder()


def _are_nodes_alike(inputs: NodeInputs) -> bool:
    """Tell whether all nodes have one degree and the same features, as in cycles."""
    if np.ptp(message_weights(inputs.graph, inputs.direction).sum(axis=1)):
        return False
    spans: Any = inputs.features.max(axis=0) - inputs.features.min(axis=0)
    return not (spans.toarray() if sparse.issparse(spans) else spans).any()
