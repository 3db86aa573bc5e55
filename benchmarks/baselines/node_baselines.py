"""Each default node estimator beside its trivial baselines."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import average_precision_score, r2_score

from benchmarks.baselines.baseline_data import TASKS
from benchmarks.harness.tables import Verdict


def encoded(task):
    """Return the targets as a matrix."""
    if task.is_regression or task.y.ndim == 2:
        return task.y.reshape(len(task.y), -1).astype(float)
    return (task.y[:, None] == np.arange(task.y.max() + 1)).astype(float)


def metric_of(task):
    if task.is_regression:
        return "R²"
    shares = encoded(task).mean(axis=0)
    is_rare = len(shares) == 2 and shares.min() < 0.25
    return "AP" if is_rare or task.y.ndim == 2 else "accuracy"


def score(task, test, predicted):
    """Return points out of 100, given a column for each class, label or target."""
    truth, metric = encoded(task)[test], metric_of(task)
    if metric == "R²":
        return 100 * r2_score(truth, predicted)
    if metric == "accuracy":
        return 100 * np.mean(predicted.argmax(axis=1) == task.y[test])
    first = 0 if task.y.ndim == 2 else 1
    return 100 * average_precision_score(truth[:, first:], predicted[:, first:])


def constant(task, train, test):
    return np.tile(encoded(task)[train].mean(axis=0), (len(test), 1))


def vote(task, train, test):
    """The mean of the labelled neighbours, or of all labels where there is none."""
    near = sp.csr_array(task.adjacency[test][:, train] > 0).astype(float)
    totals = near @ encoded(task)[train] + 1e-3 * constant(task, train, test)
    return totals / (near.sum(axis=1)[:, None] + 1e-3)


def predictions(model, task, train, test):
    from skgraph import Graph

    graph = Graph(task.adjacency, features=task.features)
    model.set_params(graph=graph).fit(train[:, None], task.y[train])
    if task.is_regression:
        return model.predict(test[:, None])[:, None]
    probabilities = np.zeros((len(test), encoded(task).shape[1]))
    probabilities[:, model.classes_] = model.predict_proba(test[:, None])
    return probabilities


def embedded(embedder, task, train, test):
    """The predictions of logistic regression on an embedding."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier

    from skgraph import Graph

    graph = Graph(task.adjacency, features=task.features)
    vectors = embedder.set_params(graph=graph).fit_transform(graph.ids())
    model = OneVsRestClassifier(LogisticRegression(C=10, max_iter=500))
    return model.fit(vectors[train], encoded(task)[train]).predict_proba(vectors[test])


def mean_score(predict, task):
    """Over three random splits, or one of a large graph."""
    seeds = (1, 2, 3) if len(task.y) < 10_000 else (1,)
    splits = [task.split(seed) for seed in seeds]
    return np.mean([score(task, b, predict(task, a, b)) for a, b in splits])


def shortfall(value, baselines):
    """Return a score, with a verdict if it is over 2 points under the best baseline."""
    figure, least = f"{value:.1f}", max(baselines) - 2
    return Verdict(f"{least:.1f}", False, figure) if value < least else figure


class Networks:
    name = "baselines-networks"
    title = "Default networks on nodes beside trivial baselines"

    def report(self, options):
        return [self.row(name, options.device) for name in TASKS]

    def row(self, name, device):
        import skgraph

        task = TASKS[name]()

        def of(kind, **params):
            model = kind(device=device, random_state=0, **params)
            return mean_score(partial(predictions, model), task)

        general = skgraph.GNNRegressor if task.is_regression else skgraph.GNNClassifier
        trivial = {
            "constant": mean_score(constant, task),
            "vote": mean_score(vote, task),
        }
        linear = []
        if task.features is not None:
            trivial["no graph"] = of(general, conv="linear")
            if not task.is_regression:
                linear = [of(skgraph.SGCClassifier, order=0)]
        row = {"task": name, "score": metric_of(task), "constant": "", "vote": ""}
        row |= {"no graph": ""} | {k: f"{v:.1f}" for k, v in trivial.items()}
        if task.is_regression:
            return row | {"GCN": shortfall(of(general), trivial.values())}
        for short in "GCN", "ChebNet", "SAGE", "GAT":
            kind = getattr(skgraph, f"{short}Classifier")
            row[short] = shortfall(of(kind), trivial.values())
        others = [trivial["constant"], trivial["vote"], *linear]
        row["linear, no graph"] = "".join(f"{value:.1f}" for value in linear)
        return row | {"SGC": shortfall(of(skgraph.SGCClassifier), others)}


class WithoutFeatures:
    name = "baselines-no-features"
    title = "Estimators that read no features beside trivial baselines"

    def report(self, options):
        tasks = {name: make() for name, make in TASKS.items()}
        return [self.row(*item) for item in tasks.items() if not item[1].is_regression]

    def row(self, name, task):
        import skgraph

        trivial = [mean_score(constant, task), mean_score(vote, task)]
        row = {"task": name, "score": metric_of(task)}
        row |= {"constant": f"{trivial[0]:.1f}", "vote": f"{trivial[1]:.1f}"}
        contenders = {}
        if task.y.ndim == 1:
            contenders["LabelSpreading"] = partial(
                predictions, skgraph.LabelSpreading()
            )
        if task.features is None:
            for kind in skgraph.Node2Vec, skgraph.FactorizationEmbedding:
                contenders[kind.__name__] = partial(embedded, kind(random_state=0))
        found = {name: mean_score(each, task) for name, each in contenders.items()}
        return row | {name: shortfall(v, trivial) for name, v in found.items()}


CASES = [Networks(), WithoutFeatures()]
