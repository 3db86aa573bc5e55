"""
Three tables to a classifier
============================

Users, shops and the payments between them make a graph with two types of node. Which
users are fraudulent shows in where and what they pay, and hardly in their own columns.
The data are synthetic.
"""

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

from skgraph import AutoNodeClassifier, Graph, NeighborhoodFeatures
from skgraph.datasets import make_payments

data = make_payments(random_state=0)
graph = Graph.from_tables(
    nodes={"user": data.users, "shop": data.shops},
    edges={("user", "pays", "shop"): data.payments.drop(columns="at")},
)
print(graph)
users, fraud = data.labels["user"], data.labels["fraud"]
train, test, y_train, y_test = train_test_split(users, fraud, random_state=0)

# Named columns for any estimator, along the paths of relations.
features = NeighborhoodFeatures(graph=graph, node_type="user")
table = features.set_output(transform="pandas").fit_transform(train, y_train)
print(table[["count(pays)", "max(pays.amount)", "mean(pays.shop.rating)"]].head())

for name, columns in (
    ("own columns", ["age", *table.filter(regex="^plan")]),
    ("with the graph", table.columns),
):
    trees = HistGradientBoostingClassifier(max_iter=50).fit(table[columns], y_train)
    risk = trees.predict_proba(features.transform(test)[columns])[:, 1]
    print(f"trees, {name}: {average_precision_score(y_test, risk):.2f}")

# Or let the estimator choose among trees, a linear model and networks.
model = AutoNodeClassifier(graph=graph, node_type="user", max_trials=4, random_state=0)
risk = model.fit(train, y_train).predict_proba(test)[:, 1]
print(f"self-tuning: {average_precision_score(y_test, risk):.2f}")
print(model.leaderboard_[["score", "weight"]])
