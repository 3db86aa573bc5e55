"""Successive halving over networks that train on by warm starts."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any

import numpy as np
from skorch.callbacks import Callback

from skgraph._progress import ProgressBar
from skgraph.neural._auto.portfolio import Candidate
from skgraph.neural._auto.scorer import Scorer

# For each round: how far candidates train, and the share of the time left that it gets.
_ROUNDS = (0.15, 0.4), (0.4, 0.4), (1.0, 1.0)
_FIRST_CHECK, _N_CHECKS = 5, 12
_GRACE = 0.1  # of its steps, before which no network is hopeless
_PATIENCE = 1.5  # times the steps that the last improvement took
# In standard errors: how far behind a network stops, and a kind of model is ruled out.
_STOP_MARGIN, _FAR_BEHIND = 1.0, 3.0


class Deadline(Callback):
    """Ends a fit, which then leaves its estimator as it was."""

    def __init__(self, time: float) -> None:
        self.time = time

    def on_batch_begin(self, net: Any, **kwargs: Any) -> None:
        if monotonic() > self.time:
            raise TimeoutError


@dataclass(eq=False)
class Trial:
    """A candidate in training, and its best state so far."""

    candidate: Candidate
    model: Any
    """The network in training; None for other kinds of candidate."""
    repeats: "Trial | None" = None
    """The trial that this one repeats under another seed."""
    n_steps: int = 0
    seconds: float = 0.0
    best: Any = None
    best_epoch: int = 0
    outputs: Any = None
    result: tuple[float, float] = (-math.inf, -math.inf)
    least_loss: float = math.inf
    improved_at: int = 0
    """The last step at which it got a better state, or a lower loss."""
    curve: dict[int, float] = field(default_factory=dict)
    """The mean error of its best state, after each stretch of steps."""
    has_diverged: bool = False

    def set_params(self, **params: Any) -> None:
        """Change the network, and the record of what it is."""
        self.candidate = replace(self.candidate, params=self.candidate.params | params)
        self.model.set_params(**params)

    @property
    def is_complete(self) -> bool:
        return self.n_steps >= self.candidate.n_steps or self.is_spent

    @property
    def is_spent(self) -> bool:
        """Whether it diverged, or has long been past its best."""
        is_late = self.n_steps >= _ROUNDS[1][0] * self.candidate.n_steps
        return self.has_diverged or (
            is_late and self.n_steps > _PATIENCE * self.improved_at
        )


@dataclass(eq=False)
class Halving:
    """Trains candidates in stretches, and drops the worse half after each round."""

    fit: Callable[[Any], Any]
    validate: Callable[[Any], np.ndarray]
    scorer: Scorer
    deadline: float
    bar: ProgressBar
    trials: list[Trial] = field(default_factory=list)

    def run(self, entrants: list[Trial]) -> None:
        """Train all a little, and the best to their end."""
        self.trials += entrants
        for number, (progress, time_share) in enumerate(_ROUNDS):
            end = monotonic() + time_share * (self.deadline - monotonic())
            is_last = number + 1 == len(_ROUNDS)
            for i, trial in enumerate(entrants):
                # In the last round the best goes first, and may take all the time.
                n_sharing = 1 if is_last else len(entrants) - i
                until = monotonic() + (end - monotonic()) / n_sharing
                self.advance(trial, progress, until)
                self.bar.update(1 / (len(_ROUNDS) + 1) / len(entrants))
            entrants = _ranked(entrants)[: max(math.ceil(len(entrants) / 2), 2)]

    def complete(self, trial: Trial, time_share: float = 1.0) -> None:
        """Train one as long as it promises, in a share of the time that is left."""
        self.trials.append(trial)
        now = monotonic()
        self.advance(trial, 1.0, now + time_share * (self.deadline - now))

    def ranked(self) -> list[Trial]:
        """Return the trials that have a result, the best first."""
        return _ranked(self.trials)

    def finished_runs(self, trial: Trial) -> list[Trial]:
        """Return the runs of a trial's network, under any seed, that ended well."""
        first = trial.repeats or trial
        runs = (t for t in self.trials if first in (t, t.repeats))
        return [run for run in runs if run.is_complete and not run.has_diverged]

    def is_far_behind(self, name: str) -> bool:
        """Tell whether a candidate trails the leader beyond doubt."""
        scorer, ranked = self.scorer, self.ranked()
        return any(
            scorer.trails(of(trial.outputs), of(ranked[0].outputs), _FAR_BEHIND)
            for trial in ranked
            if trial.candidate.name == name
            for of in (scorer.losses, scorer.errors)
        )

    def best_network(self) -> Trial:
        networks = (trial for trial in self.ranked() if trial.model is not None)
        if (best := next(networks, None)) is None:
            raise FloatingPointError("Every network diverged. Check the features.")
        return best

    def advance(self, trial: Trial, progress: float, until: float) -> None:
        """Train to a share of the trial's length, checking often at first."""
        length, model = trial.candidate.n_steps, trial.model
        goal = math.ceil(progress * length)
        while trial.n_steps < goal and not (trial.is_spent or self._is_hopeless(trial)):
            is_first_result = not self.ranked()  # which is needed at any cost
            if monotonic() > until and not is_first_result:
                return
            epochs = 1
            if trial.n_steps:
                steps = max(min(trial.n_steps, length // _N_CHECKS), _FIRST_CHECK)
                affordable = (until - monotonic()) * trial.n_steps / trial.seconds
                steps = math.ceil(min(steps, goal - trial.n_steps, affordable))
                epochs = max(steps * model.n_iter_ // trial.n_steps, 1)
            timer = [] if is_first_result else [Deadline(self.deadline)]
            start = monotonic()
            try:
                self.fit(model.set_params(max_epochs=epochs, callbacks=timer))
            except TimeoutError:
                return
            except FloatingPointError:
                trial.has_diverged = True
                return
            outputs = self.validate(model)
            trial.n_steps = sum(model.history_[:, "train_batch_count"])
            trial.seconds += monotonic() - start
            # Each fit builds a new net, so a shallow copy keeps this state.
            self.note(trial, copy.copy(model), outputs, model.n_iter_)

    def enter(self, trial: Trial, model: Any, outputs: np.ndarray, n_iter: int) -> None:
        """Add a model that was trained elsewhere."""
        self.trials.append(trial)
        self.note(trial, model, outputs, n_iter)

    def note(self, trial: Trial, model: Any, outputs: np.ndarray, n_iter: int) -> None:
        """Keep a state of a trial, if it is the best so far."""
        if trial.best is None or self.scorer.is_progress(outputs, trial.outputs):
            trial.best, trial.best_epoch = model, n_iter
            trial.outputs, trial.result = outputs, self.scorer(outputs)
            trial.improved_at = trial.n_steps
            self._show_leader()
        if (loss := self.scorer.loss(outputs)) < trial.least_loss:
            trial.least_loss, trial.improved_at = loss, trial.n_steps
        errors, weights = self.scorer.errors(trial.outputs), self.scorer.targets.weights
        trial.curve[trial.n_steps] = np.average(errors, weights=weights)

    def _is_hopeless(self, trial: Trial) -> bool:
        """Tell whether a network would trail the best one after twice its steps.

        They are taken to gain as much as the last doubling did.
        """
        if trial.repeats or trial.n_steps < _GRACE * trial.candidate.n_steps:
            return False
        steps, errors = zip(*trial.curve.items(), strict=True)
        gain = max(np.interp(trial.n_steps / 2, steps, errors) - errors[-1], 0)
        own, best = (
            self.scorer.errors(t.outputs) for t in (trial, self.best_network())
        )
        return self.scorer.trails(own - gain, best, _STOP_MARGIN)

    def _show_leader(self) -> None:
        if not self.bar.disable:
            leader = self.ranked()[0]
            self.bar.set_postfix_str(
                f"{leader.candidate.name}: {self.scorer.score(leader.outputs):.3f}"
            )


def _ranked(trials: list[Trial]) -> list[Trial]:
    scored = [trial for trial in trials if trial.best is not None]
    return sorted(scored, key=lambda trial: trial.result, reverse=True)
