"""
Recommend shops to users
========================

A table of who paid where becomes a graph of users and shops. The model is tested on a
fifth of each user's shops, and then serves a user whom it has never seen. The payments
are synthetic.
"""

import pandas as pd

from skgraph import Graph, LinkPredictor, ranking_scores, split_edges, with_graph
from skgraph.datasets import make_payments

paid = make_payments(n_users=1000, n_shops=200, random_state=0).payments
graph = Graph.from_edges(paid[["user", "shop"]], bipartite=True)
train_graph, pairs, y = split_edges(
    graph, test_size=0.2, per_source=True, random_state=0
)

model = LinkPredictor(graph=train_graph, random_state=0).fit()
print(pd.Series(ranking_scores(model, pairs, y, k=10)).round(3))

# %%
# A new user needs no new fit.

visits = pd.DataFrame({"user": "ann", "shop": ["s1", "s7", "s30"]})
shops, probabilities = with_graph(model, graph.extend(visits)).recommend("ann", k=5)
print(pd.Series(probabilities, shops).round(3))
