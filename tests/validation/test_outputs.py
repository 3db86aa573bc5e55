"""Numbers and several labels as outputs; consistency; correct and smooth."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score, recall_score
from sklearn.model_selection import cross_val_score

from skgraph import GNNClassifier, GNNRegressor, Graph, with_graph
from skgraph._training.losses import ClassLoss
from skgraph.datasets import make_block_model
from tests.graphs import AWKWARD, communities

GRAPH, Y = communities()
IDS, X = GRAPH.ids(), GRAPH.features.astype(float)
AGGREGATED = GRAPH.adjacency @ X[:, 0] / GRAPH.adjacency.sum(axis=1).clip(1)
NUMBERS = pd.DataFrame({"own": X[:, 1], "aggregated": AGGREGATED})
LABELS = pd.DataFrame({"first": Y == 0, "last": Y == 2, "high": X[:, 1] > 0})
SMALL = {"graph": GRAPH, "conv": "sage", "max_epochs": 60, "random_state": 0}


def regressor(**params):
    return GNNRegressor(**SMALL | params)


def classifier(**params):
    return GNNClassifier(**SMALL | params)


@pytest.mark.parametrize("params", [{}, {"batch_size": 25}, {"consistency": 0.1}])
def test_several_numbers_are_learned(params):
    model = regressor(**params).fit(IDS[:100], NUMBERS[:100])
    scores = r2_score(NUMBERS[100:], model.predict(IDS[100:]), multioutput="raw_values")
    assert scores.min() > 0.75
    assert_allclose(model.score(IDS[100:], NUMBERS[100:]), scores.mean())


def test_units_need_no_care():
    plain = regressor().fit(IDS, AGGREGATED).predict(IDS)
    assert plain.shape == (150,)
    shifted = regressor().fit(IDS, 1e-3 * AGGREGATED[:, None] + 273).predict(IDS)
    assert_allclose((shifted[:, 0] - 273) * 1e3, plain, atol=1e-3)
    assert_allclose(regressor().fit(IDS, np.full(150, 7.0)).predict(IDS), 7)


def test_a_constant_column_does_not_upset_validation():
    model = regressor().fit(IDS, NUMBERS.assign(own=0), X_val=IDS, y_val=NUMBERS)
    assert model.history_[-1, "valid_loss"] < 0.2


@pytest.mark.parametrize("make", [regressor, classifier])
def test_a_missing_value_is_neither_trained_on_nor_scored(make):
    table = (NUMBERS if make is regressor else LABELS).astype(float)
    incomplete = table.astype("Float64")
    incomplete[100:] = pd.NA
    model, expected = make().fit(IDS, incomplete), make().fit(IDS[:100], table[:100])
    assert_array_equal(model.predict(IDS), expected.predict(IDS))
    assert model.score(IDS, incomplete) == pytest.approx(
        model.score(IDS[:100], table[:100])
    )

    # Were missing values read as zeros, the last column would come out far too low.
    table.iloc[20:, -1] = np.nan
    last = make().fit(IDS, table).predict(IDS)[20:, -1]
    truth = AGGREGATED if make is regressor else LABELS["high"]
    assert last.std() > 0.5 * truth.std()
    assert np.corrcoef(last, truth[20:])[0, 1] > 0.3


@pytest.mark.parametrize("form", [pd.DataFrame, np.array, sparse.csr_array])
def test_several_labels_are_learned(form):
    model = classifier().fit(IDS[:100], form(LABELS[:100].astype(int)))
    predicted = model.predict(IDS[100:])
    assert (predicted == LABELS[100:]).mean().min() > 0.8
    assert_array_equal(predicted, model.predict_proba(IDS[100:]) > 0.5)
    expected = accuracy_score(LABELS[100:], predicted)
    assert model.score(IDS[100:], LABELS[100:]) == pytest.approx(expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(IDS[100:]), predicted)
    assert model.fit(IDS, Y).predict(IDS).shape == (150,)


def test_stock_scorers_and_early_stopping_take_tables():
    model = classifier(early_stopping=True, max_epochs=30)
    assert cross_val_score(model, IDS, LABELS, scoring="roc_auc", cv=2).min() > 0.85
    model = regressor(early_stopping=True)
    assert cross_val_score(model, IDS, NUMBERS, cv=2).min() > 0.5


def test_balanced_weights_find_a_rare_label():
    rare = np.column_stack([Y == 0, X[:, 1] > np.quantile(X[:, 1], 0.9)])
    models = (classifier(class_weight=w, max_epochs=8) for w in (None, "balanced"))
    plain, balanced = (m.fit(IDS, rare).predict(IDS)[:, 1] for m in models)
    assert recall_score(rare[:, 1], balanced) > recall_score(rare[:, 1], plain) + 0.4


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (regressor(), ["1,5"] * 150, {}, "pd.to_numeric"),
        (regressor(), pd.to_datetime(Y, unit="D"), {}, "pd.Timedelta"),
        (regressor(), AGGREGATED * np.nan, {}, "No row of y"),
        (regressor(), NUMBERS.assign(own=np.nan), {}, "Column 0 of y"),
        (regressor(), AGGREGATED[:5], {}, "inconsistent numbers"),
        (regressor(), NUMBERS.rename_axis("node")[::-1], {}, "another order"),
        (regressor(), NUMBERS, {"X_val": IDS, "y_val": AGGREGATED}, "same columns"),
        (classifier(), LABELS, {"X_val": IDS, "y_val": LABELS.iloc[:, ::-1]}, "same"),
        (classifier(), np.column_stack([Y, Y]), {}, "MultiLabelBinarizer"),
        (classifier(), [["a", "b"]] * 150, {}, "MultiLabelBinarizer"),
        (classifier(), [["a", "b"], ["a"]] * 75, {}, "MultiLabelBinarizer"),
        (classifier(class_weight={0: 2}), LABELS, {}, "'balanced'"),
    ],
)
def test_bad_outputs_name_their_remedy(model, y, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit(IDS, y, **options)


def test_disagreement_is_the_distance_from_the_sharpened_mean():
    views = torch.randn(2, 9, 4, generator=torch.Generator().manual_seed(0))
    probabilities = views.softmax(dim=2).numpy()
    target = probabilities.mean(axis=0) ** 3
    expected = np.square(probabilities - target / target.sum(axis=1, keepdims=True))
    assert_allclose(ClassLoss().disagreement(views), expected.sum(axis=2).mean(), 1e-5)


@pytest.mark.parametrize("batch_size", [None, 10])
def test_consistency_helps_with_few_labels(batch_size):
    data = make_block_model(600, n_features=64, class_sep=1.5, random_state=0)
    graph, y, few = data.graph, data.target, np.flatnonzero(data.train_mask)[:20]
    params = {
        "graph": graph,
        "conv": "gcn",
        "batch_size": batch_size,
        "max_epochs": 150,
    }
    plain, consistent = (
        classifier(consistency=weight, **params).fit(few, y[few]).score(graph.ids(), y)
        for weight in (0, 1)
    )
    assert consistent > plain + 0.03


def test_consistency_survives_a_warm_start_and_validation():
    options = {"X_val": IDS[50:80], "y_val": Y[50:80]}
    params = {"consistency": 1, "early_stopping": False, "input_dropout": 0.2}
    whole = classifier(max_epochs=10, **params).fit(IDS[:50], Y[:50], **options)
    halves = classifier(max_epochs=5, warm_start=True, **params)
    halves.fit(IDS[:50], Y[:50]).fit(IDS[:50], Y[:50])
    assert_array_equal(halves.predict_proba(IDS), whole.predict_proba(IDS))


def test_correct_and_smooth_equals_its_dense_formula():
    models = (classifier(conv="linear", correct_and_smooth=a) for a in (False, 0.7))
    base, found = (m.fit(IDS[:40], Y[:40]).predict_proba(IDS) for m in models)
    step = GRAPH.adjacency.toarray() + np.eye(150)
    walk = 0.3 * np.linalg.inv(np.eye(150) - 0.7 * step / step.sum(axis=1)[:, None])
    truth, near = np.eye(3)[Y[:40]], walk[:, :40]
    corrected = base + near @ (truth - base[:40]) / (near.sum(axis=1)[:, None] + 0.03)
    corrected[:40] = truth
    expected = walk @ corrected.clip(0, 1)
    assert_allclose(found, expected / expected.sum(axis=1)[:, None], atol=2e-3)
    before, after = ((p.argmax(axis=1) == Y)[40:].mean() for p in (base, found))
    assert after > before + 0.1


def test_correction_learns_what_the_features_lack():
    path = Graph(sparse.eye_array(150, k=1), features=X[:, 0])
    y, train = X[:, 0] + 3 * np.sin(IDS[:, 0] / 10), IDS[:, 0] % 3 == 0
    model = regressor(graph=path, conv="linear", n_layers=1, lr=0.05)
    scores = [
        model.set_params(correct_and_smooth=on)
        .fit(IDS[train], y[train])
        .score(IDS[~train], y[~train])
        for on in (False, True)
    ]
    assert scores[0] < 0.5 < 0.9 < scores[1]


def test_smoothing_spreads_no_validation_label_and_stays_on_its_graph():
    model = classifier(correct_and_smooth=True, early_stopping=False)
    alone = model.fit(IDS[:40], Y[:40]).predict_proba(IDS)
    model.fit(IDS[:40], Y[:40], X_val=IDS[40:], y_val=Y[40:])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(IDS), alone)
    assert_array_equal(with_graph(model, GRAPH).predict_proba(IDS), alone)
    with pytest.raises(ValueError, match="correct_and_smooth"):
        with_graph(model, GRAPH._replace(nodes=GRAPH.nodes[::-1]))


def test_smoothing_finds_its_labels_among_the_rows_of_a_frame():
    frame, bare = pd.DataFrame(X).rename_axis("node"), Graph(GRAPH.adjacency)
    model = classifier(graph=bare, conv="linear", correct_and_smooth=True)
    model.fit(frame[50:][::-1], Y[50:][::-1])
    assert model.score(frame[:50], Y[:50]) > 0.9


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("kind", ["classes", "labels", "numbers"])
def test_awkward_graphs_give_finite_outputs(name, kind):
    make = regressor if kind == "numbers" else classifier
    model = make(graph=AWKWARD[name], conv="gcn", max_epochs=2, consistency=1)
    y = [0, 1] if kind == "classes" else [[0, 1], [1, np.nan]]
    model.set_params(correct_and_smooth=True).fit([0, 1], y)
    predict = getattr(model, "predict_proba", model.predict)
    assert np.isfinite(predict(np.arange(len(AWKWARD[name])))).all()
