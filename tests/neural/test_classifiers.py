import multiprocessing
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import skorch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from skorch import callbacks

from skgraph import ChebNetClassifier, GCNClassifier, GNNClassifier, Graph
from skgraph.datasets import load_karate_club
from tests.graphs import AWKWARD, adjacency_of, communities
from tests.logistic import logistic_regression

GRAPH, Y = communities()
A, X, IDS = GRAPH.adjacency, np.array(GRAPH.features), GRAPH.ids()
TRAIN = IDS[:30], Y[:30]
VALIDATION = {"X_val": IDS[30:80], "y_val": Y[30:80]}
BOTH = pytest.mark.parametrize("kind", [GCNClassifier, ChebNetClassifier])


def gcn(graph=GRAPH, **params):
    return GCNClassifier(graph=graph, **{"max_epochs": 20, "random_state": 0} | params)


def probabilities(model, *data, **options):
    return model.fit(*data or TRAIN, **options).predict_proba(IDS)


@BOTH
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_layers": 4, "norm": "batch", "self_term": True},
        {"norm": "layer", "input_dropout": 0.2},
    ],
)
def test_it_learns(kind, params):
    model = kind(graph=GRAPH, random_state=0, **params).fit(*TRAIN)
    assert model.score(IDS[30:], Y[30:]) > 0.85
    assert model.transform(IDS[:4]).shape == (4, 64)
    assert len(model.get_feature_names_out()) == 64
    assert isinstance(model.net_, skorch.NeuralNet)
    assert pd.DataFrame(model.history_)["epoch"].tolist() == [
        *range(1, model.n_iter_ + 1)
    ]


def test_one_layer_is_logistic_regression_on_propagated_features():
    with_loops = A.toarray() + np.eye(150)
    roots = np.sqrt(with_loops.sum(axis=1))
    aggregated = with_loops / np.outer(roots, roots) @ X
    reference = logistic_regression(C=1 / (0.01 * 30), tol=1e-8).fit(
        aggregated[:30], Y[:30]
    )
    model = gcn(
        n_layers=1, scale_features=False, weight_decay=0.01, lr=0.1, max_epochs=300
    )
    assert_allclose(
        probabilities(model), reference.predict_proba(aggregated), atol=1e-3
    )
    assert model.transform(IDS).shape == (150, len(model.get_feature_names_out()))


@BOTH
def test_default_weight_decay_leaves_room_to_learn_from_two_labels(kind):
    model = kind(graph=load_karate_club().graph, random_state=0).fit([0, 33], [0, 1])
    assert model.predict_proba([0, 33]).diagonal().min() > 0.9


def test_named_classifiers_are_the_general_one():
    shared = {"graph": GRAPH, "max_epochs": 5, "random_state": 0, "order": 3}
    assert_array_equal(
        probabilities(ChebNetClassifier(**shared)),
        probabilities(GNNClassifier(conv="chebyshev", **shared)),
    )
    assert_array_equal(  # a parameter that does not apply is ignored
        probabilities(gcn(max_epochs=5)), probabilities(GNNClassifier(**shared))
    )


def test_transform_returns_what_the_last_layer_reads():
    model = gcn(Graph(np.zeros((150, 150)), features=X), n_layers=3).fit(*TRAIN)
    last = model.net_.module_.layers[-1].conv
    scores = torch.tensor(model.transform(IDS)) @ last.weight + last.bias
    assert_allclose(scores.softmax(1).detach(), model.predict_proba(IDS), atol=1e-6)


@BOTH
@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("direction", ["both", "in"])
def test_awkward_graphs_give_probabilities(kind, name, direction):
    graph = Graph(AWKWARD[name])
    model = kind(graph=graph, direction=direction, max_epochs=3).fit([0, 1], [0, 1])
    found = model.predict_proba(graph.ids())
    assert_allclose(found.sum(axis=1), np.ones(graph.n_nodes), rtol=1e-6)


