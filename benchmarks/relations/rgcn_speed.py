"""The time in which R-GCN reaches PyG's accuracy, and its memory on a large graph."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.harness.measure import DGL, Contender, isolated, peak_rss
from benchmarks.harness.tables import Verdict
from benchmarks.harness.to_score import Job, ToScore
from benchmarks.typed_data import load_typed


def with_validation(name):
    """Put a third of the training nodes in the place of the test nodes."""
    data = load_typed(name)
    ids = np.random.default_rng(0).permutation(data.train)
    held_out, train = map(np.sort, np.split(ids, [len(ids) // 3]))
    return replace(data, train=train, test=held_out)


def ours(data, **params):
    from skgraph import GNNClassifier

    model = GNNClassifier(graph=data.graph(), node_type=data.node_type, conv="rgcn")
    model.set_params(**params).fit(data.train, data.y[data.train])
    return model.score(data.test, data.y[data.test])


def race(label, name, dgl, hidden_units, n_bases, max_epochs):
    peers = "benchmarks.relations.rgcn_peers"
    return ToScore(
        name=f"rgcn-speed-{label.lower()}",
        title=f"R-GCN 2 x {hidden_units}, {label}",
        load=partial(with_validation, name),
        job=Job(
            settings={"hidden_units": hidden_units},
            peer_settings={"n_bases": n_bases},
            contenders=[
                Contender("skgraph", f"{__name__}:ours", "skgraph"),
                Contender("PyG by hand", f"{peers}:pyg_pruned"),
                Contender("DGL by hand", f"{peers}:{dgl}_pruned", python=DGL),
                Contender("PyG, whole graph", f"{peers}:pyg_whole", "tutorial"),
            ],
            max_epochs=max_epochs,
        ),
        speedup=2,
        shows_default=False,
    )


def large_job(n_nodes, n_edges, device):
    """Users pay shops and use devices; a user's class is that of most of its shops."""
    import pandas as pd

    from skgraph import GNNClassifier, Graph

    rng = np.random.default_rng(0)
    n_users, n_others = n_nodes // 2, n_nodes // 4
    y, size = rng.integers(2, size=n_users), n_edges // 2
    users = rng.integers(n_users, size=(2, size))
    ends = rng.integers(n_others, size=(2, size))
    ends[0] = ends[0] // 2 * 2 + (y[users[0]] ^ (rng.random(size) < 0.2))
    shops = rng.standard_normal((n_others, 16), np.float32)
    shops[:, 0] += 2 * (np.arange(n_others) % 2)
    graph = Graph.from_tables(
        {"user": rng.standard_normal((n_users, 16), np.float32), "shop": shops},
        {
            ("user", "pays", "shop"): pd.DataFrame({"user": users[0], "shop": ends[0]}),
            ("user", "uses", "device"): pd.DataFrame(
                {"user": users[1], "device": ends[1]}
            ),
        },
    )
    del users, ends
    train, test = np.arange(5000), np.arange(5000, 10_000)
    model = GNNClassifier(graph=graph, node_type="user", conv="rgcn", device=device)
    model.set_params(batch_size=512, max_epochs=3, random_state=0).fit(train, y[train])
    score, peak = model.score(test, y[test]), peak_rss() / 1e9
    return {
        "accuracy": f"{score:.3f}",
        "peak RSS": Verdict("6 GB", peak < 6, f"{peak:.1f} GB"),
    }


class LargeGraph:
    name = "rgcn-large"
    title = "R-GCN by sampling: 2M nodes of three types, 20M edges, 5,000 labels"

    def report(self, options):
        return [isolated(large_job, 2_000_000, 20_000_000, options.device)]


CASES = [
    race("DBLP", "dblp_hgb", "dgl_by_relation", 64, n_bases=None, max_epochs=30),
    race("AIFB", "aifb_rdf", "dgl", 16, n_bases=16, max_epochs=50),
    LargeGraph(),
]
