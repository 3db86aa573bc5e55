"""Logistic regression on the spectral embedding of Cora, beside scikit-learn's."""

import warnings

from sklearn import manifold
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.data import load


class Cora:
    name = "embedding-cora"
    title = "Test accuracy of logistic regression on Cora's spectral embedding"

    def report(self, options):
        data, rows = load("cora"), []
        for n_components in 16, 128:
            embeddings = embed(data.adjacency, n_components)
            for is_scaled in False, True:
                row = {"n_components": str(n_components)}
                row["standardised"] = "yes" if is_scaled else "no"
                for name, z in embeddings.items():
                    row[name] = f"{accuracy(z, data, is_scaled):.1f}"
                rows.append(row)
        return rows


def embed(adjacency, n_components):
    from skgraph import Graph, SpectralEmbedding

    graph, settings = (
        Graph(adjacency),
        {"n_components": n_components, "random_state": 0},
    )
    ours = SpectralEmbedding(graph=graph, **settings)
    peer = manifold.SpectralEmbedding(affinity="precomputed", **settings)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        return {
            "skgraph": ours.fit_transform(graph.ids()),
            "scikit-learn": peer.fit_transform(adjacency.astype(float)),
        }


def accuracy(z, data, is_scaled):
    scaler = StandardScaler() if is_scaled else "passthrough"
    model = make_pipeline(scaler, LogisticRegression())
    model.fit(z[data.train], data.y[data.train])
    return 100 * model.score(z[data.test], data.y[data.test])


CASES = [Cora()]
