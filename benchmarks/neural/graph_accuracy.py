"""Stratified 10-fold accuracy of `GraphClassifier`."""

from dataclasses import dataclass

from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    StratifiedShuffleSplit,
    cross_val_score,
)

from benchmarks.harness.tables import Verdict
from benchmarks.neural.graph_data import load_graphs

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)


@dataclass(frozen=True)
class Folds:
    name: str
    title: str
    data: str
    grid: list[dict]  # searched within the training graphs of each fold
    target: float

    def report(self, options):
        from benchmarks.neural.graph_skgraph import prepare
        from skgraph import GraphClassifier

        model = GraphClassifier(device=options.device, random_state=0)
        if self.grid:
            inner = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
            model = GridSearchCV(model, self.grid, cv=inner, scoring="neg_log_loss")
        scores = 100 * cross_val_score(
            model, *prepare(load_graphs(self.data)), cv=FOLDS, scoring="accuracy"
        )
        row = {
            "settings": "chosen in each fold" if self.grid else "defaults",
            "accuracy": f"{scores.mean():.1f} ± {scores.std(ddof=1):.1f}",
            "target": Verdict(self.target, scores.mean() >= self.target),
        }
        return [row]


CASES = [
    Folds("accuracy-nci1", "NCI1, 10 folds", "nci1", [], 80),
    Folds(
        "accuracy-proteins",
        "PROTEINS, 10 folds",
        "proteins",
        [{"n_layers": [2, 3], "max_epochs": [15, 30]}],
        74,
    ),
]
