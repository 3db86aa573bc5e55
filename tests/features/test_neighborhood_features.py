"""NeighborhoodFeatures against pandas and NetworkX, and its labels against leaks."""

import pickle
import subprocess
import sys
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skgraph import Graph, NeighborhoodFeatures, NeighborsGraph, with_graph
from skgraph._compiled import threads
from skgraph.datasets import make_block_model, make_sensor_network
from skgraph.features import _learning, _static

DIRECTED = pytest.mark.parametrize("directed", [False, True])


def people(directed=False, n_nodes=60, n_edges=150, seed=0):
    """Weights, self-loops, an isolated node, missing values and ids of text."""
    rng = np.random.default_rng(seed)
    weights = np.zeros((n_nodes, n_nodes))
    weights[*rng.integers(n_nodes - 1, size=(2, n_edges))] = rng.uniform(1, 3, n_edges)
    weights[range(5), range(5)] = 2
    table = pd.DataFrame(
        {
            "age": np.where(rng.random(n_nodes) < 0.3, np.nan, rng.random(n_nodes)),
            "debt": -rng.random(n_nodes),
            "plan": rng.choice(["free", "gold", "trial"], n_nodes),
        },
        index=[f"p{i}" for i in range(n_nodes)],
    )
    return Graph(weights if directed else weights + weights.T, features=table)


def relations(graph):
    weights = graph.adjacency.toarray()
    np.fill_diagonal(weights, 0)
    return (
        {"in": weights.T, "out": weights} if graph.directed else {"neighbors": weights}
    )


def fitted(graph, X=None, y=None, **params):
    model = NeighborhoodFeatures(graph=graph, **{"n_components": 2} | params)
    return model.set_output(transform="pandas").fit(graph.ids() if X is None else X, y)


def columns(graph, X=None, y=None, **params):
    return fitted(graph, X, y, **params).transform(graph.ids())


def of_labels(frame):
    return frame.filter(regex=r"[.(](y|label)")


def grouped(weights, values):
    nodes, neighbors = weights.nonzero()
    joined = pd.DataFrame(
        {"x": np.asarray(values)[neighbors], "w": weights[weights > 0]}
    )
    groups = joined.assign(wx=joined.x * joined.w, node=nodes).dropna().groupby("node")
    found = groups.x.agg(["max", "min"]).assign(mean=groups.wx.sum() / groups.w.sum())
    return found.reindex(range(len(weights)))


@DIRECTED
def test_aggregates_equal_a_groupby(directed):
    graph = people(directed)
    found = columns(graph, n_hops=3, scale_weights=False)
    table = graph.features.assign(
        **{"plan=gold": 1.0 * (graph.features.plan == "gold")}
    )
    assert set(found.dtypes) == {np.dtype("float32")}
    for name in "age", "debt", "plan=gold":
        expected = {name: table[name]}
        for last, weights in relations(graph).items():
            near = grouped(weights, table[name])
            expected |= {f"{f}({last}.{name})": near[f] for f in near}
            for first, others in relations(graph).items():
                further = grouped(others, near["mean"])["mean"]
                expected[f"mean({first}.{last}.{name})"] = further
            third = grouped(weights, expected[f"mean({last}.{last}.{name})"])["mean"]
            expected[f"mean({last}.{last}.{last}.{name})"] = third
        for column, values in expected.items():
            assert_allclose(found[column], values, atol=1e-6, err_msg=column)


def test_extremes_of_many_columns_for_rows_in_any_order():
    x = np.random.default_rng(0).normal(size=(60, 70)).astype(np.float32)
    graph, rows = Graph(people().adjacency, features=x), [7, 3, 3, 20]
    found = fitted(graph).transform(np.c_[rows])
    masks = relations(graph)["neighbors"][rows] > 0
    assert_array_equal(found.filter(like="max("), [x[m].max(axis=0) for m in masks])
    assert_array_equal(found.filter(like="min("), [x[m].min(axis=0) for m in masks])


