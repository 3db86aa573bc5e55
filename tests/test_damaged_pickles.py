"""A pickle whose sparse arrays were edited is refused on loading."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from skgraph import GraphFilter, NeighborsGraph
from tests.test_malformed import COMPRESSED, GRAPH, VALUES, intact


@pytest.mark.parametrize("name", COMPRESSED)
def test_malformed_matrices(name):
    COMPRESSED[name](matrix := intact("csr"))
    model = GraphFilter(graph=NeighborsGraph(3), samples="nodes").fit(VALUES)
    model._training_rows = matrix
    edited = GRAPH._replace()
    edited._parts["adjacency"] = matrix
    for part in edited, GRAPH._replace(features=matrix), model:
        with pytest.raises(ValueError, match="stored matrix is a malformed"):
            pickle.loads(pickle.dumps(part))


@pytest.mark.parametrize("shape", [(12, 99), (3, 3)])
def test_an_adjacency_of_another_shape(shape):
    graph = GRAPH._replace()
    graph._parts["adjacency"] = sparse.csr_array(np.ones(shape))
    with pytest.raises(ValueError, match="stored graph is damaged"):
        pickle.loads(pickle.dumps(graph))
