"""Relations, directions and edge features inside the estimators."""

import pickle
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from torch_geometric.data import Data

from skgraph import (
    GNNClassifier,
    Graph,
    GraphClassifier,
    GraphRegressor,
    LinkPredictor,
    SAGEEmbedder,
    with_graph,
)
from skgraph.nn.conv.catalogue import CONVS
from tests.graphs import communities

N = 160
RNG = np.random.default_rng(0)
Y, IDS = RNG.integers(2, size=N), np.arange(N)
USERS = pd.DataFrame({"one": np.ones(N)})
SHOPS = pd.DataFrame({"side": np.tile([-1.0, 1.0], 10)})
EDGEWISE = ["rgcn", "gine", "nnconv", "spline", "sage", "chebyshev"]


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    RNG.bit_generator.state = np.random.default_rng(1).bit_generator.state


def visits(side):
    """Return three rows for each user, to shops on its side."""
    shops = 2 * RNG.integers(10, size=3 * N) + np.repeat(side, 3)
    return pd.DataFrame({"user": np.repeat(IDS, 3), "shop": shops})


# Only the relation tells the classes apart: each user meets both sides equally.
LIKES = visits(Y).assign(
    stars=np.where(RNG.random(3 * N) < 0.1, np.nan, RNG.normal(size=3 * N)),
    via=RNG.choice(["app", "web", None], 3 * N),
)
EDGES = {("user", "likes", "shop"): LIKES, ("user", "hates", "shop"): visits(1 - Y)}
TYPED = Graph.from_tables({"user": USERS, "shop": SHOPS}, EDGES)


def fit(conv, graph=TYPED, **params):
    defaults = {"hidden_units": 16, "max_epochs": 30, "lr": 0.03, "random_state": 0}
    if conv == "gine":  # it adds what edges say, so is slow to learn these products
        defaults |= {"n_layers": 1, "weight_decay": 0.0}
    node_type = "user" if len(graph.node_types) > 1 else None
    model = GNNClassifier(graph=graph, conv=conv, node_type=node_type)
    return model.set_params(**defaults | params).fit(IDS[:100], Y[:100])


def accuracy(model):
    return model.score(IDS[100:], Y[100:])


@pytest.mark.parametrize("conv", [*EDGEWISE, pyg.RGCNConv])
def test_relations_are_learned_stored_and_matched_by_name(conv):
    model = fit(conv)
    assert accuracy(model) > 0.9
    expected, loaded = model.predict_proba(IDS), pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_proba(IDS), expected)
    likes = LIKES[["user", "shop", "via", "stars"]][::-1]
    edges = dict(reversed((EDGES | {("user", "likes", "shop"): likes}).items()))
    other = Graph.from_tables({"shop": SHOPS, "user": USERS}, edges)
    assert_allclose(with_graph(loaded, other).predict_proba(IDS), expected, atol=1e-5)
    assert_allclose(model.predict_proba([7, 3]), expected[[7, 3]], atol=1e-5)
    assert len(model.explain(7).neighbors)
    assert model.set_params(warm_start=True).fit(IDS, Y).n_iter_ == 60


@pytest.mark.parametrize("conv", EDGEWISE)
def test_samples_and_parts_agree_with_one_batch(conv, monkeypatch):
    model = fit(conv, max_epochs=3)
    expected = model.predict_proba(IDS)
    sampled = fit(conv, max_epochs=3, batch_size=100, fanout=-1)
    assert_allclose(sampled.predict_proba(IDS), expected, atol=1e-3)
    assert accuracy(fit(conv, max_epochs=12, batch_size=34, fanout=2)) > 0.9
    monkeypatch.setattr("skgraph._training.loaders.batcher._MESSAGE_BYTES", 1)
    monkeypatch.setattr("skgraph._training.loaders.batcher.PART_BYTES", 2**17)
    assert_allclose(model.predict_proba(IDS), expected, atol=1e-5)


def test_other_graphs_may_lack_relations_but_not_bring_new_ones():
    model, nodes = fit("nnconv", max_epochs=1), {"user": USERS, "shop": SHOPS}

    def moved(name, table):
        return with_graph(
            model, Graph.from_tables(nodes, {("user", name, "shop"): table})
        )

    assert np.isfinite(
        moved("likes", LIKES.assign(via="post")).predict_proba(IDS)
    ).all()
    with pytest.raises(ValueError, match="loves"):
        moved("loves", LIKES)
    with pytest.raises(ValueError, match="'stars', 'via'"):
        moved("likes", LIKES.rename(columns={"via": "by"}))