@DIRECTED
def test_structure_equals_networkx(directed):
    graph = people(directed, n_edges=400)
    found = columns(graph, scale_weights=False)
    network = nx.DiGraph(graph.adjacency)
    network.remove_edges_from(list(nx.selfloop_edges(network)))
    plain = nx.Graph(network)
    expected = {
        "triangles": nx.triangles(plain),
        "clustering": nx.clustering(plain),
        "core_number": nx.core_number(plain),
        "pagerank": {n: 60 * r for n, r in nx.pagerank(network, tol=1e-10).items()},
        "in_degree" if directed else "degree": dict(network.in_degree),
        "out_degree" if directed else "degree": dict(network.out_degree),
    }
    for name, values in expected.items():
        assert_allclose(found[name], [values[n] for n in range(60)], 1e-4, err_msg=name)
    name = "mean(out.out_degree)" if directed else "mean(neighbors.degree)"
    means = nx.average_neighbor_degree(network, weight="weight")
    assert_allclose(found[name].fillna(0), [means[n] for n in range(60)], 1e-5)


@DIRECTED
def test_label_means_equal_dense_walks_without_the_diagonal(directed):
    graph = people(directed, n_edges=300)
    known, y = np.arange(60) < 10, np.random.default_rng(0).normal(size=10)
    found = columns(graph, graph.ids(known), y, scale_weights=False)
    steps = {r: w / w.sum(axis=1)[:, None].clip(1) for r, w in relations(graph).items()}
    names = found.filter(regex=r"mean\(.*\.y\)").columns
    assert len(names) == (8 if directed else 3)
    for name in names:
        walks = np.linalg.multi_dot(
            [np.eye(60), *map(steps.get, name[5:-3].split("."))]
        )
        np.fill_diagonal(walks, 0)
        totals = walks[:, known].sum(axis=1)
        expected = walks[:, known] @ y / np.where(totals, totals, np.nan)
        assert_allclose(found[name], expected, atol=1e-6, err_msg=name)
    for name, step in steps.items():
        assert_array_equal(found[f"count({name}.label)"], (step[:, known] > 0).sum(1))


TARGETS = {
    "binary": lambda rng, n: (rng.random(n) < 0.1).astype(int),
    "multiclass": lambda rng, n: rng.choice(["a", "b", "c"], n),
    "multilabel": lambda rng, n: rng.choice([0, 1, np.nan], (n, 3)),
    "continuous": lambda rng, n: rng.lognormal(size=n),
}


@DIRECTED
@pytest.mark.parametrize("kind", TARGETS)
def test_a_node_s_own_label_does_not_reach_its_columns(kind, directed):
    graph, rng = people(directed, n_edges=700), np.random.default_rng(0)
    rows = np.r_[:50, :5]  # with self-loops and repeats
    X, y = graph.ids()[rows], TARGETS[kind](rng, 55)
    model = fitted(graph, X, y)
    before = clone(model).fit_transform(X, y)
    assert model.target_type_ == kind
    assert_array_equal(model.transform(X), before)
    for node in range(8):
        changed = y.copy()
        changed[rows == node] = next(v for v in y if np.any(v != y[node]))
        if kind == "multilabel":
            changed[rows == node] = 1 - y[rows == node]
        after = clone(model).fit_transform(X, changed)
        assert_allclose(after.iloc[node], before.iloc[node], rtol=1e-6)
        assert_array_equal(after.iloc[node] == 0, before.iloc[node] == 0)
        assert not after.equals(before)


def test_the_only_positive_label_leaves_no_round_off():
    graph = people(n_edges=200)
    for node in range(10):
        found = columns(graph, graph.ids()[:10], np.arange(10) == node)
        assert not found.filter(like="y=True").iloc[node].fillna(0).any()


def groups(kind):
    """Ten groups of 150 nodes that all have the same neighbours."""
    one = nx.complete_graph(150) if kind == "cliques" else nx.star_graph(149)
    return Graph(sparse.block_diag([nx.to_scipy_sparse_array(one)] * 10))


