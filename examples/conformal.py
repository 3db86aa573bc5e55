"""
Prediction sets and intervals
=============================

MAPIE's conformal methods take node ids like any other ``X``. Their coverage holds if
the nodes for calibration and those to predict are drawn at random from one graph. It
is an average over nodes, and may be lower in one part of the graph.
"""

import numpy as np
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor

from skgraph import GCNClassifier, GNNRegressor
from skgraph.datasets import make_block_model

data = make_block_model(3000, mean_degree=4, random_state=0)
rng = np.random.default_rng(0)
graph, ids, classes = data.graph, data.graph.ids(), data.target
train, calibration, test = np.split(rng.permutation(3000), 3)

model = GCNClassifier(graph=graph, random_state=0)
sets = SplitConformalClassifier(model, confidence_level=0.9, prefit=False)
sets.fit(ids[train], classes[train])
sets.conformalize(ids[calibration], classes[calibration])
is_in_set = sets.predict_set(ids[test])[1][:, :, 0]
coverage = is_in_set[np.arange(len(test)), classes[test]].mean()
print(f"sets of {is_in_set.sum(axis=1).mean():.2f} classes cover {coverage:.0%}")

prices = 100 + 20 * classes + rng.normal(0, 5, 3000)
model = GNNRegressor(graph=graph, random_state=0)
bands = SplitConformalRegressor(model, confidence_level=0.9, prefit=False)
bands.fit(ids[train], prices[train])
bands.conformalize(ids[calibration], prices[calibration])
low, high = bands.predict_interval(ids[test])[1][:, :, 0].T
coverage = ((low <= prices[test]) & (prices[test] <= high)).mean()
print(f"intervals of width {(high - low).mean():.1f} cover {coverage:.0%}")