@BOTH
def test_a_node_aggregates_only_along_its_direction(kind):
    # Node i points to node 40 + i, whose class shows in the features of node i alone.
    labels = np.arange(40) % 2
    features = np.vstack([np.eye(2)[labels], np.zeros((40, 2))])
    graph = Graph(
        adjacency_of(80, [(i, 40 + i) for i in range(40)], False), features=features
    )
    scores = [
        kind(graph=graph, direction=direction, max_epochs=40, random_state=0)
        .fit(range(40, 60), labels[:20])
        .score(range(60, 80), labels[20:])
        for direction in ("in", "both", "out")
    ]
    assert scores == [1, 1, 0.5]


@BOTH
def test_weights_decide_between_neighbours(kind):
    labels = np.arange(20) % 2
    edges = [
        (2 + i, hub, 9 if hub == y else 1)
        for i, y in enumerate(labels)
        for hub in (0, 1)
    ]
    graph = Graph(adjacency_of(22, edges), features=np.eye(22, 2))
    model = kind(graph=graph, random_state=0).fit(range(2, 12), labels[:10])
    assert model.score(range(12, 22), labels[10:]) == 1


@given(st.integers(0, 1000), st.sampled_from(["gcn", "chebyshev"]))
@settings(max_examples=6)
def test_renumbering_the_nodes_changes_nothing(seed, conv):
    order = np.random.default_rng(seed).permutation(150)
    shuffled = Graph(A[order][:, order], features=X[order], nodes=order)
    model = GNNClassifier(conv=conv, dropout=0.0, max_epochs=10, random_state=0)
    assert_allclose(
        probabilities(model.set_params(graph=shuffled)),
        probabilities(model.set_params(graph=GRAPH)),
        atol=1e-4,
    )


def sparse_frame(table):
    return pd.DataFrame(table, dtype=float).astype(pd.SparseDtype(float, 0))


def tables():
    rng = np.random.default_rng(0)
    words = rng.random((150, 60)) < 0.05
    mixed = np.c_[1e6 + X[:, :2], np.ones(150), words * rng.integers(1, 9, words.shape)]
    return {"words": words, "mixed": mixed, "dense": X, "common words": X > 0}


@pytest.mark.parametrize("name", tables())
@pytest.mark.parametrize("scale_features", [True, False])
def test_sparse_and_dense_features_agree(name, scale_features):
    table = tables()[name]
    dense, *others = (
        probabilities(
            gcn(
                Graph(A, features=container(table)),
                input_dropout=0.2,
                scale_features=scale_features,
            )
        )
        for container in (
            np.asfortranarray,
            sparse.csc_matrix,
            pd.DataFrame,
            sparse_frame,
        )
    )
    for other in others:
        assert_allclose(other, dense, atol=1e-5)


def test_units_and_offsets_of_features_do_not_matter():
    raw = X.astype(float) * np.logspace(-6, 6, 8) + [0, 0, 0, 0, 1.7e9, 0, 273, -1e9]
    found = probabilities(gcn(Graph(A, features=raw)))
    assert_allclose(found, probabilities(gcn()), atol=1e-4)


@pytest.mark.parametrize("kind", ["outlier", "heavy tails"])
def test_extreme_values_do_not_flatten_the_rest(kind):
    features = np.vstack([X[:-1], [99999] * 8]) if kind == "outlier" else np.exp(3 * X)
    model = gcn(Graph(A, features=features), max_epochs=200).fit(*TRAIN)
    assert model.score(IDS[30:], Y[30:]) > 0.85


@BOTH
def test_without_features_it_learns_from_the_links(kind):
    model = kind(graph=A, random_state=0).fit(IDS[:75], Y[:75])
    assert model.score(IDS[75:], Y[75:]) > 0.85


def test_torchs_global_modes_do_not_matter():
    expected = fit_default()
    for mode in torch.inference_mode, torch.no_grad:
        with mode():
            assert_array_equal(fit_default(), expected)
    torch.set_default_dtype(torch.float64)
    try:
        assert fit_default().dtype == np.float32
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_preprocessor_sees_all_nodes_and_any_column_type():
    table = pd.DataFrame({"size": X[:, 0], "colour": np.array(["r", "g", "b"])[Y]})
    graph = Graph(A, features=table)
    steps = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(), ["colour"])
    )
    model = gcn(graph, preprocessor=steps).fit(*TRAIN)
    assert model.score(IDS, Y) > 0.9
    assert model.preprocessor_["standardscaler"].n_samples_seen_ == 150
    assert not hasattr(steps, "transformers_")


