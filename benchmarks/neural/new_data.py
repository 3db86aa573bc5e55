"""Node networks on what comes after the fit, and on a large typed graph."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.data import load
from benchmarks.features.pair_accuracy import ENDS, edge_table
from benchmarks.harness.measure import isolated, peak_rss
from benchmarks.harness.tables import Verdict
from benchmarks.typed_data import load_typed

SEEDS = range(3)


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    run: Callable[[], list]

    def report(self, options):
        return isolated(self.run)


def plain(name, has_features):
    from skgraph import Graph

    data = load(name)
    graph = Graph(data.adjacency, features=data.features if has_features else None)
    return graph, data.y, None


def typed(name):
    data = load_typed(name)
    return data.graph(), data.y, data.node_type


def against_a_refit(graph, y, node_type, seed, settings):
    """Score a tenth of the nodes, which one model first sees after its fit."""
    from skgraph import GNNClassifier, with_graph

    order = np.random.default_rng(seed).permutation(len(y))
    new, old = np.split(order, [len(y) // 10])
    train = old[: len(old) // 2]
    before = graph.subgraph({node_type: old} if node_type else old)
    settings = settings | {"node_type": node_type, "random_state": seed}
    moved = with_graph(
        GNNClassifier(graph=before, **settings).fit(train, y[train]), graph
    )
    refit = GNNClassifier(graph=graph, **settings).fit(train, y[train])
    return moved.score(new, y[new]), refit.score(new, y[new])


def new_nodes():
    smooth = {"correct_and_smooth": True}
    tasks = {
        "cora, no features": (plain("cora", False), {}),
        "cora, no features, smoothed": (plain("cora", False), smooth),
        "cora, smoothed": (plain("cora", True), smooth),
        "pubmed, no features": (plain("pubmed", False), {}),
        "dblp_hgb, new authors": (typed("dblp_hgb"), {}),
    }
    rows = []
    for name, (data, settings) in tasks.items():
        scores = 100 * np.array([against_a_refit(*data, s, settings) for s in SEEDS])
        (moved, refit), spreads = scores.mean(axis=0), scores.std(axis=0)
        row = {"graph": name, "with_graph": f"{moved:.1f} ± {spreads[0]:.1f}"}
        row |= {
            "refit": f"{refit:.1f} ± {spreads[1]:.1f}",
            "ratio": f"{moved / refit:.3f}",
        }
        rows.append(row | {"target": Verdict("0.95", moved >= 0.95 * refit)})
    return rows


def next_rating():
    """Is the rating that a user gets at this time negative? Every fourth is a row."""
    from skgraph import Graph

    log = edge_table("bitcoin_otc").sort_values("time", kind="stable")
    graph = Graph.from_edges(log, time="time", edge_features=["rating"], directed=True)
    return graph, log[[ENDS[1], "time"]][::4], log["rating"][::4] < 0, None


def fraud():
    from skgraph.datasets import make_payments

    data = make_payments(n_users=3000, n_shops=200, random_state=0)
    return data.graph, data.labels[["user", "at"]], data.labels["fraud"], "user"


def timed_rows():
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import average_precision_score
    from sklearn.pipeline import make_pipeline

    from skgraph import GCNClassifier, NeighborhoodFeatures, SAGEClassifier

    def trees(random_state, **where):
        last = HistGradientBoostingClassifier(random_state=random_state)
        return make_pipeline(NeighborhoodFeatures(**where), last)

    models = {"GCN": GCNClassifier, "SAGE": SAGEClassifier, "features and trees": trees}
    rows = []
    for name, task in ("bitcoin_otc", next_rating), ("make_payments", fraud):
        graph, X, y, node_type = task()
        cut = int(0.8 * len(y))
        row = {"task": name, "chance": f"{100 * y[cut:].mean():.1f}"}
        for label, make in models.items():
            scores = []
            for seed in SEEDS:
                model = make(graph=graph, node_type=node_type, random_state=seed)
                found = model.fit(X[:cut], y[:cut]).predict_proba(X[cut:])[:, 1]
                scores.append(100 * average_precision_score(y[cut:], found))
            row[label] = f"{np.mean(scores):.1f} ± {np.std(scores):.1f}"
        rows.append(row)
    return rows


def new_edges(n_nodes=10**6, n_edges=10**7):
    from skgraph import GNNClassifier, Graph, with_graph

    rng = np.random.default_rng(0)
    ends = rng.integers(n_nodes, size=(2, n_edges), dtype=np.int32)
    adjacency = sparse.coo_array((np.ones(n_edges), ends), (n_nodes, n_nodes)).tocsr()
    features = rng.standard_normal((n_nodes, 32), dtype=np.float32)
    graph, rows = Graph((adjacency + adjacency.T).sign(), features=features), []
    for conv in "gcn", "sage":
        model = GNNClassifier(graph=graph, conv=conv, max_epochs=1, random_state=0)
        model.fit(np.arange(100), features[:100, 0] > 0)
        rounds = []
        for _ in range(4):  # the first compiles
            edges, start = rng.integers(n_nodes, size=(1000, 2)), perf_counter()
            later, built = graph.extend(edges), perf_counter()
            with_graph(model, later).predict(edges.ravel())
            rounds.append((built - start, perf_counter() - built))
        extend, score = min(rounds[1:], key=sum)
        row = {"conv": conv, "extend": f"{extend:.2f} s"}
        row |= {
            "with_graph and predict": f"{score:.2f} s",
            "all": f"{extend + score:.2f} s",
        }
        rows.append(row | {"target": Verdict("1 s", extend + score < 1)})
    return rows


def large_typed(n_nodes=2 * 10**6, n_edges=2 * 10**7):
    """A user's class shows in the shops that they pay. Devices have no features."""
    from skgraph import GNNClassifier, Graph

    rng, start = np.random.default_rng(0), perf_counter()
    n_users, n_shops, n_devices = n_nodes // 2, n_nodes // 10, 2 * n_nodes // 5
    users, shops = (
        rng.standard_normal((n, 16), np.float32) for n in (n_users, n_shops)
    )
    shops[1::2, 0] += 1
    y, payers = (
        rng.integers(2, size=n_users),
        rng.integers(n_users, size=4 * n_edges // 5),
    )
    paid = {
        "user": payers,
        "shop": 2 * rng.integers(n_shops // 2, size=len(payers)) + y[payers],
    }
    paid["amount"] = rng.standard_exponential(len(payers), np.float32)
    edges = {
        ("user", "pays", "shop"): pd.DataFrame(paid),
        ("user", "uses", "device"): rng.integers(
            [n_users, n_devices], size=(n_edges // 5, 2)
        ),
    }
    del paid, payers
    graph, built = (
        Graph.from_tables({"user": users, "shop": shops}, edges),
        perf_counter(),
    )
    del edges
    settings = {"conv": "sage", "batch_size": 512, "max_epochs": 1, "random_state": 0}
    train, test = np.split(np.arange(n_users // 20 + 1000), [n_users // 20])
    model = GNNClassifier(graph=graph, node_type="user", **settings)
    accuracy = model.fit(train, y[train]).score(test, y[test])
    row = {"tables and graph": f"{built - start:.0f} s"}
    row |= {
        "fit and score": f"{perf_counter() - built:.0f} s",
        "accuracy": f"{accuracy:.3f}",
    }
    row["peak RSS"] = f"{peak_rss() / 1e9:.1f} GB"
    return [row | {"target": Verdict("6 GB", peak_rss() < 6e9)}]


CASES = [
    Case("new-nodes", "Nodes that come after the fit, against a refit", new_nodes),
    Case("timed-networks", "Networks on timed rows, by average precision", timed_rows),
    Case("new-edges", "A thousand edges more in ten million", new_edges),
    Case("typed-20m", "Sampled training on 20 million typed edges", large_typed),
]
