import subprocess
import sys
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from skgraph import Graph, GraphFourierTransform, GraphWaveletTransform, kernels
from skgraph.datasets import make_block_model, make_grid, make_payments

plt = pytest.importorskip("matplotlib.pyplot")
plot = pytest.importorskip("skgraph.plot")

COORDS = np.array([[0.0, 0], [1, 0], [2, 1]])
PATH = Graph([[0, 1, 0], [1, 0, 1], [0, 1, 0]], nodes=list("abc"), coords=COORDS)
SHOP = make_payments(30, n_shops=6, random_state=0)
FRAUD = SHOP.labels.set_index("user")["fraud"]
FOURIER = GraphFourierTransform(graph=PATH, laplacian="normalized").fit(
    pd.DataFrame(np.eye(3), columns=PATH.nodes)
)


def test_of_many_long_edges_a_sample_is_drawn():
    rng = np.random.default_rng(0)
    ends = np.divmod(rng.choice(10**6, 400_000, replace=False), 1000)
    graph = Graph.from_edges(np.c_[ends[0], ends[1] + 1000])
    coords = rng.uniform(0, 0.1, (2000, 2)) + (np.arange(2000) >= 1000)[:, None]
    ax = plot.labels(graph, np.arange(2000) % 2, coords=coords)
    n_drawn = len(ax.collections[0].get_segments())
    assert 1000 < n_drawn < 2000
    assert ax.texts[0].get_text() == f"{n_drawn:,} of 400,000 edges"
    ax.figure.set_dpi(300)  # Agg overflows on a path that crosses too many pixels
    ax.figure.canvas.draw()


def dots_of(ax):
    return [part for part in ax.collections if isinstance(part, PathCollection)]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def value_at(ax):
    dots = ax.collections[-1]
    return dict(zip(dots.get_offsets()[:, 0], dots.get_array(), strict=True))


def test_values_land_on_their_nodes():
    assert value_at(plot.signal(PATH, [[5, 9, 1]])) == {0: 5, 1: 9, 2: 1}
    ax = plot.signal(PATH, pd.Series({"c": 1.0, "a": 5.0}))
    assert value_at(ax) == {0: 5, 2: 1}
    assert_allclose(dots_of(ax)[0].get_offsets(), COORDS[[1]])  # hollow
    coords = pd.DataFrame(COORDS, index=list("cba"))
    assert value_at(plot.signal(PATH, [5, 9, 1], coords=coords)) == {2: 5, 1: 9, 0: 1}


def test_signed_values_are_centred_on_zero():
    norm = plot.signal(PATH, [-1, 0, 4]).collections[-1].norm
    assert (norm.vmin, norm.vmax) == (-4, 4)


@pytest.mark.parametrize("adjacency", [[[0]], np.zeros((3, 3)), np.ones((4, 4))])
@pytest.mark.parametrize("value", [1, np.nan])
def test_awkward_graphs_without_coordinates(adjacency, value):
    for draw in (plot.signal, plot.labels):
        ax = draw(adjacency, [value] * len(adjacency))
        assert sum(len(dots.get_offsets()) for dots in dots_of(ax)) == len(adjacency)


def test_the_spring_layout_is_repeatable_and_parts_the_clusters():
    graph = sparse.block_diag([sparse.coo_array(np.ones((50, 50)))] * 2).tolil()
    graph[0, 50] = 1
    first, second = (plot.labels(graph, np.ones(100)).collections[-1] for _ in range(2))
    assert_allclose(first.get_offsets(), second.get_offsets())
    clusters = first.get_offsets().reshape(2, 50, 2)
    gap = np.linalg.norm(np.diff(clusters.mean(axis=1), axis=0))
    assert gap > 4 * clusters.std(axis=1).max()


def test_text_stays_text():
    names, title = [r"$\nonsense$", "$5 to $10", "_hidden"], "$^$"
    for ax in (
        plot.labels(PATH, names, title=title),
        plot.embedding(COORDS, names, title=title),
    ):
        assert legend_of(ax) == sorted(names)
        assert ax.get_title() == title
        assert not any(t.get_parse_math() for t in [ax.title, *ax.get_legend().texts])


