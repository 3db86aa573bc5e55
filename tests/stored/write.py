"""Store an object of each kind in the current format, unless its file exists.

Each file holds the object, and a list of calls (method, input, output) that later
releases must reproduce.
"""

import datetime as dt
import pickle
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import skgraph
from skgraph import Graph, NeighborsGraph, kernels
from skgraph._io.migrations import FORMAT_VERSION
from skgraph._io.storage import pack
from skgraph.datasets import make_block_model
from skgraph.graph._file import FILE_VERSION
from tests.shop import shop_graph
from tests.stored import (
    of_events,
    of_features,
    of_layers,
    of_links,
    of_networks,
    of_spectral,
)

FOLDER = Path(__file__).parent


def path_graph():
    """A graph with every optional part."""
    features = {"age": [31.0, 45, 27], "plan": pd.Categorical(["a", "b", "a"])}
    return Graph(
        [[0, 2, 0], [0, 0, 3], [0, 0, 0]],
        features=pd.DataFrame(features, index=["ann", "bo", "cy"]),
        edge_features=[[20], [30]],
        coords=[[0, 0], [1, 0], [1, 1]],
    )


def mixed_graph():
    """A graph with most kinds of id and of column."""
    ids = ["ann", 7, ("bo", 1.5), dt.date(2020, 2, 29)]
    times = pd.to_datetime(["2020-01-01", None, "2021-06-01", "1960-01-01"]).as_unit(
        "s"
    )
    features = {
        "age": np.float32([31, 45, np.nan, 2]),
        "plan": pd.Categorical(
            ["a", "b", None, "a"], pd.Index(["b", "a"], object), True
        ),
        "band": pd.cut([1, 2, 3, 4], [0, 2, 4]),
        "count": pd.array([1, None, 3, 4], dtype="Int64"),
        "name": pd.array(["é", None, "", "x"], dtype="string"),
        "seen": times,
        "zoned": times.tz_localize("Europe/Zurich"),
        "month": pd.period_range("2020-01", periods=4, freq="M"),
        "rare": pd.arrays.SparseArray([0, 0, 2.5, 0], fill_value=0),
        ("any", 1): np.array([b"x", Decimal("1.10"), None, np.int8(3)], dtype=object),
    }
    nodes = pd.Index(ids, tupleize_cols=False)
    return Graph(
        np.eye(4, k=1) * [0, 2, 3, 4],
        features=pd.DataFrame(features).set_axis(nodes),
        edge_features=[[20], [30], [40]],
        coords=np.arange(8).reshape(4, 2),
    )


def saved_graphs():
    """Return the graphs whose files `Graph.load` must open for ever."""
    ring, values = np.roll(np.eye(3), 1, 0) + np.roll(np.eye(3), 2, 0), np.eye(3, 2)
    return {
        "mixed": mixed_graph(),
        "dense": Graph(ring, features=values.astype(np.float32)),
        "sparse": Graph(ring, features=sparse.csr_array(values), nodes=[30, 10, 20]),
    }


def frame_of(X):
    """Rebuild the input of the frame form, which is stored as a plain array."""
    return pd.DataFrame(X, columns=list("abcd")).rename_axis("node")


