"""
Classify whole graphs
=====================

Three kinds of random network, all with about two edges for each node, are told apart
by their shape alone. ``transform`` gives a vector for each graph.
"""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from skgraph import GraphClassifier

MAKERS = {
    "uniform": lambda n, seed: nx.gnm_random_graph(n, 2 * n, seed=seed),
    "hubs": lambda n, seed: nx.barabasi_albert_graph(n, 2, seed=seed),
    "small world": lambda n, seed: nx.watts_strogatz_graph(n, 4, 0.3, seed=seed),
}
graphs = [make(20 + seed % 30, seed) for seed in range(80) for make in MAKERS.values()]
y = np.tile(list(MAKERS), 80)
train, test, y_train, y_test = train_test_split(graphs, y, stratify=y, random_state=0)

model = GraphClassifier(max_epochs=30, random_state=0).fit(train, y_train)
print(f"Test accuracy: {model.score(test, y_test):.1%}")

points = PCA(2, random_state=0).fit_transform(model.transform(test))
for kind in MAKERS:
    plt.scatter(*points[y_test == kind].T, label=kind)
plt.title("A point for each test graph")
plt.xlabel("principal component 1")
plt.ylabel("principal component 2")
plt.legend()
plt.show()
