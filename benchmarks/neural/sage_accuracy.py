"""Accuracy of GraphSAGE: embeddings under a linear model, and new graphs."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from benchmarks.data import load
from benchmarks.harness.measure import isolated
from benchmarks.harness.tables import Verdict
from benchmarks.neural.node_accuracy import Accuracy

N_SEEDS = 5
PENALTIES = 0.01, 0.1, 1, 10, 100  # as C; the validation set chooses


def probe(name, params, seed, device):
    """Return the accuracy on the nodes outside training and test, and on the test."""
    from skgraph import Graph, SAGEEmbedder

    data = load(name)
    graph = Graph(data.adjacency, features=data.features)
    model = SAGEEmbedder(graph=graph, random_state=seed, device=device, **params)
    z, y = model.fit_transform(graph.ids()), data.y
    probes = (LogisticRegression(C=C, max_iter=300) for C in PENALTIES)
    probes = (linear.fit(z[data.train], y[data.train]) for linear in probes)
    linear = max(probes, key=lambda linear: linear.score(z[data.val], y[data.val]))
    others = ~data.train & ~data.test & (y >= 0)
    return [100 * linear.score(z[rows], y[rows]) for rows in (others, data.test)]


@dataclass(frozen=True, kw_only=True)
class Embeddings:
    name: str
    title: str
    candidates: list[dict]  # two further seeds choose, on the nodes outside the test
    targets: dict[str, float]
    published: dict[str, float]

    def report(self, options):
        return [isolated(self.row, n, options.device) for n in self.targets]

    def row(self, name, device):
        best, *others = candidates = self.candidates
        if others:
            further = N_SEEDS, N_SEEDS + 1
            merits = [
                [probe(name, c, s, device)[0] for s in further] for c in candidates
            ]
            best = candidates[np.mean(merits, axis=1).argmax()]
        scores = [probe(name, best, seed, device)[1] for seed in range(N_SEEDS)]
        mean, target = np.mean(scores), self.targets[name]
        settings = ", ".join(f"{key}={value}" for key, value in [*best.items()][1:])
        return {
            "data": name,
            "accuracy": f"{mean:.2f} ± {np.std(scores, ddof=1):.2f}",
            "published": str(self.published[name]),
            "chosen": (settings or "defaults") if others else "",
            "target": Verdict(target, round(mean, 6) >= target),
        }


def transfer(device):
    from skgraph import Graph, SAGEClassifier, SAGEEmbedder, with_graph

    home, *abroad = sets = [load(f"twitch_{code}") for code in ("de", "es", "engb")]
    graphs = [Graph(data.adjacency, features=data.features) for data in sets]
    settings = {"graph": graphs[0], "device": device, "random_state": 0}

    def tuned():
        options = {"scoring": "roc_auc", "l1_ratios": (0,), "max_iter": 1000}
        return LogisticRegressionCV(Cs=5, cv=3, use_legacy_attributes=False, **options)

    def row(name, probabilities):
        pairs = zip(("ES", "ENGB"), abroad, probabilities, strict=True)
        scores = {c: f"{100 * roc_auc_score(d.y, p[:, 1]):.1f}" for c, d, p in pairs}
        return {"model": name, **scores}

    plain = tuned().fit(home.features, home.y)
    probabilities = [plain.predict_proba(data.features) for data in abroad]
    rows = [row("logistic regression, no graph", probabilities)]
    models = {
        "SAGEClassifier": SAGEClassifier(early_stopping=True, **settings),
        "SAGEEmbedder, logistic regression": make_pipeline(
            SAGEEmbedder(**settings), tuned()
        ),
    }
    for name, model in models.items():
        model.fit(graphs[0].ids(), home.y)
        probabilities = [
            with_graph(model, g).predict_proba(g.ids()) for g in graphs[1:]
        ]
        rows.append(row(name, probabilities))
    return rows


@dataclass(frozen=True)
class Transfer:
    name = "sage-transfer"
    title = "ROC AUC on two Twitch graphs, after training on the German one"

    def report(self, options):
        load("twitch_de")  # skips here if there is no data
        return isolated(transfer, options.device)


CCA_SSG = {"cora": 84.0, "citeseer": 73.1, "pubmed": 81.0}
VARIANTS = [
    {},
    {"decorrelation": 0.1, "edge_dropout": 0.7, "input_dropout": 0},
    {"decorrelation": 0.1, "weight_decay": 0.001},
    {"edge_dropout": 0.8, "optimizer": "adam"},
]
RECIPES = [{"objective": "decorrelation", **variant} for variant in VARIANTS]
CASES = [
    Accuracy(
        name="accuracy-sage",
        title="SAGEClassifier with its defaults, no validation set",
        settings={"conv": "sage"},
        targets={"cora": 80, "citeseer": 69, "pubmed": 77},
        published={"cora": 80.1, "citeseer": 66.2, "pubmed": 77.2},
    ),
    Embeddings(
        name="accuracy-walk",
        title="SAGEEmbedder with its defaults, and logistic regression",
        candidates=[{"objective": "walk"}],
        targets={"cora": 78.2, "citeseer": 65.8, "pubmed": 78.2},
        published={"cora": 78.2, "citeseer": 65.8, "pubmed": 78.2},
    ),
    Embeddings(
        name="accuracy-decorrelation",
        title="The decorrelation loss with its defaults, and logistic regression",
        candidates=RECIPES[:1],
        targets=CCA_SSG,
        published=CCA_SSG,
    ),
    Embeddings(
        name="accuracy-decorrelation-tuned",
        title="The decorrelation loss, with one of four recipes chosen for each graph",
        candidates=RECIPES,
        targets=CCA_SSG,
        published=CCA_SSG,
    ),
    Transfer(),
]