def test_a_repeated_id_counts_as_a_weight():
    counts = np.arange(30) % 3
    repeated = [np.repeat(array, counts, axis=0) for array in TRAIN]
    weighted = probabilities(gcn(), sample_weight=counts)
    assert_allclose(probabilities(gcn(), *repeated), weighted, atol=1e-5)
    assert_allclose(
        probabilities(gcn(), sample_weight=counts / 99), weighted, atol=1e-5
    )
    assert not np.allclose(probabilities(gcn()), weighted, atol=1e-3)


def test_class_weights():
    labels = np.where(Y == 0, "rare", "common")
    rows = np.r_[np.flatnonzero(Y == 0)[:3], np.flatnonzero(Y)]
    data = rows, labels[rows]
    balanced = gcn(class_weight="balanced").fit(*data)
    for same in (
        gcn(class_weight={"rare": 100 / 3}).fit(*data),
        gcn().fit(*data, sample_weight=np.where(data[1] == "rare", 100, 3)),
    ):
        assert_allclose(same.predict_proba(IDS), balanced.predict_proba(IDS), atol=1e-5)
    plain, fair = (
        recall_score(labels, m.predict(IDS), pos_label="rare")
        for m in (gcn().fit(*data), balanced)
    )
    assert fair > plain + 0.2


@pytest.mark.parametrize("norm", [None, "batch"])
def test_early_stopping_restores_the_best_epoch(norm):
    options = {"lr": 0.1, "weight_decay": 0, "norm": norm}
    noisy = VALIDATION | {"y_val": np.where(np.arange(50) < 8, 0, Y[30:80])}
    model = gcn(max_epochs=500, patience=7, **options).fit(*TRAIN, **noisy)
    losses = model.history_[:, "valid_loss"]
    assert model.best_epoch_ == np.argmin(losses) + 1 == model.n_iter_ - 7
    found = log_loss(noisy["y_val"], model.predict_proba(noisy["X_val"]))
    assert found == pytest.approx(min(losses), rel=1e-4)
    best = model.history_[model.best_epoch_ - 1]
    assert best["valid_acc"] == model.score(*noisy.values())
    unvalidated = gcn(max_epochs=model.best_epoch_, **options)
    assert_array_equal(model.predict_proba(IDS), probabilities(unvalidated))


def test_a_validation_set_is_only_watched_without_early_stopping():
    model = gcn(early_stopping=False, patience=1)
    assert_array_equal(probabilities(model, **VALIDATION), probabilities(gcn()))
    assert len(model.history_[:, "valid_loss"]) == 20
    assert model.best_epoch_ is None


def test_early_stopping_holds_out_whole_nodes():
    rows = np.tile(np.concatenate([np.flatnonzero(c == Y)[:10] for c in range(3)]), 2)
    model = gcn(early_stopping=True, validation_fraction=0.2).fit(rows, Y[rows])
    training, validation = model.history_[0, "batches"]
    assert (training["train_batch_size"], validation["valid_batch_size"]) == (48, 12)
    with pytest.raises(ValueError, match="one of each class"):
        model.fit([0, 1], ["a", "b"])


def test_warm_start_continues_exactly_and_a_plain_fit_starts_afresh():
    model = gcn(max_epochs=10, warm_start=True, norm="batch").fit(*TRAIN)
    assert_array_equal(probabilities(model), probabilities(gcn(norm="batch")))
    assert model.n_iter_ == 20
    assert pickle.loads(pickle.dumps(model)).fit(*TRAIN).n_iter_ == 30
    with pytest.raises(ValueError, match="warm_start=False"):
        model.fit(IDS, Y % 2)
    with pytest.raises(ValueError, match="warm_start=False"):
        model.set_params(hidden_units=5).fit(*TRAIN)
    model.set_params(warm_start=False, hidden_units=64, norm=None, max_epochs=20)
    assert_array_equal(probabilities(model), probabilities(gcn()))


def test_warm_start_refuses_vectors_of_other_nodes():
    model = gcn(Graph(A), warm_start=True).fit(*TRAIN)
    with pytest.raises(ValueError, match="warm_start=False"):
        model.set_params(graph=Graph(A, nodes=range(150)[::-1])).fit(*TRAIN)


