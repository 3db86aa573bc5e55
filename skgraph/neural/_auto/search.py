"""One search of a self-tuning estimator: which models it trains, and when."""

import copy
import math
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from time import monotonic
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skgraph._progress import ProgressBar
from skgraph._validation.targets import Targets
from skgraph.features import NeighborhoodFeatures
from skgraph.neural._auto.halving import Deadline, Halving, Trial
from skgraph.neural._auto.portfolio import Candidate
from skgraph.neural._auto.scorer import Scorer
from skgraph.neural._auto.split import Split
from skgraph.neural._auto.tabular import MODELS, Table, TabularModel

_AUTO_SECONDS = 240
_DENSE_SECONDS = 50
_DENSE_FACTOR = 20  # a large graph gets so many times the first network's seconds
_REFIT_SHARE = 0.4  # of the time
_TABULAR_SHARE = 0.15  # of the time left, for each such model
_COSTLY_SHARE = 0.8  # likewise
_N_REPEATS = 2
_STRENGTHS = 0.5, 0.8, 0.95


@dataclass(eq=False)
class Search:
    """Trains the candidates of its ``owner`` on a split, within the owner's budget."""

    owner: Any
    data: tuple[Any, Any, Any]
    """``X``, ``y`` and ``sample_weight``."""
    split: Split
    will_refit: bool
    seed: int
    start: float
    bar: ProgressBar
    deadline: float = field(init=False)
    halving: Halving = field(init=False)

    def __post_init__(self) -> None:
        owner, split = self.owner, self.split
        seconds = owner.time_budget or math.inf
        if seconds == "auto":
            seconds = math.inf if owner.max_trials else _AUTO_SECONDS
        self.deadline = self.start + seconds
        self.halving = Halving(
            fit=lambda model: _fitted(model, *self.data[:2], split.weights),
            validate=lambda model: owner._outputs(model, split.asked)[split.rows],
            scorer=Scorer(split.validation, owner._targets, owner.scoring),
            deadline=self.deadline,
            bar=self.bar,
        )

    def run(self, candidates: list[Candidate], is_dense: bool) -> None:
        """Train the first to its end, then the models on tables, then the others."""
        limit = self.owner.max_trials
        plain, *rivals = map(self._trial, candidates[:limit])
        networks = [trial for trial in rivals if trial.model is not None]

        # Whatever else happens, the result is no worse than the plain network.
        self._train_first(plain)
        if strength := self._best_smoothing(plain):
            for trial in plain, *networks:
                if trial.candidate.params.get("conv") != "linear":
                    trial.set_params(correct_and_smooth=strength)
        self._plan_time(plain.seconds, is_dense)
        self._train_on_tables([trial for trial in rivals if trial.model is None])
        self.halving.run([trial for trial in networks if not trial.candidate.is_costly])
        for trial in networks:
            if trial.candidate.is_costly and self._is_promising(trial.candidate):
                self.halving.complete(trial, _COSTLY_SHARE)
        self._repeat_winner((limit or math.inf) - len(candidates))

    def refit(self, models: list[Any], weights: np.ndarray) -> dict[int, Any]:
        """Train models again on all targets, the weightiest first, as time allows."""
        table_of, found = cache(lambda old: self._table(old, self.split.given)), {}
        for i in np.argsort(-weights, kind="stable"):
            old, until = models[i], self.deadline
            if monotonic() > until:
                break
            with suppress(TimeoutError, FloatingPointError):
                if not isinstance(old, TabularModel):
                    network = clone(old).set_params(callbacks=[Deadline(until)])
                    found[i] = _fitted(network, *self.data).set_params(callbacks=None)
                    continue
                kind, params = type(old.model), old.model.params
                table = table_of(old.features)
                new = TabularModel.fit(kind, params, table, old.encoder, until)
                if new.model.n_iter >= old.model.n_iter:  # or the time cut it short
                    found[i] = new
        return found

    def _trial(self, candidate: Candidate, run: int = 0) -> Trial:
        n_steps = min(candidate.n_steps, self.owner.max_epochs or candidate.n_steps)
        candidate, model = replace(candidate, n_steps=n_steps), None
        if candidate.kind == "network":
            params = candidate.params | {"warm_start": True}
            model = self.owner._network(self.seed + run, **params)
        return Trial(candidate, model)

    def _is_promising(self, candidate: Candidate) -> bool:
        return not any(map(self.halving.is_far_behind, candidate.follows))

    def _train_first(self, plain: Trial) -> None:
        self.halving.complete(plain)
        if not plain.is_complete:
            warnings.warn(
                f"The time ran out after {plain.n_steps} steps of the first network. "
                "Raise time_budget.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _best_smoothing(self, trial: Trial) -> float:
        """Spread a regressor's training residuals as far as validates best."""
        is_timed = self.split.given.samples.times is not None
        if self.owner._targets.task != "numbers" or is_timed or trial.best is None:
            return 0
        model = copy.copy(trial.best).set_params(max_epochs=1, callbacks=None)
        model = self.halving.fit(model.set_params(correct_and_smooth=True))
        for strength in _STRENGTHS:
            other = copy.copy(model).set_params(correct_and_smooth=strength)
            other._smoother = replace(model._smoother, strength=strength)
            outputs = self.halving.validate(other)
            self.halving.note(trial, other, outputs, other.n_iter_)
        return trial.best.correct_and_smooth

    def _plan_time(self, first_seconds: float, is_dense: bool) -> None:
        """On dense features the trees do much of the work, and networks need less."""
        if is_dense and self.owner.time_budget == "auto" and not self.owner.max_trials:
            seconds = max(_DENSE_SECONDS, _DENSE_FACTOR * first_seconds)
            self.deadline = min(self.deadline, self.start + seconds)
        self.halving.deadline = self.deadline
        if self.will_refit and (left := self.deadline - monotonic()) < math.inf:
            self.halving.deadline -= max(_REFIT_SHARE * left, 1.5 * first_seconds)

    def _table(self, features: NeighborhoodFeatures, targets: Targets) -> Table:
        n_rows, task = len(self.split.weights), self.owner._targets.task
        return Table.of(features, self.data[0], n_rows, targets, task)

    def _train_on_tables(self, trials: list[Trial]) -> None:
        split, halving = self.split, self.halving

        @cache
        def tables(options: Any) -> tuple[Table, np.ndarray]:
            features = self.owner._neighborhood(self.seed, **dict(options))
            table = self._table(features, split.training)
            return table, table.features.transform(split.asked)[split.rows]

        for trial in trials:
            if monotonic() >= halving.deadline:
                return
            candidate, params = trial.candidate, trial.candidate.params
            if not self._is_promising(candidate):
                continue
            (table, x), start = tables(candidate.features), monotonic()
            until = start + _TABULAR_SHARE * (halving.deadline - start)
            if candidate.kind == "trees":
                params = params | {"max_iter": candidate.n_steps}
                params["random_state"] = self.seed
            with suppress(TimeoutError):
                kind, encoder = MODELS[candidate.kind], self.owner._targets
                held_out = x, split.validation
                model = TabularModel.fit(kind, params, table, encoder, until, held_out)
                trial.seconds = monotonic() - start
                halving.enter(trial, model, model.outputs(x), model.model.n_iter)

    def _repeat_winner(self, n_left: float) -> None:
        """Train the best network under other seeds, if it is cheap and near the top."""
        first = self.halving.best_network()
        winner = first.candidate
        is_worth_it = not (winner.is_costly or self.halving.is_far_behind(winner.name))
        if self.owner.ensemble and winner.is_random and is_worth_it:
            for run in range(1, 1 + int(min(_N_REPEATS, n_left))):
                again = replace(winner, name=f"{winner.name}, run {run + 1}")
                self.halving.complete(replace(self._trial(again, run), repeats=first))


def _fitted(network: Any, *data: Any) -> Any:
    """Nobody asked for smoothing, so on an unrelated graph the network does without."""
    if (smoother := network.fit(*data)._smoother) is not None:
        network._smoother = replace(smoother, is_optional=True)
    return network