@pytest.mark.parametrize("conv", ["gine", "nnconv", "spline", pyg.TransformerConv])
@pytest.mark.parametrize("kind", ["number", "category"])
def test_edge_features_decide_what_a_neighbour_means(conv, kind):
    """Parallel edges join each user to shops of both sides, so means tell nothing."""
    likes, hates = visits(Y).assign(sign=1.0), visits(1 - Y).assign(sign=-1.0)
    edges = pd.concat([likes, hates, likes.assign(sign=0.0)]).eval("shop = shop + @N")
    if kind == "category":
        edges["sign"] = edges["sign"].map({1: "likes", -1: "hates"})
    side = np.r_[np.zeros(N), SHOPS["side"]][:, None]
    edges = pd.concat([edges, edges[3 * N : 6 * N].assign(sign=edges["sign"].iloc[-1])])
    graph = Graph.from_edges(
        edges, features=side, edge_features=["sign"], bipartite=False
    )
    assert accuracy(fit(conv, graph, max_epochs=60)) > 0.9


def test_attention_names_typed_neighbours():
    weights = fit("gat", max_epochs=1).attention([5]).loc[5]
    shops = {shop for table in EDGES.values() for shop in table["shop"][15:18]}
    assert set(weights.index) == {("user", 5)} | {("shop", shop) for shop in shops}


def test_splines_read_where_neighbours_lie():
    ends = np.column_stack([np.tile(IDS, 2), N + np.arange(2 * N)])
    sides = np.r_[2 * Y - 1, 1 - 2 * Y] + RNG.normal(0, 0.1, 2 * N)
    places = np.r_[IDS, np.tile(IDS, 2) + sides][:, None]
    adjacency, values = Graph.from_edges(ends).adjacency, np.repeat([0, 1, -1], N)
    graph = Graph(adjacency, features=values[:, None], coords=places)
    model = fit("spline", graph)
    assert accuracy(model) > 0.9
    with pytest.raises(ValueError, match="coords="):
        with_graph(model, Graph(adjacency, features=values[:, None]))


@pytest.mark.parametrize("conv", CONVS)
def test_separate_directions(conv):
    ends = [np.add(visits(Y), [0, N]), np.add(visits(1 - Y), [0, N]).iloc[:, ::-1]]
    side = np.r_[np.zeros(N), SHOPS["side"]][:, None]
    graph = Graph.from_edges(np.vstack(ends), features=side, directed=True)
    if conv in [*EDGEWISE, "gcn", "gin", "graphconv"]:
        assert accuracy(fit(conv, graph, direction="separate", max_epochs=40)) > 0.9
    else:
        found = (
            fit(conv, graph, direction=d, max_epochs=2) for d in ("separate", "both")
        )
        assert_array_equal(*(model.predict_proba(IDS) for model in found))


@pytest.mark.parametrize("conv", EDGEWISE)
@pytest.mark.parametrize("directed", [False, True])
def test_one_type_and_one_relation_is_the_plain_graph(conv, directed):
    edges = LIKES.drop_duplicates(["user", "shop"]).query("user > shop")
    edges = edges.set_axis(["source", "target", "stars", "via"], axis=1)
    typed = Graph.from_tables(
        {"user": USERS}, {("user", "knows", "user"): edges}, directed=directed
    )
    plain = Graph.from_edges(
        edges, features=USERS, edge_features=["stars", "via"], directed=directed
    )
    first, second = (fit(conv, graph, max_epochs=3) for graph in (typed, plain))
    assert_allclose(first.predict_proba(IDS), second.predict_proba(IDS), atol=1e-5)
    assert_allclose(
        with_graph(first, plain).predict_proba(IDS), first.predict_proba(IDS), atol=1e-5
    )


def test_many_relations_without_features_take_few_weights():
    ends = RNG.integers(2000, size=(6000, 2))
    edges = pd.DataFrame(ends, columns=["source", "target"]).assign(
        kind=np.arange(6000) % 45
    )
    graph = Graph.from_edges(edges, nodes=range(2000), edge_type="kind", directed=True)
    network = fit("rgcn", graph, max_epochs=1).net_.module_
    assert network.layers[0].conv.n_relations == 90
    assert sum(p.numel() for p in network.parameters()) < 2 * 2000 * 16


def test_links_and_embeddings_take_these_layers():
    graph, _ = communities()
    options = {"direction": "separate", "max_epochs": 2}
    graph = Graph(sparse.triu(graph.adjacency), features=graph.features)
    embedder = SAGEEmbedder(graph=graph, batch_size=50, **options).fit(graph.ids())
    assert np.isfinite(embedder.transform(graph.ids())).all()
    links = LinkPredictor(graph=graph, **options).fit([[0, 1], [0, 2]], [1, 0])
    assert np.isfinite(links.predict_proba([[3, 4]])).all()


