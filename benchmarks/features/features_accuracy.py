"""Default gradient boosting on neighbourhood features, ours and hand-written."""

import numpy as np
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.metrics import get_scorer

from benchmarks.features.sketch import sketch
from benchmarks.features.tables import TASKS
from benchmarks.harness.tables import Verdict

N_SPLITS = 3


class Tables:
    name = "features-accuracy"
    title = "Test score of default HistGradientBoosting, as the mean of three splits"

    def report(self, options):
        return [self._row(name) for name in TASKS]

    def _row(self, name):
        tasks = [TASKS[name](split) for split in range(N_SPLITS)]
        plain, embedded, found = (
            np.mean([score(task, columns(task), task.test) for task in tasks])
            for columns in (by_hand, lambda task: by_hand(task, 16), ours)
        )
        least = max(plain, embedded) - 1
        return {
            "task": name,
            "score": tasks[0].scoring,
            "pandas and SciPy": f"{plain:.1f}",
            "with an embedding": f"{embedded:.1f}",
            "skgraph": Verdict(f"{least:.1f}", found >= least, f"{found:.1f}"),
        }


def by_hand(task, n_components=0):
    graph = task.graph
    return sketch(graph.adjacency, graph.features, task.y, task.train, n_components)


def ours(task, **settings):
    from skgraph import NeighborhoodFeatures

    model = NeighborhoodFeatures(graph=task.graph, **settings)
    return model.fit(task.train[:, None], task.y[task.train]).transform(
        task.graph.ids()
    )


def score(task, columns, rows):
    is_number = task.scoring == "r2"
    kind = (
        HistGradientBoostingRegressor if is_number else HistGradientBoostingClassifier
    )
    trees = kind(random_state=0).fit(columns[task.train], task.y[task.train])
    return 100 * get_scorer(task.scoring)(trees, columns[rows], task.y[rows])


CASES = [Tables()]
