"""Node tasks of many kinds, real and made awkward, for judging the defaults."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import make_classification

from benchmarks.data import _adjacency, _path
from benchmarks.harness.measure import Skip


@dataclass(frozen=True)
class Task:
    adjacency: sp.csr_array
    features: sp.csr_array | np.ndarray | None
    y: np.ndarray  # classes with -1 for none, a column for each label, or floats
    train_size: float | int = 0.5

    @property
    def is_regression(self):
        return self.y.dtype.kind == "f"

    def split(self, seed):
        """Return the positions of random training and test nodes."""
        y = self.y.reshape(len(self.y), -1)[:, 0]
        known = np.flatnonzero(~np.isnan(y) if self.is_regression else y >= 0)
        known = np.random.default_rng(seed).permutation(known)
        size = self.train_size
        return np.split(known, [size if size > 1 else int(size * len(known))])


def real(name, suffix="", **changes):
    if not (path := _path(name)):
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    with np.load(path) as file:
        features = file.get(f"X{suffix}")
        if "X_data" in file:
            parts = file["X_data"], file["X_indices"], file["X_indptr"]
            features = sp.csr_array(parts, shape=tuple(file["X_shape"]))
        elif features is not None:
            features = np.where(np.isnan(features), np.nanmedian(features, 0), features)
        return replace(Task(_adjacency(file), features, file[f"y{suffix}"]), **changes)


def twitch_views():
    task = real("twitch_de")
    table = pd.read_csv(_path("twitch_de").with_suffix(".nodes.csv.gz"))
    features = table[["days", "mature", "partner"]].to_numpy(float)
    return replace(task, features=features, y=np.log1p(table["views"].to_numpy()))


def fraud(n_nodes=8000):
    """Telling columns, a rare class, and edges that say nothing."""
    features, y = make_classification(
        n_nodes, 25, n_informative=12, weights=[0.9], class_sep=1.2, random_state=0
    )
    return Task(_random_edges(n_nodes, 10 * n_nodes), features, y)


def rewired(name, **changes):
    """The features and classes of a data set, on random edges."""
    task = real(name, **changes)
    return replace(task, adjacency=_random_edges(len(task.y), task.adjacency.nnz // 2))


def noisy_features(name, **changes):
    task = real(name, **changes)
    noise = np.random.default_rng(0).normal(size=(len(task.y), 16))
    return replace(task, features=noise)


def noisy_weights(name, unit=1.0, **changes):
    """Log-normal weights that say nothing."""
    task = real(name, **changes)
    upper = sp.triu(task.adjacency, 1, format="csr").astype(float)
    upper.data = unit * np.random.default_rng(0).lognormal(0, 2, upper.nnz)
    return replace(task, adjacency=upper + upper.T)


def heavy_loops(name, **changes):
    """Self-loops that hold 90% of the weight."""
    task = real(name, **changes)
    loops = sp.diags_array(9 * task.adjacency.sum(axis=1))
    return replace(task, adjacency=sp.csr_array(task.adjacency + loops))


def degrees(name):
    task = real(name, features=None)
    return replace(task, y=task.adjacency.sum(axis=1).astype(float))


def amounts(name):
    """A target in proportion to a heavy-tailed column."""
    task = real(name)
    features = np.random.default_rng(0).lognormal(0, 1.5, (len(task.y), 3))
    return replace(task, features=features, y=3 * features[:, 0])


def _random_edges(n_nodes, n_edges):
    ends = np.random.default_rng(0).integers(n_nodes, size=(2, n_edges))
    edges = sp.csr_array((np.ones(n_edges), tuple(ends)), (n_nodes, n_nodes))
    return sp.csr_array(edges + edges.T > 0).astype(np.float32)


_LABELLED = """cora citeseer pubmed amazon_photo coauthor_cs minesweeper tolokers actor
chameleon_filtered chameleon_directed twitch_de twitch_engb twitch_es github
reddit_fraud polblogs lastfm_asia blogcatalog aifb_rdf house"""

TASKS = {
    **{name: partial(real, name) for name in _LABELLED.split()},
    "county 2012": partial(real, "county", "_2012"),
    "county 2016": partial(real, "county", "_2016"),
    "twitch_de views": twitch_views,
    "fraud, random edges": fraud,
    "cora, 140 labels": partial(real, "cora", train_size=140),
    "actor, 300 labels": partial(real, "actor", train_size=300),
    "cora, random edges": partial(rewired, "cora"),
    "cora, random edges, 140 labels": partial(rewired, "cora", train_size=140),
    "cora, no features": partial(real, "cora", features=None),
    "cora, noise for features": partial(noisy_features, "cora"),
    "cora, noisy weights": partial(noisy_weights, "cora"),
    "cora, noisy weights near 1e-6": partial(noisy_weights, "cora", 1e-6),
    "cora, heavy loops, no features": partial(heavy_loops, "cora", features=None),
    "cora, degree": partial(degrees, "cora"),
    "cora, log-normal amounts": partial(amounts, "cora"),
}
