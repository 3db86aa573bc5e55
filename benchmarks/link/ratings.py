"""Tables of users and items, the peers that recommend from them, and their recall."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.model_selection import ParameterGrid

from benchmarks.data import _path
from benchmarks.harness.measure import Skip

K = 20


@dataclass(frozen=True)
class Ratings:
    """Matrices of users by items."""

    train: sp.csr_array
    val: sp.csr_array
    test: sp.csr_array

    @property
    def known(self):
        return self.train + self.val

    def busiest(self, n_users, n_items):
        """Keep the busiest users, and the items that they have most often."""
        users = np.sort(np.argsort(-self.known.sum(axis=1), kind="stable")[:n_users])
        counts = self.known[users].sum(axis=0)
        items = np.sort(np.argsort(-counts, kind="stable")[:n_items])
        return Ratings(*(part[users][:, items] for part in vars(self).values()))


def arrays(name):
    if not (path := _path(name)):
        raise Skip(f"set SKGRAPH_TEST_DATA to a folder that holds {name}.npz.")
    with np.load(path) as file:
        return dict(file)


def gowalla():
    file = arrays("gowalla_rec")
    shape = int(file["n_users"]), int(file["n_items"])
    return Ratings(*(_matrix(file[name], shape) for name in ("train", "val", "test")))


def generated(n_users=900, n_items=1700, n_tastes=12, seed=0):
    """Users choose by taste and popularity. Both have long tails; 6% are chosen."""
    rng = np.random.default_rng(seed)
    users, items = (rng.normal(size=(n, n_tastes)) for n in (n_users, n_items))
    logits = users * np.geomspace(0.7, 0.2, n_tastes) @ items.T
    logits += rng.normal(0, 1.5, n_items) + rng.gumbel(size=logits.shape)
    counts = (20 + rng.lognormal(4, 0.9, (n_users, 1))).clip(max=n_items / 2)
    pairs = rng.permutation(np.argwhere((-logits).argsort().argsort() < counts))
    parts = np.split(pairs, [int(share * len(pairs)) for share in (0.7, 0.8)])
    return Ratings(*(_matrix(part, logits.shape) for part in parts))


def _matrix(pairs, shape):
    ends = tuple(pairs.astype(np.int32).T)
    return sp.csr_array((np.ones(len(pairs), np.float32), ends), shape)


def table(matrix):
    return pd.DataFrame(np.column_stack(matrix.nonzero()), columns=["user", "item"])


def graph_of(matrix, users=None):
    """Return the bipartite graph of all items, and of these users or all."""
    from skgraph import Graph

    users = np.arange(matrix.shape[0]) if users is None else users
    edges, nodes = table(matrix), {"user": users, "item": np.arange(matrix.shape[1])}
    return Graph.from_edges(edges, bipartite=True, nodes=nodes, unknown="drop")


def recall(lists, held_out):
    """Return the mean over the users who have a held-out item; a list for each row."""
    rows = np.repeat(np.arange(len(lists)), lists.shape[1])
    hits = held_out[rows, lists.ravel()].reshape(lists.shape).sum(axis=1)
    counts = held_out.sum(axis=1)
    return float(np.mean(hits[counts > 0] / counts[counts > 0]))


def best_new(scores, known):
    scores[known.nonzero()] = -np.inf
    return np.argpartition(-scores, K)[:, :K]


def popularity(known):
    return best_new(np.tile(known.sum(axis=0), (known.shape[0], 1)), known)


def ease(known, penalty):
    """The closed form of Steck (2019)."""
    gram = (known.T @ known).toarray()
    inverse = np.linalg.inv(gram + penalty * np.eye(len(gram), dtype=gram.dtype))
    weights = -inverse / inverse.diagonal()
    np.fill_diagonal(weights, 0)
    return best_new(known @ weights, known)


def fitted_als(known, iterations=15, **settings):
    try:
        from implicit.cpu.als import AlternatingLeastSquares
    except ImportError as error:
        raise Skip("it needs the package implicit.") from error
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # as implicit asks
        model = AlternatingLeastSquares(
            iterations=iterations, random_state=0, **settings
        )
        model.fit(sp.csr_matrix(known), show_progress=False)
    return model


def als(known, **settings):
    model = fitted_als(known, **settings)
    return best_new(model.user_factors @ model.item_factors.T, known)


def tuned(method, ratings, **grid):
    """Choose settings on the validation items, and refit with those items too."""
    choices = ParameterGrid(grid)
    best = max(choices, key=lambda c: recall(method(ratings.train, **c), ratings.val))
    print(method.__name__, best)
    return method(ratings.known, **best)
