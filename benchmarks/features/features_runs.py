"""The same columns by skgraph, by joins and by sparse products.

Each returns the mean of its largest neighbouring values, which all agree on. The peers
leave out core numbers, and take labels out of five folds. All of them count triangles
by sparse products.
"""

import numpy as np

N_FOLDS = 5
N_LABEL_HOPS = 3
N_RANK_STEPS = 15


def skgraph(data, *, device, share):
    from skgraph import Graph, NeighborhoodFeatures

    data = _part(data, share)
    graph = Graph(data.adjacency, features=data.features)
    model = NeighborhoodFeatures(graph=graph, n_components=0)
    model.fit(graph.ids(data.train), data.y[data.train])
    return _checksum(model.transform(graph.ids()), data)


def scipy(data, *, device, share):
    from sklearn.preprocessing import normalize

    data = _part(data, share)
    x, steps = data.features, normalize(data.adjacency, "l1")
    degrees = np.diff(steps.indptr)
    high, low = np.full((2, *x.T.shape), np.nan, np.float32)
    starts = steps.indptr[:-1][degrees > 0]
    for i, column in enumerate(np.ascontiguousarray(x.T)):  # faster than by rows
        near = column.take(steps.indices)
        high[i, degrees > 0] = np.maximum.reduceat(near, starts)
        low[i, degrees > 0] = np.minimum.reduceat(near, starts)
    ranks = np.ones(len(x), np.float32)
    for _ in range(N_RANK_STEPS):
        ranks = 0.15 + 0.85 * (steps.T @ ranks)
    sums, labels = _label_terms(data), []
    for _ in range(N_LABEL_HOPS):
        sums = steps @ sums
        labels.append(_out_of_fold(sums))
    mean, degrees = steps @ x, degrees.astype(np.float32)
    columns = x, mean, high.T, low.T, steps @ mean, degrees, steps @ degrees, ranks
    return _checksum(np.column_stack([*columns, *labels, *_triangles(data)]), data)


def pandas(data, *, device, share):
    import pandas as pd

    data = _part(data, share)
    nodes, neighbors = data.adjacency.nonzero()
    everyone = pd.RangeIndex(len(data.y))
    groups = pd.Categorical.from_codes(nodes, everyone)

    def over_neighbors(values, *functions):
        joined = pd.DataFrame(values).take(neighbors).groupby(groups, observed=False)
        return [joined.agg(function).to_numpy() for function in functions]

    return _by_joins(data, over_neighbors)


def polars(data, *, device, share):
    import polars as pl

    data = _part(data, share)
    nodes, neighbors = data.adjacency.nonzero()
    nodes, neighbors = pl.Series("node", nodes).set_sorted(), pl.Series(neighbors)

    def over_neighbors(values, *functions):
        table = pl.DataFrame(values)
        joined = table[neighbors].with_columns(nodes).group_by("node")
        found = joined.agg(getattr(pl.all(), f)().name.suffix(f) for f in functions)
        out = np.full((len(values), found.width - 1), np.nan, np.float32)
        out[found["node"].to_numpy()] = found.drop("node").to_numpy()
        return np.hsplit(out, len(functions))

    return _by_joins(data, over_neighbors)


def _by_joins(data, over_neighbors):
    near = over_neighbors(data.features, "mean", "max", "min")
    degrees = np.diff(data.adjacency.indptr).astype(np.float32)[:, None]
    further = over_neighbors(np.hstack([near[0], degrees]), "mean")
    ranks = np.ones_like(degrees)
    for _ in range(N_RANK_STEPS):
        ranks = 0.15 + 0.85 * over_neighbors(ranks / degrees.clip(1), "sum")[0]
    sums, labels = _label_terms(data), []
    for _ in range(N_LABEL_HOPS):
        (sums,) = over_neighbors(sums, "mean")
        labels.append(_out_of_fold(sums))
    columns = data.features, *near, *further, degrees, ranks, *labels, *_triangles(data)
    return _checksum(np.column_stack(columns), data)


def _triangles(data):
    """Return triangles and clustering, with each edge pointing to its busier end."""
    from scipy import sparse

    degrees = np.diff(data.adjacency.indptr)
    order = degrees.argsort()
    up = sparse.triu(data.adjacency[order][:, order], 1, format="csr")
    ends, middles = (up @ up).multiply(up), (up.T.tocsr() @ up).multiply(up)
    counts = np.empty(len(order), np.float32)
    counts[order] = ends.sum(axis=0) + ends.sum(axis=1) + middles.sum(axis=1)
    return counts, (counts / (degrees * (degrees - 1.0) / 2).clip(1)).astype(np.float32)


def _label_terms(data):
    """Return the labels and the masks of all folds but one, for each fold."""
    folds = np.arange(len(data.y))[:, None] % N_FOLDS
    masks = data.train[:, None] & (folds != np.arange(N_FOLDS))
    return np.hstack([masks * data.y[:, None], masks]).astype(np.float32)


def _out_of_fold(sums):
    rows = np.arange(len(sums))
    weights = sums[rows, N_FOLDS + rows % N_FOLDS]
    return sums[rows, rows % N_FOLDS] / np.where(weights, weights, np.nan)


def _part(data, share):
    return data.first(int(share * len(data.y)))


def _checksum(columns, data):
    return float(np.nanmean(columns[:, 2 * data.features.shape[1]]))