@pytest.mark.parametrize("kind", ["cliques", "stars"])
def test_within_a_group_no_more_is_decoded_than_after_cross_fitting(kind):
    graph, y = groups(kind), np.random.default_rng(0).integers(2, size=1500)
    group = np.arange(1500) // 150

    def decoded(means):
        within = means - means.groupby(group).transform("mean")
        return roc_auc_score(y, -within.fillna(0))

    ours = columns(graph, y=y)["mean(neighbors.neighbors.y=1)"]
    theirs = pd.Series(np.nan, range(1500))
    for others, fold in KFold(10, shuffle=True, random_state=0).split(y):
        theirs[fold] = (
            pd.Series(y[others]).groupby(group[others]).mean()[group[fold]].values
        )
    assert decoded((np.bincount(group, y)[group] - pd.Series(y)) / 149) == 1
    assert decoded(ours) < decoded(theirs) + 0.05 < 0.75


def test_random_labels_give_chance():
    graph = make_block_model(3000, n_features=2, random_state=0).graph
    X, y = graph.ids(), np.random.default_rng(1).integers(2, size=3000)
    trees = HistGradientBoostingClassifier(max_iter=20)
    model = make_pipeline(NeighborhoodFeatures(graph=graph, n_components=2), trees)
    assert abs(cross_val_score(model, X, y, cv=3).mean() - 0.5) < 0.03
    labels = of_labels(columns(graph, X, y))
    linear = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    assert labels.shape[1] == 4
    assert linear.fit(labels, y).score(labels, y) < 0.53


@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_training_rows_cannot_be_told_from_new_ones(kind):
    data = make_block_model(3000, n_classes=2, n_features=2, random_state=0)
    rng = np.random.default_rng(1)
    y = data.target + (kind == "continuous") * rng.normal(size=3000)
    known = rng.random(3000) < 0.5
    labels = of_labels(columns(data.graph, data.graph.ids(known), y[known]))
    trees = HistGradientBoostingClassifier(max_iter=20)
    assert cross_val_score(trees, labels, known, cv=3, scoring="roc_auc").mean() < 0.54


def test_residuals_correct_a_linear_model():
    graph, rng = (
        make_sensor_network(1000, random_state=0).graph,
        np.random.default_rng(0),
    )
    x = rng.normal(size=(1000, 2))
    y, known = x @ [1, -1] + np.sin(6 * graph.coords[:, 0]), np.arange(1000) < 700
    found = columns(Graph(graph.adjacency, features=x), graph.ids(known), y[known])
    estimates = (
        "mean(neighbors.neighbors.y)",
        "linear(y)",
        "corrected(neighbors.neighbors.y)",
    )
    near, linear, both = (r2_score(y[~known], found[~known][e]) for e in estimates)
    assert near < 0.3 < linear < 0.85 < 0.97 < both


@pytest.mark.parametrize(
    ("y", "kind", "first", "width"),
    [
        (pd.Series(["no", "yes", None] * 100, name="left"), "binary", "left=yes", 1),
        (np.arange(300) % 100, "multiclass", "y=0", 64),
        (np.arange(300) * 500, "continuous", "y", 1),
        (np.r_[np.nan, np.arange(299) % 3], "multiclass", "y=0.0", 3),
        (sparse.eye_array(300, 2), "multilabel", "y0", 2),
        (pd.DataFrame({"a": np.arange(300), "b": 0.5}), "continuous", "a", 2),
    ],
)
def test_the_kind_of_target_is_inferred(y, kind, first, width):
    model = fitted(Graph(nx.to_scipy_sparse_array(nx.cycle_graph(300))), y=y)
    names = model.get_feature_names_out().tolist()
    means = names[names.index("count(neighbors.label)") + 1 :]
    assert model.target_type_ == kind
    assert (means[0], len(means)) == (f"mean(neighbors.{first})", 3 * width)


