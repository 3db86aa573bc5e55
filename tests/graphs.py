"""Small graphs that every estimator must cope with, and one that is easy to learn."""

from functools import cache

import networkx as nx
import numpy as np
from scipy import sparse

from skgraph.datasets import make_block_model


def adjacency_of(n_nodes, edges, mirror=True):
    """Return the dense adjacency for edges (source, target[, weight])."""
    adjacency = np.zeros((n_nodes, n_nodes))
    for source, target, *weight in edges:
        adjacency[source, target] = weight[0] if weight else 1
    return np.maximum(adjacency, adjacency.T) if mirror else adjacency


def dense(networkx_graph):
    return nx.to_numpy_array(networkx_graph)


AWKWARD = {
    "one edge": adjacency_of(2, [(0, 1)]),
    "one directed edge": adjacency_of(2, [(0, 1)], mirror=False),
    "no edges": np.zeros((4, 4)),
    "loop on a triangle": adjacency_of(3, [(0, 1), (1, 2), (0, 2), (0, 0)]),
    "weighted path": adjacency_of(3, [(0, 1, 1), (1, 2, 10)]),
    "last node isolated": adjacency_of(4, [(0, 1), (1, 2)]),
    "even cycle": dense(nx.cycle_graph(6)),
    "star": dense(nx.star_graph(30)),
    "three triangles": np.kron(np.eye(3), 1 - np.eye(3)),
}


def containers(adjacency):
    """Return a 0/1 adjacency in every container and dtype that users bring."""
    coo = sparse.coo_array(adjacency)
    order = np.random.default_rng(0).permutation(coo.nnz)
    wide = sparse.csr_array(adjacency)
    wide.indices, wide.indptr = wide.indices.astype("i8"), wide.indptr.astype("i8")
    locked = sparse.csr_array(adjacency)
    for array in (locked.data, locked.indices, locked.indptr):
        array.flags.writeable = False
    return {
        "dense": adjacency,
        "list": adjacency.tolist(),
        "csr_matrix": sparse.csr_matrix(adjacency),
        "csc": sparse.csc_array(adjacency),
        "lil": sparse.lil_array(adjacency),
        "shuffled coo": sparse.coo_array(
            (coo.data[order], (coo.row[order], coo.col[order])), shape=coo.shape
        ),
        "int64 indices": wide,
        "read-only": locked,
        "bool": sparse.csr_array(adjacency.astype(bool)),
        "int8": sparse.csr_array(adjacency.astype(np.int8)),
        "float32": adjacency.astype(np.float32),
        "networkx": nx.from_numpy_array(adjacency, create_using=nx.DiGraph),
    }


def random_adjacency(n_nodes, seed, density=0.1, directed=False):
    """Return a weighted sparse graph with some loops and some isolated nodes."""
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 3, (n_nodes, n_nodes))
    weights *= rng.random(weights.shape) < density
    return sparse.csr_array(weights if directed else np.maximum(weights, weights.T))


@cache
def communities():
    """Return a graph of 150 nodes with features, and their three classes."""
    data = make_block_model(150, n_classes=3, n_features=8, class_sep=2, random_state=0)
    return data.graph, data.target
