"""The time in which each set-up trains a model to one validation score.

A contender's function also takes ``max_epochs`` and ``random_state``, and returns the
validation score. A peer's takes ``watch`` too; see `benchmarks.peers.train`.

Finding the goal and the peers' epochs takes longer than timing them, so they are kept
in ``benchmarks/goals.json`` until ``--search`` finds them anew. Each timed run checks
its score, and adds epochs if it falls short.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import psutil

from benchmarks.harness.measure import Contender, Skip, peak_rss, timed
from benchmarks.harness.tables import Verdict
from benchmarks.harness.workers import Worker, shared_worker

GOALS = Path(__file__).parents[1] / "goals.json"
# The epochs to try where each count is a fit of its own.
COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200)
# A run shorter than this many seconds is repeated for as long, at least three times.
SHORT_RUN = 1.5


@dataclass(frozen=True)
class Outcome:
    epochs: int | None  # None for the contender's default
    seconds: float
    score: float
    memory: tuple = ()  # bytes at the peak, and those less the imports and the data


@dataclass(frozen=True, kw_only=True)
class Job:
    """One architecture. The first peer's best score less ``margin`` is the goal."""

    settings: dict
    contenders: list[Contender]
    max_epochs: int  # of that peer; the others get up to twice as many
    margin: float = 0.01
    n_seeds: int = 3
    recipes: Sequence[dict] = ({},)  # the peers take the one that is there first
    peer_settings: dict = field(default_factory=dict)  # what skgraph sets by itself
    has_schedule: bool = False  # whether the peers' epochs depend on how many there are

    def find_goal(self, peer, data):
        """Return the goal, and the peer's way to it: its epochs and its recipe."""
        if self.has_schedule:
            goal = round(
                self.run(peer, data, self.max_epochs, {}).score - self.margin, 4
            )
            return goal, self.find_way(peer, data, goal, {"epochs": 1})
        curves = [self._curve(peer, data, r, self.max_epochs) for r in self.recipes]
        goal = round(float(np.max(curves)) - self.margin, 4)
        counts = [_first(curve >= goal) for curve in curves]
        return goal, {"epochs": min(counts), **self.recipes[np.argmin(counts)]}

    def find_way(self, peer, data, goal, known):
        """Return a peer's way to the goal, by the recipe of a ``known`` way."""
        recipe, most = dict(known), 2 * self.max_epochs
        guess = recipe.pop("epochs")
        if self.has_schedule:
            counts = (n for n in COUNTS if 0.7 * guess <= n < most)
            enough = (n for n in counts if self.run(peer, data, n, {}).score >= goal)
            return {"epochs": next(enough, most)}
        for count in sorted({min(guess + guess // 2 + 2, most), most}):
            if max(curve := self._curve(peer, data, recipe, count, goal)) >= goal:
                return {"epochs": _first(curve >= goal), **recipe}
        return {"epochs": most, **recipe}

    def measure(self, contender, data, goal, way):
        """Time the epochs of ``way``, or more if need be; for skgraph, maybe fewer."""
        recipe, is_ours = dict(way), contender.role == "skgraph"
        first = recipe.pop("epochs")
        resolve_name(contender.entry)  # imports belong to the baseline
        baseline = psutil.Process().memory_info().rss
        self._once(contender, data, 1, recipe, 0)  # compiles
        found, peak = self.run(contender, data, first, recipe), peak_rss()
        if first and found.score < goal:
            most = min(COUNTS[-1], (5 if is_ours else 2) * self.max_epochs)
            for count in (count for count in COUNTS if first < count <= most):
                if (found := self.run(contender, data, count, recipe)).score >= goal:
                    break
        elif first and is_ours:
            misses = 0  # a score need not rise with every epoch
            for count in (count for count in COUNTS[::-1] if count < first):
                if (fewer := self.run(contender, data, count, recipe)).score >= goal:
                    found, misses = fewer, 0
                elif (misses := misses + 1) == 2:
                    break
        times, n_runs = [found.seconds], max(int(SHORT_RUN / found.seconds), 3)
        for _ in range(self.n_seeds, n_runs if found.seconds < SHORT_RUN else 0):
            times.append(self._once(contender, data, found.epochs, recipe, 0)[0])
        return replace(found, seconds=min(times), memory=(peak, peak - baseline))

    def run(self, contender, data, epochs, recipe):
        """Return the least time and the mean score of the seeds."""
        seeds = range(self.n_seeds)
        runs = [self._once(contender, data, epochs, recipe, seed) for seed in seeds]
        seconds, scores = np.transpose(runs)
        return Outcome(epochs, float(seconds.min()), float(scores.mean()))

    def _once(self, contender, data, epochs, recipe, seed):
        own = {} if contender.role == "skgraph" else self.peer_settings
        settings = self.settings | own | recipe | {"random_state": seed}
        limit = {"max_epochs": epochs} if epochs else {}
        return timed(contender, data, settings | limit)

    def _curve(self, peer, data, recipe, epochs, enough=np.inf):
        """Return the mean score after each epoch."""
        scores = []

        def watch(score):
            scores.append(score)
            return self.n_seeds == 1 and score >= enough

        self.run(peer, data, epochs, recipe | {"watch": watch})
        return np.reshape(scores, (self.n_seeds, -1)).mean(axis=0)


@dataclass(frozen=True, kw_only=True)
class ToScore:
    """A case of one job, with a row for each set-up."""

    name: str
    title: str
    load: Callable[[], object]
    job: Job
    speedup: float  # target: the fastest peer's time over skgraph's, at least
    shows_default: bool = True  # whether to add skgraph with its default epochs
    shows_memory: bool = False

    def report(self, options):
        race = _Race(self.name, self.job, self.load(), options, self.shows_memory)
        outcomes = race.outcomes(self.shows_default)
        return rows_of(outcomes, race.goal, self.speedup, self.shows_memory)


@dataclass(frozen=True, kw_only=True)
class EachToScore:
    """A case of several jobs on the same data, with a row for each job."""

    name: str
    title: str
    load: Callable[[], object]
    column: str
    jobs: dict[str, Job]
    speedup: float

    def report(self, options):
        data, rows = self.load(), []
        for label, job in self.jobs.items():
            race = _Race(f"{self.name}, {label}", job, data, options)
            outcomes = race.outcomes()
            row = {self.column: label, "goal": f"{race.goal:.3f}"}
            if all(finalists := _finalists(outcomes)):
                row["skgraph's speed-up"] = _verdict(
                    *finalists, race.goal, self.speedup
                )
            for contender, outcome in outcomes.items():
                details = f"{outcome.epochs}, {outcome.score:.3f}"
                row[contender.name] = f"{_time(outcome, race.goal)} ({details})"
            rows.append(row)
        return rows


class _Race:
    """A job, its data, and what ``goals.json`` has on it."""

    def __init__(self, key, job, data, options, is_apart=False):
        self.job = replace(job, settings=job.settings | {"device": options.device})
        self.key, self.data, self.options, self.is_apart = key, data, options, is_apart
        self.found = {} if options.search else _goals().get(key, {})
        self.has_searched = not self.found
        if not self.found:
            peer = next(c for c in job.contenders if c.role == "peer")
            if not peer.is_available:
                raise Skip(f"finding the goal needs {peer.python}.")
            goal, way = self._call(self.job.find_goal, peer)
            self.found = {"goal": goal, peer.name: way}
        self.goal, self.first_way, *_ = self.found.values()

    def outcomes(self, with_default=False):
        outcomes, measure = {}, self.job.measure
        for contender in (c for c in self.job.contenders if c.is_wanted(self.options)):
            way = self._way(contender)
            outcomes[contender] = self._call(measure, contender, self.goal, way)
            if contender.role == "skgraph":  # where its next search starts
                self.found[contender.name] = {"epochs": outcomes[contender].epochs}
                if with_default:
                    plain = replace(contender, name="skgraph, default epochs")
                    once = replace(self.job, n_seeds=min(self.job.n_seeds, 3)).measure
                    outcomes[plain] = self._call(once, plain, 0, {"epochs": None})
        if self.has_searched or self.options.will_record:
            _save(self.key, self.found)
        return outcomes

    def _way(self, contender):
        if contender.role == "skgraph":
            return self.found.get(contender.name, {"epochs": 1})
        if contender.name not in self.found:
            search = self.job.find_way, contender, self.goal, self.first_way
            self.found[contender.name], self.has_searched = self._call(*search), True
        return self.found[contender.name]

    def _call(self, method, contender, *args):
        call = method, contender, self.data, *args
        if not self.is_apart:
            return shared_worker(contender.python, contender.role == "skgraph")(*call)
        with closing(Worker(contender.python)) as worker:
            return worker(*call)


def rows_of(outcomes, goal, speedup, with_memory=False):
    """Return a row for each contender; the speed-up over the fastest peer is bold."""
    rows, (ours, fastest) = [], _finalists(outcomes)
    for contender, outcome in outcomes.items():
        row = {"goal": "" if rows else f"{goal:.3f}", "set-up": contender.name}
        row |= {"epochs": str(outcome.epochs or ""), "time": _time(outcome, goal)}
        row["score"] = f"{outcome.score:.3f}"
        if ours and outcome is fastest:
            row["skgraph's speed-up"] = _verdict(ours, fastest, goal, speedup)
        elif ours and contender.role != "skgraph" and ours.score >= goal:
            row["skgraph's speed-up"] = f"{outcome.seconds / ours.seconds:.1f}x"
        if with_memory:
            sizes = (f"{size / 1e6:,.0f} MB" for size in outcome.memory)
            row |= zip(("peak RSS", "growth"), sizes, strict=True)
        rows.append(row)
    return rows


def _first(reached):
    return int(reached.argmax()) + 1 if reached.any() else np.inf


def _goals():
    return json.loads(GOALS.read_text("utf-8")) if GOALS.exists() else {}


def _save(key, found):
    goals = sorted((_goals() | {key: found}).items())
    lines = ",\n".join(f' "{name}": {json.dumps(one)}' for name, one in goals)
    GOALS.write_text(f"{{\n{lines}\n}}\n", "utf-8", newline="\n")


def _finalists(outcomes):
    """Return the outcomes of skgraph and of the fastest peer, or None for either."""
    ours = (o for c, o in outcomes.items() if c.role == "skgraph")
    peers = (o for c, o in outcomes.items() if c.role != "skgraph")
    return next(ours, None), min(peers, key=lambda o: o.seconds, default=None)


def _time(outcome, goal):
    seconds = f"{outcome.seconds:.{2 + (outcome.seconds < 1)}f} s"
    return f"over {seconds}" if outcome.epochs and outcome.score < goal else seconds


def _verdict(ours, fastest, goal, speedup):
    ratio, is_there = fastest.seconds / ours.seconds, ours.score >= goal
    figure = f"**{ratio:.1f}x**" if is_there else "goal not reached"
    return Verdict(f"{speedup:g}x", is_there and ratio >= speedup, figure)
