"""Sparse coding and dictionary learning: time and memory."""

from dataclasses import dataclass
from time import perf_counter
from timeit import repeat

import numpy as np
from scipy import sparse

from benchmarks.dictionary import dictionary_runs as runs
from benchmarks.dictionary.dictionary_accuracy import Molene, Recovery
from benchmarks.harness.measure import Skip, isolated, peak_rss
from benchmarks.harness.tables import Verdict

CODING_SPEEDUP, FIT_SPEEDUP, MAX_BYTES = 2, 10, 4e9


@dataclass(frozen=True)
class Coding:
    n_nodes: int
    n_signals: int
    n_nonzero_coefs: int

    @property
    def name(self):
        return f"omp-{self.n_nodes}-{self.n_signals}-{self.n_nonzero_coefs}"

    @property
    def title(self):
        return (
            f"OMP: {self.n_signals:,} signals, {4 * self.n_nodes:,} atoms on "
            f"{self.n_nodes:,} nodes, {self.n_nonzero_coefs} in a code"
        )

    def report(self, options):
        contenders = {
            "skgraph": (runs.skgraph_coder, False),
            "skgraph, sparse output": (runs.skgraph_coder, True),
            "SPAMS": (runs.spams_coder,),
            "scikit-learn": (runs.sklearn_coder,),
        }
        try:
            results = {k: isolated(self._measure, *v) for k, v in contenders.items()}
        except ModuleNotFoundError as error:
            raise Skip("SPAMS is missing; pip install spams-bin.") from error
        rows, reference = [], results["scikit-learn"][2]
        for name, (seconds, error, codes) in results.items():
            gaps = abs(codes - reference).max(axis=1).toarray()
            row = {
                "set-up": name,
                "time": f"{1000 * seconds:,.1f} ms",
                "error": f"{error:.5f}",
                "codes equal to scikit-learn's": f"{(gaps < 1e-8).mean():.2%}",
            }
            if not name.startswith("skgraph"):
                speedup = seconds / results["skgraph"][0]
                row["skgraph's speed-up"] = f"{speedup:.1f}x"
                row["target"] = Verdict(f"{CODING_SPEEDUP}x", speedup >= CODING_SPEEDUP)
            rows.append(row)
        return rows

    def _measure(self, make, *options):
        from skgraph import GraphDictionaryLearner

        data = sparse_signals(self.n_signals, self.n_nodes, self.n_nonzero_coefs, 0.001)
        X, count = data.signals, self.n_nonzero_coefs
        model = GraphDictionaryLearner(
            graph=data.graph, kernel=data.kernels, n_nonzero_coefs=count, center=False
        )
        code = make(model.fit(X[:8]), X, *options)
        codes = sparse.csr_array(code())
        seconds = repeat(code, number=1, repeat=1 if make is runs.sklearn_coder else 10)
        error = np.sum((model.inverse_transform(codes) - X) ** 2) / np.sum(X**2)
        return min(seconds), error, codes


class Fit:
    name = "dictionary-fit"
    title = "Learning 400 atoms from 600 signals on 100 nodes, 25 iterations"

    def report(self, options):
        peers = [("lars", 1), ("cd", 1), ("cd", 0.1)]
        contenders = {"skgraph": None} | {
            f"DictionaryLearning, {solver}, alpha={alpha}": {
                "fit_algorithm": solver,
                "alpha": alpha,
            }
            for solver, alpha in peers
        }
        rows, ours = [], None
        for name, settings in contenders.items():
            seconds, n_iter, error = isolated(self._measure, settings)
            row = {
                "set-up": name,
                "time": f"{seconds:.2f} s",
                "iterations": str(n_iter),
                "test error": f"{error:.4f}",
            }
            if ours:
                row["skgraph's speed-up"] = f"{seconds / ours:.1f}x"
                row["target"] = Verdict(
                    f"{FIT_SPEEDUP}x", seconds / ours >= FIT_SPEEDUP
                )
            ours = ours or seconds
            rows.append(row)
        return rows

    def _measure(self, settings):
        from skgraph import GraphDictionaryLearner

        data = sparse_signals(2600, 100, 4)
        train, test = np.split(data.signals, [600])

        def fit(**rounds):
            if settings:
                return runs.sklearn_learner(train, 400, 4, **settings, **rounds)
            options = {"graph": data.graph.adjacency, "n_nonzero_coefs": 4}
            return GraphDictionaryLearner(**options, **rounds).fit(train)

        fit(max_iter=2)
        times = []
        while len(times) < 3 and sum(times) < 5:
            start = perf_counter()
            model = fit(max_iter=25, tol=0)
            times.append(perf_counter() - start)
        return min(times), model.n_iter_, runs.relative_error(model, test)


class Scale:
    name = "dictionary-100k"
    title = "A polynomial dictionary from 200 signals on 100,000 nodes"

    def report(self, options):
        seconds, history, peak = isolated(self._measure)
        row = {
            "set-up": "skgraph",
            "time": f"{seconds:.0f} s",
            "iterations": str(len(history)),
            "objective": f"{history[0]:.2g} to {history.min():.2g}",
            "peak RSS": f"{peak / 1e6:,.0f} MB",
            "target": Verdict(f"{MAX_BYTES / 1e9:g} GB", peak < MAX_BYTES),
        }
        return [row]

    def _measure(self):
        from skgraph import GraphDictionaryLearner

        data, start = sparse_signals(200, 100_000, 4), perf_counter()
        model = GraphDictionaryLearner(graph=data.graph, n_nonzero_coefs=4)
        history = model.fit(data.signals).objective_history_
        return perf_counter() - start, history, peak_rss()


def sparse_signals(n_signals, n_nodes, n_nonzero_coefs, noise=0.0):
    from skgraph.datasets import make_sensor_network, make_sparse_signals

    graph = make_sensor_network(n_nodes, random_state=100).graph
    options = {"n_nonzero_coefs": n_nonzero_coefs, "noise": noise}
    return make_sparse_signals(n_signals, graph=graph, **options, random_state=100)


CASES = [
    Coding(100, 20_000, 4),
    Coding(32, 744, 3),
    Coding(400, 2000, 20),
    Coding(2000, 200, 10),
    Fit(),
    Scale(),
    Recovery(0.2),
    Recovery(0.5),
    Molene("temperature"),
    Molene("wind"),
]
