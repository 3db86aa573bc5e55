"""The graph neural network regressor."""

from dataclasses import dataclass

from skgraph._io.storage import public
from skgraph.neural._nodes.network import SupervisedNetwork
from skgraph.neural._regression import Regression


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GNNRegressor(Regression, SupervisedNetwork):
    """Predict one or several numbers for each node with a graph neural network.

    It minimises the squared error of standardised outputs, so their units need no care.
    NaN or None in ``y`` is a value that is not known.

    The parameters and attributes are those of `GNNClassifier`, less those about
    classes. The defaults differ in ``self_term=True`` and ``dropout=0.2``.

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

    self_term: bool | str = True
    dropout: float = 0.2
