"""
Numbers, categories, text and dates
===================================

A table goes on the graph as it is. Early stopping watches the average precision of a
rare class, and the explanation speaks of the table's own columns.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from skgraph import Graph, SAGEClassifier
from skgraph.datasets import make_block_model

data, rng = make_block_model(2000, random_state=0), np.random.default_rng(0)
is_fraud = (data.target == 0) & (rng.random(2000) < 0.3)
words = ["music", "travel", "coffee", "books", "dogs", "hiking", "films", "chess"]
is_pushy = rng.random(2000) < np.where(is_fraud, 0.6, 0.05)
days = rng.exponential(np.where(is_fraud, 150, 600)).round()
users = pd.DataFrame(
    {
        "age": np.where(rng.random(2000) < 0.2, np.nan, rng.integers(18, 80, 2000)),
        "plan": np.where(is_fraud, "free", rng.choice(["free", "gold"], 2000)),
        "joined": pd.Timestamp("2025-01-01") - pd.to_timedelta(days, unit="D"),
        "bio": [" ".join(rng.choice(words, 5)) + " crypto" * int(p) for p in is_pushy],
    }
)
graph = Graph(data.graph.adjacency, features=users)
train, test = np.split(rng.permutation(2000), [1400])

model = SAGEClassifier(
    graph=graph, early_stopping=True, scoring="average_precision", random_state=0
)
model.fit(graph.ids()[train], is_fraud[train])
risk = model.predict_proba(graph.ids()[test])[:, 1]
print(f"share of fraud:    {is_fraud[test].mean():.2f}")
print(f"average precision: {average_precision_score(is_fraud[test], risk):.2f}")
print(model.explain(test[risk.argmax()]).features.round(2))
