"""
Predict on another graph
========================

GraphSAGE learns a function of a node's surroundings, so `skgraph.with_graph` can move
it, without a refit, to a graph that shares no node with the one it trained on.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skgraph import SAGEClassifier, SAGEEmbedder, with_graph
from skgraph.datasets import make_block_model

# Two separate halves of one population, so that the classes look alike in both.
data = make_block_model(4000, mean_degree=20, random_state=0)
here, there = data.graph.subgraph(range(2000)), data.graph.subgraph(range(2000, 4000))
y_here, y_there = data.target[:2000], data.target[2000:]

plain = LogisticRegression().fit(here.features, y_here)
scores = {"no graph": plain.score(there.features, y_there)}

models = {
    "SAGEClassifier": SAGEClassifier(graph=here, random_state=0),
    "SAGEEmbedder and logistic regression": make_pipeline(
        SAGEEmbedder(graph=here, random_state=0), LogisticRegression()
    ),
}
for name, model in models.items():
    moved = with_graph(model.fit(here.ids(), y_here), there)
    scores[name] = moved.score(there.ids(), y_there)
for name, score in scores.items():
    print(f"{score:.1%}  {name}")

_, ax = plt.subplots(figsize=(7, 2.5), layout="constrained")
ax.bar_label(ax.barh(list(scores), list(scores.values())), fmt="{:.1%}", padding=3)
ax.set(xlabel="accuracy on the other graph", xlim=(0, 1.1))
plt.show()