def test_classes_have_their_legends_colours():
    ax = plot.labels(PATH, [7, np.nan, 2], s=5)
    assert legend_of(ax) == ["2", "7"]
    colors = [handle.get_color() for handle in ax.get_legend().legend_handles]
    assert_allclose(ax.collections[-1].get_facecolors(), colors[::-1])


def test_embeddings():
    points = np.random.default_rng(0).normal(size=(50, 5))
    assert plot.embedding(points).get_xlabel() == "principal component 1"
    assert len(plot.embedding(points, points[:, 0]).figure.axes) == 2  # a colour bar
    assert plot.embedding(points, np.arange(50)).get_legend() is None


def test_fourier_modes():
    (ax,) = plot.fourier_modes(FOURIER, [2])
    assert ax.get_title() == "mode 2, λ = 2"
    assert value_at(ax) == dict(enumerate(FOURIER.components_[2]))
    assert len(plot.fourier_modes(FOURIER, 2)) == 2


def test_response_shows_what_is_applied():
    model = GraphWaveletTransform(graph=PATH, order=3).fit(
        pd.DataFrame(np.eye(3), columns=PATH.nodes)
    )
    lines = plot.response(model, eigenvalues=FOURIER.frequencies_).lines
    assert_allclose(lines[1].get_ydata(), model.response(lines[1].get_xdata())[1])
    assert_allclose(plot.response(kernels.Meyer()).lines[-1].get_ydata(), 1)
    (line,) = plot.response(np.cos, eigenvalues=[0, 7]).lines
    assert_allclose(line.get_xydata()[-1], [7, np.cos(7)])


