"""`GNNClassifier` with its layer chosen."""

from dataclasses import dataclass, field

from skgraph._storage import public
from skgraph.neural._classifier import GNNClassifier
from skgraph.neural._estimator import constraints_without


@public
@dataclass(kw_only=True, repr=False, eq=False)
class GCNClassifier(GNNClassifier):
    """Classify nodes with a graph convolutional network (Kipf and Welling, 2017).

    Each layer averages over a node and its neighbours, which suits graphs whose
    neighbours tend to share a class. The parameters and attributes are those of
    `GNNClassifier`, less those of other layers.

    Examples
    --------
    >>> from skgraph import GCNClassifier
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> graph, y, train, test = data.graph, data.target, data.train_mask, data.test_mask
    >>> model = GCNClassifier(graph=graph, random_state=0)
    >>> model.fit(graph.ids(train), y[train]).score(graph.ids(test), y[test]) > 0.9
    True
    """

    conv: str = field(default="gcn", init=False)
    order: int = field(default=1, init=False)
    aggregator: str = field(default="mean", init=False)
    _parameter_constraints = constraints_without(
        GNNClassifier, "conv", "order", "aggregator"
    )


@public
@dataclass(kw_only=True, repr=False, eq=False)
class ChebNetClassifier(GNNClassifier):
    """Classify nodes with Chebyshev filters (Defferrard et al., 2016).

    Each layer learns a polynomial of degree ``order`` in the Laplacian, so it weighs
    a node and each ring of its neighbours apart. The parameters and attributes are
    those of `GNNClassifier`, less those of other layers.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skgraph import ChebNetClassifier
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> graph, y, train = data.graph, data.target, data.train_mask
    >>> search = GridSearchCV(ChebNetClassifier(graph=graph), {"order": [1, 2]}, cv=2)
    >>> bool(search.fit(graph.ids(train), y[train]).best_score_ > 0.8)
    True
    """

    conv: str = field(default="chebyshev", init=False)
    self_loops: bool = field(default=False, init=False)
    aggregator: str = field(default="mean", init=False)
    _parameter_constraints = constraints_without(
        GNNClassifier, "conv", "self_loops", "aggregator"
    )


@public
@dataclass(kw_only=True, repr=False, eq=False)
class SAGEClassifier(GNNClassifier):
    """Classify nodes with GraphSAGE (Hamilton et al., 2017).

    Each layer weighs a node apart from a summary of its neighbours. On a graph without
    features it reads the structure around each node, so it always carries over to new
    nodes and graphs. The parameters and attributes are those of `GNNClassifier`, less
    those of other layers.

    Examples
    --------
    >>> from skgraph import SAGEClassifier
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> graph, y, train, test = data.graph, data.target, data.train_mask, data.test_mask
    >>> model = SAGEClassifier(graph=graph, batch_size=64, max_epochs=20)
    >>> model.fit(graph.ids(train), y[train]).score(graph.ids(test), y[test]) > 0.9
    True
    """

    conv: str = field(default="sage", init=False)
    order: int = field(default=1, init=False)
    self_term: bool = field(default=False, init=False)
    self_loops: bool = field(default=False, init=False)
    _parameter_constraints = constraints_without(
        GNNClassifier, "conv", "order", "self_term", "self_loops"
    )
