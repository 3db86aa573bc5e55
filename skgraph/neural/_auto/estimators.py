"""The node classifier and the node regressor that choose their own models."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
from sklearn.utils import Tags

from skgraph._base.predictors import Classifier, Regressor
from skgraph._typing import MatrixLike
from skgraph.neural._auto.base import AutoEstimator
from skgraph.neural._declaration import estimator
from skgraph.neural._nodes.classifier import GNNClassifier
from skgraph.neural._nodes.regressor import GNNRegressor


@estimator
class AutoNodeClassifier(Classifier, AutoEstimator):
    """Classify nodes with the models that do best on validation labels.

    It tries a plain GCN, then boosted trees and a linear model on
    `NeighborhoodFeatures`, then networks of up to sixteen layers by successive halving.
    The result is a weighted mean of the best. ``X`` and ``y`` are as for
    `GNNClassifier`, also on a typed graph and with timed rows.

    Parameters
    ----------
    scoring : str, callable or None
        What to maximise, as in ``GridSearchCV``. The default is ROC AUC for two
        classes, accuracy for more, and average precision for several labels a row.
        Under 200 validation labels, the default is the log-loss.

    Attributes
    ----------
    leaderboard_
    estimators_
    weights_
    best_estimator_
    classes_
    graph_
    form_
    n_features_in_

    Examples
    --------
    >>> from skgraph import AutoNodeClassifier
    >>> from skgraph.datasets import load_digits_graph
    >>> data = load_digits_graph()
    >>> graph, y, train, test = data.graph, data.target, data.train_mask, data.test_mask
    >>> model = AutoNodeClassifier(graph=graph, max_trials=2, random_state=0)
    >>> model.fit(graph.ids(train), y[train]).score(graph.ids(test), y[test]) > 0.9
    True
    >>> sorted(model.leaderboard_.index)
    ['GCN', 'no graph']
    """

    class_weight: dict[Hashable, float] | Literal["balanced"] | None = None
    unlabeled: Hashable = "auto"

    _loss_name = "log_loss"

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the weighted mean of the models' probabilities, in float32."""
        return self._predict(X).astype(np.float32)

    def _network(self, seed: int, **params: Any) -> GNNClassifier:
        labels: Any = {"class_weight": self.class_weight, "unlabeled": self.unlabeled}
        params = {"correct_and_smooth": False} | self._shared() | labels | params
        return GNNClassifier(**params, device=self.device, random_state=seed)

    def _outputs(self, model: Any, X: Any) -> np.ndarray:
        return model.predict_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@estimator
class AutoNodeRegressor(Regressor, AutoEstimator):
    """Predict numbers for nodes with the models that do best on validation targets.

    It works as `AutoNodeClassifier` does. Its networks spread their training residuals
    over the graph, if that validates. ``X`` and ``y`` are as for `GNNRegressor`.

    Parameters
    ----------
    scoring : str, callable or None
        What to maximise, as in ``GridSearchCV``. The default is R².

    Attributes
    ----------
    leaderboard_
    estimators_
    weights_
    best_estimator_
    n_outputs_
    graph_
    form_
    n_features_in_

    Examples
    --------
    >>> from skgraph import AutoNodeRegressor
    >>> from skgraph.datasets import make_block_model
    >>> graph = make_block_model(500, n_features=4, random_state=0).graph
    >>> y = graph.adjacency @ graph.features[:, 0] / graph.adjacency.sum(axis=1).clip(1)
    >>> model = AutoNodeRegressor(graph=graph, max_trials=4, random_state=0)
    >>> model.fit(graph.ids()[:300], y[:300]).score(graph.ids()[300:], y[300:]) > 0.9
    True
    """

    _loss_name = "squared_error"

    def _network(self, seed: int, **params: Any) -> GNNRegressor:
        params = {"correct_and_smooth": False} | self._shared() | params
        return GNNRegressor(**params, device=self.device, random_state=seed)

    def _outputs(self, model: Any, X: Any) -> np.ndarray:
        return self._targets.standardize(model.predict(X))
