"""Eigenvectors of the random-walk Laplacian, by skgraph and by each peer.

Every function takes a symmetric CSR adjacency and returns the embedding.
"""

import warnings
from functools import partial

from scipy import sparse


def skgraph(adjacency, n_components):
    from skgraph import Graph, SpectralEmbedding

    graph = Graph(adjacency)
    model = SpectralEmbedding(graph=graph, n_components=n_components)
    return model.fit_transform(graph.ids())


def _scikit_learn(solver, tol, adjacency, n_components):
    from sklearn.manifold import SpectralEmbedding

    model = SpectralEmbedding(
        n_components,
        affinity="precomputed",
        eigen_solver=solver,
        eigen_tol=tol,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore"):  # the table shows the error
        return model.fit_transform(adjacency)


arpack = partial(_scikit_learn, "arpack", "auto")
arpack_loose = partial(_scikit_learn, "arpack", 1e-6)
amg = partial(_scikit_learn, "amg", "auto")
lobpcg = partial(_scikit_learn, "lobpcg", "auto")


def scikit_network(adjacency, n_components):
    from sknetwork.embedding import Spectral

    model = Spectral(n_components, normalized=False)
    return model.fit_transform(sparse.csr_matrix(adjacency))
