"""The node classifier that chooses its own networks."""

import copy
import math
import warnings
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.utils import Tags, check_random_state

from skgraph._base.estimator import GraphEstimator, all_or_nothing, check_fitted
from skgraph._base.predictors import Classifier
from skgraph._compat.sklearn import StrOptions
from skgraph._progress import ProgressBar
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, RandomStateLike
from skgraph._validation.constraints import AUTO, COUNT, POSITIVE
from skgraph._validation.outputs import shape_of
from skgraph.graph import Graph
from skgraph.graph._convert.tables import as_table, take_rows
from skgraph.neural._auto.halving import Deadline, Halving, Trial
from skgraph.neural._auto.portfolio import Candidate, portfolio
from skgraph.neural._auto.scorer import Judge
from skgraph.neural._base import Auto
from skgraph.neural._declaration import estimator
from skgraph.neural._nodes.classifier import GNNClassifier
from skgraph.neural._nodes.explanation import Explanation, asked_node, weighted_mean

_AUTO_SECONDS = 240
_REFIT_SHARE = 0.4  # of the time
_N_REPEATS = 2
_PASSED_ON = ["graph", "direction", "preprocessor", "class_weight", "unlabeled"]
_PASSED_ON += ["scale_weights", "device", "n_jobs"]


@estimator
class AutoNodeClassifier(Classifier, GraphEstimator):
    """Classify nodes with the networks that do best on validation labels.

    It trains a short list of candidates, from no graph at all to sixteen layers: a
    plain GCN first, then the others by successive halving. The result is a weighted
    mean of the best.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph.
    time_budget : float, None or "auto"
        The most seconds for ``fit``, which ends sooner if all is tried. ``"auto"`` is
        240, or no limit if ``max_trials`` is given.
    max_trials : int
        The most networks to try. Without a time limit, ``random_state`` then fixes
        the result.
    max_epochs : int
        A cap on the steps of each network, which have their own numbers.
    scoring : str or scorer
        What to maximise, as in ``GridSearchCV``. The default is ROC AUC for two
        classes, accuracy for more, and average precision for several labels a row.
        Under 200 validation labels, the default is the log-loss.
    ensemble : bool
        Whether to average several networks, or keep the best alone.
    validation_fraction : float
        The share of each class that is held out if ``fit`` gets no ``X_val``. The
        chosen networks are then trained again on all labels, as far as time allows.
    verbose : int
        Whether to show a progress bar with the leading candidate.

    Attributes
    ----------
    leaderboard_ : DataFrame
        A row for each trial, the best first: its validation ``score`` and
        ``log_loss``, its ``weight`` in the result, whether it was ``refitted``, its
        ``best_epoch``, the ``epochs`` and ``seconds`` that it got, and its ``params``
        for `GNNClassifier`.
    estimators_ : list of GNNClassifier
        The fitted networks whose probabilities are averaged, the best first.
    weights_ : ndarray
        Their weights, which sum to 1.
    best_estimator_ : GNNClassifier
        The first of them.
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

    graph: "GraphLike | None" = None
    time_budget: float | Auto | None = "auto"
    max_trials: int | None = None
    max_epochs: int | None = None
    scoring: str | Callable[..., float] | None = None
    ensemble: bool = True
    validation_fraction: float = 0.2
    direction: str = "both"
    preprocessor: TransformerMixin | None = None
    scale_weights: bool = True
    class_weight: dict[Hashable, float] | Literal["balanced"] | None = None
    unlabeled: Hashable = "auto"
    device: str | torch.device = "auto"
    n_jobs: int | None = None
    random_state: RandomStateLike = None
    verbose: int = 0

    _constraints: ClassVar = {
        "time_budget": [POSITIVE, AUTO, None],
        "max_trials": [COUNT, None],
        "max_epochs": [COUNT, None],
        "scoring": [StrOptions(set(get_scorer_names())), callable, None],
        "ensemble": ["boolean"],
    }

    @all_or_nothing
    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: ArrayLike | None = None,
        X_val: MatrixLike | None = None,
        y_val: MatrixLike | None = None,
    ) -> Self:
        """Train and choose. The arguments are those of `GNNClassifier.fit`.

        The labels of ``X_val`` only choose; no network is trained on them.
        """
        deadline = monotonic() + self._seconds()
        seed = int(check_random_state(self.random_state).randint(2**31 - 100))
        # One step of the cheapest network checks and reads all the inputs.
        reader = self._network({"conv": "linear", "max_epochs": 1}, seed)
        reader.set_params(early_stopping=False).fit(X, y, sample_weight, X_val, y_val)
        self._read_like(reader)
        samples = self._parser.locate(self, X, shape_of(y)[0])
        given = copy.copy(self._targets).fit(samples, y, sample_weight)
        weights = samples.weights(sample_weight).copy()
        if X_val is None:
            validation, asked = given[given.hold_out(self.validation_fraction, seed)], X
            weights[validation.places] = 0
        else:
            others = self._parser.locate(self, X_val, shape_of(y_val)[0])
            validation, asked = self._targets.transform(others, y_val, "y_val"), X_val

        rows: Any = validation.places
        if self.form_ == "table":  # linking the other rows would only cost time
            asked, rows = take_rows(as_table(asked, "X"), rows), slice(None)

        n_labels = len(np.unique(given.samples.rows))
        decay = reader._base_decay(n_labels)
        n_nodes = len(weights) if self.form_ == "frame" else self.graph_.n_nodes
        candidates = portfolio(n_nodes, n_labels, decay, reader._features.learns_nodes)
        shape = "{percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]"
        with ProgressBar(total=1, bar_format=shape, disable=not self.verbose) as bar:
            search = Halving(
                fit=lambda model: model.fit(X, y, weights),
                validate=lambda model: model.predict_proba(asked)[rows],
                judge=Judge(validation, self.classes_, self.scoring),
                deadline=deadline,
                bar=bar,
            )
            self._search(search, candidates, seed, refits=X_val is None)
            self._choose(search)
            if X_val is None:
                self._refit((X, y, sample_weight), deadline)
            bar.update(1 - bar.n)
        return self

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the weighted mean of the networks' probabilities, in float32."""
        check_fitted(self)
        chances = [model.predict_proba(X) for model in self.estimators_]
        return np.average(chances, axis=0, weights=self.weights_).astype(np.float32)

    def explain(
        self, node: Hashable, X: MatrixLike | None = None, *, target: Hashable = None
    ) -> Explanation:
        """Return the weighted mean of the networks' `GNNClassifier.explain`."""
        check_fitted(self)
        models = self.estimators_
        if target is None:
            chances = [m._predict_nodes(asked_node(m, node, X))[0] for m in models]
            target = self._targets.output_names[np.argmax(self.weights_ @ chances)]
        parts = [model.explain(node, X, target=target) for model in models]
        return weighted_mean(parts, self.weights_)

    @property
    def best_estimator_(self) -> GNNClassifier:
        """The fitted network with the best validation score."""
        return self.estimators_[0]

    def _read_like(self, reader: GNNClassifier) -> None:
        """Take over what `predict` and `score` need to know of ``X`` and ``y``."""
        self.graph_, self.form_ = reader.graph_, reader.form_
        self.classes_, self.n_features_in_ = reader.classes_, reader.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(reader, "feature_names_in_"):
            self.feature_names_in_ = reader.feature_names_in_
        self._parser, self._targets = reader._parser, reader._targets

    def _seconds(self) -> float:
        if self.time_budget == "auto":
            return math.inf if self.max_trials else _AUTO_SECONDS
        return self.time_budget or math.inf

    def _network(self, params: dict[str, Any], seed: int) -> GNNClassifier:
        shared = {name: getattr(self, name) for name in _PASSED_ON}
        return GNNClassifier(**shared, **params, random_state=seed)

    def _search(
        self, search: Halving, candidates: list[Candidate], seed: int, refits: bool
    ) -> None:
        def trial(candidate: Candidate, seed: int) -> Trial:
            model = self._network(candidate.params | {"warm_start": True}, seed)
            if self.form_ != "table":
                model.graph = self.graph_  # converted once
            n_steps = min(candidate.n_steps, self.max_epochs or candidate.n_steps)
            return Trial(replace(candidate, n_steps=n_steps), model)

        # Whatever else happens, the result should be no worse than the plain network.
        plain, *others = (trial(own, seed) for own in candidates[: self.max_trials])
        search.complete(plain)
        if not plain.is_complete:
            warnings.warn(
                f"The time ran out after {plain.n_steps} steps of the first network. "
                "Raise time_budget.",
                ConvergenceWarning,
                stacklevel=4,
            )
        if refits and (left := search.deadline - monotonic()) < math.inf:
            search.deadline -= max(_REFIT_SHARE * left, 1.5 * plain.seconds)
        search.run(others)
        if not search.ranked():
            raise FloatingPointError("Every network diverged. Check the features.")
        winner = search.ranked()[0].candidate
        n_left = (self.max_trials or math.inf) - len(candidates)
        n_repeats = min(_N_REPEATS, n_left) if self.ensemble and winner.is_random else 0
        for i in range(1, 1 + int(n_repeats)):
            again = replace(winner, name=f"{winner.name}, run {i + 1}")
            search.complete(trial(again, seed + i))

    def _choose(self, search: Halving) -> None:
        trials = search.ranked()
        judge, weights = search.judge, np.eye(len(trials))[0]
        if self.ensemble:
            # If the ranking is mostly luck, the plain network takes part in any case.
            plain = [i for i, trial in enumerate(trials) if trial is search.trials[0]]
            sure = {0} if judge.is_telling else {0, *plain}
            weights = judge.blend([trial.chances for trial in trials], sure)
        self.weights_ = weights[weights > 0]
        self.estimators_: list[GNNClassifier] = [
            trial.best.set_params(
                warm_start=False, callbacks=None, max_epochs=trial.best.n_iter_
            )
            for trial, weight in zip(trials, weights, strict=True)
            if weight
        ]
        columns = {
            "score": [judge.score(trial.chances) for trial in trials],
            "log_loss": [judge.log_loss(trial.chances) for trial in trials],
            "weight": weights,
            "refitted": False,
            "best_epoch": [trial.best.n_iter_ for trial in trials],
            "epochs": [trial.model.n_iter_ for trial in trials],
            "seconds": [trial.seconds for trial in trials],
            "params": [trial.candidate.params for trial in trials],
        }
        names = pd.Index([trial.candidate.name for trial in trials], name="candidate")
        self.leaderboard_ = pd.DataFrame(columns, index=names)

    def _refit(self, data: tuple[Any, ...], deadline: float) -> None:
        """Train the chosen networks on all labels, as far as time allows."""
        names = self.leaderboard_.index[self.leaderboard_["weight"] > 0]
        for i in np.argsort(-self.weights_, kind="stable"):
            model = clone(self.estimators_[i]).set_params(
                callbacks=[Deadline(deadline)]
            )
            with suppress(TimeoutError, FloatingPointError):
                self.estimators_[i] = model.fit(*data).set_params(callbacks=None)
                self.leaderboard_.loc[names[i], "refitted"] = True

    def _why_bound_to_graph(self) -> str | None:
        reasons = (model._why_bound_to_graph() for model in self.estimators_)
        return next(filter(None, reasons), None)

    def _move_to(self, graph: Graph) -> None:
        for model in self.estimators_:
            model._move_to(graph)
        super()._move_to(graph)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
