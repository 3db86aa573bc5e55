"""Test scores of R-GCN and of the graph-level estimators, with their defaults."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.harness.tables import Verdict
from benchmarks.typed_data import load_molecules, load_typed

SEEDS = range(5)


def rgcn(name, device):
    from skgraph import GNNClassifier

    data = load_typed(name)
    model = GNNClassifier(graph=data.graph(), node_type=data.node_type, conv="rgcn")
    for seed in SEEDS:
        model.set_params(random_state=seed, device=device)
        model.fit(data.train, data.y[data.train])
        yield 100 * model.score(data.test, data.y[data.test])


def solubility(name, device):
    from skgraph import GraphRegressor

    graphs, y, train, _, test = load_molecules(name)
    for seed in SEEDS:
        model = GraphRegressor(random_state=seed, device=device)
        model.fit(graphs[train], y[train])
        yield root_mean_squared_error(y[test], model.predict(graphs[test]))


def binding(name, device):
    from skgraph import GraphClassifier

    graphs, y, train, _, test = load_molecules(name)
    for seed in SEEDS:
        model = GraphClassifier(random_state=seed, device=device)
        model.fit(graphs[train], y[train])
        yield 100 * roc_auc_score(y[test], model.predict_proba(graphs[test])[:, 1])


@dataclass(frozen=True)
class Seeds:
    name: str
    title: str
    scores: Callable
    data: str
    measure: str
    published: str
    target: float

    def report(self, options):
        scores = np.array([*self.scores(self.data, options.device)])
        is_error, mean = self.measure == "RMSE", scores.mean()
        digits = 3 if is_error else 1
        row = {
            "measure": self.measure,
            "skgraph": f"{mean:.{digits}f} ± {scores.std(ddof=1):.{digits}f}",
            "published": self.published,
            "target": Verdict(
                self.target, mean <= self.target if is_error else mean >= self.target
            ),
        }
        return [row]


CASES = [
    Seeds("rgcn-dblp", "R-GCN, DBLP", rgcn, "dblp_hgb", "accuracy", "R-GCN 92.1", 93),
    Seeds("rgcn-aifb", "R-GCN, AIFB", rgcn, "aifb_rdf", "accuracy", "R-GCN 95.8", 95),
    Seeds("mol-esol", "ESOL", solubility, "mol_esol", "RMSE", "GIN 1.17", 0.85),
    Seeds("mol-bace", "BACE", binding, "mol_bace", "ROC AUC", "GCN 79.2", 79),
]
