"""Components and renumbering, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skgraph._linalg.layout import part_of
from skgraph.graph._components import components


@pytest.mark.parametrize("degree", [0, 0.4, 0.7, 3])
def test_components_of_a_directed_graph_can_be_cut_out_in_any_order(degree):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((500, 500), density=degree / 500, rng=rng).tocsr()
    labels = components(matrix)
    assert_array_equal(labels, connected_components(matrix, directed=False)[1])
    nodes = rng.permutation(np.flatnonzero(labels % 2 == 0))
    expected = matrix.toarray()[np.ix_(nodes, nodes)]
    assert_array_equal(part_of(matrix, nodes).toarray(), expected)
