"""The fits that left ``checkpoint-*`` unfinished. Those files never change."""

from pathlib import Path

import numpy as np

from skgraph import GCNClassifier, Graph, GraphClassifier, SAGEClassifier, SAGEEmbedder

FOLDER = Path(__file__).parent / "checkpoint-1"
SECOND_FOLDER = FOLDER.with_name("checkpoint-2")
GRAPH_FOLDER = FOLDER.with_name("checkpoint-2-graphs")
THIRD_FOLDER = FOLDER.with_name("checkpoint-3")
EMBEDDER_FOLDER = FOLDER.with_name("checkpoint-3-embedder")
FOURTH_FOLDER = FOLDER.with_name("checkpoint-4")
# What 0.3.0 gives without an interruption.
LOSSES = 0.674241, 0.691357, 0.710141, 0.733316, 0.759483
WEIGHTED_LOSSES = 0.703475, 0.714882, 0.721732, 0.710291, 0.708184
# What 0.4.0 gives.
SECOND_LOSSES = 1.676979, 1.405979, 1.378745, 1.187510, 1.448119
GRAPH_LOSSES = 0.837703, 0.533799, 0.885925, 0.827934, 0.806160
# What 0.5.0 gives.
THIRD_LOSSES = 0.846024, 0.852117, 0.771452, 0.670419, 0.906699
EMBEDDER_LOSSES = 5.655705, 5.699033, 5.649534, 5.569941, 5.683921
# What 0.6.0 gives.
FOURTH_LOSSES = 5.655705, 5.681378, 5.615786, 5.527670, 5.609938


def fit(folder):
    ids = np.arange(12)[:, None]
    graph = Graph(abs(ids - ids.T) == 1, features=ids * [1.0, 2, 3] % 5)
    model = SAGEClassifier(
        graph=graph,
        hidden_units=2,
        batch_size=4,
        max_epochs=5,
        checkpoint=folder,
        device="cpu",
        random_state=0,
    )
    y = np.array(["a", "b"] * 6)
    return model.fit(ids[:8], y[:8], X_val=ids[8:], y_val=y[8:])


def fit_weighted(folder, **params):
    """Today's defaults would scale its weights, and give it a self term."""
    ids = np.arange(30)[:, None]
    weights = (abs(ids - ids.T) == 1) * (1.0 + ids * ids.T % 7) ** 3
    graph = Graph(weights, features=ids * [1.0, 2, 3] % 4)
    model = GCNClassifier(
        graph=graph, hidden_units=2, max_epochs=5, device="cpu", random_state=0
    )
    return model.set_params(checkpoint=folder, **params).fit(ids, ids[:, 0] % 2)


def fit_graphs(folder):
    """Today's defaults would read its edge features, and give it a self term."""
    graphs = [
        Graph(1 - np.eye(n), edge_features=np.full((n * n - n, 1), n % 2))
        for n in range(2, 10)
    ]
    model = GraphClassifier(hidden_units=2, max_epochs=5, device="cpu", random_state=0)
    return model.set_params(checkpoint=folder).fit(graphs, [0, 1] * 4)


def fit_typed(folder):
    ids = np.arange(12)
    paid = np.column_stack([ids, ids % 3, ids * 7 % 5])
    graph = Graph.from_tables(
        {"user": ids[:, None] % 4}, {("user", "pays", "shop"): paid}
    )
    model = GCNClassifier(
        graph=graph, hidden_units=2, max_epochs=5, device="cpu", random_state=0
    )
    return model.set_params(node_type="user", checkpoint=folder).fit(ids, ids % 2)


def fit_embedder(folder):
    """Under format 3 its optimizer is Adam, and later Muon."""
    ids = np.arange(30)[:, None]
    graph = Graph(abs(ids - ids.T) == 1, features=ids * np.arange(1.0, 17) % 7)
    model = SAGEEmbedder(graph=graph, n_layers=1, n_components=16, max_epochs=5)
    model.set_params(mixed_precision=False, device="cpu", random_state=0)
    return model.set_params(checkpoint=folder).fit(ids)
