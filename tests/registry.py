"""Every public estimator, with settings that fit in a blink, and a task for each."""

from dataclasses import dataclass, field
from itertools import combinations, islice

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier, is_regressor

import skgraph
from skgraph import Graph
from skgraph.graph import as_graph
from tests.graphs import adjacency_of

NET = {"hidden_units": 8, "max_epochs": 3}
WIDE = {"n_components": 2}


@dataclass(frozen=True)
class Entry:
    name: str
    samples: str  # what a row of X is: nodes, signals, pairs or graphs
    settings: dict = field(default_factory=dict)

    def __str__(self):
        return self.name + ("-on-nodes" if "samples" in self.settings else "")

    def has(self, name):
        """Tell whether the estimator has this parameter or method."""
        model = getattr(skgraph, self.name)()
        return name in model.get_params() or callable(getattr(model, name, None))

    def make(self, graph, **params):
        if self.samples != "graphs":
            params["graph"] = graph
        if self.has("random_state"):
            params.setdefault("random_state", 0)
        if self.name == "EdgeEmbedder":
            params.setdefault("embedder", skgraph.SpectralEmbedding(n_components=1))
        return getattr(skgraph, self.name)(**self.settings | params)

    def task(self, graph, ids=None, **params):
        """Return an estimator, X and y. They follow ``ids``, or else the nodes."""
        whole = as_graph(graph)
        ids = whole.nodes if ids is None else ids
        if self.name == "WaveletDomainAdapter":
            params |= {
                "source_graph": adjacency_of(2, [(0, 1)]),
                "source_labels": [0, 1],
                "pairs": [(0, ids[0])],
            }
        model, X = self.make(graph, **params), self._rows(graph, whole, ids)
        y = np.arange(len(X)) % 2
        if self.samples == "pairs":
            linked = (whole.adjacency + whole.adjacency.T).toarray()
            ends = whole.positions(X.ravel()).reshape(-1, 2).T
            y = (linked[tuple(ends)] > 0).astype(int)
        if is_regressor(model):
            y = np.sin(np.arange(len(X)))
            if self.name == "AutoNodeRegressor":  # smoothing gives known values back
                y[9:10] = np.nan
            return model, X, y
        return model, X, y if is_classifier(model) else None

    def fit(self, graph, ids=None, **params):
        model, X, y = self.task(graph, ids, **params)
        return model.fit(X, y), X

    def result(self, graph, ids=None, **params):
        return output(*self.fit(graph, ids, **params))

    def _rows(self, graph, whole, ids):
        if self.samples == "nodes":
            return np.array(ids)[:, None]
        if self.samples == "pairs":
            return np.array(list(islice(combinations(ids, 2), 30)) or [[*ids] * 2])
        if self.samples == "graphs":
            return [graph, whole.subgraph(ids[:-1] if len(ids) > 1 else ids)] * 3
        signals = np.random.default_rng(0).normal(size=(12, len(ids)))
        if self.name == "GraphImputer":
            signals[::3, 0] = np.nan
        return pd.DataFrame(signals, columns=ids)


REGISTRY = [
    Entry("GCNClassifier", "nodes", NET),
    Entry("ChebNetClassifier", "nodes", NET),
    Entry("SAGEClassifier", "nodes", NET),
    Entry("GATClassifier", "nodes", NET | {"n_heads": 2}),
    Entry("SGCClassifier", "nodes", {"max_epochs": 3}),
    Entry("GNNClassifier", "nodes", NET | {"conv": "appnp"}),
    Entry("GNNRegressor", "nodes", NET),
    Entry("AutoNodeClassifier", "nodes", {"max_trials": 1, "max_epochs": 3}),
    Entry("AutoNodeRegressor", "nodes", {"max_trials": 1, "max_epochs": 3}),
    Entry("LabelSpreading", "nodes"),
    Entry("WaveletDomainAdapter", "nodes"),
    Entry("SAGEEmbedder", "nodes", NET | WIDE | {"n_negatives": 4}),
    Entry("Node2Vec", "nodes", WIDE | {"n_walks": 2, "walk_length": 8}),
    Entry("FactorizationEmbedding", "nodes", WIDE),
    Entry("NeighborhoodFeatures", "nodes", WIDE),
    Entry("SpectralEmbedding", "nodes", {"n_components": 1}),
    Entry("SpectralClustering", "nodes", {"n_clusters": 2}),
    Entry("GraphFilter", "nodes", {"samples": "nodes"}),
    Entry("GraphWaveletTransform", "nodes", {"samples": "nodes"}),
    Entry("GraphFilter", "signals", {"method": "chebyshev"}),
    Entry("GraphWaveletTransform", "signals"),
    Entry("GraphFourierTransform", "signals"),
    Entry("GraphDictionaryLearner", "signals", {"n_kernels": 2, "max_iter": 1}),
    Entry("GraphImputer", "signals"),
    Entry("ChebNetSignalClassifier", "signals", NET | {"order": 2, "n_filters": 2}),
    Entry("LinkPredictor", "pairs", NET | WIDE | {"allow_edges": True}),
    Entry("EdgeEmbedder", "pairs", {"allow_edges": True}),
    Entry("PairFeatures", "pairs"),
    Entry("GraphClassifier", "graphs", NET),
    Entry("GraphRegressor", "graphs", NET),
]


def each(condition=lambda entry: True):
    """Run a test for every ``entry`` that meets a condition."""
    entries = [entry for entry in REGISTRY if condition(entry)]
    assert entries
    return pytest.mark.parametrize("entry", entries, ids=str)


def output(model, X):
    """Return the most telling numbers that a fitted estimator has for these rows."""
    if is_classifier(model):
        return model.predict_proba(X)
    if isinstance(model, skgraph.GraphDictionaryLearner):  # codes follow graph.nodes
        return model.inverse_transform(model.transform(X))
    if isinstance(model, skgraph.SpectralClustering):
        return model.predict(X)
    return np.asarray(model.predict(X) if is_regressor(model) else model.transform(X))


def fit_on(graph, model, X, y):
    """Fit with another graph, wherever the estimator takes it."""
    if "graph" in model.get_params():
        return model.set_params(graph=graph).fit(X, y)
    return model.fit([graph] * len(X), y)


def with_features(adjacency, **parts):
    """Return a graph with three random features."""
    n_nodes = as_graph(adjacency).n_nodes
    features = np.random.default_rng(1).normal(size=(n_nodes, 3))
    return Graph(adjacency, features=features, **parts)


def ring(seed=0, n_nodes=12):
    """Return a connected, weighted graph with no symmetry, whose ids are text."""
    rng = np.random.default_rng(seed)
    ends = [(i, (i + 1) % n_nodes) for i in range(n_nodes)]
    ends += [rng.choice(n_nodes, 2, replace=False) for _ in range(n_nodes // 2)]
    adjacency = adjacency_of(n_nodes, [(*pair, rng.uniform(1, 3)) for pair in ends])
    return with_features(adjacency, nodes=[f"n{i}" for i in range(n_nodes)])
