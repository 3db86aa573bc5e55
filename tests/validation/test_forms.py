"""What X and y mean, and every refusal."""

import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skgraph import GCNClassifier, Graph, LabelSpreading, NeighborsGraph, with_graph
from skgraph._validation.nodes import NodeParser
from skgraph.graph._convert.ids import as_index
from skgraph.graph._convert.spelling import find
from tests.graphs import communities

GRAPH, Y = communities()
A, X, IDS = GRAPH.adjacency, np.array(GRAPH.features), GRAPH.ids()
NAMES = pd.Index([f"n{i}" for i in range(150)])
FRAME = pd.DataFrame(X, NAMES).add_prefix("x")
NAMED = Graph(A, nodes=NAMES)
PARTIAL = np.where(np.arange(150) < 30, Y, -1)


def gcn(graph=GRAPH, **params):
    return GCNClassifier(graph=graph, max_epochs=15, random_state=0, **params)


@pytest.fixture(scope="module")
def expected():
    return gcn().fit(IDS[:30], Y[:30]).predict_proba(IDS)


@pytest.mark.parametrize(
    "convert",
    [
        np.ravel,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda ids: pd.Series(ids[:, 0]),
        lambda ids: pd.Series(ids[:, 0], dtype="category"),
        lambda ids: pd.Index(ids[:, 0]),
        lambda ids: ids[:, 0].tolist(),
    ],
)
@pytest.mark.parametrize(
    "nodes", [range(150), NAMES, [(i, 0) for i in range(150)], ["a", *range(149)]]
)
def test_ids_of_any_type_in_any_container(convert, nodes, expected):
    graph = Graph(A, features=X, nodes=nodes)
    ids = graph.ids()
    ids = convert(ids[:30]), convert(ids)
    assert_array_equal(gcn(graph).fit(ids[0], Y[:30]).predict_proba(ids[1]), expected)


@pytest.mark.parametrize("container", [np.array, sparse.coo_matrix, pd.DataFrame])
def test_the_matrix_form_equals_the_ids_form(container, expected):
    model = gcn(A).fit(container(X), PARTIAL)
    assert (model.form_, model.classes_.tolist()) == ("matrix", [0, 1, 2])
    assert_allclose(model.predict_proba(container(X)), expected, atol=1e-6)
    assert model.score(container(X), PARTIAL) == np.mean(
        expected[:30].argmax(1) == Y[:30]
    )


def test_outputs_follow_the_rows_of_x(expected):
    rows = [140, 3, 3, 77]
    found = gcn().fit(IDS[:30], Y[:30]).predict_proba(rows)
    assert_allclose(found, expected[rows], atol=1e-6)


def test_a_frame_is_inductive():
    train, test = FRAME[:100], FRAME[100:120]
    model = gcn(NAMED).fit(train, Y[:100])
    reference = gcn(GRAPH.subgraph(range(100))).fit(IDS[:100], Y[:100])
    assert_allclose(model.predict_proba(train), reference.predict_proba(IDS[:100]))
    reference = with_graph(reference, GRAPH.subgraph(range(120)))
    assert_allclose(
        model.predict_proba(test[::-1])[::-1],
        reference.predict_proba(IDS[100:120]),
        atol=1e-6,
    )


def test_the_features_of_given_rows_win():
    model, changed = gcn(NAMED).fit(FRAME, Y), FRAME.copy()
    changed.iloc[:5] *= -1
    found = model.predict_proba(changed[:5])
    assert_allclose(found, model.predict_proba(changed)[:5], atol=1e-6)
    assert not np.allclose(found, model.predict_proba(FRAME[:5]))


def test_a_frame_that_loses_most_edges_warns():
    with pytest.warns(UserWarning, match=r"Only \d+% of the edges") as caught:
        gcn(NAMED).fit(FRAME[:12], Y[:12])
    assert caught[0].filename == __file__


def test_table_rows_attach_to_training_rows_only():
    model = gcn(NeighborsGraph(5))
    embedded = model.fit_transform(X[:100], Y[:100])
    assert_array_equal(embedded, model.transform(X[:100]))
    one_by_one = np.vstack([model.predict_proba(row[None]) for row in X[100:110]])
    assert_allclose(model.predict_proba(X[100:])[:10], one_by_one, atol=1e-6)
    assert model.score(X[100:], Y[100:]) > 0.7


