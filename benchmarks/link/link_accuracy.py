"""AUC of `LinkPredictor` under its defaults, on held-out edges and on noise."""

import numpy as np

from benchmarks.data import load
from benchmarks.harness.tables import Verdict

TARGETS = {"cora": 95, "citeseer": 95, "pubmed": 97}


def split(graph, seed):
    """Return 85% of the edges, then validation (5%) and test (10%) pairs."""
    from skgraph import split_edges

    rest, *test = split_edges(graph, test_size=0.1, random_state=seed)
    train, *validation = split_edges(rest, test_size=5 / 90, random_state=seed)
    return train, validation, test


def _mean(aucs):
    return f"{100 * np.mean(aucs):.1f} ± {100 * np.std(aucs):.1f}"


class Citations:
    name = "links-accuracy"
    title = "Test AUC with 85% of the edges for training, 5 splits"

    def report(self, options):
        return [self.row(name, options.device) for name in TARGETS]

    def row(self, name, device):
        from sklearn.metrics import roc_auc_score

        from skgraph import Graph, LinkPredictor

        data, row = load(name), {"graph": name}
        for column, features in ("AUC", data.features), ("AUC without features", None):
            aucs = []
            for seed in range(5):
                graph, _, (pairs, y) = split(
                    Graph(data.adjacency, features=features), seed
                )
                model = LinkPredictor(graph=graph, device=device, random_state=seed)
                aucs.append(roc_auc_score(y, model.fit().decision_function(pairs)))
            row[column] = _mean(aucs)
            if features is not None:
                target = TARGETS[name]
                row["target"] = Verdict(target, 100 * np.mean(aucs) >= target)
        return row


class Noise:
    name = "links-random"
    title = "AUC under 5-fold cross_val_score on 5 random graphs, where 50 is right"

    def report(self, options):
        import networkx as nx
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import cross_val_score
        from sklearn.pipeline import make_pipeline

        from skgraph import (
            EdgeEmbedder,
            FactorizationEmbedding,
            LinkPredictor,
            split_edges,
        )

        aucs = {}
        for seed in range(5):
            whole = nx.gnm_random_graph(1000, 5000, seed=seed)
            graph, pairs, y = split_edges(whole, test_size=0.3, random_state=seed)
            nodes = FactorizationEmbedding(n_components=16, random_state=0)
            models = {
                "LinkPredictor": LinkPredictor(graph=graph, random_state=0),
                "EdgeEmbedder": make_pipeline(
                    EdgeEmbedder(nodes, graph=graph), LogisticRegression()
                ),
            }
            for name, model in models.items():
                scores = cross_val_score(model, pairs, y, scoring="roc_auc")
                aucs.setdefault(name, []).append(scores.mean())
        return [{"model": name, "AUC": _mean(a)} for name, a in aucs.items()]


CASES = [Citations(), Noise()]