def test_training_curves():
    history = [{"epoch": i, "train_loss": 1 / i} for i in (1, 2)]
    model = SimpleNamespace(history_=history)
    assert legend_of(plot.training_curves(model)) == ["training loss"]
    history[1] |= {"valid_loss": 2, "valid_acc": 0.5}
    search = SimpleNamespace(best_estimator_=Pipeline([("model", model)]))
    ax = plot.training_curves(search)
    assert len(legend_of(ax)) == 3
    assert_allclose(ax.lines[0].get_xydata(), [[1, 1], [2, 0.5]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.signal(PATH, [1, 2]), "one value for each node"),
        (lambda: plot.signal(PATH, list("xyz")), "plot.labels"),
        (lambda: plot.signal(PATH, pd.Series({"z": 1})), "names no nodes: 'z'"),
        (lambda: plot.labels(PATH, edge_values="sum"), r"edge_features=\['sum'\]"),
        (lambda: plot.labels(SHOP.graph, FRAUD), "node_type='user'"),
        (lambda: plot.signal(SHOP.graph, np.ones(30)), "node_type='user'"),
        (lambda: plot.signal(SHOP.graph, [1], node_type="shop"), "6 nodes of the type"),
        (lambda: plot.embedding(COORDS, [1]), "one value for each row"),
        (lambda: plot.fourier_modes(FOURIER, 10**9), "of the model's 3 modes"),
        (lambda: plot.training_curves(FOURIER), "has no history_"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_models_must_be_fitted():
    with pytest.raises(NotFittedError):
        plot.response(GraphWaveletTransform(graph=PATH))


def test_without_matplotlib_the_extra_is_named():
    code = "import sys; sys.modules['matplotlib'] = None; import skgraph; "
    code += "print(dir(skgraph)); from skgraph import plot"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    )
    assert "skgraph[plot]" in result.stderr
    assert "'kernels'" in result.stdout
    assert "'plot'" not in result.stdout  # or help(skgraph) would fail


@pytest.mark.parametrize(
    "form", [dict, pd.Series.to_frame, lambda series: series.to_frame().T]
)
def test_dicts_and_frames_are_matched_by_id(form):
    graph = Graph.from_edges([("a", "b"), ("b", "c")])
    places = {"c": np.array([3, 0]), "a": np.array([1, 0]), "b": np.array([2, 0])}
    values = form(pd.Series({"b": 2.0, "c": 3.0, "a": 1.0}))
    dots = plot.signal(graph, values, coords=places).collections[-1]
    assert dots.get_array().tolist() == dots.get_offsets()[:, 0].tolist()


def test_classes_take_a_colour_map():
    ax = plot.labels(np.eye(2, k=1), ["x", "y"], cmap="Set1")
    assert np.allclose(dots_of(ax)[0].get_facecolors(), plt.get_cmap("Set1")([0, 1]))


def test_a_model_is_no_explanation():
    with pytest.raises(TypeError, match=r"model.explain\(node\)"):
        plot.explanation(GraphWaveletTransform(graph=PATH))


def test_stray_nodes_do_not_shrink_the_main_component():
    network = nx.gnm_random_graph(200, 1000, seed=0)
    network.add_nodes_from(range(200, 205))
    points = plot.labels(network, np.zeros(205)).collections[-1].get_offsets()
    distances = np.linalg.norm(points - points[:200].mean(axis=0), axis=1)
    assert distances[200:].min() / distances[:200].max() > 1
    assert distances[200:].max() / distances[:200].max() < 1.2


def test_hollow_nodes_take_the_size_of_the_others():
    ax = plot.labels(nx.path_graph(3), ["a", None, "b"], s=7)
    assert [dots.get_sizes().tolist() for dots in dots_of(ax)] == [[7], [7]]


def test_types_have_shapes_and_values_go_to_one_type():
    coords = np.c_[np.arange(36), np.arange(36) % 5]
    ratings = SHOP.shops["rating"]
    ax = plot.signal(SHOP.graph, ratings[::-1], node_type="shop", coords=coords)
    users, shops = dots_of(ax)
    assert value_at(ax) == dict(enumerate(ratings, 30))
    assert len(users.get_offsets()) == 30
    assert len(users.get_paths()[0]) != len(shops.get_paths()[0])
    assert (
        legend_of(ax) == legend_of(plot.labels(SHOP.graph)) == ["user", "shop", "pays"]
    )
    by_id = pd.DataFrame(coords, SHOP.graph.nodes)[::-1]
    ax = plot.signal(SHOP.graph, {("shop", "s1"): 2.0}, coords=by_id)
    assert value_at(ax) == {31: 2}


def test_parallel_edges_are_apart_and_coloured_by_their_features():
    lines = plot.labels(SHOP.graph, edge_values="amount").collections[0]
    assert sorted(lines.get_array()) == sorted(SHOP.payments["amount"])
    assert len({line.tobytes() for line in lines.get_segments()}) == len(SHOP.payments)
    lines.figure.canvas.draw()
    assert_allclose(lines.get_edgecolor(), lines.to_rgba(lines.get_array()))
    assert "channel: online" in legend_of(
        plot.labels(SHOP.graph, edge_values="channel")
    )
    assert plot.labels(SHOP.graph, edge_values="at").collections[0].norm.vmax > 300


def test_relations_have_colours_and_their_names_stay_text():
    edges = pd.DataFrame({"source": [0, 1], "target": [1, 2], "kind": ["$^$", "_b"]})
    ax = plot.labels(Graph.from_edges(edges, edge_type="kind"))
    assert legend_of(ax) == ["$^$", "_b"]
    assert len(np.unique(ax.collections[0].get_colors(), axis=0)) == 2


def test_a_large_graph_is_thinned_but_shows_what_stands_out():
    graph, values = make_grid(400, 400).graph, np.zeros(160_000)
    values[[5, 77_777]] = 1
    (dots,) = dots_of(plot.signal(graph, values))
    assert len(dots.get_offsets()) < 42_000
    assert_allclose(
        sorted(dots.get_offsets()[-2:, 0]), sorted(graph.coords[values > 0, 0])
    )
    colors = dots_of(plot.labels(graph, values))[0].get_facecolors()
    assert np.unique(colors, axis=0, return_counts=True)[1].min() == 2


def test_the_layout_of_a_large_graph_parts_communities_and_components():
    data = make_block_model(9000, n_classes=2, n_features=0, random_state=0)
    graph = sparse.block_diag([data.graph.adjacency] * 2 + [sparse.eye_array(50)])
    points = np.asarray(dots_of(plot.labels(graph))[0].get_offsets())
    assert np.quantile(points[:9000, 0], 0.99) < np.quantile(points[9000:-50, 0], 0.01)
    is_right = points[:9000, 0] > np.median(points[:9000, 0])
    assert abs(np.corrcoef(is_right, data.target)[0, 1]) > 0.8
