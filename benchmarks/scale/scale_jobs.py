"""The rows of the scale table. Their work for each node is small, and never varies.

A job's steps are ``fit``, ``all`` (predict or transform every sample), ``one`` (a
single sample), ``pipeline`` and ``search``. Each takes the number of its call, to
choose that sample by.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np
import pandas as pd
from sklearn.base import clone, is_clusterer
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import Bunch

import skgraph
from skgraph import Graph, datasets

N_SIGNALS = 8
MOLECULE_NODES = 20
# A search tunes the first of these that its last step has.
_GRIDS = {
    "strategy": ["prior", "uniform"],
    "weight_decay": [1e-4, 1e-3],
    "smoothness": [0.1, 0.2],
    "alpha": [0.8, 0.9],
    "random_state": [0, 1],
}


def planted(n_nodes):
    """Four classes, skewed degrees of mean 10, 16 features, string ids, 10% labels."""
    data = datasets.make_block_model(n_nodes, n_features=16, random_state=11)
    nodes = [f"user{i}" for i in range(n_nodes)]
    graph = Graph(data.graph.adjacency, features=data.graph.features, nodes=nodes)
    return Bunch(graph=graph, y=data.target, is_known=data.train_mask)


def sensors(n_nodes):
    """Weighted links to the 6 nearest points in a square, and noisy waves on them."""
    graph = datasets.make_sensor_network(n_nodes, random_state=11).graph
    rng = np.random.default_rng(11)
    phases = rng.normal(0, n_nodes**0.5 / 8, (N_SIGNALS, 2)) @ graph.coords.T
    signals = np.sin(phases) + rng.normal(0, 0.1, phases.shape)
    graph = Graph(graph.adjacency, features=signals.T, coords=graph.coords)
    y = (graph.coords > 0.5) @ [1, 2]
    return Bunch(graph=graph, signals=signals, y=y, is_known=rng.random(n_nodes) < 0.1)


def molecules(n_nodes):
    """Graphs of 20 nodes with 8 features, which have this many nodes in all."""
    rng, size = np.random.default_rng(11), MOLECULE_NODES
    shapes = [datasets.make_sensor_network(size, random_state=i) for i in range(50)]
    graphs = [
        Graph(shapes[i % 50].graph.adjacency, features=rng.random((size, 8)))
        for i in range(n_nodes // size)
    ]
    return Bunch(graphs=graphs, y=np.arange(len(graphs)) % 2)


def payments(n_nodes):
    """Nine users to a shop, five timed payments each, and a label for a tenth."""
    sizes = {"n_shops": n_nodes // 10, "payments_per_user": 5}
    data = datasets.make_payments(n_nodes - n_nodes // 10, **sizes, random_state=11)
    data.tables = {"user": data.users, "shop": data.shops}
    untimed = {("user", "pays", "shop"): data.payments.drop(columns="at")}
    data.untimed = Graph.from_tables(data.tables, untimed)
    return data


def _steps(model, X, y, samples):
    predicts = hasattr(model, "predict")

    def apply(rows):
        return (model.predict if predicts else model.transform)(rows)

    # The other step does nothing, so that the time is skgraph's.
    parts = (FunctionTransformer(), model) if predicts else (model, DummyClassifier())
    pipeline = model if isinstance(model, Pipeline) else make_pipeline(*parts)
    name, last = pipeline.steps[-1]
    tuned = next(key for key in _GRIDS if key in last.get_params())
    search = GridSearchCV(
        pipeline,
        {f"{name}__{tuned}": _GRIDS[tuned]},
        scoring="adjusted_rand_score" if is_clusterer(model) else None,
        cv=2,
        refit=False,
        error_score="raise",
    )
    return {
        "fit": lambda _: model.fit(X, y),
        "all": lambda _: apply(samples),
        "one": lambda i: apply(samples[len(samples) * (i + 1) // 6 :][:1]),
        "pipeline": lambda _: clone(pipeline).fit(X, y),
        "search": lambda _: search.fit(X, y),
    }


def on_nodes(make, data):
    graph, known = data.graph, data.is_known
    return _steps(make(graph=graph), graph.ids(known), data.y[known], graph.ids())


def on_frame(make, data):
    """The features are scaled on their way in, and half of the rows are fitted."""
    graph, half = data.graph, len(data.y) // 2
    frame = pd.DataFrame(graph.features, index=graph.nodes).add_prefix("x")
    model = make(graph=Graph(graph.adjacency, nodes=graph.nodes))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    return _steps(pipeline, frame[:half], data.y[:half], frame)


def on_users(make, data):
    X, y = data.labels[["user"]], data.labels["fraud"]
    return _steps(make(graph=data.untimed, node_type="user"), X[::10], y[::10], X)


def on_timed_users(make, data):
    X, y = data.labels[["user", "at"]], data.labels["fraud"]
    return _steps(make(graph=data.graph, node_type="user"), X[::10], y[::10], X)


def on_signals(make, data):
    labels = np.arange(N_SIGNALS) % 2
    return _steps(make(graph=data.graph), data.signals, labels, data.signals)


def on_missing(make, data):
    """A fifth of the readings are missing."""
    is_missing = np.random.default_rng(11).random(data.signals.shape) < 0.2
    signals = np.where(is_missing, np.nan, data.signals)
    return _steps(make(graph=data.graph), signals, np.arange(N_SIGNALS) % 2, signals)


def on_pairs(make, data):
    known, pairs, y = skgraph.split_edges(data.graph, random_state=0)
    return _steps(make(graph=known), pairs[::2], y[::2], pairs[1::2])


def of_link_predictor(make, data):
    known, pairs, y = skgraph.split_edges(data.graph, random_state=0)
    model = skgraph.LinkPredictor(graph=known, **_NARROW).fit()
    return {"fit": lambda _: make(model, pairs[y == 1][:100])}


def on_graphs(make, data):
    return _steps(make(), data.graphs, data.y, data.graphs)


def on_table(make, data):
    """A tenth as many new rows are predicted as were fitted."""
    model = skgraph.LabelSpreading(graph=make())
    X, y = data.graph.coords, np.where(data.is_known, data.y, np.nan)
    steps = _steps(model, X, y, 1 - X[::10])
    return {step: steps[step] for step in ("fit", "all", "one")}


def on_two_graphs(make, data):
    """The source is a fully labelled copy, matched at a tenth of the nodes."""
    pairs = np.tile(data.graph.ids()[::10], 2)
    given = {"source_graph": data.graph, "source_labels": data.y, "pairs": pairs}
    return on_nodes(lambda graph: make(graph=graph, **given), data)


def on_embedded_pairs(make, data):
    embedder = skgraph.FactorizationEmbedding(n_components=16, order=2, n_iter=1)
    return on_pairs(lambda graph: make(embedder.set_params(graph=graph)), data)


def of_graph(call, data):
    return {"fit": lambda _: call(data.graph)}


def of_matrix(call, data):
    graph = data.graph
    return {"fit": lambda _: call(graph.adjacency, features=graph.features)}


def of_edge_table(call, data):
    entries, ids = data.graph.adjacency.tocoo(), data.graph.nodes
    once = np.random.default_rng(11).permutation(
        np.flatnonzero(entries.row < entries.col)
    )
    edges = pd.DataFrame(
        {"source": ids[entries.row[once]], "target": ids[entries.col[once]]}
    )
    return {"fit": lambda _: call(edges)}


def of_tables(call, data):
    edges = {("user", "pays", "shop"): data.payments}
    return {"fit": lambda _: call(data.tables, edges, time="at")}


def of_fitted_filter(call, data):
    small = data.graph.subgraph(data.graph.nodes[:600])
    model = skgraph.GraphFilter(graph=small, samples="nodes").fit(small.ids())
    return {"fit": lambda _: call(model, data.graph)}


@dataclass(frozen=True)
class Job:
    """``name`` is a public name, and after a hyphen what sets this job apart."""

    name: str
    use: Callable
    data: Callable
    settings: dict
    may_refuse: bool

    @property
    def subject(self):
        return self.name.partition("-")[0]

    def steps(self, data):
        module = "skgraph.graph" if self.subject in skgraph.graph.__all__ else "skgraph"
        subject = resolve_name(f"{module}:{self.subject}")
        return self.use(lambda *a, **k: subject(*a, **k, **self.settings), data)


def _job(name, use, data, *, may_refuse=False, **settings):
    return Job(name, use, data, settings, may_refuse)


_SEEDED = {"random_state": 0}
_EPOCH = {"max_epochs": 1, **_SEEDED}
_NARROW = {"hidden_units": 32, **_EPOCH}
_NETWORKS = "GCN", "ChebNet", "SAGE", "GAT", "GNN"
_FEW = {"n_components": 8}
_WALKS = {"n_components": 32, "n_walks": 1, "walk_length": 10, **_SEEDED}
_FACTORS = {"n_components": 16, "order": 4, "n_iter": 1}
_ATOMS = {"order": 3, "max_iter": 2, "sparse_output": True}
_HOPS = {"samples": "nodes", "order": 2}
_FILTERS = {
    "order": 2,
    "n_filters": (4, 4),
    "batch_size": 4,
    **_EPOCH,
    "hidden_units": 8,
}

FAMILIES = {
    "graphs": [
        _job("Graph", of_matrix, planted),
        _job("Graph.from_edges", of_edge_table, planted),
        _job("Graph.from_tables", of_tables, payments),
        _job("NeighborsGraph-LabelSpreading", on_table, sensors),
        _job("split_edges", of_graph, planted, **_SEEDED),
        _job("with_graph-GraphFilter", of_fitted_filter, planted),
        _job("random_walks", of_graph, planted, length=20, q=0.5, **_SEEDED),
        _job("coarsen", of_graph, sensors, n_levels=2, **_SEEDED),
    ],
    "spectral": [
        _job("SpectralEmbedding", on_nodes, planted, n_components=3),
        _job("SpectralEmbedding-geometric", on_nodes, sensors, **_FEW),
        _job("SpectralClustering", on_nodes, planted, n_clusters=4),
        _job("LabelSpreading", on_nodes, planted),
        _job("WaveletDomainAdapter", on_two_graphs, sensors, order=3, tol=1e-2),
    ],
    "signals": [
        _job("GraphFourierTransform", on_signals, sensors, **_FEW),
        _job("GraphFourierTransform-full", on_signals, sensors, may_refuse=True),
        _job("GraphFilter", on_signals, sensors),
        _job("GraphFilter-nodes", on_nodes, planted, **_HOPS),
        _job("GraphWaveletTransform", on_signals, sensors),
        _job("GraphWaveletTransform-nodes", on_nodes, sensors, samples="nodes"),
        _job("GraphDictionaryLearner", on_signals, sensors, **_ATOMS),
        _job("GraphImputer", on_missing, sensors),
    ],
    "embeddings": [
        _job("Node2Vec", on_nodes, planted, **_WALKS, init="random"),
        _job("FactorizationEmbedding", on_nodes, planted, **_FACTORS),
        _job("EdgeEmbedder", on_embedded_pairs, planted),
    ],
    "features": [
        _job("NeighborhoodFeatures", on_nodes, planted),
        _job("NeighborhoodFeatures-typed", on_users, payments),
        _job("NeighborhoodFeatures-timed", on_timed_users, payments),
        _job("PairFeatures", on_pairs, planted),
    ],
    "nodes": [
        *(
            _job(f"{kind}Classifier", on_nodes, planted, **_NARROW)
            for kind in _NETWORKS
        ),
        _job("SGCClassifier", on_nodes, planted, **_EPOCH),
        _job("GNNRegressor", on_nodes, planted, **_NARROW),
        _job("GCNClassifier-frame", on_frame, planted, **_NARROW),
        _job("SAGEClassifier-typed", on_users, payments, **_NARROW),
        _job("SAGEClassifier-timed", on_timed_users, payments, **_NARROW),
    ],
    "auto": [
        _job("AutoNodeClassifier", on_nodes, planted, max_trials=2, **_EPOCH),
        _job("AutoNodeRegressor", on_nodes, planted, max_trials=2, **_EPOCH),
    ],
    "unsupervised": [
        _job("SAGEEmbedder", on_nodes, planted, n_components=32, **_NARROW),
    ],
    "graph-level": [
        _job("ChebNetSignalClassifier", on_signals, sensors, **_FILTERS),
        _job("GraphClassifier", on_graphs, molecules, **_NARROW),
        _job("GraphRegressor", on_graphs, molecules, **_NARROW),
    ],
    "links": [
        _job("LinkPredictor", on_pairs, planted, **_NARROW),
        _job("ranking_scores", of_link_predictor, planted),
    ],
}
JOBS = {job.name: job for jobs in FAMILIES.values() for job in jobs}


def uncovered():
    """Return the public names that no job times."""
    timed = {job.subject for job in JOBS.values()} | {"dask_backend"}  # see dask-*
    return sorted(set(skgraph.__all__) - timed - {"show_versions"})