@pytest.mark.parametrize("at_fit", [np.array, sparse.csr_array])
def test_the_index_of_a_table_is_built_once_and_not_stored(at_fit, monkeypatch):
    model = gcn(NeighborsGraph(5)).fit(at_fit(X[:100]), Y[:100])
    stored, expected = pickle.dumps(model), model.predict_proba(X[100:])
    assert len(pickle.dumps(model)) == len(stored)
    with monkeypatch.context() as patch:
        patch.delattr(NeighborsGraph, "_search")
        found = model.predict_proba(sparse.csr_array(X[100:]))
    assert_allclose(found, expected, atol=1e-6)
    refitted = model.fit(X[50:], Y[50:]).predict_proba(X)
    fresh = gcn(NeighborsGraph(5)).fit(X[50:], Y[50:])
    assert_array_equal(refitted, fresh.predict_proba(X))


@pytest.mark.parametrize("kind", ["int64", "int32", "str", "object"])
@pytest.mark.parametrize("ids", [[7], ["7"], [" 7"], np.array([7], "uint8")], ids=repr)
def test_reading_an_id_takes_no_memory_for_each_node(kind, ids):
    nodes = pd.Index(np.arange(50_000)[::-1]).astype(kind)
    graph = Graph(sparse.csr_array((len(nodes),) * 2), nodes=nodes)
    owner, parser = GCNClassifier(), NodeParser.of(graph, "both")
    parser.fit(owner, ids)
    tracemalloc.start()
    rows = parser.read(owner, ids).rows
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows.tolist(), peak < len(nodes)) == ([len(nodes) - 8], True)


@pytest.mark.parametrize(
    ("nodes", "ids", "places"),
    [
        (np.array([0, 255], "uint8"), [-1, 256, 255], [-1, -1, 1]),
        ([7, 8], ["07", "7.0", "8", "9" * 30], [-1, -1, 1, -1]),
        (["", "7 ", "8"], [7, 8.0, 9, None], [1, 2, -1, -1]),
        (["a", 7], ["7", " a"], [1, 0]),
        ([7, 8], pd.array([8, None], "Int64"), [1, -1]),
    ],
)
def test_only_the_same_id_in_another_type_matches(nodes, ids, places):
    assert find(as_index(ids), as_index(nodes)).tolist() == places


@pytest.mark.parametrize(
    ("graph", "rows", "message"),
    [
        (None, IDS, "graph=None is no graph.*NeighborsGraph"),
        (NeighborsGraph, IDS, "is no graph"),
        (GRAPH, IDS.astype(float), "holds floats.*preprocessor="),
        (GRAPH, Y > 0, r"booleans.*graph.ids\(mask\)"),
        (GRAPH, (Y > 0).astype(int), "only 2 distinct values"),
        (GRAPH, A.sum(axis=1).astype(int), "looks like a mask or a feature"),
        (GRAPH, IDS + 2, "2 of the ids in X are not in the graph: 150, 151"),
        (GRAPH, IDS - 1, "not in the graph: -1"),
        (GRAPH, NAMES, "type string.*type integer"),
        (GRAPH, pd.DataFrame({"age": IDS[::-1, 0]}, GRAPH.nodes), "single feature"),
        (A, pd.DataFrame({"id": IDS[::-1, 0], "x": 0.5}), "set_index"),
        (GRAPH, IDS[:0], "empty"),
        (GRAPH, X, "graph has features of its own"),
        (A, X[:, :1], "single feature, put it on the graph"),
        (A, X[:100], r"100 rows.*fold.*graph.ids\(mask\).*DataFrame"),
        (A, pd.DataFrame(X)[::-1], "rename_axis"),
        (A, pd.DataFrame(X)[:100], "rename_axis"),
        (NAMED, X, "nodes are not 0..n-1"),
        (NAMED, FRAME.iloc[[0, 0, 1]], "repeats node ids: 'n0'"),
        (NAMED, FRAME.rename({"n5": "who"}), "not in the graph: 'who'"),
    ],
)
def test_inputs_that_could_be_misread_are_refused(graph, rows, message):
    with pytest.raises(ValueError, match=message):
        gcn(graph).fit(rows, Y[: len(rows)])


def test_a_scaler_on_ids_and_a_fold_of_a_matrix_are_refused():
    with pytest.raises(ValueError, match="scaler ran on the ids"):
        make_pipeline(StandardScaler(), gcn()).fit(IDS, Y)
    with pytest.raises(ValueError, match="a fold of a matrix"):
        cross_val_score(gcn(A), X, Y, error_score="raise")


