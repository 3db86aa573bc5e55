"""The graph neural network regressor."""

from skgraph._base.predictors import Regressor
from skgraph._validation.numbers import NumberEncoder
from skgraph.neural._base import Auto
from skgraph.neural._declaration import estimator
from skgraph.neural._nodes.network import NodeNetwork


@estimator
class GNNRegressor(Regressor, NodeNetwork):
    """Predict one or several numbers for each node with a graph neural network.

    It minimises the squared error of standardised outputs, so their units need no care.
    NaN or None in ``y`` is a value that is not known.
    ``X`` is as for `GNNClassifier`.

    Attributes
    ----------
    n_outputs_
    graph_
    form_
    net_
    history_
    n_iter_
    best_epoch_
    batch_size_
    self_term_
    correct_and_smooth_
    preprocessor_
    n_features_in_

    Examples
    --------
    >>> from skgraph import GNNRegressor
    >>> from skgraph.datasets import make_block_model
    >>> graph = make_block_model(500, n_features=4, random_state=0).graph
    >>> y = graph.adjacency @ graph.features[:, 0] / graph.adjacency.sum(axis=1).clip(1)
    >>> model = GNNRegressor(graph=graph, conv="sage", random_state=0)
    >>> model.fit(graph.ids()[:300], y[:300]).score(graph.ids()[300:], y[300:]) > 0.9
    True
    """

    self_term: bool | Auto = True
    dropout: float = 0.2

    def _target_encoder(self) -> NumberEncoder:
        return NumberEncoder()
