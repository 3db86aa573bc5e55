"""Time of an epoch of link prediction beside PyG's, and of splitting large graphs.

Both sides get one thread and are timed by the processor time they use, since torch's
threads wait for each other many times an epoch, and stall on a shared machine.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from time import process_time
from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp

from benchmarks.data import load
from benchmarks.harness.measure import Contender, isolated
from benchmarks.harness.tables import Verdict

CONTENDERS = [
    Contender("skgraph", "benchmarks.link.link_speed:ours", "skgraph"),
    Contender("PyG, tuned", "benchmarks.link.link_pyg:stock"),
    Contender("PyG, propagated ahead", "benchmarks.link.link_pyg:spread"),
    Contender("torch, by hand", "benchmarks.link.link_pyg:by_hand"),
]


def prepared(name):
    """Return a split as plain arrays, with all that a peer needs beside its epochs."""
    from skgraph import Graph, LinkPredictor, split_edges
    from skgraph.link._links import Links

    data, rng = load(name), np.random.default_rng(0)
    whole = Graph(data.adjacency, features=data.features)
    graph, pairs, y = split_edges(whole, random_state=0)
    model, links = LinkPredictor(graph=graph, max_epochs=1).fit(), Links(graph)
    fold_of_link, folds = rng.permutation(len(links)) % 5, []
    for is_hidden in fold_of_link == np.arange(5)[:, None]:
        is_target = is_hidden[links.link_of_edge] & np.less(*links.edges.T)
        targets = links.edges[is_target].astype(np.int64)
        rest = links.without(is_hidden).adjacency.copy()
        folds.append((rest, targets, model._inputs.pair_features.of(targets)))
    pool = links.sample_non_edges(8 * len(links), rng)
    return SimpleNamespace(
        adjacency=graph.adjacency.copy(),
        raw_features=data.features,
        features=sp.csr_array(model._inputs.features),
        folds=folds,
        pool=(pool, model._inputs.pair_features.of(pool)),
        test=(pairs, model._inputs.pair_features.of(pairs)),
        y=y,
    )


def ours(data, *, max_epochs):
    """Return the seconds of each epoch, and the test AUC."""
    from sklearn.metrics import roc_auc_score
    from skorch.callbacks import Callback

    from skgraph import Graph, LinkPredictor

    class Clock(Callback):  # from start to start, so that skorch's own work counts
        def on_epoch_begin(self, net, **kwargs):
            starts.append(process_time())

    graph, starts = Graph(data.adjacency, features=data.raw_features), []
    model = LinkPredictor(
        graph=graph,
        max_epochs=max_epochs,
        callbacks=[Clock()],
        device="cpu",
        random_state=0,
    )
    logits = model.fit().decision_function(data.test[0])
    return np.diff(starts), roc_auc_score(data.y, logits)


def _measure(contenders, data):
    """Return each one's least median epoch over rounds taken in turn, and its AUC."""
    import torch

    torch.set_num_threads(1)
    runs = {contender: [] for contender in contenders}
    for contender in contenders * 3:
        seconds, auc = resolve_name(contender.entry)(data, max_epochs=30)
        runs[contender].append((np.median(seconds), auc))
    return {contender: min(own) for contender, own in runs.items()}


@dataclass(frozen=True)
class Epochs:
    dataset: str

    @property
    def name(self):
        return f"links-{self.dataset}"

    @property
    def title(self):
        return f"Link prediction, the median of 30 epochs on one thread, {self.dataset}"

    def report(self, options):
        wanted, rows, ours = [c for c in CONTENDERS if c.is_wanted(options)], [], None
        results = isolated(_measure, wanted, prepared(self.dataset))
        for contender, (seconds, auc) in results.items():
            row = {"epoch": f"{1000 * seconds:.2f} ms", "AUC": f"{100 * auc:.1f}"}
            if contender.role == "skgraph":
                ours = seconds
            elif ours:
                row["skgraph's speed-up"] = f"{seconds / ours:.1f}x"
                row["target"] = Verdict("4x", seconds >= 4 * ours)
            rows.append({"set-up": contender.name, **row})
        return rows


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


CASES = [Epochs("cora"), Epochs("pubmed"), Splits()]