def test_the_form_is_fixed_at_fit():
    model = gcn(A).fit(X, Y)
    for other in IDS, pd.DataFrame(X).rename_axis("node"):
        with pytest.raises(ValueError, match="was fitted on a matrix"):
            model.predict(other)
    with pytest.raises(ValueError, match="X_val is node ids"):
        gcn(A).fit(X, Y, X_val=IDS, y_val=Y)
    with pytest.raises(ValueError, match="feature names"):
        gcn(NAMED).fit(FRAME, Y).predict(FRAME.add_prefix("other"))


def test_labels_in_another_order_are_refused():
    labels = pd.Series(Y, NAMES)
    for rows in NAMES, FRAME:
        with pytest.raises(ValueError, match=r"another order.*y.loc\[ids\]"):
            gcn(NAMED).fit(rows, labels[::-1])
    with pytest.raises(ValueError, match="another order"):
        gcn(NAMED).fit(FRAME, labels).score(FRAME, labels[::-1])
    with pytest.raises(ValueError, match="sample_weight is read row by row"):
        gcn(NAMED).fit(FRAME, labels, sample_weight=labels[::-1])
    by_position = gcn().fit(IDS[::-1], pd.Series(Y[::-1]))  # a default index names none
    assert by_position.score(IDS, Y) > 0.8


def test_labels_of_other_nodes_are_refused():
    labels, mask = pd.Series(Y, GRAPH.nodes)[::-1], np.arange(150) < 50
    with pytest.raises(ValueError, match="or other ones"):
        gcn().fit(GRAPH.ids(mask), labels[mask])
    table = pd.DataFrame({"id": IDS[::-1, 0], "y": Y[::-1]}).rename_axis("row")
    assert gcn().fit(table["id"], table["y"]).score(IDS, Y) > 0.8


ORDER = np.random.default_rng(0).permutation(150)
SHUFFLED = GRAPH.subgraph(ORDER)


def folds(graph, ids, labels):
    splits = ShuffleSplit(2, test_size=0.3, random_state=0)
    model = LabelSpreading(graph=graph)
    return cross_val_score(model, ids, labels, cv=splits, error_score="raise")


@pytest.mark.parametrize(
    ("graph", "labels"),
    [
        (SHUFFLED, pd.Series(Y)),
        (Graph(SHUFFLED.adjacency, nodes=ORDER.astype(str)), pd.Series(Y)),
        (GRAPH, pd.Series(Y)[ORDER]),
        (Graph(A, nodes=np.arange(1, 151)), pd.Series(Y[ORDER], ORDER + 1)),
        (Graph(A, nodes=10 * ORDER), pd.Series(Y, 10 * np.arange(150))),
    ],
)
def test_an_index_that_may_hold_ids_or_row_numbers_is_refused(graph, labels):
    ids, model = graph.ids(), gcn(graph)
    for call in (
        lambda: model.fit(ids, labels),
        lambda: model.fit(ids, Y, sample_weight=labels + 1),
        lambda: model.fit(ids, Y, X_val=ids, y_val=labels),
        lambda: LabelSpreading(graph=graph).fit(ids, Y).score(ids, Y, labels + 1),
        lambda: graph.ids(labels > 0),
    ):
        with pytest.raises(ValueError, match=r"two ways.*\.loc\[.*to_numpy"):
            call()


def test_the_doubt_survives_a_shuffled_split():
    with pytest.raises(ValueError, match="two ways"):
        folds(SHUFFLED, SHUFFLED.ids(), pd.Series(Y))


def test_ordinary_series_are_read_row_by_row():
    mask, y = np.arange(150) % 5 > 0, pd.Series(Y)
    expected = folds(GRAPH, IDS[mask], Y[mask])
    assert_array_equal(folds(GRAPH, GRAPH.ids(pd.Series(mask)), y[mask]), expected)
    from_one = Graph(A, nodes=np.arange(1, 151))
    assert_array_equal(folds(from_one, from_one.ids(mask), y[mask]), expected)
    table = pd.DataFrame({"id": ORDER, "y": Y[ORDER]})
    expected = folds(GRAPH, ORDER, Y[ORDER])
    assert_array_equal(folds(GRAPH, ORDER, table["y"]), expected)
    for graph in GRAPH, SHUFFLED:
        assert_array_equal(folds(graph, table[["id"]], table["y"]), expected)
    assert_array_equal(folds(SHUFFLED, SHUFFLED.ids(), y.loc[SHUFFLED.nodes]), expected)


