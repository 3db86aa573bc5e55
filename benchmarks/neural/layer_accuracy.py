"""Test accuracy of GAT, SGC, APPNP and GCNII on citation graphs, over five seeds."""

from dataclasses import dataclass

import numpy as np

from benchmarks.data import load
from benchmarks.harness.measure import Contender, isolated, timed
from benchmarks.harness.tables import Verdict

SKGRAPH = Contender("skgraph", "benchmarks.neural.layer_skgraph:fit_predict", "skgraph")
NAMES = "cora", "citeseer", "pubmed"
N_SEEDS = 5
MARGIN = 0.7

GAT_PAPER = {
    "kind": "GATClassifier",
    **dict.fromkeys(["dropout", "input_dropout", "attention_dropout"], 0.6),
    "weight_decay": 5e-4,
    "scale_features": False,
    "validate": True,
    "max_epochs": 500,
    "patience": 100,
}


def gcnii_paper(n_layers, dropout):
    """Chen et al. (2020) with 64 units, and half their layers."""
    return {
        "conv": "gcnii",
        "n_layers": n_layers,
        "dropout": dropout,
        "input_dropout": dropout,
        "weight_decay": [5e-4, *[0.01] * n_layers, 5e-4],
        "scale_features": False,
        "validate": True,
        "max_epochs": 1500,
        "patience": 100,
    }


def run(name, settings, seed, device):
    """Return the seconds and the accuracy. Unscaled features get rows that sum to 1."""
    data = load(name, unit_rows=not settings.get("scale_features", True))
    return timed(SKGRAPH, data, settings | {"random_state": seed, "device": device})


@dataclass(frozen=True)
class Published:
    name: str
    title: str
    settings: list[dict]  # for each of NAMES
    published: tuple[float, ...]

    def report(self, options):
        cases = zip(NAMES, self.settings, self.published, strict=True)
        return [isolated(self.row, *case, options.device) for case in cases]

    def row(self, name, settings, published, device):
        runs = [run(name, settings, seed, device) for seed in range(N_SEEDS)]
        seconds, scores = np.transpose(runs)
        mean, target = 100 * scores.mean(), round(published - MARGIN, 1)
        return {
            "data": name,
            "accuracy": f"{mean:.2f} ± {100 * scores.std(ddof=1):.2f}",
            "published": str(published),
            "target": Verdict(target, round(mean, 6) >= target),
            "median time": f"{np.median(seconds):.2f} s",
        }


CASES = [
    Published(
        "accuracy-gat",
        "GAT: the paper's dropout and decay, or on Pubmed the defaults",
        [GAT_PAPER, GAT_PAPER, {"kind": "GATClassifier"}],
        (82.9, 71.0, 78.9),
    ),
    Published(
        "accuracy-gat-defaults",
        "GATClassifier with its defaults, no validation set",
        [{"kind": "GATClassifier"}] * 3,
        (82.9, 71.0, 78.9),
    ),
    Published(
        "accuracy-sgc",
        "SGCClassifier with its defaults, no validation set",
        [{"kind": "SGCClassifier"}] * 3,
        (81.0, 71.9, 78.9),
    ),
    Published(
        "accuracy-appnp",
        "APPNP with 10 steps and input dropout, no validation set",
        [{"conv": "appnp", "order": 10, "input_dropout": 0.5}] * 3,
        (82.5, 71.2, 80.2),
    ),
    Published(
        "accuracy-gcnii",
        "GCNII with 32, 16 and 8 layers of 64 units",
        [
            gcnii_paper(32, 0.6),
            gcnii_paper(16, 0.7),
            {"conv": "gcnii", "n_layers": 8, "input_dropout": 0.5, "max_epochs": 100},
        ],
        (85.5, 73.4, 80.3),
    ),
]
