"""Tiny networks of the layers that read relations and edge features."""

import numpy as np
import pandas as pd

from skgraph import GNNClassifier, Graph, GraphRegressor


def fitted_estimators():
    """Yield a name, an estimator, an input and the methods to call on it."""
    ids, y = np.arange(12)[:, None], np.arange(12) % 2
    paid = pd.DataFrame({"user": np.r_[:12, :12], "shop": np.r_[y, y]})
    paid = paid.assign(amount=[np.nan, *range(23)], via=["app", "web", None] * 8)
    knows = np.column_stack([np.arange(11), np.arange(1, 12)])
    graph = Graph.from_tables(
        {"user": np.sin(ids), "shop": np.eye(2)},
        {("user", "pays", "shop"): paid, ("user", "knows", "user"): knows},
    )
    small = {"hidden_units": 3, "max_epochs": 2, "random_state": 0}
    for conv in "rgcn", "chebyshev", "nnconv", "spline":
        model = GNNClassifier(graph=graph, node_type="user", conv=conv, **small)
        yield f"layers-{conv}", model.fit(ids, y), ids, ["predict_proba"]

    bonds = paid.set_axis(["source", "target", "length", "order"], axis=1)
    graphs = [
        Graph.from_edges(bonds[size:], edge_features=["length", "order"], directed=True)
        for size in range(0, 20, 5)
    ]
    model = GraphRegressor(n_layers=1, **small).fit(graphs, range(4))
    yield "layers-gine", model, graphs, ["predict"]
