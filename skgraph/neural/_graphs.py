"""The classifier and the regressor of whole graphs."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skgraph._io.storage import public
from skgraph.neural._classification import CLASS_WEIGHT, Classification
from skgraph.neural._regression import Regression
from skgraph.neural._whole import WholeGraphNetwork


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GraphClassifier(Classification, WholeGraphNetwork):
    """Classify whole graphs with a graph neural network.

    Each graph layer is followed by a normalisation and a ReLU. A readout sums each
    layer's rows up for each graph, and two dense layers predict from all readouts.
    Graphs without features get nine of their structure, such as degrees and triangles.

    Parameters
    ----------
    conv : str, class or callable, default="gin"
        The graph layer: any that `GNNClassifier` takes, PyG's too.
    order, aggregator, n_heads, attention_dropout, alpha, self_term, self_loops
        The layer's options, as in `GNNClassifier`.
    n_layers : int, default=3
        The number of graph layers.
    hidden_units : int, default=64
        The width of the graph layers, and of the hidden dense one.
    norm : {"batch", "layer"} or None, default="batch"
        The normalisation after each graph layer. ``"batch"`` is left out if all nodes
        have one degree and the same features, since it would erase them.
    readout : {"sum", "mean", "max"}, default="sum"
        How a graph's rows become one. Only the sum tells a graph from two copies of
        it. It is divided by the mean size of the training graphs.
    direction : {"both", "in", "out"}, default="both"
        Whom a node hears: any neighbour, those that point to it, or those it points
        to.
    preprocessor : transformer, optional
        Fitted on the features of all nodes of the graphs in ``X``, without labels.
    scale_features : bool, default=True
        Whether to bring all columns to one scale, as in `GNNClassifier`.
    dropout : float, default=0.5
        The share of the dense layer's units dropped in training.
    input_dropout : float, default=0.0
        The same for the features.
    lr : float, default=0.005
        The first learning rate of Adam. In each ``fit`` it falls towards 0 along half
        a cosine, unless ``callbacks`` has an ``LRScheduler``.
    weight_decay : float, list of float, or "auto", default="auto"
        The L2 penalty on weight matrices; ``"auto"`` is 1e-4. A list has a value for
        each graph layer and for the two dense ones.
    max_epochs : int or "auto", default="auto"
        The most passes over the graphs in one ``fit``. ``"auto"`` is 60, or for a
        small set as many as make 300 steps.
    batch_size : int, default=64
        The most graphs in a step.
    early_stopping, validation_fraction, patience
        As in `GNNClassifier`: by default, early stopping is on if there is ``X_val``.
    warm_start, checkpoint, callbacks, device, n_jobs, random_state, verbose
        As in `GNNClassifier`.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class in the loss.
    unlabeled : "auto", None or a label, default="auto"
        The value in ``y`` that means no label, as NaN and None always do. Under
        ``"auto"``, -1 beside two or more other classes is refused.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of ``predict_proba``; the numbers of
        the columns if ``y`` had several.
    net_, history_, n_iter_, best_epoch_, preprocessor_
        As in `GNNClassifier`.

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

    class_weight: dict[Any, float] | str | None = None
    unlabeled: Any = "auto"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **WholeGraphNetwork._parameter_constraints,
        "class_weight": CLASS_WEIGHT,
        "unlabeled": Classification._parameter_constraints["unlabeled"],
    }

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class or label, in float32, for each graph."""
        return self._predictions(X)


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GraphRegressor(Regression, WholeGraphNetwork):
    """Predict one or several numbers for each graph with a graph neural network.

    It minimises the squared error of standardised outputs, so their units need no care.
    NaN or None in ``y`` is a value that is not known.

    The parameters and attributes are those of `GraphClassifier`, less those about
    classes. The defaults differ in ``dropout=0``.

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
