"""What Node2Vec and every similarity of FactorizationEmbedding have in common."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from benchmarks.data import load_edges
from skgraph import FactorizationEmbedding, Graph, NeighborsGraph, Node2Vec, with_graph
from tests.graphs import AWKWARD, adjacency_of, communities, containers, dense
from tests.logistic import logistic_regression

MAKERS = {
    "node2vec": partial(Node2Vec, n_walks=4, walk_length=20, q=2, random_state=0),
    **{
        name: partial(FactorizationEmbedding, similarity=name)
        for name in ("cooccurrence", "transition", "katz", "adjacency")
    },
}
BARBELL = dense(nx.barbell_graph(5, 0))

each = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
both = pytest.mark.parametrize("make", [*MAKERS.values()][:2], ids=[*MAKERS][:2])


def embed(make, graph, **settings):
    return make(graph=graph, **{"n_components": 4} | settings).fit([0, 1]).embedding_


@each
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs(make, name):
    weights = AWKWARD[name]
    if not weights.any():
        with pytest.raises(ValueError, match="No edge joins"):
            embed(make, weights)
        return
    vectors = embed(make, weights, n_components=128)
    assert vectors.shape == (len(weights), 128)
    assert np.isfinite(vectors).all()
    assert_array_equal(vectors.any(axis=1), (weights + weights.T).any(axis=1))


@both
def test_every_container_gives_the_same_and_stays_as_it_was(make):
    given = BARBELL.copy()
    for graph in containers(given).values():
        assert_array_equal(embed(make, graph), embed(make, BARBELL))
    assert_array_equal(given, BARBELL)


@each
def test_weights_count_but_not_their_unit(make):
    weights = 1 + 99 * np.kron(np.eye(2), np.ones((6, 6))) - 100 * np.eye(12)
    vectors = embed(make, weights, n_components=2)
    cosines = np.sign(vectors @ vectors.T - (vectors @ vectors.T).mean())
    assert_array_equal(cosines > 0, np.kron(np.eye(2), np.ones((6, 6))))
    for unit in (2.0**-900, 8, 2.0**900):
        assert_array_equal(embed(make, weights * unit, n_components=2), vectors)


@each
@pytest.mark.parametrize("direction", ["both", "out", "in"])
def test_wildly_uneven_weights_stay_finite(make, direction):
    rng = np.random.default_rng(0)
    weights = 10.0 ** rng.uniform(-300, 300, (90, 90)) * (rng.random((90, 90)) < 0.03)
    assert np.isfinite(embed(make, weights, direction=direction)).all()


@both
@pytest.mark.parametrize("count", [2, 20, 300])
def test_each_of_many_components_keeps_its_structure(make, count):
    club = nx.karate_club_graph()
    side = np.array([club.nodes[node]["club"] for node in club])
    graph = nx.disjoint_union_all([club] * count)
    vectors = normalize(embed(make, graph, n_components=128)).reshape(count, 34, -1)
    within = vectors @ vectors.transpose(0, 2, 1)
    assert within.min(axis=(1, 2)).max() < 0.9
    nearest = (within - 2 * np.eye(34)).argmax(axis=2)
    assert (side[nearest] == side).mean(axis=1).min() > 0.8
    between = vectors[1:] @ vectors[:-1].transpose(0, 2, 1)
    assert between.clip(0).mean() < 0.07


@both
def test_the_advice_on_an_unknown_id_works(make):
    graph = Graph(BARBELL)
    frame = pd.DataFrame(np.ones((10, 2)), index=graph.nodes)
    model, ids = make(graph=graph, n_components=4).fit(frame[1:]), [0, 1]
    advice = r"fit again .* \[i for i in ids if i in model.nodes_\]"
    with pytest.raises(ValueError, match=advice) as error:
        model.most_similar(ids)
    assert "with_graph" not in str(error.value)
    assert model.most_similar([i for i in ids if i in model.nodes_])[0].shape == (1, 8)
    assert model.fit(frame).most_similar(ids)[0].shape == (2, 9)


@both
def test_in_is_out_on_the_reversed_graph(make):
    edges = adjacency_of(4, [(0, 1), (1, 2), (2, 0), (2, 3)], mirror=False)
    backwards = embed(make, edges, direction="in")
    assert_array_equal(backwards, embed(make, edges.T, direction="out"))
    assert not np.allclose(backwards, embed(make, edges, direction="out"))


@both
@pytest.mark.usefixtures("tiny_blocks")
def test_the_seed_alone_fixes_the_result(make):
    graph = Graph.from_networkx(nx.powerlaw_cluster_graph(600, 2, 0.5, seed=0))
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = embed(make, graph, n_jobs=1)
    for n_jobs in (2, 5):
        assert_array_equal(embed(make, graph, n_jobs=n_jobs), first)
    assert not np.array_equal(embed(make, graph, random_state=1), first)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@both
def test_forms_agree_and_follow_the_rows(make):
    names, vectors = list("jihgfedcba"), embed(make, BARBELL)
    named = make(graph=Graph(BARBELL, nodes=names), n_components=4)
    assert_array_equal(named.fit(["a"]).transform(["a", "j"]), vectors[[9, 0]])
    assert set(named.most_similar("a", k=4)[0]) == set("bcde")
    frame = pd.DataFrame(np.ones((10, 2)), index=names)[::-1]
    output = named.set_output(transform="pandas").fit_transform(frame)
    assert_array_equal(output.loc[names], vectors)
    assert output.columns[3] == f"{type(named).__name__.lower()}3"
    matrix = make(graph=BARBELL, n_components=4).fit_transform(np.ones((10, 2)))
    assert_array_equal(matrix, vectors)


@both
def test_a_new_row_takes_the_mean_of_its_neighbours(make):
    graph = Graph(BARBELL)
    frame = pd.DataFrame(np.ones((10, 2)), index=graph.nodes)
    model = make(graph=graph, n_components=4).fit(frame[1:])
    expected = model.embedding_[:4].mean(axis=0, keepdims=True)
    assert_allclose(model.transform(frame[:1]), expected, atol=1e-6)


@both
def test_rows_of_a_table(make):
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 3)) + 9 * y[:, None]
    model = make_pipeline(
        make(graph=NeighborsGraph(5), n_components=4), LogisticRegression()
    )
    assert cross_val_score(model, X, y, cv=2).min() == 1


@both
def test_in_a_search_that_moves_to_a_later_graph(make):
    graph, y = communities()
    pipe = make_pipeline(make(graph=graph), LogisticRegression())
    step = pipe.steps[0][0]
    search = GridSearchCV(pipe, {f"{step}__n_components": [1, 8]}, cv=2)
    assert search.fit(graph.ids(), y).best_score_ > 0.8
    new = graph.n_nodes
    moved = with_graph(search, Graph(graph.adjacency).extend([(new, 0)]))
    assert moved.predict([new]) == search.predict([0])


@both
def test_bars_show_only_when_asked_for(make, capsys):
    embed(make, BARBELL)
    assert not capsys.readouterr().err
    embed(make, BARBELL, verbose=1)
    assert "100%" in capsys.readouterr().err


@both
def test_an_interrupted_fit_leaves_the_old_one(make, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    model = make(graph=BARBELL, n_components=4).fit([0])
    monkeypatch.setattr("skgraph._linalg.svd.multiply", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(graph=AWKWARD["star"]).fit([0])
    assert len(model.nodes_) == len(model.embedding_) == 10


@both
@pytest.mark.parametrize("n_components", [10**6, 10**12])
def test_too_large_a_job_is_refused(make, n_components):
    path = Graph.from_edges(np.arange(200_000).reshape(-1, 2))
    with pytest.raises(ValueError, match="GB of memory"):
        embed(make, path, n_components=n_components)


@both
@pytest.mark.usefixtures("data_dir")
def test_cora_with_its_78_components(make):
    data = load_edges("cora")
    vectors = embed(make, data.adjacency, n_components=64)
    assert cross_val_score(logistic_regression(C=10), vectors, data.y).mean() > 0.75
