"""Counts and sums as of a time: `NeighborhoodFeatures` against as-of joins."""

from importlib.util import find_spec
from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.harness.measure import isolated, peak_rss
from benchmarks.harness.tables import Verdict

WINDOWS = {"1D": 1, "30D": 30}
_DAY = 86_400 * 10**9


def payments(n_events, n_rows, n_times=None):
    """Return a year's log and some rows, in order of time. A user has 50 events."""
    rng, n_users = np.random.default_rng(0), max(n_events // 50, 1)

    def table(size):
        ticks = np.sort(rng.integers(365 * _DAY, size=size))
        ticks -= ticks % (365 * _DAY // n_times) if n_times else 0
        users = (n_users * rng.random(size) ** 2).astype(np.int64)  # some are busy
        return pd.DataFrame({"user": users, "at": pd.to_datetime(ticks)})

    log, rows = table(n_events), table(n_rows)
    log.insert(1, "shop", rng.integers(n_users // 10 + 1, size=n_events))
    log["amount"] = rng.integers(1, 400, size=n_events) / 4
    rows["user"] = rng.choice(log["user"], n_rows)
    return log, rows


def graph_of(log):
    from skgraph import Graph

    return Graph.from_tables({}, {("user", "pays", "shop"): log}, time="at")


def transformer(graph, n_hops=1):
    from skgraph import NeighborhoodFeatures

    settings = {"n_hops": n_hops, "windows": [*WINDOWS]}
    return NeighborhoodFeatures(graph=graph, node_type="user", **settings)


# Each of these loads the tables, and returns the job, which returns its six columns.


def skgraph(log, rows, is_built=True):
    from skgraph.graph import clear_cache

    graph = graph_of(log) if is_built else None
    spans = ["", *(f", {window}" for window in WINDOWS)]
    names = [f"{f}{span})" for span in spans for f in ("count(pays", "sum(pays.amount")]

    def job():
        clear_cache()
        model = transformer(graph or graph_of(log))
        columns = model.fit_transform(rows)
        return [columns[:, [*model.get_feature_names_out()].index(n)] for n in names]

    return job


def with_the_graph(log, rows):
    return skgraph(log, rows, is_built=False)


def polars(log, rows):
    import polars as pl

    log, rows = (
        pl.DataFrame({n: t[n].to_numpy() for n in t if n != "shop"}).set_sorted("at")
        for t in (log, rows)
    )

    def job():
        totals = log.select(
            "user",
            "at",
            pl.col("amount").cum_count().over("user").alias("n"),
            pl.col("amount").cum_sum().over("user").alias("total"),
        )
        now, *earlier = (
            part.fill_null(0)
            for part in pl.collect_all(
                rows.lazy()
                .with_columns(pl.col("at") - pl.duration(days=days, time_unit="ns"))
                .join_asof(
                    totals.lazy(),
                    on="at",
                    by="user",
                    allow_exact_matches=False,
                    check_sortedness=False,
                )
                .select("n", "total")
                for days in (0, *WINDOWS.values())
            )
        )
        return [c.to_numpy() for t in (now, *(now - e for e in earlier)) for c in t]

    return job


def duckdb(log, rows):
    import duckdb

    base = duckdb.connect()
    base.execute("SET enable_progress_bar = false")
    for name, table in ("log", log), ("rows", rows):
        base.from_df(table.rename(columns={"user": "u", "at": "t"})).create(name)
    columns, joins = ["coalesce(d0.n, 0) n0", "coalesce(d0.total, 0) total0"], []
    for d in 0, *WINDOWS.values():
        joins.append(
            f"ASOF LEFT JOIN totals d{d} ON r.u = d{d}.u "
            f"AND r.t - to_days({d}) > d{d}.t"
        )
        columns += [f"{c}0 - coalesce(d{d}.{c}, 0)" for c in ("n", "total") if d]
    query = f"""
        WITH totals AS MATERIALIZED (
            SELECT u, t, row_number() OVER w n, sum(amount) OVER w total FROM log
            WINDOW w AS (PARTITION BY u ORDER BY t ROWS UNBOUNDED PRECEDING)
        ) SELECT {", ".join(columns)} FROM rows r {" ".join(joins)}"""
    return lambda: [*base.execute(query).fetchnumpy().values()]


def _best(job, n_runs=2):
    times = []
    for _ in range(n_runs):
        start = perf_counter()
        result = job()
        times.append(perf_counter() - start)
    return min(times), result


def _measure(load, n_events):
    load(*payments(20_000, 2000))()
    seconds, columns = _best(load(*payments(n_events, n_events // 10)))
    return seconds, peak_rss(), sum(c.sum(dtype=np.float64) for c in columns)


class Joins:
    name = "events-joins"
    title = "Counts and sums for 1,000,000 timed rows on 10,000,000 events"
    n_events = 10_000_000

    def report(self, options):
        loads = {"skgraph": skgraph, "skgraph, building the graph too": with_the_graph}
        loads |= {"polars": polars, "DuckDB": duckdb}
        rows, ours = [], None
        for name, load in loads.items():
            if load is duckdb and not find_spec("duckdb"):
                print("Left out: DuckDB, since it is not installed.\n")
                options.left_out.append(name)
                continue
            seconds, peak, checksum = isolated(_measure, load, self.n_events)
            ours, memory = ours or seconds, f"{peak / 1e6:,.0f} MB"
            row = {"set-up": name, "time": f"{seconds:.2f} s"}
            row |= {"checksum": f"{checksum:.6g}", "peak RSS": memory}
            if load in (polars, duckdb):
                ratio = seconds / ours
                row["skgraph's speed-up"] = Verdict(3, ratio >= 3, f"{ratio:.1f}x")
            else:
                row["peak RSS"] = Verdict("4 GB", peak < 4e9, memory)
            rows.append(row)
        return rows


def _growth(n_events, n_rows, n_times, n_hops):
    from skgraph.graph import clear_cache

    for size in (20_000, 2000), (n_events, n_rows):  # the first compiles
        log, rows = payments(*size, n_times)
        model = transformer(graph_of(log), n_hops)
        seconds, _ = _best(lambda: (clear_cache(), model.fit_transform(rows)))  # noqa: B023
    ones = [rows[i : i + 1] for i in range(0, n_rows, n_rows // 100)]
    one = _best(lambda: [model.transform(row) for row in ones])[0] / len(ones)
    return {
        "events": f"{n_events:,}",
        "rows": f"{n_rows:,}",
        "distinct times": f"{log['at'].nunique():,}",
        "n_hops": str(n_hops),
        "fit_transform": f"{seconds:.2f} s",
        "one row afterwards": Verdict("5 ms", one < 0.005, f"{1000 * one:.1f} ms"),
    }


class Growth:
    name = "events-growth"
    title = "All columns with two windows, by the numbers of events, rows and times"

    def report(self, options):
        sizes = [
            (1_000_000, 100_000, None, 1),
            (1_000_000, 1_000_000, None, 1),
            (10_000_000, 100_000, None, 1),
            (10_000_000, 1_000_000, None, 1),
            (10_000_000, 1_000_000, 365, 1),
            (10_000_000, 1_000_000, None, 2),
        ]
        return [isolated(_growth, *size) for size in sizes]


CASES = [Joins(), Growth()]
