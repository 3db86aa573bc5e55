"""What ``X`` means to filters: signals by default, and nodes on request."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skgraph
from skgraph import (
    Graph,
    GraphFilter,
    GraphFourierTransform,
    GraphImputer,
    GraphWaveletTransform,
    NeighborsGraph,
    SpectralEmbedding,
    kernels,
    with_graph,
)
from skgraph.graph import clear_cache
from tests.filter_reference import KINDS, dense_laplacian, random_adjacency, signals

ADJACENCY, FEATURES = random_adjacency(12, mean_degree=8), signals(12, 3)
NAMES = list("abcdefghijkl")
NAMED = Graph(ADJACENCY, nodes=NAMES)
SHUFFLE = np.random.default_rng(0).permutation(12)


def heated(adjacency, features):
    return linalg.expm(-dense_laplacian(adjacency, "random_walk")) @ features


SMOOTH = heated(ADJACENCY, FEATURES)


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_columns_are_matched_by_name_and_come_back_as_at_fit(method):
    frame = pd.DataFrame(FEATURES.T, columns=NAMES)
    shuffled = frame.iloc[:, SHUFFLE]
    model = GraphFilter(graph=NAMED, method=method).set_output(transform="pandas")
    result = model.fit_transform(shuffled)
    assert list(result.columns) == list(shuffled.columns)
    assert_allclose(result[NAMES], SMOOTH.T, atol=1e-5)
    assert_allclose(model.transform(frame), result)
    assert_allclose(model.transform(shuffled.to_numpy()), result)


@pytest.mark.parametrize("spell", [int, str])
def test_integer_ids_match_numbers_and_text(spell):
    frame = pd.DataFrame(FEATURES.T[:, np.argsort(SHUFFLE)]).rename(columns=spell)
    model = GraphFilter(graph=Graph(ADJACENCY, nodes=SHUFFLE))
    assert_allclose(model.fit_transform(frame)[:, SHUFFLE], SMOOTH.T)


def test_polars_columns_are_matched_too():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({NAMES[i]: FEATURES[i] for i in SHUFFLE})
    assert_allclose(GraphFilter(graph=NAMED).fit_transform(frame), SMOOTH[SHUFFLE].T)


def test_made_up_column_names_are_no_names():
    pipeline = make_pipeline(unit(), GraphFilter(graph=ADJACENCY))
    result = pipeline.set_output(transform="pandas").fit_transform(FEATURES.T)
    assert_allclose(result, SMOOTH.T)
    with pytest.raises(ValueError, match="set_output"):
        pipeline.set_params(graphfilter__graph=NAMED).fit(FEATURES.T)


@pytest.mark.parametrize(
    ("graph", "X", "message"),
    [
        (NAMED, FEATURES, "samples='nodes'"),
        (NAMED, FEATURES[:, 0], "one signal is"),
        (NAMED, NAMED.ids(), "samples='nodes'"),
        (NAMED, pd.DataFrame(1, [0], [*NAMES[1:], "z"]), "have none: 'a'"),
        (NAMED, pd.DataFrame(1, [0], [*NAMES, "day"]), r"X\[graph.nodes\]"),
        (NAMED, pd.DataFrame("May", [0], [*NAMES, "day"]), r"X\[graph.nodes\]"),
        (NAMED, np.full((1, 12), np.nan), "NaN"),
        (Graph(ADJACENCY, nodes=SHUFFLE), FEATURES.T, "may be in another order"),
    ],
)
def test_mismatches_are_refused(graph, X, message):
    with pytest.raises(ValueError, match=message):
        GraphFilter(graph=graph).fit(X)


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_the_forms_of_nodes_agree(method):
    def transform(graph, X):
        model = GraphFilter(graph=graph, samples="nodes", method=method, tol=1e-12)
        return model.fit_transform(X)

    frame = pd.DataFrame(FEATURES, index=NAMES)
    assert_allclose(transform(ADJACENCY, FEATURES), SMOOTH)
    assert_allclose(transform(ADJACENCY, sparse.csr_array(FEATURES)), SMOOTH)
    assert_allclose(transform(NAMED, frame.iloc[SHUFFLE]), SMOOTH[SHUFFLE])
    with_features = Graph(ADJACENCY, features=frame)
    assert_allclose(transform(with_features, ["c", "a", "c"]), SMOOTH[[2, 0, 2]])


def test_a_frame_is_inductive():
    frame = pd.DataFrame(FEATURES, index=NAMES)
    model = GraphFilter(graph=NAMED, samples="nodes")
    assert_allclose(
        model.fit_transform(frame[:9]), heated(ADJACENCY[:9, :9], FEATURES[:9])
    )
    assert_allclose(model.transform(frame[9:]), SMOOTH[9:])


@pytest.mark.parametrize("kind", ["combinatorial", "random_walk"])
def test_new_rows_of_a_table_aggregate_from_the_training_rows(kind):
    train, new = signals(30, 2), signals(4, 2, seed=1)
    neighbors = NeighborsGraph(3)
    model = GraphFilter(graph=neighbors, samples="nodes", laplacian=kind, tol=1e-12)
    matrix = np.zeros((34, 34))
    matrix[:30, :30] = dense_laplacian(neighbors.build(train).adjacency, kind)
    links = np.c_[-neighbors.attach(train, new).toarray(), 3 * np.eye(4)]
    matrix[30:] = links / (3 if kind == "random_walk" else 1)
    expected = (linalg.expm(-matrix) @ np.r_[train, new])[30:]
    assert_allclose(model.fit(train).transform(new), expected, atol=1e-8)


@pytest.mark.parametrize("kind", [*KINDS, "auto"])
def test_wavelets_of_nodes(kind):
    graph = Graph(ADJACENCY, features=pd.DataFrame(FEATURES, columns=list("uvw")))
    model = GraphWaveletTransform(graph=graph, samples="nodes", laplacian=kind)
    result = model.fit_transform(SHUFFLE)
    kind = "random_walk" if kind == "auto" else kind
    by_signal = GraphWaveletTransform(graph=ADJACENCY, laplacian=kind).fit(FEATURES.T)
    expected = by_signal.transform(FEATURES.T).reshape(3, 5, 12).T.reshape(12, 15)
    assert_allclose(result, expected[SHUFFLE], atol=1e-12)
    assert_allclose(model.inverse_transform(result), FEATURES[SHUFFLE])
    assert_allclose(model.denoise([3, 1]), by_signal.denoise(FEATURES.T).T[[3, 1]])
    assert list(model.get_feature_names_out()[2:4]) == ["w_band0", "u_band1"]
    with pytest.raises(ValueError, match="all 12 nodes"):
        model.inverse_transform(result[:5])


@pytest.mark.parametrize("kind", KINDS)
def test_nodes_move_to_another_graph(kind):
    old = Graph(ADJACENCY, features=FEATURES)
    new = Graph(random_adjacency(600), features=signals(600, 3))
    options = {"samples": "nodes", "laplacian": kind, "kernel": "spectrum_adapted"}
    model = GraphWaveletTransform(graph=old, **options).fit(old.ids())
    expected = GraphWaveletTransform(graph=new, **options).fit_transform([7, 500])
    assert_allclose(with_graph(model, new).transform([7, 500]), expected)
    with pytest.raises(ValueError, match="same columns"):
        with_graph(model, Graph(ADJACENCY, features=FEATURES[:, :2]))


@pytest.mark.parametrize("step", [GraphFilter, GraphWaveletTransform])
@pytest.mark.parametrize("n_features", [1, 3])
def test_as_a_preprocessor(step, n_features):
    from skgraph import GCNClassifier

    def transformed(graph):
        features = step(graph=graph, samples="nodes").fit_transform(graph.ids())
        return Graph(graph.adjacency, features=features)

    old = Graph(ADJACENCY, features=FEATURES[:, :n_features])
    new = Graph(random_adjacency(20), features=signals(20, n_features))
    options, y = {"max_epochs": 3, "random_state": 0}, np.arange(12) % 2
    model = GCNClassifier(graph=old, preprocessor=step(samples="nodes"), **options)
    plain = GCNClassifier(graph=transformed(old), **options).fit(old.ids(), y)
    assert_allclose(
        with_graph(model.fit(old.ids(), y), new).predict_proba(new.ids()),
        with_graph(plain, transformed(new)).predict_proba(new.ids()),
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"graph": ADJACENCY}, FEATURES.T, "samples='signals'"),
        ({"graph": ADJACENCY}, [0, 1], "graph has no features"),
        ({"graph": ADJACENCY}, np.nan * FEATURES, "Every value .* is NaN"),
        ({"graph": NeighborsGraph(), "method": "exact"}, FEATURES, "'chebyshev'"),
    ],
)
def test_mismatches_of_nodes_are_refused(options, X, message):
    with pytest.raises(ValueError, match=message):
        GraphFilter(samples="nodes", **options).fit(X)


def test_smoothed_words_classify_cora(data_dir):
    with np.load(data_dir / "cora.npz") as file:
        words = sparse.csr_array((file["X_data"], file["X_indices"], file["X_indptr"]))
        graph = Graph.from_edges(file["edges"], features=words)
        split, y = (np.where(file["train"])[0], np.where(file["test"])[0]), file["y"]
    smooth = GraphFilter(graph=graph, samples="nodes", kernel=kernels.Heat(4))
    pipeline = make_pipeline(smooth, LogisticRegression())
    assert cross_val_score(pipeline, graph.ids(), y, cv=[split]) > 0.78


@pytest.mark.parametrize("first", [GraphFilter, GraphImputer])
def test_reordered_columns_pass_from_one_graph_step_to_the_next(first):
    graph = Graph(np.eye(5, k=1), nodes=list("abcde"))
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(9, 5)), columns=graph.nodes
    )
    pipeline = make_pipeline(first(graph=graph), GraphFilter(graph=graph))
    expected = pipeline.fit_transform(frame)[:, [2, 0, 4, 1, 3]]
    found = pipeline.fit_transform(frame[list("caebd")])
    assert_allclose(found, expected)
    assert type(pickle.loads(pickle.dumps(found))) is np.ndarray


def unit():
    """A step that changes nothing but drops the names."""
    return StandardScaler(with_mean=False, with_std=False)


@pytest.mark.parametrize("nodes", [NAMES, range(5, 17), SHUFFLE], ids=type)
def test_names_that_a_scaler_drops_are_asked_for(nodes):
    graph = Graph(ADJACENCY, nodes=nodes)
    order = np.roll(SHUFFLE, 1)
    frame = pd.DataFrame(FEATURES.T, columns=graph.nodes).iloc[:, order]
    pipeline = make_pipeline(unit(), GraphFilter(graph=graph))
    with pytest.raises(ValueError, match="set_output"):
        pipeline.fit(frame)
    frame = frame.rename(columns=str)
    found = pipeline.set_output(transform="pandas").fit_transform(frame)
    assert_allclose(found, SMOOTH.T[:, order])


@pytest.mark.parametrize(
    "name",
    [
        "GraphFilter",
        "GraphFourierTransform",
        "GraphWaveletTransform",
        "GraphImputer",
        "GraphDictionaryLearner",
        "ChebNetSignalClassifier",
    ],
)
def test_a_bare_array_is_refused_on_named_nodes(name):
    with pytest.raises(ValueError, match="set_output"):
        getattr(skgraph, name)(graph=NAMED).fit(signals(4, 12), [0, 1, 0, 1])


def test_the_columns_of_fit_hold_only_on_the_same_nodes():
    frame = pd.DataFrame(FEATURES.T, columns=NAMES).iloc[:, SHUFFLE]
    model, bare = GraphFilter(graph=NAMED).fit(frame), frame.to_numpy()
    backwards = Graph(ADJACENCY[::-1, ::-1], nodes=NAMES[::-1])
    assert_allclose(with_graph(model, backwards).transform(bare), SMOOTH.T[:, SHUFFLE])
    with pytest.raises(ValueError, match="set_output"):
        with_graph(model, Graph(ADJACENCY, nodes=range(5, 17))).transform(bare)


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_two_eigenvectors_asked_for_first_leave_filtering_as_it_is(method):
    clear_cache()
    graph = Graph(ADJACENCY)
    GraphFourierTransform(graph=graph, n_components=2).fit(FEATURES.T)
    SpectralEmbedding(graph=graph, laplacian="combinatorial").fit(graph.ids())
    model = GraphFilter(graph=graph, method=method, tol=1e-12)
    assert_allclose(model.fit_transform(FEATURES.T), SMOOTH.T, atol=1e-10)


def test_a_masked_entry_is_a_missing_value():
    signals = np.ma.masked_equal([[1.0, -999]], -999)
    with pytest.raises(ValueError, match="NaN"):
        GraphFilter(graph=np.eye(2, k=1)).fit(signals)


@pytest.mark.parametrize(
    ("samples", "X", "message"),
    [
        ("signals", NAMED, "goes in graph="),
        ("nodes", NAMED, r"pass graph.ids\(\)"),
        ("signals", pd.DataFrame(FEATURES.T[:, 1:], columns=NAMES[1:]), "none for 'a'"),
    ],
)
def test_a_graph_as_X_or_a_missing_column_is_named(samples, X, message):
    with pytest.raises(ValueError, match=message):
        GraphFilter(graph=NAMED, samples=samples).fit(X)
