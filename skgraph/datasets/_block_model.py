"""A degree-corrected stochastic block model, in time and memory linear in its size."""

import numpy as np
from sklearn.utils import Bunch, check_random_state, gen_batches

from skgraph._memory import require_memory
from skgraph.datasets._common import (
    TEST,
    TRAIN,
    VAL,
    check_number,
    node_bunch,
    undirected,
)

_DESCRIPTION = """\
A synthetic graph: {n_nodes:,} nodes, {n_classes} classes, {n_features} features.

Credit: the degree-corrected stochastic block model is due to B. Karrer and
M. E. J. Newman (2011).
"""


def make_block_model(
    n_nodes: int = 1000,
    *,
    n_classes: int = 4,
    n_features: int = 32,
    mean_degree: float = 10.0,
    homophily: float = 0.8,
    degree_skew: float = 0.6,
    class_sep: float = 1.0,
    train_fraction: float = 0.1,
    val_fraction: float = 0.1,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Generate a graph with classes, features and skewed degrees.

    The graph is undirected and unweighted, with no self-loops; a few nodes may be
    isolated. Time and memory are linear in the number of edges and feature values.

    Parameters
    ----------
    n_nodes : int, default=1000
        Number of nodes.
    n_classes : int, default=4
        Number of classes. They are of equal size, and in random order.
    n_features : int, default=32
        Number of dense features; 0 gives a graph with none.
    mean_degree : float, default=10.0
        Edges drawn per node, counting both ends. Loops and repeats are dropped, which
        leaves a small or dense graph with somewhat fewer.
    homophily : float, default=0.8
        Probability that a drawn edge stays within a class. At ``1 / n_classes`` the
        edges say nothing about the classes.
    degree_skew : float, default=0.6
        From 0, where all nodes expect the same degree, to 1. Expected degrees follow a
        power law of exponent ``1 + 1 / degree_skew``, cut off at ``sqrt(n_nodes)``
        times the smallest.
    class_sep : float, default=1.0
        Distance of each class's centre from the origin. Features are that centre plus
        standard normal noise, so at 0 they say nothing about the classes.
    train_fraction, val_fraction : float, default=0.1
        Shares of the nodes, stratified by class, for training and for validation. The
        rest are for testing.
    random_state : int, RandomState instance or None, default=None
        Pass an integer for the same data at every call.

    Returns
    -------
    data : Bunch
        ``graph``; ``target`` and the boolean ``train_mask``, ``val_mask`` and
        ``test_mask``, each of shape (n_nodes,); ``target_names``, which is None;
        ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import make_block_model
    >>> data = make_block_model(500, n_features=8, random_state=0)
    >>> data.graph.features.shape
    (500, 8)
    >>> int(data.train_mask.sum())
    50
    """
    check_number("n_nodes", n_nodes, 2, integer=True)
    check_number("n_classes", n_classes, 2, n_nodes, integer=True)
    check_number("n_features", n_features, 0, integer=True)
    check_number("mean_degree", mean_degree, 0, n_nodes - 1)
    check_number("homophily", homophily, 0, 1)
    check_number("degree_skew", degree_skew, 0, 1)
    check_number("class_sep", class_sep, 0)
    check_number("train_fraction", train_fraction, 0, 1)
    check_number("val_fraction", val_fraction, 0, 1)
    if train_fraction + val_fraction > 1:
        raise ValueError(
            f"train_fraction={train_fraction} and val_fraction={val_fraction} add up "
            "to more than 1. Lower one, as in val_fraction=0."
        )
    require_memory(
        int(n_nodes) * (40 + 30 * float(mean_degree) + 8 * int(n_features)),
        f"A graph of {n_nodes:,} nodes with {n_features:,} features",
        "Lower n_nodes, mean_degree or n_features.",
    )
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))

    # Classes take turns along a hidden order, so any run of it is stratified.
    rank = rng.permutation(n_nodes)
    target = rank % n_classes
    ends = np.round(n_nodes * np.cumsum([train_fraction, val_fraction]))
    split = np.select([rank < ends[0], rank < ends[1]], [TRAIN, VAL], TEST)

    n_edges = round(n_nodes * mean_degree / 2)
    edges = _draw_edges(target, n_edges, homophily, degree_skew, rng)
    adjacency = undirected(*edges, n_nodes)
    del edges

    features = None
    if n_features:
        centres = rng.standard_normal((n_classes, n_features), dtype=np.float32)
        centres *= class_sep / np.linalg.norm(centres, axis=1, keepdims=True)
        features = rng.standard_normal((n_nodes, n_features), dtype=np.float32)
        for rows in gen_batches(n_nodes, 2**14):
            features[rows] += centres[target[rows]]

    return node_bunch(
        adjacency=adjacency,
        features=features,
        target=target,
        target_names=None,
        split=split,
        description=_DESCRIPTION.format(
            n_nodes=n_nodes, n_classes=n_classes, n_features=n_features
        ),
    )


def _draw_edges(
    target: np.ndarray,
    n_edges: int,
    homophily: float,
    skew: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the two ends of each edge, and drop the loops.

    Every node puts tickets in proportion to its expected degree in a row sorted by
    class. A weighted draw from one class, or from all others, is then a uniform draw
    from a stretch of that row.
    """
    n_nodes = len(target)
    weights = np.minimum((1 - rng.random(n_nodes)) ** -skew, np.sqrt(n_nodes))
    counts = np.round(4 * weights).astype(np.intp)
    by_class = np.argsort(target, kind="stable")
    ids = by_class.astype(np.int32) if n_nodes < 2**31 else by_class
    tickets = np.repeat(ids, counts[by_class])
    sizes = np.bincount(target, weights=counts).astype(np.intp)
    starts = np.cumsum(sizes) - sizes

    sources = rng.choice(tickets, n_edges)
    classes = target[sources]
    start, size = starts[classes], sizes[classes]
    within = rng.random(n_edges) < homophily
    # The other classes' stretch begins after the source's and wraps around.
    offsets = rng.integers(
        np.where(within, 0, size), np.where(within, size, len(tickets))
    )
    targets = tickets.take(start + offsets, mode="wrap")
    distinct = sources != targets
    return sources[distinct], targets[distinct]
