"""`AutoNodeClassifier` with its defaults, beside a plain GCN and a no-graph network."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
from sklearn.metrics import get_scorer

from benchmarks.data import load
from benchmarks.harness.measure import isolated
from benchmarks.harness.tables import Verdict

N_RUNS = 3
# Without a number, the target is a point below the better of the two baselines.
TARGETS = {"cora": 85, "citeseer": 74, "pubmed": 81, "minesweeper": 96, "tolokers": 84}
TARGETS |= {"actor": None, "chameleon_filtered": None}


def run(name, number, device):
    """Return test scores, seconds and the winner, for one seed and official split."""
    from skgraph import AutoNodeClassifier, GNNClassifier, Graph

    data = load(name, split=number)
    graph, y = Graph(data.adjacency, features=data.features), data.y
    scorer = get_scorer("roc_auc" if y.max() == 1 else "accuracy")
    settings = {"graph": graph, "random_state": number, "device": device}
    models = [GNNClassifier(conv=conv, **settings) for conv in ("linear", "gcn")]
    scores = []
    for model in *models, AutoNodeClassifier(**settings):
        start = perf_counter()
        held_out = {"X_val": graph.ids(data.val), "y_val": y[data.val]}
        model.fit(graph.ids(data.train), y[data.train], **held_out)
        seconds = perf_counter() - start
        scores.append(100 * scorer(model, graph.ids(data.test), y[data.test]))
    return scores, seconds, model.leaderboard_.index[0].split(", run")[0]


def row(name, runs):
    scores, seconds, winners = zip(*runs, strict=True)
    plain, gcn, auto = np.mean(scores, axis=0)
    target = TARGETS[name] or round(max(plain, gcn) - 1, 2)
    return {
        "data": name,
        "score": "ROC AUC" if load(name).y.max() == 1 else "accuracy",
        "no graph": f"{plain:.1f}",
        "GCN": f"{gcn:.1f}",
        "AutoNodeClassifier": f"{auto:.2f} ± {np.std(scores, axis=0, ddof=1)[2]:.2f}",
        "target": Verdict(target, round(auto, 6) >= target),
        "longest fit": f"{max(seconds):.0f} s",
        "winners": "; ".join(dict.fromkeys(winners)),
    }


@dataclass(frozen=True)
class Auto:
    name = "accuracy-auto"
    title = "AutoNodeClassifier: accuracy, or ROC AUC for two classes"

    def report(self, options):
        rows = []
        for name in TARGETS:
            runs = [isolated(run, name, i, options.device) for i in range(N_RUNS)]
            rows.append(row(name, runs))
        return rows


CASES = [Auto()]
