"""
Search over order and depth
===========================

scikit-learn's own grid search tunes a Chebyshev network, beside a model that ignores
the graph. This is ``python dev.py demo``. The digits graph works offline; with
``--cora``, the Cora citation graph is downloaded.
"""

import argparse

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from skgraph import ChebNetClassifier
from skgraph.datasets import fetch_cora, load_digits_graph

parser = argparse.ArgumentParser(description="A grid search over graph networks.")
parser.add_argument("--cora", action="store_true", help="use Cora, not the digits")
data = fetch_cora() if parser.parse_args().cora else load_digits_graph()
graph, y, train, test = data.graph, data.target, data.train_mask, data.test_mask
print(f"{graph}, {train.sum()} labels. Fitting 9 candidates on 5 folds...", flush=True)

search = GridSearchCV(
    ChebNetClassifier(graph=graph, random_state=0),
    {"order": [1, 2, 3], "n_layers": [1, 2, 3]},
)
search.fit(graph.ids(train), y[train])

linear = LogisticRegression(max_iter=1000)
penalty = "alpha" if "alpha" in linear.get_params() else "C"  # C before sklearn 1.10
baseline = GridSearchCV(linear, {penalty: [0.01, 1, 100]})
baseline.fit(graph.features[train], y[train])

scores = pd.DataFrame(search.cv_results_["params"])
scores["accuracy"] = search.cv_results_["mean_test_score"]
print("\nCross-validated accuracy")
print(scores.pivot(index="n_layers", columns="order", values="accuracy").round(3))
print("\nTest accuracy")
print(f"{search.score(graph.ids(test), y[test]):.3f}  ChebNet, {search.best_params_}")
print(f"{baseline.score(graph.features[test], y[test]):.3f}  no graph, logistic model")
