"""Small graphs built from data that scikit-learn and NetworkX ship."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import euclidean_distances
from sklearn.utils import Bunch

from skgraph.datasets._common import (
    TEST,
    TRAIN,
    VAL,
    check_number,
    node_bunch,
    undirected,
)

_DIGITS = """\
Handwritten digits as a graph: 1,797 images of 8 x 8 pixels, each linked to the
{n_neighbors} images nearest to it. The features are the pixels, from 0 to 16.
Of each digit, 10 images are for training, 30 for validation and the rest for testing.

Credit: E. Alpaydin and C. Kaynak (1998), Optical Recognition of Handwritten Digits,
UCI Machine Learning Repository, as shipped with scikit-learn.
"""

_KARATE = """\
Zachary's karate club: 34 members and 78 ties, unweighted, with no features. The target
is the side that each member took when the club split. The two leaders are for
training and all others for testing.

Credit: W. W. Zachary (1977), An Information Flow Model for Conflict and Fission in
Small Groups, as shipped with NetworkX.
"""


def load_digits_graph(*, n_neighbors: int = 10) -> Bunch:
    """Load scikit-learn's handwritten digits as a nearest-neighbour graph.

    Each of the 1,797 nodes is an image. The split is fixed: of each digit, 10 images
    are for training, 30 for validation and the rest for testing.

    Parameters
    ----------
    n_neighbors : int, default=10
        Two images are linked if either is among this many nearest to the other, by
        Euclidean distance.

    Returns
    -------
    data : Bunch
        ``graph``, with the 64 pixels as features; ``target`` and the boolean
        ``train_mask``, ``val_mask`` and ``test_mask``, each of shape (1797,);
        ``target_names``; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import load_digits_graph
    >>> digits = load_digits_graph()
    >>> digits.graph.features.shape
    (1797, 64)
    >>> digits.graph.ids(digits.train_mask).shape
    (100, 1)
    """
    pixels, target = load_digits(return_X_y=True)
    n_nodes = len(target)
    check_number("n_neighbors", n_neighbors, 1, n_nodes - 1, integer=True)

    # Whole-number pixels give exact distances, often tied. A stable sort breaks the
    # ties by position, so the graph is the same on every machine.
    distances = euclidean_distances(pixels, squared=True)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :n_neighbors]
    sources = np.repeat(np.arange(n_nodes), n_neighbors)

    # RandomState, unlike Generator, promises the same stream in every NumPy release.
    shuffled = np.random.RandomState(0).permutation(n_nodes)
    split = np.full(n_nodes, TEST)
    for digit in range(10):
        images = shuffled[target[shuffled] == digit]
        split[images[:10]], split[images[10:40]] = TRAIN, VAL

    return node_bunch(
        adjacency=undirected(sources, nearest.ravel(), n_nodes),
        features=pixels.astype(np.float32),
        target=target,
        target_names=[str(digit) for digit in range(10)],
        split=split,
        description=_DIGITS.format(n_neighbors=n_neighbors),
    )


def load_karate_club() -> Bunch:
    """Load Zachary's karate club, a graph of 34 nodes with no features.

    The target is the side that each member took when the club split. The two leaders
    are for training and all others for testing; there is no validation set.

    Returns
    -------
    data : Bunch
        ``graph``, unweighted; ``target`` and the boolean ``train_mask``, ``val_mask``
        and ``test_mask``, each of shape (34,); ``target_names``; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import load_karate_club
    >>> club = load_karate_club()
    >>> club.target_names[club.target[club.train_mask]].tolist()
    ['Mr. Hi', 'Officer']
    """
    import networkx as nx  # slow to import, and needed only here

    club = nx.karate_club_graph()
    sides = ["Mr. Hi", "Officer"]
    target = np.array([sides.index(club.nodes[i]["club"]) for i in range(len(club))])
    sources, targets = np.array(club.edges).T
    split = np.full(len(club), TEST)
    split[[0, 33]] = TRAIN
    return node_bunch(
        adjacency=undirected(sources, targets, len(club)),
        features=None,
        target=target,
        target_names=sides,
        split=split,
        description=_KARATE,
    )
