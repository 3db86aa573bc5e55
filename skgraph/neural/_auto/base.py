"""The one ``fit`` of the estimators that choose their own models."""

import copy
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import TransformerMixin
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
from skgraph.features import NeighborhoodFeatures
from skgraph.features._neighborhood import SPAN, WINDOWS, Span
from skgraph.graph import Graph
from skgraph.neural._auto.halving import Halving
from skgraph.neural._auto.portfolio import portfolio
from skgraph.neural._auto.search import Search
from skgraph.neural._auto.split import Split
from skgraph.neural._auto.tabular import TabularModel
from skgraph.neural._base import Auto
from skgraph.neural._declaration import with_parameters
from skgraph.neural._explanation import explain

_SHARED = "node_type", "direction", "preprocessor", "scale_weights", "n_jobs"


@with_parameters
class AutoEstimator(GraphEstimator):
    """Tries networks, boosted trees and a linear model, and averages the best.

    Parameters
    ----------
    graph : Graph, NeighborsGraph, sparse matrix, array, NetworkX graph or PyG Data
        The graph.
    windows : length of time, list of them, or None
        For timed rows, recent periods that get their own aggregates in the trees and
        the linear model, as in ``["1D", "30D"]``. Ignored for other rows.
    label_delay : length of time or None
        For timed rows, how long after its row's time a label is known. Without it no
        model reads the labels of neighbours. Ignored for other rows.
    direction : {"both", "in", "out", "separate"}
        Whose messages a node aggregates. Under ``"both"``, some candidates keep the
        incoming and outgoing edges of a directed graph separate.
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
        The share of the targets that is held out if ``fit`` gets no ``X_val``; of timed
        rows, the latest. The chosen models are then trained again on all, as far as
        time allows.
    verbose : int
        Whether to show a progress bar with the leading candidate.
    """

    graph: "GraphLike | None" = None
    node_type: str | None = None
    windows: Span | Sequence[Span] | None = None
    label_delay: Span | None = None
    time_budget: float | Auto | None = "auto"
    max_trials: int | None = None
    max_epochs: int | None = None
    scoring: str | Callable[..., float] | None = None
    ensemble: bool = True
    validation_fraction: float = 0.2
    direction: Literal["both", "in", "out", "separate"] = "both"
    preprocessor: TransformerMixin | None = None
    scale_weights: bool = True
    device: str | torch.device = "auto"
    n_jobs: int | None = None
    random_state: RandomStateLike = None
    verbose: int = 0

    _loss_name: ClassVar[str]
    _takes_times: ClassVar = True
    _constraints: ClassVar = {
        "windows": WINDOWS,
        "label_delay": SPAN,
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
        given = copy.copy(self._targets).fit(samples, y, sample_weight)
        weights = samples.weights(sample_weight)
        split = Split.of(self, given, weights, X, (X_val, y_val), seed)
        n_nodes = len(weights) if self.form_ == "frame" else self.graph_.n_nodes
        candidates = portfolio(reader, n_nodes, given.samples)

        shape = "{percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]"
        with ProgressBar(total=1, bar_format=shape, disable=not self.verbose) as bar:
            data = X, y, sample_weight
            search = Search(self, data, split, X_val is None, seed, start, bar)
            search.run(candidates, not reader._features.scaling["keep_sparse"])
            self._choose(search.halving)
            if search.will_refit:
                self._replace_members(search.refit(self.estimators_, self.weights_))
            bar.update(1 - bar.n)
        return self

    explain = explain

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

    def _neighborhood(self, seed: int, **params: Any) -> NeighborhoodFeatures:
        params |= self._shared() | {"random_state": seed}
        params |= {"windows": self.windows, "label_delay": self.label_delay}
        if self.direction == "both":
            params["direction"] = "separate"
        return NeighborhoodFeatures(**params)

    def _predict(self, X: Any) -> np.ndarray:
        check_fitted(self)
        models, weights = self._active_members()
        outputs = [self._outputs(model, X) for model in models]
        return np.average(outputs, axis=0, weights=weights)

    def _active_members(self) -> Any:
        """On an unrelated graph, trees lack the labels and embedding they lean on."""
        return self._members_that(
            lambda m: not isinstance(m, TabularModel) or m.features._is_related
        )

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

    def _choose(self, search: Halving) -> None:
        trials, scorer = search.ranked(), search.scorer
        weights = np.eye(len(trials))[0]
        if self.ensemble:
            # Which run of the winner is best is luck, as is any rank on few labels.
            certain = [trials[0], *search.finished_runs(trials[0])]
            certain += [] if scorer.is_reliable else search.trials[:1]
            sure = {i for i, trial in enumerate(trials) if trial in certain}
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

    def _replace_members(self, refitted: dict[int, Any]) -> None:
        names = self.leaderboard_.index[self.leaderboard_["weight"] > 0]
        for i, model in refitted.items():
            if self.estimators_[i] is self.best_estimator_:
                self.best_estimator_ = model
            self.estimators_[i] = model
            self.leaderboard_.loc[names[i], "refitted"] = True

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
