"""Time every public estimator on 1,000, 100,000 and a million nodes, on one thread.

Each job and size has a process of its own, which first runs the job on a small graph.
Times are CPU seconds, so other load on the machine has little bearing on them.

``python -m benchmarks scale`` records the table. These commands record nothing:

    python -m benchmarks.scale.by_size                           # the whole table
    python -m benchmarks.scale.by_size Node2Vec --sizes 1000 --results scale.jsonl
    python -m benchmarks.scale.by_size --results scale.jsonl --show   # run nothing
"""

import argparse
import json
import multiprocessing
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from time import process_time
from unittest.mock import patch

import psutil

from benchmarks.harness.measure import peak_rss
from benchmarks.harness.tables import as_tables, lay_out
from benchmarks.scale.scale_jobs import JOBS, uncovered

SIZES = 1_000, 100_000, 1_000_000
LIMIT = 90
# Above the sizes at which estimators turn from dense methods to sparse ones.
WARM_UP_NODES = 1_600
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}


def measure(job, n_nodes, limit=LIMIT):
    """Return a record with the seconds of each step, or why it has none."""
    record = _run_apart(job, n_nodes, limit)
    if record.pop("compiled", False):  # the warm-up missed a loop, which is cached now
        record = _run_apart(job, n_nodes, limit)
    return record


@cache
def _data(make, n_nodes):
    """Generate in the parent, so that it does not count towards a job's peak."""
    return make(n_nodes)


def _run_apart(job, n_nodes, limit):
    inputs = _data(job.data, min(n_nodes, WARM_UP_NODES)), _data(job.data, n_nodes)
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_run, args=(job.name, theirs), daemon=True)
    with patch.dict(os.environ, ONE_THREAD):
        process.start()
    theirs.close()
    record, watch = {"job": job.name, "nodes": n_nodes}, psutil.Process(process.pid)
    step, deadline = "fit", float("inf")
    try:
        ours.send(inputs)
        while step:
            if ours.poll(0.2):
                step, results = ours.recv()
                record |= results
                deadline = record.pop("clock") + limit
            elif sum(watch.cpu_times()[:2]) > deadline:
                return record | {step: f"over {limit:g} s"}
        process.join()
    except (EOFError, ConnectionError):
        record[step] = "failed"  # the process has printed why, unless it was killed
    finally:
        process.kill()
        process.join()
    return record


def _run(name, connection):
    """Before each step, send its name and the results so far; None ends the job."""
    from numba.core.event import install_recorder

    from skgraph.graph import clear_cache

    job, (small, data) = JOBS[name], connection.recv()
    for call in job.steps(small).values():
        call(0)
    clear_cache()
    steps, results = job.steps(data), {}
    baseline = psutil.Process().memory_info().rss
    with install_recorder("numba:compile") as compilations:
        for step, call in steps.items():
            connection.send((step, results | {"clock": process_time()}))
            start = process_time()
            try:
                results[step] = _seconds(call, 5 if step == "one" else 1)
            except ValueError as error:
                seconds = _format(process_time() - start)
                results |= {step: f"refused in {seconds}", "refusal": str(error)}
                break
            results |= {"peak": peak_rss(), "growth": peak_rss() - baseline}
    if compilations.buffer:
        results["compiled"] = True
    connection.send((None, results | {"clock": process_time()}))


def _seconds(call, n_calls):
    """Return the median over calls on different samples; slow ones are not repeated."""
    times = []
    while len(times) < n_calls and sum(times) < 1:
        start = process_time()
        call(len(times))
        times.append(process_time() - start)
    return median(times)


def _format(seconds):
    if isinstance(seconds, str):
        return seconds
    value, unit = (seconds, "s") if seconds >= 0.9995 else (1000 * seconds, "ms")
    return f"{value:.{0 if value >= 10 else 1}f} {unit}"


def _count(n_nodes):
    return f"{n_nodes / 1e6:g}M" if n_nodes >= 1e6 else f"{n_nodes / 1e3:g}k"


def tabulate(records):
    """Return the table and the refusals. Of two records of a cell the later counts."""
    cells = {(record["job"], record["nodes"]): record for record in records}
    sizes, rows, notes = sorted({size for _, size in cells}), [], {}
    for name, job in JOBS.items():
        own = {size: cells.get((name, size), {}) for size in sizes}
        if not any(own.values()):
            continue
        row = {"job": name, "data": job.data.__name__, "settings": job.describe()}
        for step, title in {"fit": "fit", "all": "predict"}.items():
            for size in sizes:
                row[f"{title} {_count(size)}"] = _format(own[size].get(step, ""))
        largest = own[sizes[-1]]
        row[f"one of {_count(sizes[-1])}"] = _format(largest.get("one", ""))
        for kind in ("peak", "growth"):
            row[kind] = f"{largest[kind] / 1e6:,.0f} MB" if kind in largest else ""
        rows.append(row)
        for record in own.values():
            if "refusal" in record:
                notes[name] = {"job": name, "error": record["refusal"]}
    return as_tables({"": rows, "Refusals": [*notes.values()]})


def run(names, sizes, limit=LIMIT):
    """Yield a record for each job and size, unless a public name has no job."""
    if missing := uncovered():
        raise LookupError(f"Add a job to scale_jobs.py for {', '.join(missing)}.")
    for n_nodes in sizes:
        for name in names:
            yield measure(JOBS[name], n_nodes, limit)
        _data.cache_clear()


@dataclass(frozen=True)
class Scale:
    name = "scale"
    title = "Every estimator on one thread: CPU time by size, and memory at the largest"

    def report(self, options):
        return tabulate(run(JOBS, SIZES))


CASES = [Scale()]


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.scale.by_size",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("job", nargs="*", help="jobs to run (default: all)")
    add("--list", action="store_true", help="name the jobs and stop")
    add("--sizes", nargs="+", type=int, default=SIZES, help="numbers of nodes")
    add("--limit", type=float, default=LIMIT, help="CPU seconds for each step")
    add("--results", type=Path, help="append to this file, and show all that it holds")
    add("--show", action="store_true", help="show --results and run nothing")
    options = parser.parse_args()
    if unknown := [name for name in options.job if name not in JOBS]:
        parser.error(f"no job named {', '.join(unknown)}; --list names them")
    if options.show and not (options.results and options.results.exists()):
        parser.error("--show needs --results with the file of an earlier run")
    if options.list:
        print(*JOBS, sep="\n")
        return

    names = [] if options.show else options.job or JOBS
    records = run(names, options.sizes, options.limit)
    if options.results:
        for record in records:
            with options.results.open("a") as file:
                print(json.dumps(record), file=file)
        records = map(json.loads, options.results.read_text().splitlines())
    print(lay_out(tabulate(records)))


if __name__ == "__main__":
    main()
