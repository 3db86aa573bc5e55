"""Nodes that join after the fit: placed by with_graph, or embedded by a refit."""

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.data import load_edges
from benchmarks.typed_data import load_typed

N_SEEDS = 3


class NewNodes:
    name = "embedding-new-nodes"
    title = "Accuracy on a tenth of the nodes, added after the fit, beside a refit"

    def report(self, options):
        rows = []
        for name in "cora", "lastfm_asia", "dblp_hgb":
            graph, node_type, y = load(name)
            for model in models(node_type):
                runs = [compare(model, graph, node_type, y, s) for s in range(N_SEEDS)]
                moved, refitted = 100 * np.mean(runs, axis=0)
                row = {"graph": name, "estimator": type(model[0]).__name__}
                row |= {"with_graph": f"{moved:.1f}", "refit": f"{refitted:.1f}"}
                rows.append(row | {"ratio": f"{moved / refitted:.3f}"})
        return rows


def load(name):
    """Return a graph without features, the labelled node type, and its classes."""
    from skgraph import Graph

    if name != "dblp_hgb":
        data = load_edges(name)
        return Graph(data.adjacency), None, data.y
    data = load_typed(name)
    return Graph.from_tables({}, data.edges), data.node_type, data.y


def models(node_type):
    import skgraph

    shared = {"node_type": node_type, "random_state": 0}
    logistic = LogisticRegression(max_iter=1000)
    spectral = skgraph.SpectralEmbedding(n_components=32, **shared)
    return [
        make_pipeline(skgraph.FactorizationEmbedding(**shared), logistic),
        make_pipeline(skgraph.Node2Vec(**shared), logistic),
        make_pipeline(spectral, StandardScaler(), logistic),
        make_pipeline(skgraph.LabelSpreading(node_type=node_type)),
    ]


def compare(model, graph, node_type, y, seed):
    """Both sides learn from the same half of the labels, none of a new node."""
    from skgraph import with_graph

    ids = graph.ids(node_type=node_type)
    draws = np.random.default_rng(seed).permutation(len(ids)) / len(ids)
    is_new, is_train = draws < 0.1, draws >= 0.5
    old = graph.subgraph({node_type or "node": ids[~is_new]})
    key = f"{model.steps[0][0]}__graph"
    fits = (
        clone(model).set_params(**{key: g}).fit(ids[is_train], y[is_train])
        for g in (old, graph)
    )
    return [with_graph(fit, graph).score(ids[is_new], y[is_new]) for fit in fits]


CASES = [NewNodes()]
