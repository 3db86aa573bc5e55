"""Run contenders in processes of their own, and measure time and memory.

A case is any object with a ``name``, a ``title`` and a ``report(options)`` that
returns rows (see `benchmarks.harness.tables`). A `Race` times a fixed job, and
`benchmarks.harness.to_score` a model that trains. This module imports nothing heavy, so
a contender's process holds only what that contender imports.
"""

import gc
import multiprocessing
import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from time import perf_counter
from typing import Literal

import psutil

from benchmarks.harness.tables import Verdict
from benchmarks.harness.workers import Worker

# Runs shorter than this many seconds are repeated, and the best of three counts.
SHORT_RUN = 10
# These peers are built for one version of torch, so each has an environment of its own.
DGL, PYG_LIB = "SKGRAPH_DGL_PYTHON", "SKGRAPH_PYG_LIB_PYTHON"


class Skip(Exception):
    """A case cannot run on this machine; the message says why."""


@dataclass(frozen=True)
class Contender:
    """One way to do a job.

    ``entry`` names a function ``run(data, *, device, **settings)`` that does the whole
    job and returns its score. It is a string, ``"module:function"``, so that only the
    contender's own process imports it.
    """

    name: str
    entry: str
    role: Literal["skgraph", "peer", "tutorial"] = "peer"
    python: str | None = None  # a variable that names its interpreter, if another

    @property
    def is_available(self):
        return self.python is None or self.python in os.environ

    def is_wanted(self, options):
        is_asked_for = options.tutorial or self.name in options.recorded
        if self.role == "tutorial" and not is_asked_for:
            return False
        if not self.is_available:
            if self.name not in options.left_out:
                print(f"Left out: {self.name}, since {self.python} is not set.\n")
                options.left_out.append(self.name)
            return False
        return any(word.lower() in self.name.lower() for word in options.only or [""])


@dataclass(frozen=True)
class Result:
    seconds: float
    score: float
    peak: int  # bytes resident at the process's peak
    growth: int  # the peak less what imports and data held


@dataclass(frozen=True, kw_only=True)
class Race:
    """A job timed for skgraph and its peers, with the same data and settings."""

    name: str
    title: str
    load: Callable[[], object]
    contenders: list[Contender]
    settings: dict
    warm_up: dict  # changes to the settings that make a short, untimed first run
    speedup: float  # target: a peer's time over skgraph's, at least
    memory: float | None = None  # target: skgraph's peak over a peer's, at most
    score: str = "accuracy"

    def report(self, options):
        data = self.load()
        settings = {**self.settings, "device": options.device}
        results = {
            contender: _measure_apart(contender, data, settings, self.warm_up)
            for contender in self.contenders
            if contender.is_wanted(options)
        }
        ours = next((r for c, r in results.items() if c.role == "skgraph"), None)
        return [self._row(c, result, ours) for c, result in results.items()]

    def _row(self, contender, result, ours):
        row = {
            "set-up": contender.name,
            "time": f"{result.seconds:.{2 if result.seconds >= 0.1 else 4}f} s",
            self.score: f"{result.score:.3f}",
            "peak RSS": f"{result.peak / 1e6:,.0f} MB",
            "growth": f"{result.growth / 1e6:,.0f} MB",
        }
        if ours is None or contender.role == "skgraph":
            return row
        speedup = result.seconds / ours.seconds
        row["skgraph's speed-up"] = f"{speedup:.1f}x"
        if contender.role == "peer":
            row["target"] = Verdict(f"{self.speedup:g}x", speedup >= self.speedup)
            if self.memory is not None:
                for kind in ("peak", "growth"):
                    share = getattr(ours, kind) / getattr(result, kind)
                    outcome = Verdict(self.memory, share <= self.memory, f"{share:.2f}")
                    row[f"skgraph's share of {kind}"] = outcome
        return row


def isolated(function, *args):
    """Call a function in a new interpreter and return its result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def timed(contender, data, settings):
    """Return the seconds and the score of one run that reuses no earlier operator."""
    run = resolve_name(contender.entry)
    if contender.role == "skgraph":
        resolve_name("skgraph.graph:clear_cache")()
    gc.collect()
    start = perf_counter()
    score = run(data, **settings)
    return perf_counter() - start, score


def _measure_apart(contender, *args):
    with closing(Worker(contender.python)) as worker:
        return worker(_measure, contender, *args)


def _measure(contender, data, settings, warm_up):
    resolve_name(contender.entry)  # imports belong to the baseline
    baseline = psutil.Process().memory_info().rss
    timed(contender, data, settings | warm_up)
    best = timed(contender, data, settings)
    peak = peak_rss()
    if best[0] < SHORT_RUN:
        n_more = 2 if best[0] > 0.1 else 10  # the shortest are the noisiest
        best = min(best, *(timed(contender, data, settings) for _ in range(n_more)))
    return Result(*best, peak, peak - baseline)


def peak_rss():
    if sys.platform == "linux":
        # There getrusage would also count the peak of the parent process.
        status = Path("/proc/self/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
