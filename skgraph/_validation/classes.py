"""The target encoder of classifiers: one class for each sample, or several labels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight

from skgraph._io.storage import stored_part
from skgraph._validation.labels import (
    as_labels,
    encode,
    find_classes,
    has_label,
    narrowed,
)
from skgraph._validation.outputs import (
    check_columns,
    column_names,
    has_several_columns,
    read_indicators,
)
from skgraph._validation.samples import Samples
from skgraph._validation.targets import Targets


@stored_part
@dataclass(eq=False)
class ClassEncoder:
    """Turns labels into class codes or columns of 0 and 1, and logits back."""

    unlabeled: Any = "auto"
    class_weight: Any = None
    takes_multilabel: bool = False
    allows_fewer_classes: bool = False
    """Whether a warm start may lack some of the fitted classes."""
    classes: Any = None
    marker: Any = None
    """The value that stands for no label, beside NaN and None."""
    is_multilabel: bool = False
    names: list[Any] | None = None
    """The columns of a multi-label ``y``."""
    class_factors: Any = None

    @property
    def task(self) -> str:
        return "labels" if self.is_multilabel else "classes"

    @property
    def output_names(self) -> list[Any]:
        return (self.is_multilabel and self.names) or self.classes.tolist()

    @property
    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        return {"classes_": self.classes}

    def fit(
        self, samples: Samples, y: Any, sample_weight: Any, fitted: Self | None = None
    ) -> Targets:
        """Learn the classes, which a warm start takes from the ``fitted`` encoder."""
        weights = samples.weights(sample_weight)
        self.is_multilabel = self.takes_multilabel and has_several_columns(y)
        if self.is_multilabel:
            self.names, self.classes = column_names(y), np.arange(np.shape(y)[1])
            targets = Targets.known(samples, self._indicators(samples, y, "y"), weights)
        else:
            known = fitted.classes if fitted and self.allows_fewer_classes else None
            targets = Targets.known(samples, self.fit_codes(samples, y, known), weights)
            self.class_factors = self._factors(targets)
        if fitted and (fitted.task, fitted.output_names) != (
            self.task,
            self.output_names,
        ):
            raise ValueError(
                f"warm_start continues a network for the classes "
                f"{fitted.output_names}, but y has {self.output_names}. Pass "
                "warm_start=False to start anew."
            )
        return self._weighted(targets)

    def fit_codes(self, samples: Samples, y: Any, known: Any = None) -> np.ndarray:
        """Learn the classes, or keep the ``known`` ones if they cover ``y``."""
        labels = as_labels(y, samples, "y")
        self.marker = self._choose_marker(labels, getattr(samples, "form", None))
        given, labelled = self._given(labels, samples, "y")
        is_covered = known is not None and pd.Index(given).isin(known).all()
        self.classes = known if is_covered else find_classes(given, samples.noun)
        return encode(given, labelled, self.classes, samples.noun, "y")

    def transform(self, samples: Samples, y: Any, name: str) -> Targets:
        """Encode the targets of a validation set."""
        if self.is_multilabel:
            values = self._indicators(samples, y, name)
        else:
            given = self._given(as_labels(y, samples, name), samples, name)
            values = encode(*given, self.classes, samples.noun, name)
        return self._weighted(Targets.known(samples, values, samples.weights(None)))

    def loss_settings(self, training: Targets) -> dict[str, Any]:
        """Return the arguments of the criterion."""
        if not self.is_multilabel or self.class_weight is None:
            return {}
        if self.class_weight != "balanced":
            raise ValueError(
                "With several labels for each row, class_weight is None or 'balanced'. "
                "Weigh rows by sample_weight instead."
            )
        zeros, ones = (training.weights @ (training.values == v) for v in (0, 1))
        ratios = np.divide(zeros, ones, out=np.ones_like(ones), where=zeros * ones > 0)
        return {"positive_weights": ratios.tolist()}

    def activate(self, logits: np.ndarray) -> np.ndarray:
        """Return probabilities."""
        return expit(logits) if self.is_multilabel else softmax(logits, axis=1)

    def decode(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the most probable class of each row, or 0 or 1 for each label."""
        if self.is_multilabel:
            return (probabilities > 0.5).astype(np.int64)
        return self.classes[probabilities.argmax(axis=1)]

    def explained(self, logits: Any, column: int) -> Any:
        """Return the logit of one class or label, from a tensor for one sample."""
        if self.is_multilabel:
            return logits[column]
        others = [other for other in range(len(logits)) if other != column]
        return logits[column] - logits[others].logsumexp(dim=0)

    def score(
        self, samples: Samples, y: Any, predicted: np.ndarray, sample_weight: Any
    ) -> float:
        """Return the share of the labelled rows whose labels are all right."""
        if self.is_multilabel:
            truth = self._indicators(samples, y, "y")
            is_right = ((truth == predicted) | np.isnan(truth)).all(axis=1)
            weights = samples.weights(sample_weight) * ~np.isnan(truth).all(axis=1)
            return float(np.average(is_right, weights=weights))
        truth, labelled = self._given(as_labels(y, samples, "y"), samples, "y")
        is_in_doubt = self.unlabeled == "auto" and has_label(self.classes, -1).all()
        if is_in_doubt and not has_label(truth, -1).all():
            raise ValueError(
                "y holds -1, which is no class of this model. If it means no "
                "label, use score(X[y != -1], y[y != -1]), or fit with unlabeled=-1."
            )
        weights = samples.weights(sample_weight)[labelled]
        return accuracy_score(truth, predicted[labelled], sample_weight=weights)

    def _given(
        self, labels: np.ndarray, samples: Samples, name: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels that there are, and a mask of their rows."""
        labelled = has_label(labels, self.marker)
        if not labelled.any():
            raise ValueError(
                f"No row of {name} has a label. Label some {samples.noun}s."
            )
        return narrowed(labels[labelled]), labelled

    def _indicators(self, samples: Samples, y: Any, name: str) -> np.ndarray:
        values = read_indicators(y, samples, name, self.unlabeled)
        check_columns(y, values, self.names, len(self.classes), name)
        return values.astype(np.float32)

    def _weighted(self, targets: Targets) -> Targets:
        if self.is_multilabel:
            return targets.weighted()
        return targets.weighted(self.class_factors[targets.values])

    def _factors(self, targets: Targets) -> np.ndarray:
        """Return what ``class_weight`` comes to for each class, given these rows."""
        if self.class_weight != "balanced":
            labels = self.classes[targets.values]
            return compute_class_weight(
                self.class_weight, classes=self.classes, y=labels
            )
        totals = np.bincount(targets.values, targets.weights, len(self.classes))
        return 1 / np.where(totals > 0, totals, np.inf)

    def _choose_marker(self, labels: np.ndarray, form: str | None) -> Any:
        if self.unlabeled != "auto":
            return self.unlabeled
        others = labels[has_label(labels, -1)]
        n_missing = np.count_nonzero(~has_label(labels, None))
        if len(others) + n_missing == len(labels):
            return -1 if form == "matrix" else None
        if len(pd.unique(others)) < 2:
            return None
        if form == "matrix":
            return None if n_missing else -1
        raise ValueError(
            "y holds -1 beside other classes. It may mean 'no label', but "
            "scikit-learn's scorers would count it as a class. If it means no label, "
            "leave those rows out, fit(X[y != -1], y[y != -1]), or pass unlabeled=-1. "
            "If it is a class, pass unlabeled=None."
        )


@stored_part
@dataclass(eq=False)
class OptionalLabels:
    """The target encoder of an embedding, which classes may guide. It keeps none."""

    is_used: bool = False
    unlabeled: Any = "auto"
    task: ClassVar[str] = "embedding"
    attributes: ClassVar[dict[str, Any]] = {}

    def fit(self, samples: Samples, y: Any, *_: Any) -> Targets:
        codes = np.full(len(samples.rows), -1)
        if self.is_used:
            codes = ClassEncoder(self.unlabeled).fit_codes(samples, y)
        return Targets.known(samples, codes, np.ones(len(codes)))
