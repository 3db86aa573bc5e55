"""`AutoNodeClassifier` with its defaults, on typed graphs and on a directed one."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.harness.measure import isolated
from benchmarks.harness.tables import Verdict
from benchmarks.typed_data import _arrays, _matrix, load_typed

N_RUNS = 5
TARGETS = {"dblp_hgb": 95.4, "imdb_hgb": 69, "chameleon_directed": 75}


def run(name, seed, device):
    """Return the test score of one seed, and the candidate with the most weight."""
    from skgraph import AutoNodeClassifier, Graph

    settings = {"random_state": seed, "device": device}
    if name == "chameleon_directed":
        file = _arrays(name)
        features, y = _matrix(file, "X"), file["y"]
        graph = Graph.from_edges(file["edges"], features=features, directed=True)
        train, val, test = (
            file[n][seed].nonzero()[0] for n in ("train", "val", "test")
        )
        held_out = {"X_val": val, "y_val": y[val]}
    else:
        data = load_typed(name)
        graph, y, train, test = data.graph(), data.y, data.train, data.test
        settings["node_type"], held_out = data.node_type, {}
    model = AutoNodeClassifier(graph=graph, **settings)
    predicted = model.fit(train, y[train], **held_out).predict(test)
    leader = model.leaderboard_["weight"].idxmax().split(", run")[0]
    return 100 * f1_score(y[test], predicted, average="micro"), leader


@dataclass(frozen=True)
class AutoTyped:
    data: str
    title = "AutoNodeClassifier on types and directions: accuracy, or micro-F1"

    @property
    def name(self):
        return f"auto-{self.data.split('_')[0]}"

    def report(self, options):
        runs = [isolated(run, self.data, i, options.device) for i in range(N_RUNS)]
        scores, leaders = zip(*runs, strict=True)
        mean, target = np.mean(scores), TARGETS[self.data]
        row = {
            "data": self.data,
            "AutoNodeClassifier": f"{mean:.2f} ± {np.std(scores, ddof=1):.2f}",
            "target": Verdict(target, round(mean, 6) >= target),
            "most weight": "; ".join(dict.fromkeys(leaders)),
        }
        return [row]


CASES = [AutoTyped(name) for name in TARGETS]
