"""The base of estimators on nodes that train no network."""

from typing import Any, ClassVar

import numpy as np

from skgraph._base.estimator import GraphEstimator
from skgraph._base.predictors import Classifier
from skgraph._validation.classes import ClassEncoder
from skgraph._validation.constraints import DIRECTION, UNLABELED
from skgraph._validation.forms import Form
from skgraph._validation.nodes import NodeParser
from skgraph._validation.samples import Nodes


class NodeEstimator(GraphEstimator):
    """An estimator for which a row of ``X`` is a node."""

    direction: str = "both"
    form_: Form
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GraphEstimator._parameter_constraints,
        "direction": DIRECTION,
    }

    def _read_nodes(self, X: Any, *, reset: bool, encoder: Any = None) -> Nodes:
        """Parse ``X``. ``reset`` fixes the graph and the form, at fit."""
        if reset:
            self._parser = NodeParser.of(self.graph, self.direction, encoder)
            return self._parser.fit(self, X)
        return self._parser.read(self, X)

    def _why_bound_to_graph(self) -> str | None:
        return self._parser.why_bound_to_graph()


class NodeClassifier(Classifier, NodeEstimator):
    """A classifier of nodes. Subclasses provide ``fit`` and ``predict_proba``."""

    unlabeled: Any = "auto"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeEstimator._parameter_constraints,
        "unlabeled": UNLABELED,
    }

    def _fit_codes(self, nodes: Nodes, y: Any) -> np.ndarray:
        """Set ``classes_``; return each row's index into them, or -1 for no label."""
        self._targets = ClassEncoder(self.unlabeled)
        codes = self._targets.fit_codes(nodes, y)
        self.classes_ = self._targets.classes
        return codes