def test_target_type_and_unlabeled_are_obeyed():
    graph, y = people(), np.arange(60) % 4 - 1
    assert "mean(neighbors.y)" in columns(graph, y=y, target_type="continuous")
    expected = columns(graph, graph.ids(y >= 0), y[y >= 0])
    assert columns(graph, y=y, unlabeled=-1).equals(expected)
    with pytest.raises(ValueError, match="unlabeled=-1"):
        fitted(graph, y=y)
    with pytest.raises(ValueError, match="Pass target_type='multiclass'"):
        fitted(graph, y=y + 1, target_type="binary")


@pytest.mark.parametrize("form", [sparse.csr_array, np.array])
def test_wide_features_are_reduced_and_keep_their_signal(form):
    y, rng = np.arange(60) % 2, np.random.default_rng(0)
    words = rng.random((60, 500)) < 0.02 + 0.2 * (np.arange(500) % 2 == y[:, None])
    found = columns(Graph(people().adjacency, features=form(words.astype(float))))
    assert found.shape[1] <= 5 * 64 + 8
    own = found.filter(regex="^svd")
    assert cross_val_score(LogisticRegression(), own, y).mean() > 0.95


def test_narrow_columns_stay_beside_text_and_names_are_distinct():
    rng = np.random.default_rng(0)
    words = [f"word{i}" for i in range(300)]
    texts = [" ".join(rng.choice(words, 40)) for _ in range(60)]
    table = pd.DataFrame({"degree": rng.random(60), "about": texts})
    found = columns(Graph(people().adjacency, features=table))
    assert_allclose(found["degree"], table["degree"], 1e-6)
    assert {"svd0", "degree_"} <= set(found)


@pytest.mark.parametrize("kind", ["multiclass", "continuous"])
def test_labels_and_vectors_follow_ids_onto_a_later_graph_only(kind):
    later, y = people(n_edges=300), TARGETS[kind](np.random.default_rng(0), 40)
    old = later.subgraph(later.nodes[:50])
    model = pickle.loads(pickle.dumps(fitted(old, old.ids()[:40], y)))
    before = model.transform(old.ids())
    found = with_graph(model, later.subgraph(later.nodes[::-1])).transform(later.ids())
    anew = columns(later, old.ids()[:40], y)
    same = [c for c in found if not c.startswith(("emb", "lin", "res", "cor"))]
    assert_allclose(found[same], anew[same], atol=1e-4)
    vectors = found.filter(like="embedding")
    assert_array_equal(vectors[:50], model.embedding_)
    assert_allclose(np.linalg.norm(vectors[50:59], axis=1), 1, 1e-5)

    moved = with_graph(model, people(seed=1))
    found = moved.transform(later.ids())
    assert found.filter(regex=r"embedding|\.y").isna().all(axis=None)
    assert found["mean(neighbors.debt)"].notna().sum() > 50
    assert with_graph(moved, old).transform(old.ids()).equals(before)
    assert model.transform(old.ids()).equals(before)


@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_frames_and_matrices_give_what_ids_do(kind):
    graph, y = people(), TARGETS[kind](np.random.default_rng(0), 60)
    table, bare = graph.features[["age", "debt"]], Graph(graph.adjacency)
    table = table.set_axis(bare.nodes)
    expected = columns(Graph(graph.adjacency, features=table), y=y, scale_weights=False)
    model = NeighborhoodFeatures(graph=bare, n_components=2, scale_weights=False)
    assert_allclose(model.fit_transform(table.to_numpy(), y), expected, atol=1e-5)
    found = model.fit_transform(table[::-1], y[::-1])
    assert_allclose(found[::-1], expected, atol=1e-5)
    found = model.fit(table[:40], y[:40]).transform(table[40:])
    assert_allclose(found[:, :10], expected.iloc[40:, :10], atol=1e-5)


