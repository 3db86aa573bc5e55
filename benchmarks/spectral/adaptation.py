"""Accuracy of domain adaptation, beside what the target's labels give alone."""

import numpy as np

from benchmarks.data import load

N_DRAWS, N_PAIRS, LABELS_PER_CLASS = 10, 100, 2


class Adaptation:
    name = "domain-adaptation"
    title = (
        f"Domain adaptation: {LABELS_PER_CLASS} target labels a class, {N_PAIRS} "
        f"pairs, mean accuracy of {N_DRAWS} draws"
    )

    def report(self, options):
        rows = []
        for name, *task in tasks():
            draws = [accuracies(*task, seed) for seed in range(N_DRAWS)]
            means = {key: np.mean([draw[key] for draw in draws]) for key in draws[0]}
            rows.append(
                {"task": name} | {k: f"{100 * v:.1f}" for k, v in means.items()}
            )
        return rows


def tasks():
    """Each is two graphs of the same items, so any item can be a matched pair."""
    from sklearn.datasets import load_digits

    from skgraph import NeighborsGraph

    X, y = load_digits(return_X_y=True)
    halves = np.split(X.reshape(-1, 8, 8), 2, axis=2)
    graphs = (NeighborsGraph().build(half.reshape(-1, 32)) for half in halves)
    yield "digits: left halves to right halves", *graphs, y
    for name in ("cora", "citeseer"):
        data = load(name)
        known = data.y >= 0
        words = NeighborsGraph(metric="cosine").build(data.features[known])
        links = data.adjacency[known][:, known]
        yield f"{name}: words to citations", words, links, data.y[known]
        yield f"{name}: citations to words", links, words, data.y[known]


def accuracies(source, target, y, seed):
    """Score on the nodes that are neither labelled nor matched."""
    from skgraph import LabelSpreading, WaveletDomainAdapter

    rng = np.random.default_rng(seed)
    classes = [np.flatnonzero(y == label) for label in np.unique(y)]
    few = np.ravel([rng.choice(c, LABELS_PER_CLASS, replace=False) for c in classes])
    matched = rng.choice(len(y), N_PAIRS, replace=False)
    rest = np.setdiff1d(np.arange(len(y)), [*few, *matched])
    pairs = np.c_[matched, matched]
    adapter = WaveletDomainAdapter(
        graph=target, source_graph=source, source_labels=y, pairs=pairs
    )
    runs = {
        "adapter": (adapter, few),
        "spreading, target labels alone": (LabelSpreading(graph=target), few),
        "spreading, pairs' labels copied": (
            LabelSpreading(graph=target),
            [*few, *matched],
        ),
    }
    return {
        name: model.fit(train, y[train]).score(rest, y[rest])
        for name, (model, train) in runs.items()
    }
