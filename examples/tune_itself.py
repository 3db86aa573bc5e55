"""
Let the classifier tune itself
==============================

`skgraph.AutoNodeClassifier` tries networks for five seconds and ranks them on the
validation labels. The best then says which neighbours and pixels moved a prediction.
"""

import matplotlib.pyplot as plt

from skgraph import AutoNodeClassifier, plot
from skgraph.datasets import load_digits_graph

data = load_digits_graph()
graph, y = data.graph, data.target
train, val, test = data.train_mask, data.val_mask, data.test_mask

model = AutoNodeClassifier(graph=graph, time_budget=5, random_state=0)
model.fit(graph.ids(train), y[train], X_val=graph.ids(val), y_val=y[val])
print(model.leaderboard_.drop(columns="params").round(3))
print(f"Test accuracy: {model.score(graph.ids(test), y[test]):.1%}")

explanation = model.best_estimator_.explain(graph.nodes[test][0])
print(explanation)
plot.explanation(explanation)
plt.show()
