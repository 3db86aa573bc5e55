import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from skgraph.datasets import make_grid, make_sensor_network


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (4, 3)])
def test_grids(shape):
    graph = make_grid(*shape).graph
    expected = nx.to_numpy_array(nx.grid_2d_graph(*shape))
    assert_array_equal(graph.adjacency.toarray(), expected)
    assert_array_equal(graph.coords[0], [0, shape[0] - 1])
    is_touching = cdist(graph.coords, graph.coords, "chebyshev") == 1
    with_diagonals = make_grid(*shape, n_neighbors=8).graph
    assert_array_equal(with_diagonals.adjacency.toarray(), is_touching)


def test_sensors_link_to_their_nearest_with_gaussian_weights():
    graph = make_sensor_network(200, n_neighbors=4, random_state=0).graph
    lengths = kneighbors_graph(graph.coords, 4, mode="distance")
    lengths.data = np.exp(-((lengths.data / lengths.data.mean()) ** 2)).clip(1e-3)
    assert_allclose(graph.adjacency.toarray(), lengths.maximum(lengths.T).toarray())
    again = make_sensor_network(200, n_neighbors=4, random_state=0).graph
    assert_array_equal(again.coords, graph.coords)
    assert make_sensor_network(3, random_state=0).graph.n_edges == 3


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (make_grid, {"n_rows": 0}, "n_rows must be"),
        (make_grid, {"n_neighbors": 6}, "4, or 8"),
        (make_grid, {"n_rows": 10**7}, "GB of memory"),
        (make_sensor_network, {"n_nodes": 1}, "n_nodes must be"),
        (make_sensor_network, {"n_nodes": 10**12}, "GB of memory"),
    ],
)
def test_bad_arguments_are_refused(make, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(**arguments)
