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
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks as checks
from sklearn.utils.validation import validate_data
from skorch.callbacks import Callback, EpochScoring, LRScheduler
from torch_geometric.data import Batch, Data, InMemoryDataset

from skgraph import Graph, GraphClassifier, GraphFilter, GraphRegressor, with_graph
from skgraph._validation.graphs import GraphParser
from skgraph.nn import GCNConv
from skgraph.nn.conv.catalogue import CONVS
from tests.graphs import AWKWARD, random_adjacency
from tests.stored.read import load

RNG = np.random.default_rng(0)
SHAPES = [kind(n) for n in range(5, 17) for kind in (nx.cycle_graph, nx.star_graph)]
BARE, Y = [*map(Graph.from_networkx, SHAPES)], np.arange(24) % 2
EDGE = Graph([[0, 1], [1, 0]])


def featured(adjacency):
    return Graph(
        adjacency, features=RNG.normal(size=(adjacency.shape[0], 3)).astype("f4")
    )


GRAPHS = [featured(graph.adjacency) for graph in BARE]
ODD = [*map(featured, [*AWKWARD.values(), np.zeros((1, 1))])]
ODD += [featured(random_adjacency(9, seed, 0.3, directed=True)) for seed in (0, 1)]


def as_data(graph):
    entries = graph.adjacency.tocoo()
    x, edges = (
        torch.tensor(graph.features),
        torch.tensor(np.array(entries.coords)).long(),
    )
    return Data(x=x.float(), edge_index=edges, edge_weight=torch.tensor(entries.data))


def fit(graphs=GRAPHS, y=Y, kind=GraphClassifier, sample_weight=None, **params):
    model = kind(**{"max_epochs": 3, "random_state": 0} | params)
    return model.fit(graphs, y, sample_weight)


def attending_to_all(n_in, n_out):
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.map, self.mix = pyg.Linear(n_in, n_out), pyg.GPSConv(n_out, None)

        def forward(self, x, edge_index, batch=None):
            return self.mix(self.map(x), edge_index, batch)

    return Layer()


@pytest.mark.parametrize(
    "params",
    [
        *({"conv": conv} for conv in CONVS),
        {"conv": "sage", "aggregator": "lstm", "hidden_units": 8},
        {"conv": "sage", "aggregator": "max", "direction": "in"},
        {"readout": "mean", "norm": "layer", "self_term": True, "input_dropout": 0.2},
        {"readout": "max", "norm": None, "direction": "out"},
        {"conv": pyg.GATv2Conv},
        {"conv": partial(pyg.ChebConv, K=2)},
        {"conv": attending_to_all, "hidden_units": 8},
    ],
    ids=lambda params: str(params)[:40],
)
def test_a_batch_equals_its_graphs_one_at_a_time(params):
    model = fit(ODD, Y[: len(ODD)], **params)
    together = model.transform(ODD)
    alone = np.vstack([model.transform([graph]) for graph in ODD])
    assert np.isfinite(together).all()
    assert together.std(axis=0).any()
    assert_allclose(together, alone, atol=1e-5, rtol=1e-4)


def test_structural_features_and_parts_keep_graphs_apart(monkeypatch):
    model, graphs = fit(BARE), [graph.adjacency for graph in ODD]
    alone = np.vstack([model.predict_proba([graph]) for graph in graphs])
    assert_allclose(model.predict_proba(graphs), alone, atol=1e-6)
    monkeypatch.setattr("skgraph._training.loaders.graphs._PART_SIZE", {"cpu": 7})
    assert_allclose(model.predict_proba(graphs[::-1]), alone[::-1], atol=1e-6)


