"""What ``X`` means to filters: signals by default, and nodes on request."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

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
    scaler = StandardScaler(with_mean=False, with_std=False)
    pipeline = make_pipeline(scaler, GraphFilter(graph=NAMED))
    result = pipeline.set_output(transform="pandas").fit_transform(FEATURES.T)
    assert_allclose(result[NAMES], SMOOTH.T)
    assert_allclose(pipeline[-1].transform(pd.DataFrame(FEATURES.T)), SMOOTH.T)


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
        (Graph(ADJACENCY, nodes=SHUFFLE), FEATURES.T, "in another order"),
    ],
)
def test_misfits_are_refused(graph, X, message):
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
def test_new_rows_of_a_table_hear_the_training_rows(kind):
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
        ({"graph": ADJACENCY}, np.nan * FEATURES, "SimpleImputer"),
        ({"graph": NeighborsGraph(), "method": "exact"}, FEATURES, "'chebyshev'"),
    ],
)
def test_misfits_of_nodes_are_refused(options, X, message):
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


@pytest.mark.parametrize("nodes", [NAMES, range(12), SHUFFLE], ids=type)
@pytest.mark.parametrize("first", [GraphFilter, GraphImputer])
def test_reordered_columns_pass_through_a_scaler(first, nodes):
    graph = Graph(ADJACENCY, nodes=nodes)
    frame = pd.DataFrame(signals(9, 12), columns=graph.nodes)
    order = np.roll(SHUFFLE, 1)
    steps = first(graph=graph), StandardScaler(), GraphFilter(graph=graph)
    scaled = steps[1].fit_transform(steps[0].fit_transform(frame))
    expected = heated(ADJACENCY, scaled.T).T[:, order]
    flat = make_pipeline(*steps)
    nested = make_pipeline(steps[0], "passthrough", make_pipeline(*steps[1:]))
    for pipeline in flat, nested:
        assert_allclose(pipeline.fit_transform(frame.iloc[:, order]), expected, 1e-5)
        assert_allclose(pipeline.transform(frame), expected, 1e-5)


def test_a_scaler_in_front_keeps_named_columns_with_their_nodes():
    frame = pd.DataFrame(FEATURES.T, columns=NAMES).iloc[:, SHUFFLE]
    scaler = StandardScaler(with_mean=False, with_std=False)
    pipeline = make_pipeline(scaler, GraphFilter(graph=NAMED))
    assert_allclose(pipeline.fit_transform(frame), SMOOTH.T[:, SHUFFLE])
    assert_allclose(with_graph(pipeline, NAMED).transform(frame), SMOOTH.T)
    strangers = pd.DataFrame(FEATURES.T).add_prefix("sensor")  # go by their places
    assert_allclose(pipeline.fit_transform(strangers), SMOOTH.T)


def unit():
    """A step that changes nothing but drops the names, and can tell them."""
    return StandardScaler(with_mean=False, with_std=False)


@pytest.mark.parametrize("nodes", [NAMES, range(12)], ids=type)
def test_the_order_holds_in_a_cache_in_parts_and_in_a_pickle(nodes, tmp_path):
    graph = Graph(ADJACENCY, nodes=nodes)
    frame = pd.DataFrame(FEATURES.T, columns=graph.nodes).iloc[:, SHUFFLE]
    steps = make_pipeline(unit(), unit()), GraphFilter(graph=graph), unit()
    for memory in None, str(tmp_path), str(tmp_path):
        pipeline = clone(make_pipeline(*steps, memory=memory))
        assert_allclose(pipeline.fit_transform(frame), SMOOTH.T[:, SHUFFLE])
        pipeline = pickle.loads(pickle.dumps(pipeline))
        found = pipeline[1].transform(pipeline[0].transform(frame))
        assert_allclose(found, SMOOTH.T[:, SHUFFLE])


@pytest.mark.parametrize("lost_in", ["FunctionTransformer", "FeatureUnion"])
def test_an_order_that_cannot_be_followed_is_refused(lost_in):
    frame, step = pd.DataFrame(FEATURES.T, columns=NAMES), GraphFilter(graph=NAMED)
    rest = [make_union(step)] if "Union" in lost_in else [FunctionTransformer(), step]
    pipeline = make_pipeline(unit(), *rest)
    assert_allclose(pipeline.fit_transform(frame), SMOOTH.T)
    with pytest.raises(ValueError, match=f"lost on the way through {lost_in}"):
        pipeline.fit(frame.iloc[:, SHUFFLE])
    pipeline[0].set_output(transform="pandas")
    found = pipeline.fit_transform(frame.iloc[:, SHUFFLE])
    assert_allclose(found, SMOOTH.T[:, SHUFFLE])


@pytest.mark.parametrize(
    "first",
    [
        FunctionTransformer(lambda frame: frame[NAMES].to_numpy()),
        make_column_transformer((unit(), NAMES)),
        make_column_transformer((unit(), NAMES), verbose_feature_names_out=False),
    ],
)
def test_a_step_that_sorts_the_columns_is_believed(first):
    frame = pd.DataFrame(FEATURES.T, columns=NAMES).iloc[:, SHUFFLE]
    pipeline = make_pipeline(first, unit(), GraphFilter(graph=NAMED))
    assert_allclose(pipeline.fit_transform(frame), SMOOTH.T)


def test_columns_are_followed_through_the_parts_of_a_column_transformer():
    frame = pd.DataFrame(FEATURES.T, columns=NAMES)
    last_first = make_column_transformer((unit(), NAMES[-2:]), remainder="passthrough")
    pipeline = make_pipeline(last_first, unit(), GraphFilter(graph=NAMED))
    assert_allclose(pipeline.fit_transform(frame), np.roll(SMOOTH.T, 2, axis=1))


@pytest.mark.parametrize("method", ["exact", "chebyshev"])
def test_two_eigenvectors_asked_for_first_leave_filtering_as_it_is(method):
    clear_cache()
    graph = Graph(ADJACENCY)
    GraphFourierTransform(graph=graph, n_components=2).fit(FEATURES.T)
    SpectralEmbedding(graph=graph, laplacian="combinatorial").fit(graph.ids())
    model = GraphFilter(graph=graph, method=method, tol=1e-12)
    assert_allclose(model.fit_transform(FEATURES.T), SMOOTH.T, atol=1e-10)


def test_a_masked_entry_is_a_gap():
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
