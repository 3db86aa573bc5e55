"""The one ``fit`` of the estimators that choose their own models."""

import copy
import math
import warnings
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from time import monotonic
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer_names
from sklearn.utils import Tags, check_random_state

from skgraph._base.estimator import (
    GraphEstimator,
    all_or_nothing,
    check_fitted,
    graph_steps,
)
from skgraph._compat.sklearn import StrOptions
from skgraph._progress import ProgressBar
from skgraph._typing import ArrayLike, GraphLike, MatrixLike, RandomStateLike
from skgraph._validation.constraints import AUTO, COUNT, POSITIVE
from skgraph._validation.outputs import shape_of
from skgraph._validation.targets import Targets
from skgraph.features import NeighborhoodFeatures
from skgraph.graph import Graph
from skgraph.graph._convert.tables import as_table, take_rows
from skgraph.neural._auto.halving import Deadline, Halving, Trial
from skgraph.neural._auto.portfolio import Candidate, portfolio
from skgraph.neural._auto.scorer import Scorer
from skgraph.neural._auto.tabular import MODELS, Table, TabularModel
from skgraph.neural._base import Auto
from skgraph.neural._declaration import with_parameters
from skgraph.neural._nodes.explanation import Explanation, asked_node, weighted_mean

_AUTO_SECONDS = 240
_DENSE_SECONDS = 50
_DENSE_FACTOR = 20  # a large graph gets so many times the first network's seconds
_REFIT_SHARE = 0.4  # of the time
_TABULAR_SHARE = 0.15  # of the time left, for each such model
_N_REPEATS = 2
_SHARED = "direction", "preprocessor", "scale_weights", "n_jobs"


