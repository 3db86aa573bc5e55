"""The graph neural network classifier."""

from collections.abc import Hashable
from typing import Literal

import numpy as np
from sklearn.utils import Tags

from skgraph._base.predictors import Classifier
from skgraph._typing import MatrixLike
from skgraph._validation.classes import ClassEncoder
from skgraph.neural._declaration import estimator
from skgraph.neural._nodes.network import NodeNetwork


@estimator
class GNNClassifier(Classifier, NodeNetwork):
    """Classify the nodes of a graph with a graph neural network.

    ``X`` holds node ids, as from ``graph.ids(mask)``. The fit is then transductive: it
    passes messages between all nodes, labelled or not. If the graph has no features,
    ``X`` may hold them; a DataFrame indexed by node makes the fit inductive.

    On a graph of events, ``X`` may be a DataFrame of ids and the graph's time column.
    Each row then sees only earlier events, and ``correct_and_smooth`` is ignored.

    Attributes
    ----------
    classes_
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
    >>> from skgraph import GNNClassifier
    >>> from skgraph.datasets import load_karate_club
    >>> graph = load_karate_club().graph
    >>> model = GNNClassifier(graph=graph, conv="gcn", random_state=0)
    >>> model.fit([0, 33], ["teacher", "officer"]).predict([1, 32]).tolist()
    ['teacher', 'officer']
    """

    class_weight: dict[Hashable, float] | Literal["balanced"] | None = None
    unlabeled: Hashable = "auto"

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class or label, in float32, for each row."""
        probabilities = self._predict(X)
        if self.correct_and_smooth_ and not self._targets.is_multilabel:
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def _target_encoder(self) -> ClassEncoder:
        return ClassEncoder(self.unlabeled, self.class_weight, takes_multilabel=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
