"""The sparse factorisation, against dense algebra and SuperLU."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from skgraph._compiled.linalg.panels import PANEL, solve_panel
from skgraph._linalg.eigensolver import _rings
from skgraph._linalg.layout import reordered
from skgraph._linalg.polynomial_filters import Inverse
from skgraph.datasets import make_grid, make_sensor_network


def definite(weights):
    laplacian = csgraph.laplacian(weights + weights.T)
    return sparse.csr_array(laplacian + sparse.eye_array(weights.shape[0]))


def factorised(matrix):
    return Inverse(matrix, np.zeros(matrix.shape[0]))


@given(st.integers(0, 999), st.integers(1, 250), st.floats(0, 30), st.integers(0, 3))
def test_a_solve_undoes_the_product(seed, n_nodes, degree, n_hubs):
    rng = np.random.default_rng(seed)
    weights = rng.random((n_nodes, n_nodes))
    weights[n_hubs:] *= rng.random(weights[n_hubs:].shape) < degree / n_nodes
    matrix = definite(sparse.csr_array(weights))
    inverse = factorised(matrix)
    assert_array_equal(np.sort(inverse.order), np.arange(n_nodes))
    x, solved = rng.random((2, n_nodes, PANEL))
    permuted = matrix.toarray()[np.ix_(inverse.order, inverse.order)]
    solve_panel(*inverse._factor, permuted @ x, solved)
    assert_allclose(solved, x, atol=1e-9)


@pytest.mark.parametrize(
    "data", [make_grid(60), make_sensor_network(4000, random_state=0)]
)
def test_the_factor_is_about_as_sparse_as_that_of_superlu(data):
    matrix = definite(data.graph.adjacency)
    matrix = reordered(matrix, _rings(matrix)[0])  # as the eigensolver does
    options = {"SymmetricMode": True}
    theirs = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, relax=1, options=options)
    assert 2 * len(factorised(matrix)._factor[1]) < 1.1 * (theirs.L.nnz + theirs.U.nnz)


def test_a_path_does_not_fill_in():
    path = definite(make_grid(1, 500).graph.adjacency)
    assert len(factorised(path)._factor[1]) == 499