@pytest.mark.parametrize(
    ("graph", "index"), [(NAMED, NAMES), (A, range(150)), (NeighborsGraph(), NAMES)]
)
def test_a_saved_index_in_x_is_refused(graph, index):
    frame = FRAME.set_axis(index).assign(**{"Unnamed: 0": range(150)})
    scaler = StandardScaler().set_output(transform="pandas")
    for model in gcn(graph), make_pipeline(scaler, gcn(graph)):
        with pytest.raises(ValueError, match="saved index.*index_col=0"):
            model.fit(frame, Y)


def test_ids_match_whatever_their_spelling(expected):
    model = gcn().fit(IDS[:30], Y[:30])
    assert_array_equal(model.predict_proba([f"{i} " for i in range(150)]), expected)


def test_numbered_columns_are_matched_by_number():
    frame = pd.DataFrame(X, NAMES)
    model = gcn(NAMED).fit(frame, Y)
    assert_array_equal(*map(model.predict_proba, (frame, frame.iloc[:, ::-1])))
    with pytest.raises(ValueError, match="columns_at_fit"):
        model.predict(frame.rename(columns={0: -1}))


def test_score_does_not_count_minus_one_as_a_miss():
    with pytest.raises(ValueError, match="no class of this model"):
        gcn().fit(IDS[:30], Y[:30]).score(IDS, PARTIAL)


def test_a_table_is_linked_after_preprocessing_and_scaling():
    rows, labels = load_wine(return_X_y=True, as_frame=True)
    model = GCNClassifier(graph=NeighborsGraph(), random_state=0)
    assert cross_val_score(model, rows, labels, cv=3).mean() > 0.9
    rows = rows.assign(cellar=["a", "b"] * 89, ash=rows["ash"].where(rows.index > 5))
    model.preprocessor = make_column_transformer(
        (OneHotEncoder(), ["cellar"]), remainder=SimpleImputer()
    )
    assert cross_val_score(model, rows, labels, cv=3, error_score="raise").mean() > 0.9


def with_missing(names, missing):
    return [names[code] if code >= 0 else missing for code in PARTIAL]


@pytest.mark.parametrize(
    "labels",
    [
        with_missing("abc", None),
        with_missing("abc", np.nan),
        with_missing("abc", ""),
        np.ma.masked_less(PARTIAL, 0),
        with_missing([0, 1, 2], None),
        np.array(with_missing([0, 1, 2], np.nan)),
        pd.Series(with_missing("abc", None)),
        pd.Series(with_missing("abc", None), dtype="category"),
        pd.Series(with_missing([0, 1, 2], None), dtype="Int64"),
    ],
)
def test_nan_and_none_mean_no_label(labels, expected):
    model = gcn().fit(IDS, labels)
    assert_array_equal(model.predict_proba(IDS), expected)
    assert model.classes_.tolist() in (["a", "b", "c"], [0, 1, 2])
    assert model.score(IDS, labels) == np.mean(expected[:30].argmax(1) == Y[:30])


@pytest.mark.parametrize(
    ("rows", "labels", "unlabeled", "classes"),
    [
        (IDS, PARTIAL, -1, [0, 1, 2]),
        (IDS, PARTIAL, None, [-1, 0, 1, 2]),
        (IDS, with_missing("abc", "?"), "?", ["a", "b", "c"]),
        (IDS, np.where(Y, 1, -1), "auto", [-1, 1]),
        (X, np.where(Y, 1, -1), "auto", [-1, 1]),
        (X, with_missing("abc", -1), "auto", ["a", "b", "c"]),
        (X, np.array(with_missing("abc", -1)), "auto", ["a", "b", "c"]),
        (X, with_missing([-1, 0, 1], None), "auto", [-1, 0, 1]),
        (X, PARTIAL, None, [-1, 0, 1, 2]),
        (IDS, Y > 0, "auto", [False, True]),
    ],
)
def test_what_minus_one_means(rows, labels, unlabeled, classes):
    assert gcn(A, unlabeled=unlabeled).fit(rows, labels).classes_.tolist() == classes


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (PARTIAL, "unlabeled=-1.*unlabeled=None"),
        (Y[:10], "10 labels for 150 rows"),
        (Y * 0, "only one class"),
        (Y + 0.5, "continuous"),
        ([None] * 150, "No row of y has a label"),
        (with_missing("abc", 3), "mixes types"),
    ],
)
def test_unusable_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        gcn().fit(IDS, labels)


def test_a_networkx_graph_is_a_parameter_with_its_own_ids():
    source = nx.relabel_nodes(nx.barbell_graph(5, 0), lambda i: 100 - i)
    model = GCNClassifier(graph=source, random_state=0).fit([100, 91], ["near", "far"])
    assert model.predict([99, 98, 93, 92]).tolist() == ["near", "near", "far", "far"]