@pytest.mark.parametrize("readout", ["sum", "mean", "max"])
def test_equals_dense_arithmetic(readout):
    model = fit(readout=readout, scale_features=False, scale_weights=False)
    w = model.net_.weights()
    for graph in ODD:
        adjacency, x, parts = graph.adjacency.toarray(), graph.features, []
        for depth in range(3):
            v = {name[9:]: a for name, a in w.items() if f"layers.{depth}" in name}
            x = (x + np.maximum(adjacency, adjacency.T) @ x) * v["conv.scale"]
            x = (x @ v["conv.weight"] + v["conv.hidden_bias"]).clip(0)
            x = x @ v["conv.output_weight"] - v["norm.running_mean"]
            x = x / np.sqrt(v["norm.running_var"] + 1e-5)
            x = (x * v["norm.weight"] + v["norm.bias"]).clip(0)
            parts.append(getattr(x, readout)(axis=0))
        unit = np.mean([g.n_nodes for g in GRAPHS]) if readout == "sum" else 1
        expected = np.concatenate(parts) / unit
        assert_allclose(model.transform([graph])[0], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "params",
    [{}, {"readout": "mean", "hidden_units": 128}, {"norm": None, "direction": "in"}],
)
def test_compiled_gradients_equal_torchs(params, monkeypatch, tiny_blocks):
    class Gradients(Callback):
        def on_grad_computed(self, net, **kwargs):
            found.append([p.grad for p in net.module_.parameters() if p.requires_grad])

    found, graphs = [], GRAPHS + ODD
    params = params | {"dropout": 0.0, "max_epochs": 1, "callbacks": [Gradients()]}
    monkeypatch.setattr("skgraph._compiled.nn.perceptron.SUITS_PROCESSOR", True)
    compiled = fit(graphs, np.arange(len(graphs)) % 3, **params)
    monkeypatch.setattr("skgraph.nn._ops.backend.uses_numba", lambda device: False)
    plain = fit(graphs, np.arange(len(graphs)) % 3, **params)
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-3)
    for name, value in compiled.net_.weights().items():
        if "running" in name:
            assert_allclose(value, plain.net_.weights()[name], atol=1e-5, rtol=1e-4)


def test_every_container_gives_the_same_model():
    expected = fit().predict_proba(GRAPHS)
    mixed = [as_data(g) if i % 2 else g for i, g in enumerate(GRAPHS)]
    thin = [Graph(g.adjacency, features=sparse.csr_array(g.features)) for g in GRAPHS]
    column = pd.DataFrame({"graph": GRAPHS})
    for X in np.array(GRAPHS), pd.Series(GRAPHS), column, tuple(mixed), thin:
        assert_allclose(fit(X).predict_proba(X), expected, atol=2e-3)
    assert_array_equal(fit(SHAPES).transform(SHAPES), fit(BARE).transform(BARE))


def test_a_pyg_data_set_goes_through_cross_validation():
    graphs = InMemoryDataset()
    graphs.data, graphs.slices = graphs.collate([*map(as_data, GRAPHS)])
    model = GraphRegressor(max_epochs=2, random_state=0)
    scores = [cross_val_score(model, X, Y, cv=2) for X in (graphs, GRAPHS)]
    assert_allclose(*scores, atol=1e-3)
    assert_allclose(fit().transform(graphs), fit().transform(GRAPHS), atol=1e-4)


def test_wide_sparse_features():
    graphs = [
        Graph(g.adjacency, features=sparse.eye_array(g.n_nodes, 400, k=200 * label))
        for g, label in zip(BARE, Y, strict=True)
    ]
    assert fit(graphs, max_epochs=30, input_dropout=0.1).score(graphs, Y) == 1


def test_searches_pipelines_and_subgraphs():
    model = GraphClassifier(max_epochs=20, random_state=0)
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    assert cross_val_score(model, SHAPES, Y, cv=folds).min() > 0.9
    search = GridSearchCV(model, {"readout": ["mean", "max"]}, cv=folds).fit(BARE, Y)
    assert search.best_score_ > 0.9
    pipe = make_pipeline(model, LogisticRegression()).set_output(transform="pandas")
    assert pipe.fit(BARE, Y).score(BARE, Y) == 1
    assert list(model.transform(BARE).columns[-1:]) == ["graphclassifier191"]
    both = Graph.from_networkx(nx.disjoint_union(SHAPES[0], SHAPES[1]))
    parts = [both.subgraph([3, 0, 4, 1, 2]), both.subgraph(range(5, 11))]
    assert_allclose(model.transform(parts), model.transform(BARE[:2]), atol=1e-5)


def test_a_preprocessor_encodes_text():
    graphs = [
        Graph(BARE[0].adjacency, features=pd.DataFrame({"atom": [*"CCCC", "NO"[y]]}))
        for y in Y
    ]
    model = fit(graphs, preprocessor=OneHotEncoder(), max_epochs=30)
    assert pickle.loads(pickle.dumps(model)).score(graphs, Y) == 1
    renamed = Graph(BARE[0].adjacency, features=pd.DataFrame({"kind": [*"CCCCN"]}))
    with pytest.raises(ValueError, match="'atom', but X has the features 'kind'"):
        model.predict([renamed])


