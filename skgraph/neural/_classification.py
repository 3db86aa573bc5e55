"""What a network makes of classes, whether its rows are nodes or graphs."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax
from sklearn.utils import Tags

from skgraph._base.labels import NodeClassifier
from skgraph._base.nodes import Nodes
from skgraph._compat.sklearn import StrOptions
from skgraph._training.net import ClassifierNet, GraphNet, MultilabelNet
from skgraph._validation.outputs import column_names, has_several_columns
from skgraph._validation.targets import Targets

CLASS_WEIGHT = [dict, StrOptions({"balanced"}), None]


class Classification(NodeClassifier):
    """Gives a `Supervised` network one class a row, or several labels."""

    class_weight: dict[Any, float] | str | None
    _is_resuming: Callable[[], bool]
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NodeClassifier._parameter_constraints,
        "class_weight": CLASS_WEIGHT,
    }

    @property
    def _net_class(self) -> type[GraphNet]:
        return MultilabelNet if self._is_multilabel else ClassifierNet

    def _link(self, outputs: np.ndarray) -> np.ndarray:
        return expit(outputs) if self._is_multilabel else softmax(outputs, axis=1)

    def _output_names(self) -> list[Any]:
        return (self._is_multilabel and self._y_names) or self.classes_.tolist()

    def _explained(self, output: Any, column: int) -> Any:
        if self._is_multilabel:
            return output[column]
        others = [other for other in range(len(output)) if other != column]
        return output[column] - output[others].logsumexp(dim=0)

    def _read_targets(
        self, y: Any, nodes: Nodes, weights: np.ndarray, name: str
    ) -> Targets:
        is_training = name == "y"
        before = self._is_resuming() and (self._is_multilabel, self._output_names())
        if is_training:
            self._is_multilabel = has_several_columns(y)
        if self._is_multilabel:
            if is_training:
                self._y_names = column_names(y)
                self.classes_ = np.arange(np.shape(y)[1])
            values = self._read_indicators(y, nodes, name).astype(np.float32)
        else:
            values = self._read_labels(y, nodes, reset=is_training, name=name)
        if before and before != (self._is_multilabel, self._output_names()):
            raise ValueError(
                f"warm_start continues a network for the classes {before[1]}, but y "
                f"has {self._output_names()}. Pass warm_start=False to start anew."
            )
        targets = Targets.known(nodes, values, weights)
        if self._is_multilabel:
            return targets.weighted()
        if is_training:
            self._class_weights = targets.class_factors(
                self.class_weight, self.classes_
            )
        return targets.weighted(self._class_weights[targets.values])

    def _net_settings(self, training: Targets) -> dict[str, Any]:
        if not self._is_multilabel or self.class_weight is None:
            return {}
        if self.class_weight != "balanced":
            raise ValueError(
                "With several labels for each row, class_weight is None or 'balanced'. "
                "Weigh rows by sample_weight instead."
            )
        zeros, ones = (training.weights @ (training.values == v) for v in (0, 1))
        odds = np.divide(zeros, ones, out=np.ones_like(ones), where=zeros * ones > 0)
        return {"criterion__positive_weights": odds.tolist()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
