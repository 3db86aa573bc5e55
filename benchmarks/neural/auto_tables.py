"""The self-tuning estimators on raw tables, beside trees on features by hand."""

from time import perf_counter

import numpy as np
from sklearn.metrics import get_scorer

from benchmarks.features.features_accuracy import by_hand, score
from benchmarks.features.tables import TASKS
from benchmarks.harness.tables import Verdict

TARGETS = dict(zip(TASKS, (64, 78, 76, 86.5, 68, 8.5), strict=True))
MOST_SECONDS = 60


def run(task, seed, device):
    """Return the test scores of the two sketches and of skgraph, and its seconds."""
    from skgraph import AutoNodeClassifier, AutoNodeRegressor

    kind = AutoNodeRegressor if task.scoring == "r2" else AutoNodeClassifier
    model, y = kind(graph=task.graph, device=device, random_state=seed), task.y
    start = perf_counter()
    model.fit(task.train, y[task.train], X_val=task.val, y_val=y[task.val])
    seconds = perf_counter() - start
    found = 100 * get_scorer(task.scoring)(model, task.test, y[task.test])
    return *(score(task, by_hand(task, n), task.test) for n in (0, 16)), found, seconds


class Tables:
    name = "auto-tables"
    title = "Test score of the self-tuning estimators on raw tables"

    def report(self, options):
        return [self._row(name, options.device) for name in TASKS]

    def _row(self, name, device):
        tasks = [TASKS[name](split) for split in range(10 if name == "tolokers" else 3)]
        runs = np.array([run(task, i, device) for i, task in enumerate(tasks)])
        (plain, embedded, found, _), longest = runs.mean(axis=0), runs[:, 3].max()
        least = max(TARGETS[name], plain - 0.5, embedded - 0.5)
        shown = f"{found:.1f} ± {runs[:, 2].std(ddof=1):.1f}"
        return {
            "task": name,
            "score": tasks[0].scoring,
            "splits": str(len(tasks)),
            "trees on features by hand": f"{max(plain, embedded):.1f}",
            "skgraph": Verdict(f"{least:.1f}", found >= least, shown),
            "longest fit": Verdict(
                MOST_SECONDS, longest <= MOST_SECONDS, f"{longest:.0f} s"
            ),
        }


CASES = [Tables()]
