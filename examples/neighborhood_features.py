"""
Gradient boosting on neighbourhood features
===========================================

Each sensor's reading depends on its own height, on its neighbours' heights, and on
something unmeasured that varies slowly over the map. Trees on the table alone find the
first. `NeighborhoodFeatures` gives them the other two, as columns with names.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skgraph import Graph, NeighborhoodFeatures
from skgraph.datasets import make_sensor_network

network = make_sensor_network(1500, random_state=0).graph
rng = np.random.default_rng(0)
table = pd.DataFrame(
    {"height": rng.normal(size=1500), "make": rng.choice(["a", "b", "c"], 1500)}
)
graph = Graph(network.adjacency, features=table)
highest = ((graph.adjacency > 0).toarray() * table["height"].to_numpy()).max(axis=1)
y = (table["height"] - highest + np.sin(8 * network.coords[:, 0])).rename("reading")
X_train, X_test, y_train, y_test = train_test_split(graph.ids(), y, random_state=0)

plain = pd.get_dummies(table)
trees = HistGradientBoostingRegressor(max_iter=60, random_state=0)
trees.fit(plain.loc[y_train.index], y_train)
print(f"R² of the table alone: {trees.score(plain.loc[y_test.index], y_test):.2f}")

features = NeighborhoodFeatures(graph=graph).set_output(transform="pandas")
model = make_pipeline(features, trees).fit(X_train, y_train)
print(f"R² with the graph:     {model.score(X_test, y_test):.2f}")

correlations = features.transform(X_test).corrwith(y_test.reset_index(drop=True))
correlations.sort_values(key=abs).dropna().tail(12).plot.barh()
plt.xlabel("correlation with the reading, on the test nodes")
plt.tight_layout()
plt.show()
