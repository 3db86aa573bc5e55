"""A grid search on two workers, against one worker with one thread."""

import pickle
from dataclasses import dataclass
from importlib.util import find_spec
from time import perf_counter

import joblib

from benchmarks.data import dense_block_model, load
from benchmarks.harness.measure import Skip, isolated
from benchmarks.harness.tables import Verdict

TARGET = 1.6
REPEATS = 3


@dataclass(frozen=True)
class Search:
    """Twelve fits of one estimator: four candidates on three folds."""

    name: str
    title: str
    data: str | int  # a data set, or the number of nodes of a block model
    estimator: str
    settings: dict
    grid: dict

    def report(self, options):
        return isolated(self.on_one_machine)

    def on_one_machine(self):
        from threadpoolctl import threadpool_limits

        from skgraph._compiled.threads import limit_threads

        run, _ = self.prepare()
        rounds = []
        for _ in range(1 + REPEATS):  # the first starts the workers
            with threadpool_limits(1), limit_threads(1):
                one, expected = run(n_jobs=1)
            with joblib.parallel_config("loky", inner_max_num_threads=1):
                two, scores = run(n_jobs=2)
            rounds.append((one, two))
        joblib.externals.loky.get_reusable_executor().shutdown()
        one, two = map(min, zip(*rounds[1:], strict=True))
        row = {
            "one worker": f"{one:.2f} s",
            "n_jobs=2": f"{two:.2f} s",
            "speed-up": f"{one / two:.2f}x",
            "target": Verdict(f"{TARGET}x", one / two >= TARGET),
            "same scores": str(scores == expected),
        }
        return [row]

    def prepare(self):
        """Return a function that runs and times the search, and the graph."""
        from sklearn.model_selection import GridSearchCV

        import skgraph

        is_named = isinstance(self.data, str)
        data = load(self.data) if is_named else dense_block_model(self.data)
        graph = skgraph.Graph(data.adjacency, features=data.features)
        model = getattr(skgraph, self.estimator)(graph=graph, **self.settings)
        X, y = graph.ids(~data.test), data.y[~data.test]

        def run(n_jobs):
            search = GridSearchCV(model, self.grid, cv=3, refit=False, n_jobs=n_jobs)
            start = perf_counter()
            results = search.fit(X, y).cv_results_
            return perf_counter() - start, results["mean_test_score"].tolist()

        return run, graph


class DaskSearch(Search):
    """The same on two Dask workers, with skgraph's back end and with joblib's."""

    def report(self, options):
        if not find_spec("distributed"):
            raise Skip("Dask is not installed.")
        from benchmarks.scale.traffic import bytes_read, local_client
        from skgraph import dask_backend

        run, graph = self.prepare()
        size, rows = len(pickle.dumps(graph)), []
        with local_client() as client:
            client.run(_warm_up, self)
            backends = {"skgraph": dask_backend(), "joblib alone": "dask"}
            for name, backend in backends.items():
                rounds = []
                for _ in range(REPEATS):
                    bytes_read(client)
                    with joblib.parallel_config(backend):
                        rounds.append((run(n_jobs=-1)[0], sum(bytes_read(client))))
                seconds, counts = zip(*rounds, strict=True)
                row = {
                    "set-up": name,
                    "time": f"{min(seconds):.2f} s",
                    "read by the workers": f"{max(counts) / 1e6:,.1f} MB",
                    "over the size of the graph": f"{max(counts) / size:.1f}",
                }
                rows.append(row)
        return rows


def _warm_up(case):
    import skgraph

    model = getattr(skgraph, case.estimator)(graph=[[0, 1], [1, 0]], **case.settings)
    model.fit([0, 1], [0, 1]).predict([0])


_GCN = {"random_state": 0, "early_stopping": False, "n_jobs": 1, "device": "cpu"}
_DROPOUT = {"dropout": [0.2, 0.4, 0.5, 0.6]}
_JOBS = {
    "cora": ("GCN on Cora", "cora", "GCNClassifier", _GCN | {"max_epochs": 100}),
    "large": ("GCN on 50,000 nodes", 50_000, "GCNClassifier", _GCN | {"max_epochs": 5}),
}
CASES = [
    kind(f"{prefix}-{name}", f"{title}: {job}", data, estimator, settings, _DROPOUT)
    for kind, prefix, title in [
        (Search, "n-jobs", "A search with n_jobs=2"),
        (DaskSearch, "dask", "A search on two Dask workers"),
    ]
    for name, (job, data, estimator, settings) in _JOBS.items()
]
