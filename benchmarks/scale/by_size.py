"""Time every public estimator on 1,000, 100,000 and a million nodes, on one thread.

Each family of jobs is a case, as in ``python -m benchmarks scale-spectral``, and runs
in a process of its own. ``--only Node2Vec`` shows the jobs with that in their name.
Times are processor seconds, so other load on the machine has little bearing on them.
"""

import gc
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from time import process_time
from unittest.mock import patch

import psutil

from benchmarks.harness.measure import isolated, peak_rss
from benchmarks.scale.scale_jobs import FAMILIES, JOBS

SIZES = 1_000, 100_000, 1_000_000
# A fit of more seconds is not repeated in a pipeline and a search.
LIMIT = float(os.environ.get("SKGRAPH_SCALE_LIMIT", 2))
# Above the sizes at which estimators turn from dense methods to sparse ones.
WARM_UP_NODES = 1_600
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
_REPEATED = "pipeline", "search"
_TICK = 0.01  # the precision of the split into user time and system time


def measure(names, sizes=SIZES):
    """Return for each job and size a record of the seconds that each step takes."""
    from numba.core.event import install_recorder

    make, records = cache(lambda data, n_nodes: data(n_nodes)), {}
    for name in names:
        job = JOBS[name]
        _record(job, make(job.data, WARM_UP_NODES))
        for n_nodes in sizes:
            data = make(job.data, n_nodes)
            with install_recorder("numba:compile") as compilations:
                record = _record(job, data)
            if compilations.buffer:  # the warm-up missed a loop
                record = _record(job, data)
            records.setdefault(name, {})[n_nodes] = record
    return records


def _record(job, data):
    from skgraph.graph import clear_cache

    clear_cache()
    steps, record = job.steps(data), {}
    gc.collect()
    if sys.platform == "linux":  # elsewhere the peak cannot be reset
        Path("/proc/self/clear_refs").write_text("5")
    baseline = psutil.Process().memory_info().rss
    for step, call in steps.items():
        if step in _REPEATED:
            if record["fit"] > LIMIT:
                break
            clear_cache()
        try:
            record[step], system = _seconds(call, 5 if step == "one" else 1)
        except ValueError:
            if not job.may_refuse:
                raise
            return record | {step: "refused"}
        if step == "fit":
            record["system"] = system
        if step not in _REPEATED and sys.platform == "linux":
            record["memory"] = peak_rss() - baseline
    return record


def _seconds(call, n_calls):
    """Return the median user time and system time; slow calls are not repeated."""
    user, system = [], []
    while len(user) < n_calls and sum(user) < 0.5:
        start = process_time(), _system_time()
        call(len(user))
        total = process_time() - start[0]
        system.append(_system_time() - start[1] if total > 2 * _TICK else 0.0)
        user.append(total - system[-1])
    return median(user), median(system)


def _system_time():
    if sys.platform == "win32":
        return os.times().system
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_stime


def _format(seconds):
    if isinstance(seconds, str):
        return seconds
    value, unit = (seconds, "s") if seconds >= 0.9995 else (1000 * seconds, "ms")
    return f"{value:.{0 if value >= 10 else 1}f} {unit}"


def _count(n_nodes):
    return f"{n_nodes / 1e6:g}M" if n_nodes >= 1e6 else f"{n_nodes / 1e3:g}k"


def tabulate(records):
    """Return the tables for what `measure` found."""
    tables = {"Fitting": [], "Predicting": [], "In a pipeline and a search": []}
    for name, sizes in records.items():
        *_, before, last = sizes.values()
        fit = {"data": JOBS[name].data.__name__} | _cells(sizes, fit="fit")
        if not isinstance(last["fit"], str):
            fit["ratio"] = f"{last['fit'] / before['fit']:.1f}"
            fit["system"] = _format(last["system"])
        if "memory" in last:
            fit["memory"] = f"{last['memory'] / 1e6:,.0f} MB"
        predict = _cells(sizes, all="all") | _cells(sizes, one="one of")
        repeated = _cells(sizes, pipeline="pipeline", search="search")
        for rows, cells in zip(tables.values(), (fit, predict, repeated), strict=True):
            if any(cells.values()):
                rows.append({"job": name} | cells)
    return tables


def _cells(sizes, **titles):
    return {
        f"{title} {_count(size)}": _format(record.get(step, ""))
        for step, title in titles.items()
        for size, record in sizes.items()
    }


@dataclass(frozen=True)
class Scale:
    family: str

    @property
    def name(self):
        return f"scale-{self.family}"

    @property
    def title(self):
        return f"Processor time on one thread by the number of nodes: {self.family}"

    def report(self, options):
        words = [word.lower() for word in options.only or [""]]
        jobs = FAMILIES[self.family]
        names = [job.name for job in jobs if any(w in job.name.lower() for w in words)]
        with patch.dict(os.environ, ONE_THREAD):
            return tabulate(isolated(measure, names))


CASES = [Scale(family) for family in FAMILIES]
