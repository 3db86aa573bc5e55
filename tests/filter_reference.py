"""Dense references for filters, built from NumPy and SciPy alone."""

import networkx as nx
import numpy as np
from scipy import sparse

KINDS = ["normalized", "combinatorial", "random_walk"]


def random_adjacency(n_nodes, seed=0, mean_degree=4):
    """Weighted, with some isolated nodes and several components."""
    rng = np.random.default_rng(seed)
    n_edges = n_nodes * mean_degree // 2
    ends = tuple(rng.integers(n_nodes, size=(2, n_edges)))
    edges = sparse.csr_array((rng.uniform(0.2, 3, n_edges), ends), (n_nodes, n_nodes))
    return edges.maximum(edges.T)


def adjacency_of(graph):
    return nx.to_scipy_sparse_array(graph, dtype=float)


def dense_laplacian(adjacency, kind):
    weights = sparse.csr_array(adjacency).toarray().astype(float)
    weights = np.maximum(weights, weights.T)
    np.fill_diagonal(weights, 0)
    degrees = weights.sum(axis=1)
    matrix, safe = np.diag(degrees) - weights, np.where(degrees > 0, degrees, 1)
    if kind == "normalized":
        return matrix / np.sqrt(np.outer(safe, safe))
    return matrix / safe[:, None] if kind == "random_walk" else matrix


def dense_filters(adjacency, kind, gains):
    """Return ``g_b(L)`` for each band, for ``gains(eigenvalues)`` with a row each."""
    values, vectors = np.linalg.eig(dense_laplacian(adjacency, kind))
    bands = np.atleast_2d(gains(values.real.clip(0)))
    return (vectors * bands[:, None, :] @ np.linalg.inv(vectors)).real


def signals(n_signals, n_nodes, seed=0):
    return np.random.default_rng(seed).normal(size=(n_signals, n_nodes))


def reference_atoms(graph, functions):
    """Unit atoms as rows, from NetworkX's Laplacian and a dense eigensolver."""
    network = nx.from_scipy_sparse_array(graph.adjacency)
    values, vectors = np.linalg.eigh(nx.normalized_laplacian_matrix(network).toarray())
    atoms = np.vstack([vectors * g(values) @ vectors.T for g in functions])
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)
