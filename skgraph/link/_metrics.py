"""Scores of ranked lists against held-out links."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skgraph._base.estimator import check_fitted
from skgraph._typing import ArrayLike, MatrixLike, NodeIds
from skgraph.link._pairs import read_answers

if TYPE_CHECKING:
    from skgraph.link._predictor import LinkPredictor


def ranking_scores(
    model: "LinkPredictor",
    X: MatrixLike,
    y: ArrayLike | None = None,
    *,
    k: int = 20,
    candidates: NodeIds | None = None,
) -> dict[str, float]:
    """Measure how high a model ranks held-out links among all that it could recommend.

    Each source of a held-out link gets its list from ``model.recommend``, and the
    scores are means over those nodes. The function also serves as ``scoring=`` in
    ``cross_validate``, and in a search with ``refit="recall"``.

    Parameters
    ----------
    model : LinkPredictor
        A fitted one, whose graph lacks the links.
    X : array-like or DataFrame of shape (n_pairs, 2)
        Node ids, as from `split_edges`: a source, such as a user, and a target.
    y : array-like of shape (n_pairs,), optional
        Only the pairs with 1 count as links; by default all do.
    k : int, default=20
        The length of the lists. A node with fewer candidates gets them all.
    candidates : array-like of node ids, optional
        The only targets to rank.

    Returns
    -------
    dict
        ``"recall"`` is the share of a node's links in its list. ``"ndcg"`` sums
        ``1 / log2(1 + rank)`` over those, relative to the best possible list. ``"mrr"``
        is one over the rank of the first, or 0 if the list has none.

    Examples
    --------
    >>> import networkx as nx
    >>> from skgraph import LinkPredictor, split_edges
    >>> from skgraph.link import ranking_scores
    >>> graph, pairs, y = split_edges(nx.caveman_graph(10, 8), random_state=0)
    >>> model = LinkPredictor(graph=graph, random_state=0).fit()
    >>> ranking_scores(model, pairs, y, k=5)["recall"] > 0.9
    True
    """
    if not hasattr(model, "_ranked"):
        raise ValueError(
            f"ranking_scores needs a LinkPredictor, and got {type(model).__name__}. "
            "From a search, pass search.best_estimator_."
        )
    check_fitted(model)
    pairs = model._read(X).rows
    if y is not None:
        pairs = pairs[read_answers(y, len(pairs)) == 1]
    if not len(pairs):
        raise ValueError("X holds no link to look for. Pass pairs whose y is 1.")
    sources, owners = np.unique(pairs[:, 0], return_inverse=True)
    lists, _ = model._ranked(sources, k, candidates, may_be_short=True)
    stride = model.graph_.n_nodes + 1  # so that the -1 of a short list is no node
    links = pd.unique(owners * stride + pairs[:, 1])
    hits = np.isin(np.arange(len(sources))[:, None] * stride + lists, links)
    n_links, ranks = np.bincount(links // stride), np.arange(1, hits.shape[1] + 1)
    gains = 1 / np.log2(1 + ranks)
    best = gains.cumsum()[np.minimum(n_links, len(ranks)) - 1]
    return {
        "recall": float(np.mean(hits.sum(axis=1) / n_links)),
        "ndcg": float(np.mean(hits @ gains / best)),
        "mrr": float(np.mean((hits / ranks).max(axis=1))),
    }