@pytest.mark.parametrize("batch_size", [None, 100])
def test_pygs_layers_get_the_edges_of_a_pyg_graph_as_they_were(batch_size):
    ends = np.unique(RNG.integers(N, size=(300, 2)), axis=0)
    ends = np.vstack([ends, ends[:, ::-1], ends[:50]]).T  # the last are parallel
    types = np.r_[np.full(len(ends.T) - 50, 7), np.full(50, 2)]
    rows = np.column_stack([*ends, types, np.arange(len(types)) / 1024])
    data = Data(
        x=torch.ones(N, 1),
        pos=torch.arange(N)[:, None],
        edge_index=torch.tensor(ends),
        edge_type=torch.tensor(types),
        edge_attr=torch.tensor(rows[:, 3:]),
    )
    calls = []

    class Recorder(torch.nn.Linear):
        def forward(self, x, pos, edge_index, edge_type, edge_attr):
            calls.append(np.column_stack([*pos[edge_index, 0], edge_type, edge_attr]))
            return super().forward(x)

    fit(Recorder, Graph.from_pyg(data), max_epochs=1, batch_size=batch_size, fanout=2)
    assert all({*map(tuple, call)} <= {*map(tuple, rows)} for call in calls)
    assert batch_size or len(calls[0]) == len(rows)


def molecule(label, size=6, **options):
    """A ring whose class is whether its two odd bonds touch."""
    bonds = pd.DataFrame(nx.cycle_graph(size).edges, columns=["source", "target"])
    bonds = bonds.sort_values(["target", "source"]).assign(length=1.5, bond="single")
    bonds.iloc[[0, 1 if label else 3], -1] = "double"
    bonds.iloc[-1, -2] = np.nan
    options = options or {"edge_features": ["length", "bond"]}
    return Graph.from_edges(bonds, features=np.ones((size, 1)), **options)


@pytest.mark.parametrize("conv", ["gin", "gcn", "nnconv", pyg.TransformerConv])
@pytest.mark.parametrize(
    "options", [{}, {"edge_type": "bond", "edge_features": ["length"]}]
)
def test_whole_graphs_read_their_edges(conv, options):
    graphs = [molecule(label, 6 + i % 3, **options) for i, label in enumerate(Y[:24])]
    model = GraphClassifier(conv=conv, hidden_units=16, max_epochs=40, dropout=0.0)
    model.set_params(random_state=0, lr=0.02).fit(graphs, Y[:24])
    expected = model.predict_proba(graphs)
    if conv != pyg.TransformerConv or not options:  # it takes no edge_type
        assert model.score(graphs, Y[:24]) == 1
    loaded = pickle.loads(pickle.dumps(model))
    assert_allclose(loaded.predict_proba(graphs[3:4]), expected[3:4], atol=1e-5)
    bonds = pd.DataFrame({"source": [0], "target": 1, "bond": "triple", "length": 1.0})
    options = options or {"edge_features": ["bond", "length"]}
    new = Graph.from_edges(bonds, features=np.ones((2, 1)), **options)
    lone = Graph(np.zeros((1, 1)), features=np.ones((1, 1)))
    together = model.predict_proba([new, lone, graphs[0]])
    assert_allclose(together[2], expected[0], atol=1e-5)
    assert_allclose(model.predict_proba([new])[0], together[0], atol=1e-5)
    assert_allclose(model.predict_proba([lone])[0], together[1], atol=1e-5)


def test_whole_graphs_count_parallel_edges_and_check_columns():
    def pair(values, name="size"):
        edges = pd.DataFrame({"source": 0, "target": 1, name: values})
        return Graph.from_edges(edges, edge_features=[name], features=np.ones((2, 1)))

    graphs, y = [pair([2.0]), pair([1.0, 3.0]), pair([0.0, 4.0])] * 4, [0, 1, 2] * 4
    model = GraphRegressor(n_layers=1, max_epochs=100, norm=None, random_state=0)
    assert model.fit(graphs, y).score(graphs, y) > 0.9
    with pytest.raises(ValueError, match=r"'size'.*'mass'"):
        model.predict([pair([1.0], "mass")])
    with pytest.raises(ValueError, match=r"X\[0\].*'size'.*X\[1\].*'mass'"):
        clone(model).fit([pair([1.0]), pair([1.0], "mass")], [0, 1])


def test_whole_graphs_may_have_several_node_types():
    def scene(label):
        shops = SHOPS[:2] * (2 * label - 1)
        edges = {
            ("user", "likes", "shop"): [(0, 0), (1, 0)],
            ("user", "hates", "shop"): [(0, 1)],
        }
        return Graph.from_tables({"shop": shops}, edges)

    graphs = [*map(scene, Y[:20])]
    make = partial(GraphClassifier, n_layers=1, max_epochs=40, random_state=0)
    assert make().fit(graphs, Y[:20]).score(graphs, Y[:20]) == 1