def test_pyg_layers_learn_from_edge_features():
    cycle = BARE[0].adjacency
    graphs = [Graph(cycle, edge_features=np.eye(2)[[y] * cycle.nnz]) for y in Y]
    model = fit(graphs, conv=pyg.TransformerConv, n_layers=1, max_epochs=30)
    assert model.score(graphs, Y) == 1
    assert model.predict([np.zeros((2, 2))]).shape == (1,)
    with pytest.raises(ValueError, match="edge features"):
        model.predict([graphs[0], BARE[0]])
    with pytest.raises(ValueError, match="edge features"):
        fit([BARE[0], *graphs[1:]], conv=pyg.TransformerConv)


def test_arrays_among_frames_leave_the_names_checked():
    def named(columns):
        table = pd.DataFrame(GRAPHS[0].features, columns=[*"abc"])
        return Graph(GRAPHS[0].adjacency, features=table[[*columns]])

    model = fit([named("abc"), *GRAPHS[1:]])
    assert_allclose(model.transform(ODD), fit().transform(ODD), atol=1e-4)
    assert_allclose(*model.transform([GRAPHS[0], named("cba")]), atol=1e-4)
    with pytest.raises(ValueError, match="same columns"):
        model.predict([GRAPHS[0], named("abb")])


def test_sizes_are_learned_where_all_nodes_are_alike():
    sizes = np.arange(4, 28)
    graphs = [*map(nx.cycle_graph, sizes)]
    model = fit(graphs[::2], sizes[::2], GraphRegressor, max_epochs=100)
    assert model.score(graphs[1::2], sizes[1::2]) > 0.95


@pytest.mark.parametrize("cut", [np.s_[:-1], np.s_[:, :-1]])
def test_a_layer_of_the_wrong_shape_never_reaches_compiled_loops(cut):
    class Short(GCNConv):
        def forward(self, x, block):
            return super().forward(x, block)[cut]

    with pytest.raises(ValueError, match="must return 64 numbers for each of the"):
        fit(conv=Short, n_layers=1)


def test_one_large_graph_among_small_ones_is_refused(monkeypatch):
    graphs = [sparse.eye_array(20_000, k=1), *[BARE[0]] * 199]
    monkeypatch.setattr("skgraph._memory.total_memory", lambda: 3 * 10**7)
    with pytest.raises(ValueError, match="A batch of about 20,"):
        fit(graphs, np.arange(200) % 2, batch_size=20, max_epochs=1)


def test_weights_decide_between_equal_graphs():
    same, options = [GRAPHS[0]] * 24, {"max_epochs": 40, "dropout": 0.0, "norm": None}
    by_row = fit(same, sample_weight=1 + 3 * Y, **options)
    by_class = fit(same, class_weight={0: 1, 1: 4}, **options)
    balanced = fit(same, np.arange(24) < 4, class_weight="balanced", **options)
    probabilities = [
        m.predict_proba(same[:1])[0, 1] for m in (by_row, by_class, balanced)
    ]
    assert_allclose(probabilities, [0.8, 0.8, 0.5], atol=0.04)


def test_unknown_and_several_labels():
    y = [None if i % 5 == 0 else "ab"[label] for i, label in enumerate(Y)]
    model = fit(BARE, y, max_epochs=20)
    assert model.predict(BARE[:2]).tolist() == ["a", "b"]
    assert model.score(BARE, y) == 1
    several = np.column_stack([Y, 1 - Y])
    assert_array_equal(fit(BARE, several, max_epochs=20).predict(BARE), several)


def test_regression_in_any_units_with_missing_values():
    y = np.array([[1e6 + 1e3 * g.n_nodes, 1e-6 * g.n_edges] for g in BARE])
    y[3, 0] = np.nan
    model = fit(BARE, y, GraphRegressor, max_epochs="auto")
    assert model.score(BARE, y) > 0.9
    assert fit(BARE, y[:, 1], GraphRegressor).predict(BARE).shape == (24,)


def test_early_stopping_goes_back_to_the_best_epoch():
    scoring = EpochScoring("accuracy", lower_is_better=False)
    model = GraphClassifier(patience=3, callbacks=[scoring], random_state=0)
    model.fit(BARE, Y, X_val=BARE[:6], y_val=1 - Y[:6])
    losses = model.history_[:, "valid_loss"]
    assert model.n_iter_ == model.best_epoch_ + 3
    loss = -np.log(model.predict_proba(BARE[:6])[range(6), 1 - Y[:6]]).mean()
    assert loss == pytest.approx(min(losses), rel=1e-4)
    assert model.history_[:, "accuracy"] == model.history_[:, "valid_acc"]
    held = fit(early_stopping=True, validation_fraction=0.25)
    assert held.history_[0, "batches", :, "valid_batch_size"] == [6]


