"""Tiny models of neighbourhood features on typed graphs and on events."""

import skgraph
from skgraph.datasets import make_payments


def fitted_estimators():
    """Yield a name, an estimator, an input and the methods to call on it."""
    data = make_payments(60, n_shops=6, random_state=0)
    users, fraud = data.labels["user"].to_numpy(object), data.labels["fraud"].to_numpy()
    edges = {
        ("user", "pays", "shop"): data.payments.drop(columns="at"),
        ("shop", "sells", "category"): data.shops["category"].reset_index(),
    }
    graph = skgraph.Graph.from_tables({"user": data.users, "shop": data.shops}, edges)
    typed = {"graph": graph, "node_type": "user", "random_state": 0}

    features = skgraph.NeighborhoodFeatures(**typed, n_components=2)
    ages = data.users["age"][users].to_numpy(float)
    features.set_params(target_type="continuous").fit(users, ages)
    yield "neighborhood-typed", features, users, ["transform"]

    model = skgraph.AutoNodeClassifier(**typed, max_trials=4, max_epochs=3)
    yield "auto-typed", model.fit(users, fraud), users, ["predict_proba"]
