"""`GNNClassifier` with its layer chosen."""

from skgraph.neural._declaration import estimator, with_layer
from skgraph.neural._nodes.classifier import GNNClassifier


@estimator
@with_layer("gcn")
class GCNClassifier(GNNClassifier):
    """Classify nodes with a graph convolutional network (Kipf and Welling, 2017).

    Each layer averages over a node and its neighbours, which suits homophily, where
    neighbours tend to share a class.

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


@estimator
@with_layer("chebyshev")
class ChebNetClassifier(GNNClassifier):
    """Classify nodes with Chebyshev filters (Defferrard et al., 2016).

    Each layer learns a polynomial of degree ``order`` in the Laplacian, so it weighs
    a node and each ring of its neighbours apart.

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


@estimator
@with_layer("sage", self_term="auto")
class SAGEClassifier(GNNClassifier):
    """Classify nodes with GraphSAGE (Hamilton et al., 2017).

    Each layer weighs a node apart from a summary of its neighbours. On a graph without
    features it reads the structure around each node, so it always carries over to new
    nodes and graphs.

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


@estimator
@with_layer("gat")
class GATClassifier(GNNClassifier):
    """Classify nodes with graph attention (Veličković et al., 2018).

    Each head of a layer learns how much a node should attend to each neighbour, and
    ``attention`` shows it.

    Examples
    --------
    >>> from skgraph import GATClassifier
    >>> from skgraph.datasets import load_karate_club
    >>> model = GATClassifier(graph=load_karate_club().graph, random_state=0)
    >>> weights = model.fit([0, 33], ["teacher", "officer"]).attention([9])
    >>> sorted(weights.index), weights.shape
    ([(9, 2), (9, 9), (9, 33)], (3, 8))
    """

    attention_dropout: float = 0.3


@estimator
@with_layer("sgc", n_layers=1, hidden_units=64, norm=None, dropout=0.0)
class SGCClassifier(GNNClassifier):
    """Classify nodes by logistic regression on smoothed features (Wu et al., 2019).

    The features are averaged over ``order`` hops, and there is no hidden layer: it is
    the quickest of the networks.

    Examples
    --------
    >>> from skgraph import SGCClassifier
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> graph, y, train, test = data.graph, data.target, data.train_mask, data.test_mask
    >>> model = SGCClassifier(graph=graph, order=3)
    >>> model.fit(graph.ids(train), y[train]).score(graph.ids(test), y[test]) > 0.9
    True
    """

    lr: float = 0.2
