"""
Predict links
=============

Hide a fifth of the encounters in Les Misérables (Knuth, 1993) and find them again.
Then learn from all of them, and suggest more.
"""

import matplotlib.pyplot as plt
import networkx as nx
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skgraph import (
    EdgeEmbedder,
    FactorizationEmbedding,
    LinkPredictor,
    plot,
    split_edges,
)

novel = nx.les_miserables_graph()
graph, pairs, y = split_edges(novel, test_size=0.2, random_state=0)

nodes = FactorizationEmbedding(graph=graph, n_components=8, random_state=0)
models = {
    "EdgeEmbedder": make_pipeline(
        EdgeEmbedder(nodes), StandardScaler(), LogisticRegression()
    ),
    "LinkPredictor": LinkPredictor(graph=graph, random_state=0),
}
for name, model in models.items():
    scores = cross_val_score(model, pairs, y, scoring="roc_auc")
    print(f"{name}: AUC {scores.mean():.2f}")

model = LinkPredictor(graph=novel, random_state=0).fit()
names, probabilities = model.recommend("Cosette", k=3)
roles = pd.Series("has met her", index=list(novel["Cosette"]))
roles["Cosette"] = "Cosette"
for name, probability in zip(names, probabilities, strict=True):
    print(f"Cosette could meet {name} ({probability:.2f})")
    roles[name] = "could meet her"
plot.labels(novel, roles, title="Whom Cosette could meet")
plt.show()
