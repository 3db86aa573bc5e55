"""Estimators take tables as they are."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import haversine_distances
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import skgraph
from skgraph import GCNClassifier, Graph, GraphFilter, NeighborsGraph, with_graph
from skgraph._encoding.columns import ColumnEncoder
from skgraph.datasets import make_block_model

N = 300
QUICK = {"max_epochs": 5, "random_state": 0}
ADJACENCY = make_block_model(N, random_state=0).graph.adjacency


def sentences(rng, n_words=300):
    return [" ".join(f"w{i}" for i in rng.integers(n_words, size=15)) for _ in range(N)]


def make_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": np.where(rng.random(N) < 0.2, np.nan, rng.normal(40, 9, N)),
            "plan": rng.choice(["free", "gold", "team"], N),
            "joined": pd.to_datetime(rng.integers(19000, 20000, N), unit="D"),
            "bio": sentences(rng),
        }
    )
    return table.rename_axis("node")


TABLE = make_table()
Y = (TABLE["plan"] == "gold").to_numpy()


def arguments(form, table):
    return {
        "ids": (Graph(ADJACENCY, features=table), np.arange(N)[:, None]),
        "frame": (Graph(ADJACENCY), table),
        "matrix": (Graph(ADJACENCY), table.reset_index(drop=True)),
        "table": (NeighborsGraph(5), table),
    }[form]


@pytest.mark.parametrize("form", ["ids", "frame", "matrix", "table"])
def test_a_classifier_learns_explains_and_is_stored(form):
    graph, X = arguments(form, TABLE)
    model = GCNClassifier(graph=graph, self_term=True, max_epochs=40, random_state=0)
    assert model.fit(X, Y).score(X, Y) > 0.95
    stored = pickle.dumps(model)
    assert b"sklearn" not in stored
    assert b"pandas" not in stored
    assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))
    why = model.explain(3, None if form == "ids" else X)
    assert set(why.features.index) == set(TABLE.columns)
    assert_allclose(why.features.sum(), why.own + why.neighbors.sum(), atol=1e-3)


@pytest.mark.parametrize("form", ["ids", "frame", "matrix", "table"])
def test_a_filter_agrees_with_encoding_by_hand(form):
    table = TABLE[["age", "plan"]]
    by_hand = pd.get_dummies(table, prefix_sep="=", dtype=float)
    by_hand = by_hand.fillna(table["age"].quantile(0.5, interpolation="lower"))
    results = []
    for graph, X in arguments(form, table), arguments(form, by_hand):
        model = GraphFilter(graph=graph, samples="nodes").fit(X)
        results.append(pickle.loads(pickle.dumps(model)).transform(X))
        assert model.get_feature_names_out().tolist() == by_hand.columns.tolist()
    assert_allclose(*results)


@pytest.mark.parametrize("form", ["ids", "matrix", "table"])
def test_polars_gives_the_model_of_pandas(form):
    pl = pytest.importorskip("polars")
    theirs = pl.DataFrame(TABLE.to_dict("list")).fill_nan(None)
    graph, X = arguments(form, TABLE)
    expected = GCNClassifier(graph=graph, **QUICK).fit(X, Y).predict_proba(X)
    graph, X = (
        (Graph(ADJACENCY, features=theirs), X) if form == "ids" else (graph, theirs)
    )
    found = GCNClassifier(graph=graph, **QUICK).fit(X, Y).predict_proba(X)
    assert_array_equal(found, expected)


@pytest.mark.parametrize("preprocessor", [None, StandardScaler()])
@pytest.mark.parametrize("form", ["ids", "frame", "matrix"])
def test_columns_are_matched_by_name(form, preprocessor):
    table = TABLE if preprocessor is None else TABLE[["age"]].assign(b=1.0 * Y)
    graph, X = arguments(form, table)
    other, reordered = arguments(form, table.iloc[:, ::-1])
    options = {"preprocessor": preprocessor, "warm_start": True} | QUICK
    model, twin = (GCNClassifier(graph=graph, **options).fit(X, Y) for _ in range(2))
    found = with_graph(model, other).predict_proba(reordered)
    assert_array_equal(found, model.predict_proba(X))
    twin.set_params(graph=other).fit(reordered, Y)
    assert_array_equal(twin.predict_proba(X), model.fit(X, Y).predict_proba(X))


def test_a_new_row_may_be_empty_or_unseen():
    model = GCNClassifier(graph=Graph(ADJACENCY), **QUICK).fit(TABLE[:-1], Y[:-1])
    empty = pd.DataFrame(np.nan, TABLE.index[-1:], TABLE.columns)
    unseen = empty.assign(plan="new", bio="unheard of")
    assert_array_equal(model.predict_proba(empty), model.predict_proba(unseen))


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_missing_numbers_become_the_median_and_an_indicator(kind):
    values = np.random.default_rng(0).normal(5, size=(N, 2))
    values[::7, 1] = np.nan
    median = np.nanquantile(values[:, 1], 0.5, method="lower")
    by_hand = np.column_stack(
        [np.nan_to_num(values, nan=median), np.isnan(values[:, 1])]
    )
    model = GCNClassifier(graph=Graph(ADJACENCY), scale_features=False, **QUICK)
    expected = model.fit(by_hand, Y).predict_proba(by_hand)
    found = model.fit(kind(values), Y).predict_proba(kind(values))
    assert_allclose(found, expected, atol=1e-5)


def test_a_missing_value_that_first_appears_at_predict():
    values = np.random.default_rng(0).normal(100, size=(N, 2))
    model = GCNClassifier(graph=Graph(ADJACENCY), **QUICK).fit(values, Y)
    lacking, typical = values.copy(), values.copy()
    lacking[0, 0], typical[0, 0] = np.nan, np.median(values[:, 0])
    assert_allclose(*map(model.predict_proba, (lacking, typical)), atol=0.01)


def test_ids_change_nothing_and_text_does_not_drown_numbers():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(N, 5)), columns=list("abcde"))
    y, ids = (numbers.sum(axis=1) > 0).to_numpy(), np.arange(N)[:, None]

    def held_out(table):
        graph = Graph(sparse.csr_array((N, N)), features=table)
        model = GCNClassifier(graph=graph, random_state=0).fit(ids[:200], y[:200])
        return model.score(ids[200:], y[200:])

    alone = held_out(numbers)
    assert held_out(numbers.assign(id=[f"u{i}" for i in range(N)])) == alone
    assert held_out(numbers.assign(bio=sentences(rng))) > alone - 0.08


def test_predictions_do_not_encode_the_table_again(monkeypatch):
    graph, ids = arguments("ids", TABLE)
    model = skgraph.GNNRegressor(graph=graph, **QUICK).fit(ids, TABLE["age"])
    monkeypatch.delattr(ColumnEncoder, "transform")
    assert_allclose(model.predict(ids[:1]), model.predict(ids)[:1], rtol=1e-5)


def test_embedders_and_links():
    graph, ids = arguments("ids", TABLE)
    other, _ = arguments("ids", TABLE.iloc[:, ::-1])
    embedder = skgraph.SAGEEmbedder(graph=graph, **QUICK).fit(ids)
    assert_allclose(with_graph(embedder, other).transform(ids), embedder.transform(ids))
    links = skgraph.LinkPredictor(graph=graph, **QUICK).fit()
    assert_allclose(with_graph(links, other).embedding_, links.embedding_)


def test_graphs_with_categories_of_their_own():
    def molecule(atoms, order=1):
        table = pd.DataFrame({"atom": pd.Categorical(atoms), "charge": [0, np.nan]})
        return Graph(1 - np.eye(2), features=table.iloc[:, ::order])

    graphs, y = [molecule(["6", "8"]), molecule(["6", "7"], -1)] * 10, [0, 1] * 10
    model = skgraph.GraphClassifier(max_epochs=30, random_state=0).fit(graphs, y)
    assert model.predict([molecule(["6", "8"], -1), graphs[1]]).tolist() == [0, 1]


def test_skrubs_vectorizer_is_a_preprocessor():
    skrub = pytest.importorskip("skrub")
    graph, ids = arguments("ids", TABLE.drop(columns="bio"))
    model = GCNClassifier(graph=graph, self_term=True, max_epochs=40, random_state=0)
    model.set_params(preprocessor=skrub.TableVectorizer()).fit(ids, Y)
    assert model.score(ids, Y) > 0.95
    assert "plan_gold" in model.explain(0).features


PLACES = TABLE.assign(
    **dict(
        zip(
            ["lat", "lon"],
            np.random.default_rng(1).uniform(-1.5, 1.5, (2, N)),
            strict=True,
        )
    )
)
ON_EARTH = NeighborsGraph(3, metric="haversine", columns=["lat", "lon"])


def nearest(rows, others):
    distances = haversine_distances(rows[["lat", "lon"]], others[["lat", "lon"]])
    distances[distances == 0] = np.inf
    return np.sort(distances.argsort()[:, :3]).ravel()


@pytest.mark.parametrize(
    "model",
    [
        GCNClassifier(graph=ON_EARTH, **QUICK),
        skgraph.LabelSpreading(graph=ON_EARTH),
        GraphFilter(graph=ON_EARTH, samples="nodes"),
    ],
)
def test_estimators_link_rows_by_coordinates(model):
    old, new = PLACES[:250], PLACES[250:]
    model.fit(old, Y[:250])
    assert_array_equal(model.graph_.adjacency.indices, nearest(old, old))
    edges = model._parser.read(model, new).graph.adjacency[250:]
    assert_array_equal(edges.indices, nearest(new, old))
    method = getattr(model, "predict_proba", None) or model.transform
    assert_allclose(method(new[:1]), method(new)[:1], atol=1e-5)


def test_columns_in_build_attach_and_searches():
    old, new = PLACES[:250], PLACES[250:]
    by_place = NeighborsGraph(3, metric="haversine", columns=[4, 5])
    assert_array_equal(
        by_place.build(old.to_numpy()).adjacency.indices, nearest(old, old)
    )
    edges = ON_EARTH.attach(old, new.iloc[:, ::-1]).sorted_indices()
    assert_array_equal(edges.indices, nearest(new, old))
    grid = {"graph__columns": [["lon"], ["lat"]]}
    search = GridSearchCV(skgraph.LabelSpreading(graph=NeighborsGraph()), grid, cv=2)
    assert search.fit(PLACES, PLACES["lat"] > 0).best_params_["graph__columns"] == [
        "lat"
    ]
    with pytest.raises(ValueError, match=r"columns=\['x'\], but X has the features"):
        NeighborsGraph(columns=["x"]).build(PLACES)
    with pytest.raises(ValueError, match=r"dropna\(subset=\['age'\]\)"):
        NeighborsGraph(columns=["age"]).build(PLACES)
    with pytest.raises(ValueError, match="rows of X are signals"):
        GraphFilter(graph=by_place).fit(np.eye(6))
