"""Stratified 10-fold accuracy of `GraphClassifier`, with one setting for all folds."""

from dataclasses import dataclass

from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks.graph_data import load_graphs
from benchmarks.harness import table, verdict

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)


@dataclass(frozen=True)
class Folds:
    name: str
    title: str
    data: str
    settings: dict
    target: float

    def report(self, options):
        from benchmarks.graph_skgraph import prepare
        from skgraph import GraphClassifier

        model = GraphClassifier(device=options.device, random_state=0, **self.settings)
        scores = 100 * cross_val_score(
            model, *prepare(load_graphs(self.data)), cv=FOLDS
        )
        row = {
            "settings": str(self.settings or "defaults"),
            "accuracy": f"{scores.mean():.1f} ± {scores.std(ddof=1):.1f}",
            "target": verdict(self.target, scores.mean() >= self.target),
        }
        return table([row])


CASES = [
    Folds("accuracy-nci1", "NCI1, 10 folds", "nci1", {}, 80),
    Folds(
        "accuracy-proteins",
        "PROTEINS, 10 folds",
        "proteins",
        {"n_layers": 2, "max_epochs": 30},
        74,
    ),
]