@with_parameters
class AutoEstimator(GraphEstimator):
    """Tries networks, boosted trees and a linear model, and averages the best.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph.
    time_budget : float, None or "auto"
        The most seconds for ``fit``, which ends sooner if all is tried. ``"auto"`` is
        240; on dense features 50, unless the graph is large; and no limit if
        ``max_trials`` is given.
    max_trials : int or None
        The most models to try. Without a time limit, ``random_state`` then fixes the
        result.
    max_epochs : int or None
        A cap on each network's steps and on the rounds of boosting.
    ensemble : bool
        Whether to average several models, or keep the best alone.
    validation_fraction : float
        The share of the targets that is held out if ``fit`` gets no ``X_val``. The
        chosen models are then trained again on all, as far as time allows.
    verbose : int
        Whether to show a progress bar with the leading candidate.
    """

    graph: "GraphLike | None" = None
    time_budget: float | Auto | None = "auto"
    max_trials: int | None = None
    max_epochs: int | None = None
    scoring: str | Callable[..., float] | None = None
    ensemble: bool = True
    validation_fraction: float = 0.2
    direction: Literal["both", "in", "out"] = "both"
    preprocessor: TransformerMixin | None = None
    scale_weights: bool = True
    device: str | torch.device = "auto"
    n_jobs: int | None = None
    random_state: RandomStateLike = None
    verbose: int = 0

    _loss_name: ClassVar[str]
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

        The targets of ``X_val`` only choose; no model is trained on them.
        """
        start = monotonic()
        seed = int(check_random_state(self.random_state).randint(2**31 - 100))
        self.__dict__.pop("form_", None)
        # One step of the cheapest network checks and reads all the inputs.
        reader = self._network(seed, conv="linear", max_epochs=1, early_stopping=False)
        self._read_like(reader.fit(X, y, sample_weight, X_val, y_val))
        samples = self._parser.locate(self, X, shape_of(y)[0])
        given = training = copy.copy(self._targets).fit(samples, y, sample_weight)
        weights = samples.weights(sample_weight).copy()
        if X_val is None:
            is_held_out = given.hold_out(self.validation_fraction, seed)
            training, validation, asked = given[~is_held_out], given[is_held_out], X
            weights[validation.places] = 0
        else:
            others = self._parser.locate(self, X_val, shape_of(y_val)[0])
            validation, asked = self._targets.transform(others, y_val, "y_val"), X_val
            if self.form_ != "table":
                is_held_out = _among(given, validation)
                training = given[~is_held_out]
                weights[given.places[is_held_out]] = 0
        rows: Any = validation.places
        if self.form_ in ("ids", "table"):  # the other rows would only cost time
            asked, rows = _take(asked, rows, validation, self.form_), slice(None)

        def table_of(features: NeighborhoodFeatures, targets: Targets) -> Table:
            return Table.of(features, X, len(weights), targets, self._targets.task)

        @cache
        def split_table(options: Any) -> tuple[Table, Any]:
            features = NeighborhoodFeatures(
                **self._shared(), **dict(options), random_state=seed
            )
            if self.direction == "both":
                features.set_params(direction="separate")
            table = table_of(features, training)
            return table, (table.features.transform(asked)[rows], validation)

        shape = "{percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]"
        with ProgressBar(total=1, bar_format=shape, disable=not self.verbose) as bar:
            search = Halving(
                fit=lambda model: model.fit(X, y, weights),
                validate=lambda model: self._outputs(model, asked)[rows],
                scorer=Scorer(validation, self._targets, self.scoring),
                deadline=start + self._seconds(),
                bar=bar,
            )
            n_nodes = len(weights) if self.form_ == "frame" else self.graph_.n_nodes
            candidates = portfolio(reader, n_nodes, len(np.unique(given.samples.rows)))
            plain, *rivals = (
                self._trial(c, seed) for c in candidates[: self.max_trials]
            )

            # Whatever else happens, the result is no worse than the plain network.
            self._train_first(search, plain)
            deadline = self._deadline(start, reader, plain.seconds)
            search.deadline = deadline
            if X_val is None and (left := deadline - monotonic()) < math.inf:
                search.deadline -= max(_REFIT_SHARE * left, 1.5 * plain.seconds)
            for trial in rivals:
                if trial.model is None and monotonic() < search.deadline:
                    tables = split_table(trial.candidate.features)
                    self._train_tabular(search, trial, *tables, seed)
            split_table.cache_clear()
            networks = [trial for trial in rivals if trial.model is not None]
            search.run([self._like_first(trial, plain) for trial in networks])
            self._repeat_winner(
                search, seed, (self.max_trials or math.inf) - len(candidates)
            )

            self._choose(search)
            if X_val is None:
                self._refit(
                    (X, y, sample_weight),
                    cache(partial(table_of, targets=given)),
                    deadline,
                )
            bar.update(1 - bar.n)
        return self

    def explain(
        self, node: Hashable, X: MatrixLike | None = None, *, target: Hashable = None
    ) -> Explanation:
        """Return the weighted mean of `GNNClassifier.explain` over the networks.

        Trees and linear models take no part. If only those were chosen, it explains
        ``best_estimator_``.
        """
        check_fitted(self)
        models, weights = self._members_that(lambda m: not isinstance(m, TabularModel))
        shares = np.array(weights) / sum(weights)
        if target is None and self._targets.task != "numbers":
            outputs = [m._predict_nodes(asked_node(m, node, X))[0] for m in models]
            target = self._targets.output_names[np.argmax(shares @ outputs)]
        return weighted_mean(
            [m.explain(node, X, target=target) for m in models], shares
        )

    @property
    def fitted_(self) -> bool:
        """True, and absent before ``fit``; for libraries that go by attribute names."""
        return bool(self.estimators_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _network(self, seed: int, **params: Any) -> Any:
        raise NotImplementedError

    def _outputs(self, model: Any, X: Any) -> np.ndarray:
        """Return a member's probabilities, or its numbers in our standard units."""
        raise NotImplementedError

    def _train_first(self, search: Halving, plain: Trial) -> None:
        search.complete(plain)
        if not plain.is_complete:
            warnings.warn(
                f"The time ran out after {plain.n_steps} steps of the first network. "
                "Raise time_budget.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _like_first(self, trial: Trial, plain: Trial) -> Trial:
        """Give a network what was found out with the first one."""
        return trial

    def _predict(self, X: Any) -> np.ndarray:
        check_fitted(self)
        # On an unrelated graph, trees lack the labels and embedding that they lean on.
        models, weights = self._members_that(
            lambda m: not isinstance(m, TabularModel) or m.features._is_related
        )
        outputs = [self._outputs(model, X) for model in models]
        return np.average(outputs, axis=0, weights=weights)

    def _members_that(self, is_wanted: Callable[[Any], bool]) -> Any:
        """Return some of the models and their weights, or else the best network."""
        members = zip(self.estimators_, self.weights_, strict=True)
        chosen = [(model, weight) for model, weight in members if is_wanted(model)]
        return zip(*chosen or [(self.best_estimator_, 1.0)], strict=True)

    def _shared(self) -> dict[str, Any]:
        is_converted = getattr(self, "form_", "table") != "table"
        shared = {name: getattr(self, name) for name in _SHARED}
        return shared | {"graph": self.graph_ if is_converted else self.graph}

    def _read_like(self, reader: Any) -> None:
        """Take over what `predict` and `score` need to know of ``X`` and ``y``."""
        self.__dict__.pop("feature_names_in_", None)
        for name in "graph_", "form_", "n_features_in_", "feature_names_in_":
            if hasattr(reader, name):
                setattr(self, name, getattr(reader, name))
        self._parser, self._targets = reader._parser, reader._targets
        self.__dict__.update(self._targets.attributes)

    def _seconds(self) -> float:
        if self.time_budget == "auto":
            return math.inf if self.max_trials else _AUTO_SECONDS
        return self.time_budget or math.inf

    def _deadline(self, start: float, reader: Any, first_seconds: float) -> float:
        """On dense features the trees do much of the work, and networks need less."""
        seconds, is_dense = self._seconds(), not reader._features.scaling["keep_sparse"]
        if self.time_budget == "auto" and is_dense and not self.max_trials:
            seconds = min(seconds, max(_DENSE_SECONDS, _DENSE_FACTOR * first_seconds))
        return start + seconds

    def _trial(self, candidate: Candidate, seed: int) -> Trial:
        n_steps = min(candidate.n_steps, self.max_epochs or candidate.n_steps)
        candidate, model = replace(candidate, n_steps=n_steps), None
        if candidate.kind == "network":
            model = self._network(seed, **candidate.params, warm_start=True)
        return Trial(candidate, model)

    def _train_tabular(
        self, search: Halving, trial: Trial, table: Table, held_out: Any, seed: int
    ) -> None:
        candidate, start = trial.candidate, monotonic()
        params = candidate.params
        until = start + _TABULAR_SHARE * (search.deadline - start)
        if candidate.kind == "trees":
            params = params | {"max_iter": candidate.n_steps, "random_state": seed}
        with suppress(TimeoutError):
            kind = MODELS[candidate.kind]
            model = TabularModel.fit(
                kind, params, table, self._targets, until, held_out
            )
            trial.seconds = monotonic() - start
            search.enter(trial, model, model.outputs(held_out[0]), model.model.n_iter)

    def _repeat_winner(self, search: Halving, seed: int, n_left: float) -> None:
        """Train the best network under other seeds."""
        networks = [trial for trial in search.ranked() if trial.model is not None]
        if not networks:
            raise FloatingPointError("Every network diverged. Check the features.")
        winner = networks[0].candidate
        n_repeats = min(_N_REPEATS, n_left) if self.ensemble and winner.is_random else 0
        for i in range(1, 1 + int(n_repeats)):
            again = replace(winner, name=f"{winner.name}, run {i + 1}")
            search.complete(self._trial(again, seed + i))

    def _choose(self, search: Halving) -> None:
        trials, scorer = search.ranked(), search.scorer
        weights = np.eye(len(trials))[0]
        if self.ensemble:
            # If the ranking is mostly luck, the plain network takes part in any case.
            plain = [i for i, trial in enumerate(trials) if trial is search.trials[0]]
            sure = {0} if scorer.is_reliable else {0, *plain}
            weights = scorer.blend([trial.outputs for trial in trials], sure)
        networks = [trial.best for trial in trials if trial.model is not None]
        for network in networks:
            network.set_params(
                warm_start=False, callbacks=None, max_epochs=network.n_iter_
            )
        self.best_estimator_ = networks[0]
        self.weights_ = weights[weights > 0]
        self.estimators_ = [t.best for t, w in zip(trials, weights, strict=True) if w]
        columns = {
            "score": [scorer.score(trial.outputs) for trial in trials],
            self._loss_name: [scorer.loss(trial.outputs) for trial in trials],
            "weight": weights,
            "refitted": False,
            "best_epoch": [trial.best_epoch for trial in trials],
            "epochs": [t.model.n_iter_ if t.model else t.best_epoch for t in trials],
            "seconds": [trial.seconds for trial in trials],
            "params": [trial.candidate.params for trial in trials],
        }
        names = pd.Index([trial.candidate.name for trial in trials], name="candidate")
        self.leaderboard_ = pd.DataFrame(columns, index=names)

    def _refit(self, data: Any, table_of: Callable[[Any], Table], until: float) -> None:
        """Train the chosen models on all targets, as far as time allows."""
        names = self.leaderboard_.index[self.leaderboard_["weight"] > 0]
        for i in np.argsort(-self.weights_, kind="stable"):
            old = self.estimators_[i]
            if monotonic() > until:
                return
            with suppress(TimeoutError, FloatingPointError):
                if isinstance(old, TabularModel):
                    table = table_of(old.features)
                    kind, params = type(old.model), old.model.params
                    new: Any = TabularModel.fit(
                        kind, params, table, self._targets, until
                    )
                    if new.model.n_iter < old.model.n_iter:  # the time cut it short
                        continue
                else:
                    new = clone(old).set_params(callbacks=[Deadline(until)])
                    new.fit(*data).set_params(callbacks=None)
                self.estimators_[i] = new
                self.leaderboard_.loc[names[i], "refitted"] = True
                if old is self.best_estimator_:
                    self.best_estimator_ = new

    def _members(self) -> list[GraphEstimator]:
        """Return each of our estimators among the models once."""
        models = [getattr(model, "features", model) for model in self.estimators_]
        return list(graph_steps([*models, self.best_estimator_]))

    def _why_bound_to_graph(self) -> str | None:
        reasons = (member._why_bound_to_graph() for member in self._members())
        return next(filter(None, reasons), None)

    def _move_to(self, graph: Graph) -> None:
        for member in self._members():
            member._move_to(graph)
        super()._move_to(graph)


def _among(given: Targets, validation: Targets) -> np.ndarray:
    """Mark the targets whose nodes also validate."""
    ours, theirs = (t.samples.graph.nodes[t.samples.rows] for t in (given, validation))
    if (is_shared := ours.isin(theirs)).all():
        raise ValueError(
            "Every labelled node of X is also in X_val, whose targets only choose. "
            "Pass other nodes as X_val, or leave it out."
        )
    return is_shared


def _take(X: Any, rows: np.ndarray, targets: Targets, form: str) -> Any:
    if form == "ids":
        return targets.samples.graph.ids()[targets.samples.rows]
    return take_rows(as_table(X, "X"), rows)
