"""
From a log of payments to a backtest
====================================

Each user of this synthetic log is judged at some moment, and may turn out to be a
fraud. With that moment in ``X``, a row sees only the payments before it, and
``TimeSeriesSplit`` trains on earlier rows than it tests. The score is then the one that
the model would have had at the time.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from skgraph import Graph, NeighborhoodFeatures, with_graph
from skgraph.datasets import make_payments

data = make_payments(2000, random_state=0)
graph = Graph.from_tables(
    nodes={"user": data.users, "shop": data.shops},
    edges={("user", "pays", "shop"): data.payments},
    time="at",
)
labels = data.labels.sort_values("at")  # TimeSeriesSplit goes by the order of the rows
X, y = labels[["user", "at"]], labels["fraud"]

trees = HistGradientBoostingClassifier(max_iter=40, random_state=0)
features = NeighborhoodFeatures(graph=graph, node_type="user", windows=["1D", "7D"])
model = make_pipeline(features, trees)

backtest = {"cv": TimeSeriesSplit(4), "scoring": "average_precision"}
users = pd.get_dummies(data.users).loc[X["user"]]
scores = pd.DataFrame(
    {
        "the table of users": cross_val_score(trees, users, y, **backtest),
        "with their payments": cross_val_score(model, X, y, **backtest),
    },
    index=pd.RangeIndex(1, 5, name="period"),
)
print(scores.round(2))

# A row gets the same answer from a graph that ends at its time.
model.fit(X[:-1], y[:-1])
row = X[-1:]
then = with_graph(model, graph.before(row["at"].item()))
print(model.predict_proba(row), then.predict_proba(row))

scores.plot.bar(rot=0, ylabel="average precision")
plt.show()