def fitted_estimators():
    """Yield a name, an estimator, an input and the methods to call on it."""
    data = make_block_model(24, n_classes=3, n_features=4, random_state=0)
    graph, y = data.graph, np.array(["x", "y", "z"])[data.target]
    bare, ids, X = Graph(graph.adjacency), graph.ids(), np.array(graph.features)
    words = Graph(graph.adjacency, features=sparse.csr_array(X > 1.2))

    small = {"hidden_units": 4, "max_epochs": 5, "random_state": 0}
    deep = {"n_layers": 3, "norm": "batch", "self_term": True, "early_stopping": True}
    networks = {
        "gcn": (skgraph.GCNClassifier(graph=words, **small), ids),
        "gcn-no-features": (skgraph.GCNClassifier(graph=bare, **small), ids),
        "gcn-frame": (skgraph.GCNClassifier(graph=bare, **small), frame_of(X)),
        "chebnet": (skgraph.ChebNetClassifier(graph=graph, **small, **deep), ids),
        "gnn-table": (skgraph.GNNClassifier(graph=NeighborsGraph(3), **small), X),
        "sage": (skgraph.SAGEClassifier(graph=graph, batch_size=8, **small), ids),
        "sage-structure": (
            skgraph.SAGEClassifier(graph=bare, aggregator="max", **small),
            ids,
        ),
        "gat": (skgraph.GATClassifier(graph=graph, n_heads=2, **small), ids),
        "sgc": (skgraph.SGCClassifier(graph=graph, max_epochs=5), ids),
        "sage-lstm": (
            skgraph.SAGEClassifier(graph=graph, aggregator="lstm", n_layers=1, **small),
            ids,
        ),
    }
    layer = partial(skgraph.nn.GCNIIConv, theta=1.5)
    networks["conv-partial"] = (
        skgraph.GNNClassifier(graph=graph, conv=layer, **small),
        ids,
    )
    for conv in "appnp", "gcnii", "gin", "graphconv", "arma", "agnn", "linear":
        options = {"conv": conv, "correct_and_smooth": conv == "linear", **small}
        networks[conv] = skgraph.GNNClassifier(graph=graph, **options), ids
    for name, (model, rows) in networks.items():
        methods = ["predict", "predict_proba", "transform"]
        yield name, model.fit(rows, y), np.array(rows)[:9], methods

    labels = skgraph.GCNClassifier(graph=graph, **small).fit(ids, X > 0)
    yield "several-labels", labels, ids, ["predict", "predict_proba"]
    regressor = skgraph.GNNRegressor(graph=graph, **small).fit(ids, X[:, :2])
    yield "regressor", regressor, ids, ["predict"]
    auto = skgraph.AutoNodeClassifier(
        graph=graph, max_trials=2, max_epochs=3, random_state=0
    )
    yield "auto", auto.fit(ids, y), ids, ["predict", "predict_proba"]

    many = make_block_model(220, n_classes=3, n_features=2, random_state=0)
    rows, first = many.graph.ids(), np.array(many.graph.features[:, 0])
    tuning = {"graph": many.graph, "max_trials": 4, "max_epochs": 60, "random_state": 0}
    auto = skgraph.AutoNodeClassifier(**tuning).fit(rows, np.floor(2 * first) % 2)
    yield "auto-trees", auto, rows[:20], ["predict", "predict_proba"]
    for name, values in {
        "trees": np.floor(first) % 2,
        "linear": np.sin(5 * first),
    }.items():
        auto = skgraph.AutoNodeRegressor(**tuning).fit(rows, values)
        yield f"auto-regressor-{name}", auto, rows[:20], ["predict"]
    smoothed = skgraph.GNNRegressor(graph=graph, correct_and_smooth=True, **small)
    yield "regressor-smoothed", smoothed.fit(ids[::2], X[::2, 0]), ids, ["predict"]

    days = pd.date_range("2020-01-01", periods=24, freq="17D")
    text = [
        f"{'red' if v > 0 else 'blue'} door number {i}" for i, v in enumerate(X[:, 0])
    ]
    table = pd.DataFrame({"size": np.where(X[:, 1] > 1, np.nan, X[:, 1]), "kind": y})
    mixed = Graph(graph.adjacency, features=table.assign(day=days, note=text))
    model = skgraph.GCNClassifier(graph=mixed, **small).fit(ids, y)
    yield "raw-table", model, ids, ["predict_proba"]
    model = skgraph.NeighborhoodFeatures(graph=mixed, n_components=2).fit(ids, y)
    yield "neighborhood-raw-table", model, ids, ["transform"]

    few = {"n_components": 3, "random_state": 0}
    embedders = {
        "sage-walk": skgraph.SAGEEmbedder(graph=graph, **few | small),
        "sage-decorrelation": skgraph.SAGEEmbedder(
            graph=words, objective="decorrelation", **few | small
        ),
        "node2vec": skgraph.Node2Vec(graph=bare, **few),
        "factorization": skgraph.FactorizationEmbedding(graph=bare, **few),
    }
    for name, embedder in embedders.items():
        yield name, embedder.fit(ids), ids, ["transform"]

    columns = partial(skgraph.NeighborhoodFeatures, n_components=3)
    yield "neighborhood", columns(graph=graph).fit(ids[:20], y[:20]), ids, ["transform"]
    directed = Graph(sparse.triu(graph.adjacency), features=X)
    numbers = columns(graph=directed).fit(ids[::2], X[::2, 0] ** 2)
    yield "neighborhood-numbers", numbers, ids, ["transform"]

    spreading = skgraph.LabelSpreading(graph=bare).fit(ids[:9], y[:9])
    yield "spreading", spreading, ids, ["predict", "predict_proba"]
    yield (
        "embedding",
        skgraph.SpectralEmbedding(graph=bare).fit(ids),
        ids,
        ["transform"],
    )
    yield "clustering", skgraph.SpectralClustering(bare, 3).fit(ids), ids, ["predict"]
    adapter = skgraph.WaveletDomainAdapter(
        graph=bare, source_graph=bare, source_labels=y, pairs=np.hstack([ids, ids])[9:]
    )
    yield "adapter", adapter.fit(ids[:9], y[:9]), ids, ["predict"]
    transformers = {
        "fourier": skgraph.GraphFourierTransform(graph=bare),
        "filter": skgraph.GraphFilter(graph=bare, kernel=kernels.Heat(2), order=8),
        "wavelets": skgraph.GraphWaveletTransform(graph=bare),
    }
    for name, transformer in transformers.items():
        yield name, transformer.fit(X.T), X.T, ["transform"]

    incomplete = np.where(abs(X.T) < 0.2, np.nan, X.T)
    for kernel in "polynomial", "gaussian", "nonparametric", "spline":
        learner = skgraph.GraphDictionaryLearner(
            graph=bare, kernel=kernel, max_iter=3, random_state=0
        )
        yield (
            f"dictionary-{kernel}",
            learner.fit(X.T),
            incomplete,
            ["transform", "impute"],
        )
    for method in "dense", "sparse":
        imputer = skgraph.GraphImputer(
            graph=bare, method=method, time_ordered=True, random_state=0
        )
        yield (
            f"imputer-{method}",
            imputer.fit(np.vstack([incomplete, *np.sin([X.T * k for k in range(9)])])),
            incomplete,
            ["transform"],
        )

    signals, brief = np.vstack([X.T, -X.T]), {"max_epochs": 3, "random_state": 0}
    for conv in "chebyshev", "spectral":
        model = skgraph.ChebNetSignalClassifier(
            graph=bare, conv=conv, order=2, n_filters=2, hidden_units=4, **brief
        )
        yield f"signals-{conv}", model.fit(signals, y[:8]), signals, ["predict_proba"]

    for name, whole in {"links": graph, "links-no-features": bare}.items():
        known, pairs, is_edge = skgraph.split_edges(whole, random_state=0)
        predictor = skgraph.LinkPredictor(graph=known, **brief).fit(
            pairs[:-4], is_edge[:-4]
        )
        yield name, predictor, pairs[-4:], ["predict_proba"]
    embedder = skgraph.EdgeEmbedder(skgraph.SpectralEmbedding(graph=known))
    yield "edge-embedder", embedder.fit(pairs), pairs, ["transform"]

    parts = [graph.subgraph(range(i, i + 9)) for i in range(12)]
    classifier = skgraph.GraphClassifier(hidden_units=4, **brief).fit(parts, y[:12])
    yield "whole-graphs", classifier, parts[:3], ["predict_proba", "transform"]
    parts = [bare.subgraph(range(i, i + 9)) for i in range(12)]
    regressor = skgraph.GraphRegressor(hidden_units=4, **brief).fit(parts, X[:12, 0])
    yield "whole-graphs-regressor", regressor, parts[:3], ["predict"]


def records():
    yield "graph", (path_graph(), [])
    yield "graph-typed", (shop_graph(0), [])
    typed = of_events, of_features, of_layers, of_links, of_networks, of_spectral
    sources = fitted_estimators, *(module.fitted_estimators for module in typed)
    for name, model, rows, methods in (one for source in sources for one in source()):
        given = frame_of(rows) if name.endswith("frame") else rows
        rows = pack(rows) if isinstance(rows, pd.DataFrame) else rows
        yield name, (model, [(m, rows, getattr(model, m)(given)) for m in methods])


if __name__ == "__main__":
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, record in records():
        if not (path := folder / f"{name}.pkl").exists():
            path.write_bytes(pickle.dumps(record, protocol=4))
    folder = FOLDER / f"graph-file-{FILE_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, graph in (saved_graphs() | {"typed": shop_graph(0)}).items():
        if not (path := folder / f"{name}.npz").exists():
            graph.save(path)
