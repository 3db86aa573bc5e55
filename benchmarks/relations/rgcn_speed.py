"""The time in which R-GCN reaches PyG's accuracy, and its memory on a large graph."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from benchmarks.harness.measure import Contender, isolated, peak_rss
from benchmarks.harness.tables import Verdict
from benchmarks.typed_data import load_typed

SEEDS = range(3)
MARGIN = 0.01  # below the accuracy of the first peer after all its epochs
DGL = "SKGRAPH_DGL_PYTHON"
SKGRAPH = Contender("skgraph", "skgraph", "skgraph")


def skgraph_curve(data, *, hidden_units, n_bases, max_epochs, seed):
    """Each point is a whole job: building the graph, ``fit`` and ``score``."""
    from skgraph import GNNClassifier
    from skgraph.graph import clear_cache

    model = GNNClassifier(node_type=data.node_type, conv="rgcn", random_state=seed)
    for n_epochs in (n for n in (3, 4, 6, 8, 11, 15, 20, 30, 50) if n <= max_epochs):
        clear_cache()
        start = perf_counter()
        model.set_params(
            graph=data.graph(), hidden_units=hidden_units, max_epochs=n_epochs
        )
        model.fit(data.train, data.y[data.train])
        score = model.score(data.test, data.y[data.test])
        yield perf_counter() - start, score


def mean_curve(entry, name, settings):
    """Return seconds and accuracies, averaged over the seeds, after a warm-up."""
    data, (layer, _, whole) = load_typed(name), entry.partition(", ")

    def run(**changes):
        if layer == "skgraph":
            return [*skgraph_curve(data, **settings | changes)]
        from benchmarks.relations import rgcn_peers

        make = getattr(rgcn_peers, layer)
        return rgcn_peers.curve(make, data, prunes=not whole, **settings | changes)

    run(seed=0, max_epochs=3)
    return np.mean([run(seed=seed) for seed in SEEDS], axis=0).tolist()


@dataclass(frozen=True)
class ToAccuracy:
    name: str
    title: str
    data: str
    settings: dict
    peers: list[Contender]

    def report(self, options):
        load_typed(self.data)
        wanted = [c for c in (SKGRAPH, *self.peers) if c.is_wanted(options)]
        curves = {contender: self._curve(contender) for contender in wanted}
        goal = curves.get(self.peers[0], curves[wanted[0]])[-1][1] - MARGIN
        rows, ours = [], None
        for contender, points in curves.items():
            seconds, score = next((p for p in points if p[1] >= goal), points[-1])
            row = {"set-up": contender.name, "goal": f"{goal:.3f}"}
            row["time"] = f"{'over ' * (score < goal)}{seconds:.2f} s"
            row["accuracy"] = f"{score:.3f}"
            if contender is SKGRAPH:
                ours = seconds
            elif ours:
                row["skgraph's speed-up"] = f"{seconds / ours:.1f}x"
                row["target"] = Verdict("5x", seconds >= 5 * ours)
            rows.append(row)
        return rows

    def _curve(self, contender):
        python = os.environ[contender.python] if contender.python else sys.executable
        arguments = json.dumps([contender.entry, self.data, self.settings])
        output = subprocess.check_output([python, "-m", __name__, arguments])
        return json.loads(output.splitlines()[-1])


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
    ToAccuracy(
        "rgcn-speed-dblp",
        "R-GCN to PyG's accuracy, DBLP",
        "dblp_hgb",
        {"hidden_units": 64, "n_bases": None, "max_epochs": 30},
        [
            Contender("PyG, pruned by hand", "pyg"),
            Contender("PyG, whole graph", "pyg, whole", "tutorial"),
            Contender("DGL, pruned by hand", "dgl_by_relation", python=DGL),
            Contender("DGL, whole graph", "dgl_by_relation, whole", "tutorial", DGL),
        ],
    ),
    ToAccuracy(
        "rgcn-speed-aifb",
        "R-GCN to PyG's accuracy, AIFB",
        "aifb_rdf",
        {"hidden_units": 16, "n_bases": 16, "max_epochs": 50},
        [
            Contender("PyG, pruned by hand", "pyg"),
            Contender("DGL, pruned by hand", "dgl", python=DGL),
        ],
    ),
    LargeGraph(),
]

if __name__ == "__main__":
    print(json.dumps(mean_curve(*json.loads(sys.argv[1]))))