def test_a_seed_fixes_the_result_and_no_global_state_changes():
    numpy_state, torch_state = np.random.get_state()[1].copy(), torch.get_rng_state()  # noqa: NPY002
    threads, features = torch.get_num_threads(), X.copy()
    first, second, other = (
        gcn(A, random_state=seed).fit(features, Y).predict_proba(features)
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, second)
    assert not np.array_equal(first, other)
    assert_array_equal(np.random.get_state()[1], numpy_state)  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert torch.get_num_threads() == threads
    assert_array_equal(features, X)


def fit_default(_=None):
    return probabilities(gcn())


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_in_threads_and_after_a_fork(tiny_blocks):
    threads, expected = torch.get_num_threads(), fit_default()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fit_default, range(3)))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == threads
    if sys.platform == "linux":  # Windows cannot fork, and macOS not safely
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(fit_default).get(timeout=60))
    for result in results:
        assert_array_equal(result, expected)


class PressCtrlC(callbacks.Callback):
    def on_epoch_end(self, net, **kwargs):
        if len(net.history) == 3:
            signal.raise_signal(signal.SIGINT)


@pytest.fixture
def keyboard():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_fit_and_a_search(keyboard):
    model = gcn(callbacks=[PressCtrlC()])
    for options in {}, VALIDATION:
        with pytest.raises(KeyboardInterrupt):
            model.fit(*TRAIN, **options)
    with pytest.raises(NotFittedError):
        model.predict(IDS)
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(model, {"n_layers": [1, 2]}).fit(*TRAIN)


def test_an_interrupted_fit_keeps_the_model_from_before(keyboard):
    model = gcn(max_epochs=2, warm_start=True)
    before = probabilities(model)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callbacks=[PressCtrlC()]).fit(*TRAIN)
    assert_array_equal(model.predict_proba(IDS), before)
    assert len(model.history_) == 2


def test_skorch_callbacks_work(tmp_path):
    model = gcn(
        callbacks=[
            callbacks.EpochScoring("f1_macro", lower_is_better=False),
            (
                "auc",
                callbacks.EpochScoring("roc_auc_ovr", use_caching=False, name="auc"),
            ),
            callbacks.LRScheduler("StepLR", step_size=2, gamma=0.5),
            callbacks.GradientNormClipping(0.5),
            callbacks.Checkpoint(dirname=tmp_path),
            callbacks.EarlyStopping(patience=4, threshold=0.9),
        ]
    ).fit(*TRAIN, **VALIDATION)
    assert model.n_iter_ == 5
    assert model.history_[:, "event_lr"] == [0.01, 0.01, 0.005, 0.005, 0.0025]
    assert model.history_[-1, "f1_macro"] > 0.5
    assert model.history_[-1, "auc"] > 0.5
    assert (tmp_path / "params.pt").exists()
    assert b"skgraph.nn" not in pickle.dumps(model)
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.predict(IDS), model.predict(IDS))


def test_only_verbose_shows_a_progress_bar(capsys):
    gcn().fit(*TRAIN, **VALIDATION)
    assert capsys.readouterr() == ("", "")
    gcn(verbose=1).fit(*TRAIN, **VALIDATION)
    shown = capsys.readouterr().err
    assert "20/20" in shown
    assert "valid_acc" in shown


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"n_layers": 0}, {}, "'n_layers' parameter"),
        ({"weight_decay": [1e-3]}, {}, "one for each of the 2 layers"),
        ({"device": "gpu"}, {}, "device='auto'"),
        ({"class_weight": {0: -1}}, {}, "not negative"),
        ({}, {"X_val": IDS}, "go together"),
        (
            {},
            {"X_val": IDS, "y_val": Y + 1},
            "classes that the training labels lack: 3",
        ),
        ({"graph": Graph(A, features=X * np.nan)}, {}, "NaN.*features=None"),
        ({"graph": A, "preprocessor": StandardScaler()}, {}, "no features"),
    ],
)
def test_bad_settings_name_their_remedy(params, options, message):
    with pytest.raises(ValueError, match=message):
        gcn(**params).fit(*TRAIN, **options)


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="Lower lr"):
        gcn(lr=1e30).fit(*TRAIN)
