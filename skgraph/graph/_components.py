"""The connected components of a sparse matrix."""

import numpy as np
from scipy import sparse

from skgraph._compiled.graph.components import label_components
from skgraph._compiled.jit import frozen


def components(matrix: sparse.csr_array) -> np.ndarray:
    """Return each node's component, numbered in the order of their first nodes.

    Edges count both ways. Unlike SciPy's search this needs no transposed copy, and does
    not jump about in the matrix.
    """
    labels = np.empty(matrix.shape[0], matrix.indices.dtype)
    label_components(frozen(matrix.indptr), frozen(matrix.indices), labels)
    return labels
