"""Signals on a graph that are sums of a few localised patterns."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.random import sample_without_replacement

from skgraph._memory import require_memory
from skgraph._typing import GraphLike
from skgraph.datasets._common import check_number
from skgraph.datasets._geometric import make_sensor_network
from skgraph.graph import as_graph
from skgraph.graph._laplacians import laplacian
from skgraph.kernels import Chebyshev


def make_sparse_signals(
    n_signals: int = 600,
    *,
    graph: GraphLike | None = None,
    n_kernels: int = 4,
    order: int = 5,
    n_nonzero_coefs: int = 4,
    noise: float = 0.0,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Draw signals from a random polynomial dictionary, to learn it back.

    The kernels are functions of the normalised Laplacian. Each favours one band of
    random width; none is negative, and they sum to 1. A signal is a sum of atoms of
    unit length, chosen at random and with standard normal coefficients.

    Parameters
    ----------
    n_signals : int, default=600
    graph : Graph, sparse matrix, array, NetworkX graph or PyG Data, optional
        The default is a `make_sensor_network` of 100 nodes.
    n_kernels : int, default=4
    order : int, default=5
        The kernels' degree, so the hops that an atom reaches.
    n_nonzero_coefs : int, default=4
        The number of atoms in each signal.
    noise : float, default=0.0
        The standard deviation of white noise that is added to every reading.
    random_state : int, RandomState instance or None, default=None
        Pass an integer for the same data at every call.

    Returns
    -------
    data : Bunch
        ``graph``; ``signals``, of shape (n_signals, n_nodes); ``kernels``, from low
        to high; ``codes``, a CSR array with the columns that
        `GraphDictionaryLearner` gives; ``DESCR``.

    Examples
    --------
    >>> from skgraph.datasets import make_sparse_signals
    >>> data = make_sparse_signals(10, random_state=0)
    >>> data.signals.shape, data.codes.shape, data.codes.nnz
    ((10, 100), (10, 400), 40)
    """
    # These load numba, which the other data sets do without.
    from skgraph._linalg.series import bands_between
    from skgraph.dictionary._codes.spaces import Series
    from skgraph.dictionary._kernels.family import atoms_of

    check_number("n_signals", n_signals, 1, integer=True)
    check_number("n_kernels", n_kernels, 1, 64, integer=True)
    check_number("order", order, 1, 64, integer=True)
    check_number("noise", noise, 0)
    rng = check_random_state(random_state)
    if graph is None:
        graph = make_sensor_network(random_state=rng).graph
    graph = as_graph(graph)
    shape = int(n_signals), n_kernels * graph.n_nodes
    check_number("n_nonzero_coefs", n_nonzero_coefs, 1, shape[1], integer=True)
    job = f"Making {n_signals:,} signals on {graph.n_nodes:,} nodes"
    require_memory(16 * shape[0] * graph.n_nodes, job, "Lower n_signals.")

    edges = np.r_[0, rng.dirichlet([4] * n_kernels).cumsum()[:-1], 1]
    kernels = [Chebyshev(series) for series in bands_between(edges, order)]
    chosen = [
        sample_without_replacement(shape[1], n_nonzero_coefs, random_state=rng)
        for _ in range(n_signals)
    ]
    columns = np.sort(chosen).ravel()
    indptr = np.arange(0, len(columns) + 1, n_nonzero_coefs)
    codes = sp.csr_array((rng.standard_normal(len(columns)), columns, indptr), shape)
    space = Series(laplacian(graph, "normalized", "both"), 2.0)
    signals = atoms_of(kernels, space).combine(codes)
    if noise:
        signals += rng.normal(0, noise, signals.shape)
    return Bunch(
        graph=graph,
        signals=signals,
        kernels=kernels,
        codes=codes,
        DESCR=f"{n_signals:,} signals, each of {n_nonzero_coefs} atoms from "
        f"{n_kernels} polynomial kernels of degree {order}.",
    )
