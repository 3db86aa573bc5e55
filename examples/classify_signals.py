"""
Tell events from glitches
=========================

An event raises a sensor and its neighbours. Glitches raise as many sensors, but
scattered ones. Each sensor alone sees the same in both cases, so only a model that
knows the graph learns the difference from a few hundred signals.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from skgraph import ChebNetSignalClassifier, plot
from skgraph.datasets import make_sensor_network

graph = make_sensor_network(200, random_state=0).graph
patches = (graph.adjacency.toarray() > 0) | np.eye(graph.n_nodes, dtype=bool)

rng = np.random.default_rng(0)
y = rng.choice(["event", "glitches"], 800)
raised = patches[rng.integers(graph.n_nodes, size=len(y))]
raised[y == "glitches"] = rng.permuted(raised[y == "glitches"], axis=1)
X = rng.normal(2 * raised)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

network = ChebNetSignalClassifier(
    graph=graph,
    order=3,
    n_filters=(16, 16),
    pool_size=(4, 64),  # the second merges all that is left: the place does not matter
    hidden_units=32,
    lr=0.01,
    max_epochs=20,
    random_state=0,
)
for model in RandomForestClassifier(random_state=0), network:
    score = model.fit(X_train, y_train).score(X_test, y_test)
    print(f"{type(model).__name__}: accuracy {score:.2f}")
print("nodes after pooling:", [len(set(clusters)) for clusters in network.clusters_])

_, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for ax, kind in zip(axes, ["event", "glitches"], strict=True):
    plot.signal(graph, X[y == kind][0], title=kind, ax=ax, vmin=-4, vmax=4)
plt.show()
