"""The defaults for links and for whole graphs beside their trivial baselines."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, normalize

from benchmarks.baselines.baseline_data import TASKS
from benchmarks.baselines.node_baselines import shortfall
from benchmarks.data import _adjacency, _path
from benchmarks.harness.measure import Skip

LINKED = """cora citeseer amazon_photo actor chameleon_filtered minesweeper twitch_es
reddit_fraud polblogs lastfm_asia house""".split()  # noqa: SIM905
LINKED += ["county 2012", "cora, noisy weights", "cora, heavy loops, no features"]
LINKED += ["cora, noise for features"]


class Links:
    name = "baselines-links"
    title = "ROC AUC of the default LinkPredictor beside trivial baselines"

    def report(self, options):
        return [self.row(name, options.device) for name in LINKED]

    def row(self, name, device):
        from skgraph import Graph, LinkPredictor, split_edges

        task = TASKS[name]()
        whole = Graph(task.adjacency, features=task.features)
        graph, pairs, y = split_edges(whole, random_state=0)
        edges, (first, second) = (graph.adjacency > 0).astype(float), pairs.T
        degrees = edges.sum(axis=1)
        trivial = {
            "degrees": degrees[first] * degrees[second],
            "shared neighbours": (edges[first] * edges[second]).sum(axis=1),
        }
        if task.features is not None:
            rows = normalize(sparse.csr_array(task.features))
            trivial["cosine"] = (rows[first] * rows[second]).sum(axis=1)
        trivial = {key: 100 * roc_auc_score(y, v) for key, v in trivial.items()}
        model = LinkPredictor(graph=graph, device=device, random_state=0).fit()
        found = 100 * roc_auc_score(y, model.decision_function(pairs))
        row = {"task": name} | {key: f"{v:.1f}" for key, v in trivial.items()}
        return row | {"LinkPredictor": shortfall(found, trivial.values())}


class WholeGraphs:
    name = "baselines-graphs"
    title = "Default graph-level networks beside a linear model on summed features"

    def report(self, options):
        names = "mutag", "proteins", "nci1", "mol_bace", "mol_esol"
        return [self.row(name, options.device) for name in names]

    def row(self, name, device):
        from skgraph import Graph, GraphClassifier, GraphRegressor

        if not (path := _path(name)):
            raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
        with np.load(path) as file:
            adjacency, X, y = _adjacency(file), file.get("X"), file["y"]
            if X is None:
                X = OneHotEncoder(sparse_output=False).fit_transform(file["node_codes"])
            bounds = file["graph_id"].searchsorted(np.arange(len(y) + 1))
        spans = [slice(*span) for span in pairwise(bounds)]
        graphs = [Graph(adjacency[s, s], features=X[s]) for s in spans]
        is_regression = len(np.unique(y)) > 2
        cv = ShuffleSplit(5 if len(y) < 2000 else 2, test_size=0.3, random_state=0)
        linear = RidgeCV() if is_regression else LogisticRegression(max_iter=2000)
        linear = make_pipeline(StandardScaler(), linear)
        sums = np.add.reduceat(X, bounds[:-1])
        trivial = 100 * cross_val_score(linear, sums, y, cv=cv).mean()
        kind = GraphRegressor if is_regression else GraphClassifier
        model = kind(device=device, random_state=0)
        found = 100 * cross_val_score(model, graphs, y, cv=cv).mean()
        return {
            "task": name,
            "score": "R²" if is_regression else "accuracy",
            "no graph": f"{trivial:.1f}",
            "network": shortfall(found, [trivial]),
        }


CASES = [Links(), WholeGraphs()]