def test_rows_of_a_table_see_neither_their_label_nor_each_other():
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(300, 2)), rng.normal(size=300), rng.normal(size=(9, 2))
    model = NeighborhoodFeatures(graph=NeighborsGraph(12), n_components=2)
    training = model.fit_transform(X, y)
    assert_allclose(model.transform(X), training, atol=1e-6)
    alone = np.vstack([model.transform(row[None]) for row in new])
    assert_allclose(model.transform(new), alone, atol=1e-6)


def test_a_preprocessor_runs_before_the_aggregates():
    graph = people()
    steps = make_column_transformer((StandardScaler(), ["debt"]))
    model = fitted(graph, preprocessor=steps.set_output(transform="pandas"))
    prepared = Graph(graph.adjacency, features=steps.fit_transform(graph.features))
    assert model.transform(graph.ids()).equals(columns(prepared))
    assert with_graph(model, graph).transform(graph.ids()).equals(columns(prepared))
    assert "max(neighbors.standardscaler__debt)" in model.get_feature_names_out(["id"])


def test_a_raw_table_is_linked_by_its_coordinates():
    table, y = people().features, np.arange(60.0)
    model = fitted(NeighborsGraph(3, columns=["debt"]), table[:50], y[:50])
    found = model.transform(table[50:])
    assert {"missing(age)", "mean(neighbors.plan=gold)"} <= set(found)
    gaps = np.abs(table.debt[50:].to_numpy()[:, None] - table.debt[:50].to_numpy())
    expected = y[gaps.argsort()[:, :3]].mean(axis=1)
    assert_allclose(found["mean(neighbors.y)"], expected, 1e-6)
    only_plan = make_column_transformer(("passthrough", ["plan"]))
    model.set_params(preprocessor=only_plan).fit(table[:50], y[:50])
    assert_allclose(model.transform(table[50:])["mean(neighbors.y)"], expected, 1e-6)


def test_a_search_shares_what_does_not_depend_on_labels(monkeypatch):
    calls = []

    def counted(function, *args):
        calls.append(function.__name__)
        return function(*args)

    for module, name in (
        (_learning, "embed"),
        (_static, "structure"),
        (_static, "Aggregates"),
    ):
        monkeypatch.setattr(module, name, partial(counted, getattr(module, name)))
    graph = people()
    steps = NeighborhoodFeatures(graph=graph), SimpleImputer(), StandardScaler()
    model = make_pipeline(*steps, LogisticRegression())
    search = GridSearchCV(model, {"logisticregression__tol": [0.1, 0.01]}, cv=3)
    search.fit(graph.ids(), np.arange(60) % 2)
    assert sorted(calls) == ["Aggregates", "embed", "structure"]


def test_threads_do_not_change_the_result(monkeypatch):
    monkeypatch.setattr(threads, "BLOCK_WORK", 1000)
    y = np.random.default_rng(0).normal(size=200)
    one, four = (columns(people(True, 200, 2000), y=y, n_jobs=n) for n in (1, 4))
    assert one.equals(four)


def test_torch_is_not_imported():
    code = "import sys, skgraph.features; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("of", ["nodes", "edges", "events"])
def test_dates_a_second_apart_stay_apart(of):
    dates = pd.date_range("2024-05-02", periods=40, freq="s")
    edges = pd.DataFrame({"a": range(40), "b": range(40, 80), "at": 0, "due": dates})
    graph = Graph.from_edges(
        edges,
        features=edges[["due"]].set_axis(edges["b"]).reindex(range(80)),
        edge_features=["due"],
        time="at",
    )
    X = edges[["a", "at"]].assign(at=1) if of == "events" else edges[["a"]]
    model = NeighborhoodFeatures(graph=graph).set_output(transform="pandas").fit(X)
    found = pickle.loads(pickle.dumps(model)).transform(X)
    name = "mean(neighbors.due{})" + "_" * (of == "edges")
    assert_array_equal(found[name.format(": seconds")], range(40))
    assert_array_equal(found[name.format("")].round(), 19845)
