"""Test accuracy of node classification, as the mean of ten seeds."""

from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.data import load
from benchmarks.harness.measure import Contender, Skip, isolated, timed
from benchmarks.harness.tables import Verdict

SKGRAPH = Contender("skgraph", "benchmarks.neural.node_skgraph:fit_predict", "skgraph")
N_SEEDS = 10

# Kipf and Welling (2017), with early stopping on the public validation set.
PAPER = {
    "hidden_units": 16,
    "input_dropout": 0.5,
    "weight_decay": (5e-4, 0),
    "scale_features": False,
    "self_term": False,
    "correct_and_smooth": False,
    "validate": True,
}


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    name: str
    title: str
    settings: dict
    targets: dict[str, float]  # the lowest accepted mean in percent, by data set
    published: dict[str, float] = field(default_factory=dict)
    unit_rows: bool = False
    train_size: float | None = None  # a stratified split per seed, not the public one

    def report(self, options):
        if not SKGRAPH.is_wanted(options):
            raise Skip("only skgraph takes part in this case.")
        return [self._row(name, options.device) for name in self.targets]

    def _row(self, name, device):
        data = load(name, unit_rows=self.unit_rows)
        seconds, scores = np.transpose(isolated(self._runs, data, device))
        mean, target = 100 * scores.mean(), self.targets[name]
        return {
            "data": name,
            "accuracy": f"{mean:.2f} ± {100 * scores.std(ddof=1):.2f}",
            "published": str(self.published.get(name, "")),
            "target": Verdict(target, round(mean, 6) >= target),
            "median time": f"{np.median(seconds):.2f} s",
        }

    def _runs(self, data, device):
        settings = {**self.settings, "device": device}
        return [
            timed(SKGRAPH, self._split(data, seed), {**settings, "random_state": seed})
            for seed in range(N_SEEDS)
        ]

    def _split(self, data, seed):
        if self.train_size is None:
            return data
        nodes = np.arange(len(data.y))
        chosen, _ = train_test_split(
            nodes, train_size=self.train_size, stratify=data.y, random_state=seed
        )
        train = np.isin(nodes, chosen)
        return replace(data, train=train, val=np.zeros_like(train), test=~train)


CASES = [
    Accuracy(
        name="accuracy-gcn",
        title="GCN, the paper's recipe (published: 81.5, 70.3, 79.0)",
        settings={"conv": "gcn", **PAPER},
        targets={"cora": 80.8, "citeseer": 69.6, "pubmed": 78.3},
        published={"cora": 81.5, "citeseer": 70.3, "pubmed": 79.0},
        unit_rows=True,
    ),
    Accuracy(
        name="accuracy-cheb",
        title="ChebNet of order 2, the paper's recipe (published: 81.2, 69.6, 73.8)",
        settings={"conv": "cheb", "order": 2, **PAPER},
        targets={"cora": 80.2, "citeseer": 68.6, "pubmed": 72.8},
        published={"cora": 81.2, "citeseer": 69.6, "pubmed": 73.8},
        unit_rows=True,
    ),
    Accuracy(
        name="accuracy-defaults",
        title="GCN with its defaults, no validation set",
        settings={"conv": "gcn"},
        targets={"cora": 82.5, "citeseer": 71.0, "pubmed": 81.5},
    ),
    Accuracy(
        name="accuracy-photo",
        title="GCN with its defaults, a stratified 20% of the labels",
        settings={"conv": "gcn"},
        targets={"amazon_photo": 92.8},
        train_size=0.2,
    ),
]
