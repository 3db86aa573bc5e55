"""Time to a validation AUC in link prediction, and of splitting large graphs."""

from functools import partial
from time import process_time
from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp

from benchmarks.data import load
from benchmarks.harness.measure import Contender, isolated
from benchmarks.harness.to_score import Job, ToScore

CONTENDERS = [
    Contender("skgraph", "benchmarks.link.link_speed:ours", "skgraph"),
    Contender("torch by hand", "benchmarks.link.link_pyg:by_hand"),
    Contender("PyG, tuned", "benchmarks.link.link_pyg:stock"),
]


def split(name):
    """Return a graph without some of its edges, and those among as many non-edges."""
    from skgraph import Graph, split_edges

    data = load(name)
    graph, pairs, y = split_edges(Graph(data.adjacency), random_state=0)
    adjacency, pairs = graph.adjacency.copy(), pairs.astype(np.int64)
    return SimpleNamespace(
        adjacency=adjacency, features=data.features, pairs=pairs, y=y
    )


def ours(data, **params):
    from sklearn.metrics import roc_auc_score

    from skgraph import Graph, LinkPredictor

    model = LinkPredictor(graph=Graph(data.adjacency, features=data.features), **params)
    return roc_auc_score(data.y, model.fit().decision_function(data.pairs))


class Splits:
    name = "links-split"
    title = "Holding out 15% of the edges of a random graph, with as many non-edges"

    def report(self, options):
        return [isolated(self.row, 5 * 10**6)]

    def row(self, n_edges):
        import torch
        from torch_geometric.data import Data
        from torch_geometric.transforms import RandomLinkSplit

        from skgraph import Graph, split_edges

        torch.set_num_threads(1)
        n_nodes = n_edges // 5
        ends = np.random.default_rng(0).integers(n_nodes, size=(2, n_edges))
        edges = sp.csr_array((np.ones(n_edges), tuple(ends)), (n_nodes, n_nodes))
        graph = Graph((edges + edges.T).sign())
        edge_index = torch.tensor(np.array(graph.adjacency.nonzero(), dtype=np.int64))
        peer = RandomLinkSplit(
            0, 0.15, is_undirected=True, add_negative_train_samples=False
        )
        start = process_time()
        split_edges(graph, random_state=0)
        middle = process_time()
        peer(Data(edge_index=edge_index, num_nodes=n_nodes))
        return {
            "edges": f"{n_edges:,}",
            "split_edges": f"{middle - start:.2f} s",
            "PyG's RandomLinkSplit": f"{process_time() - middle:.2f} s",
        }


CASES = [
    *(
        ToScore(
            name=f"links-{name}",
            title=f"Link prediction with the default model, {name.title()}",
            load=partial(split, name),
            job=Job(
                settings={},
                contenders=CONTENDERS,
                max_epochs=60,
                margin=0.005,
                n_seeds=n,
            ),
            speedup=2,
        )
        for name, n in (("cora", 3), ("pubmed", 1))
    ),
    Splits(),
]
