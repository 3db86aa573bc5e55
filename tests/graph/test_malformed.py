"""No malformed sparse matrix reaches a loop that would read out of bounds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer

from skgraph import Graph, NeighborsGraph
from skgraph.graph import coarsen, random_walks
from skgraph.nn import SparseMatrix
from tests.malformed import COMPRESSED, FAR, GRAPH, VALUES, intact, put, swap
from tests.registry import each, fit_on, output

DAMAGE = {
    **{(f, n): edit for f in ("csr", "csc", "bsr") for n, edit in COMPRESSED.items()},
    ("bsr", "blocks of another size"): swap("data", lambda data: data[:, :0]),
    ("coo", "row too large"): put("row", 0, FAR),
    ("coo", "negative column"): put("col", 0, -1),
    ("coo", "few values"): swap("data", lambda data: data[:-2]),
    ("coo", "one axis"): swap("coords", lambda coords: coords[:1]),
    ("lil", "column too large"): lambda matrix: matrix.rows[0].__setitem__(-1, FAR),
    ("lil", "negative column"): lambda matrix: matrix.rows[0].__setitem__(0, -1),
    ("lil", "many values"): lambda matrix: matrix.data[0].extend([1.0] * 999),
    ("lil", "few values"): put("data", 0, []),
    ("lil", "few rows"): swap("rows", lambda rows: rows[:-1]),
    ("dok", "key too large"): lambda matrix: matrix._dict.update({(0, FAR): 1}),
    ("dia", "few diagonals"): swap("data", lambda data: data[:1]),
    ("dia", "few offsets"): swap("offsets", lambda offsets: offsets[:1]),
}


def assert_refuses_all(function):
    for (form, _), edit in DAMAGE.items():
        edit(matrix := intact(form))
        with pytest.raises(ValueError, match="is a malformed sparse matrix"):
            function(matrix)


@pytest.mark.parametrize(
    "function",
    [
        Graph,
        lambda matrix: Graph(VALUES, features=matrix),
        lambda matrix: Graph(VALUES, coords=matrix),
        lambda matrix: Graph.from_edges([(0, 1)], features=matrix),
        coarsen,
        lambda matrix: random_walks(matrix, length=3),
        NeighborsGraph().build,
        lambda matrix: NeighborsGraph().attach(VALUES, matrix),
        SparseMatrix.from_scipy,
    ],
)
def test_functions(function):
    assert_refuses_all(function)


@each()
def test_as_the_graph(entry):
    model, X, y = entry.task(GRAPH)
    assert_refuses_all(lambda matrix: fit_on(matrix, model, X, y))


@each(lambda entry: entry.samples in ("nodes", "signals"))
@pytest.mark.parametrize("graph", [VALUES, NeighborsGraph(3)], ids=["given", "table"])
def test_as_x(entry, graph):
    model, _, y = entry.task(GRAPH)
    model.set_params(graph=graph).fit(VALUES, y)
    assert_refuses_all(lambda matrix: output(model, matrix))
    assert_refuses_all(lambda matrix: model.fit(matrix, y))


@each(lambda entry: entry.name in ("GNNClassifier", "GNNRegressor"))
def test_as_y(entry):
    model, X, _ = entry.task(GRAPH)
    assert_refuses_all(lambda matrix: model.fit(X, matrix))


@each(lambda entry: entry.has("preprocessor"))
def test_as_the_output_of_a_preprocessor(entry):
    assert_refuses_all(
        lambda matrix: entry.fit(GRAPH, preprocessor=Constant(lambda: matrix))
    )


class Constant(FunctionTransformer):
    def transform(self, X):
        return self.func()


@pytest.mark.parametrize("form", ["csr", "csc", "bsr", "coo"])
def test_flags_are_not_believed(form):
    matrix = sparse.csr_array(([1.0, 2, 4], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    if form == "coo":
        matrix = sparse.coo_array((matrix.data, ([0, 0, 0], matrix.indices)), (2, 2))
    if form == "bsr":
        arrays = matrix.data[:, None, None], matrix.indices, matrix.indptr
        matrix = sparse.bsr_array(arrays, shape=(2, 2))
    matrix = matrix.T if form == "csc" else matrix
    expected = matrix.toarray()
    matrix.has_canonical_format = matrix.has_sorted_indices = True
    graph = Graph(matrix, features=matrix)
    for table in graph.adjacency, graph.features:
        assert table.nnz == 2
        assert_array_equal(table.toarray(), expected)


def test_a_diagonal_far_outside_the_matrix_is_ignored():
    matrix = sparse.dia_array((np.ones((2, 3)), [1, 2]), shape=(3, 3))
    matrix.offsets[1] = 2**31 - 1
    assert_array_equal(Graph(matrix).adjacency.toarray(), np.eye(3, k=1))


@each(lambda entry: entry.name == "GraphDictionaryLearner")
def test_as_codes(entry):
    assert_refuses_all(entry.fit(GRAPH)[0].inverse_transform)
