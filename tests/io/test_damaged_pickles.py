"""A pickle whose sparse arrays were edited is refused on loading."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from skgraph import GraphFilter, NeighborsGraph
from tests.comparisons import tampered
from tests.malformed import COMPRESSED, GRAPH, VALUES, intact


@pytest.mark.parametrize("name", COMPRESSED)
def test_malformed_matrices(name):
    COMPRESSED[name](matrix := intact("csr"))
    model = GraphFilter(graph=NeighborsGraph(3), samples="nodes").fit(VALUES)
    model._parser.training_rows = matrix
    for part in (
        tampered(GRAPH, adjacency=matrix),
        tampered(GRAPH, features=matrix),
        model,
    ):
        with pytest.raises(ValueError, match="stored matrix is a malformed"):
            pickle.loads(pickle.dumps(part))


@pytest.mark.parametrize("part", ["adjacency", "features"])
@pytest.mark.parametrize("shape", [(13, 99), (3, 3)])
def test_a_part_of_another_shape(shape, part):
    graph = tampered(GRAPH, **{part: sparse.csr_array(np.ones(shape))})
    with pytest.raises(ValueError, match=f"stored graph is damaged: its {part}"):
        pickle.loads(pickle.dumps(graph))


def test_a_pickle_cannot_pass_a_directed_graph_off_as_undirected():
    graph = tampered(GRAPH, adjacency=sparse.triu(GRAPH.adjacency, format="csr"))
    assert not graph.directed
    assert pickle.loads(pickle.dumps(graph)).directed