def test_repeats_on_any_threads_and_leaves_global_state_alone(tiny_blocks):
    state = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (fit(batch_size=7, n_jobs=n) for n in (1, 2))
    assert_array_equal(first.transform(ODD), second.fit(GRAPHS, Y).transform(ODD))
    assert torch.equal(state[0], torch.get_rng_state())
    assert_array_equal(state[1], np.random.get_state()[1])  # noqa: NPY002


@pytest.mark.parametrize("kind", [GraphClassifier, GraphRegressor])
def test_pickles_warm_starts_and_follows_conventions(kind):
    model = fit(kind=kind, warm_start=True)
    loaded = load(pickle.dumps(model))
    assert_array_equal(loaded.transform(ODD), model.transform(ODD))
    assert_array_equal(loaded.predict(ODD), model.predict(ODD))
    assert loaded.fit(GRAPHS, Y).n_iter_ == 6
    with pytest.raises(ValueError, match="has 3 features, but X has no features"):
        loaded.fit(BARE, Y)
    with pytest.raises(NotFittedError):
        clone(model).predict(GRAPHS)
    checks.check_param_validation(kind.__name__, kind())


class RowParser(GraphParser):
    """Makes each row of a table a graph, so that scikit-learn's checks can run."""

    def fit(self, owner, X):
        return super().fit(owner, self._graphs(validate_data(owner, X)))

    def read(self, owner, X, name="X"):
        return super().read(owner, self._graphs(validate_data(owner, X, reset=False)))

    def _graphs(self, rows):
        return [EDGE._replace(features=np.stack([row, row])) for row in rows]


class OnRows:
    def _sample_parser(self):
        return RowParser(self.direction, keeps_edge_features=False)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = False, True
        return tags


class RowClassifier(OnRows, GraphClassifier):
    pass


class RowRegressor(OnRows, GraphRegressor):
    pass


SMALL = {"n_layers": 1, "hidden_units": 16, "lr": 0.05, "max_epochs": 6, "dropout": 0}


@checks.parametrize_with_checks(
    [RowClassifier(**SMALL), RowRegressor(**SMALL)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeats change the batches"
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("as_class", [False, True])
def test_a_given_scheduler_replaces_the_cosine(as_class):
    class Constant(LRScheduler):
        on_train_begin = on_epoch_end = lambda *args, **kwargs: None

    model = fit(callbacks=[("own", Constant if as_class else Constant())])
    assert model.net_.optimizer_.param_groups[0]["lr"] == model.lr


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (GRAPHS[0], r"Pass \[graph\]"),
        (SHAPES[0], r"Pass \[graph\]"),
        (as_data(GRAPHS[0]), r"Pass \[graph\]"),
        (Batch.from_data_list([as_data(GRAPHS[0])]), "to_data_list"),
        ([], "holds no graphs"),
        (np.ones((24, 3)), r"X\[0\] is .* no graph"),
        ([GRAPHS[0], None], r"X\[1\] is None"),
        ([BARE[0], nx.Graph()], r"X\[1\]: "),
        ([GRAPHS[0], BARE[0]], r"3 features, but X\[1\] has no features"),
        (GRAPHS[:5], "24 labels for 5 graphs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses_what_is_no_list_of_like_graphs(X, message):
    with pytest.raises(ValueError, match=message):
        fit(X)


def test_other_refusals(monkeypatch):
    with pytest.raises(ValueError, match="no features, but X has 3 features"):
        fit(BARE).predict(GRAPHS)
    with pytest.raises(ValueError, match="pass it the new ones as X"):
        with_graph(fit(), GRAPHS[0])
    with pytest.raises(ValueError, match="works on one graph"):
        fit(preprocessor=GraphFilter(samples="nodes"))
    with pytest.raises(ValueError, match="no features for it to work on"):
        fit(BARE, preprocessor=OneHotEncoder())
    monkeypatch.setattr("skgraph._memory.total_memory", lambda: 2 * 10**5)
    with pytest.raises(ValueError, match="Lower batch_size"):
        fit()


@pytest.mark.gpu
@pytest.mark.parametrize("readout", ["sum", "mean", "max"])
def test_the_gpu_agrees_with_the_cpu(readout):
    cpu, gpu = (fit(readout=readout, dropout=0.0, device=d) for d in ("cpu", "cuda"))
    assert_allclose(gpu.predict_proba(GRAPHS), cpu.predict_proba(GRAPHS), atol=1e-2)
