"""The estimators inside stock scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    cross_val_predict,
    cross_val_score,
    learning_curve,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.utils import estimator_html_repr

from benchmarks.data import load
from skgraph import (
    ChebNetClassifier,
    GCNClassifier,
    Graph,
    NeighborsGraph,
    with_graph,
)
from tests.graphs import communities, random_adjacency

NUMBERED, CODES = communities()
NAMES = pd.Index([f"n{i}" for i in range(150)])
GRAPH = Graph(NUMBERED.adjacency, features=NUMBERED.features, nodes=NAMES)
IDS, Y = GRAPH.ids(), np.array(["red", "green", "blue"])[CODES]


def quick(kind=GCNClassifier, graph=GRAPH, **params):
    return kind(graph=graph, max_epochs=20, random_state=0, **params)


PAIR = [("gcn", quick()), ("cheb", quick(ChebNetClassifier))]
WRAPPED = {
    "pipeline": make_pipeline(quick(), StandardScaler(), LogisticRegression()),
    "columns": make_pipeline(
        make_column_transformer((quick(), [0])), LogisticRegression()
    ),
    "search": GridSearchCV(
        quick(preprocessor=PCA()), {"preprocessor__n_components": [2, 4]}, cv=2
    ),
    "halving": HalvingGridSearchCV(
        quick(ChebNetClassifier), {"order": [1, 2, 3]}, cv=2, factor=2, random_state=0
    ),
    "calibration": CalibratedClassifierCV(quick(), cv=2),
    "voting": VotingClassifier(PAIR, voting="soft"),
    "stacking": StackingClassifier(PAIR, cv=2),
    "bagging": BaggingClassifier(quick(), 3, random_state=0),
    "one against the rest": OneVsRestClassifier(quick()),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_stock_wrappers_work_on_ids_and_move_to_other_graphs(name):
    model = WRAPPED[name].fit(IDS[:90], Y[:90])
    assert model.score(IDS[90:], Y[90:]) > 0.85
    renamed = Graph(GRAPH.adjacency, features=GRAPH.features, nodes=NAMES + "'")
    moved = with_graph(model, renamed)
    assert_array_equal(moved.predict(renamed.ids()), model.predict(IDS))
    assert "Graph(150 nodes" in estimator_html_repr(model)


def test_a_parallel_search_over_graphs_equals_the_serial_one():
    useless = Graph(random_adjacency(150, 0), features=GRAPH.features, nodes=NAMES)
    grid = {"graph": [useless, GRAPH], "n_layers": [1, 2]}
    serial, parallel = (
        GridSearchCV(quick(), grid, cv=2, scoring="neg_log_loss", n_jobs=n).fit(IDS, Y)
        for n in (1, 2)
    )
    assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (serial, parallel)))
    assert parallel.best_estimator_.graph is GRAPH


def test_cross_validation_tools():
    assert np.mean(cross_val_predict(quick(), IDS, Y, cv=3) == Y) > 0.85
    assert (
        cross_val_predict(quick(), IDS, Y, cv=2, method="predict_proba").shape[1] == 3
    )
    *_, scores = learning_curve(quick(), IDS, Y, train_sizes=[10, 75], cv=2)
    assert 0.5 < scores[0].mean() < scores[1].mean()


def test_random_labels_score_at_chance():
    labels = np.random.default_rng(0).integers(2, size=150)
    model = GCNClassifier(graph=GRAPH.adjacency, random_state=0)
    assert abs(cross_val_score(model, range(150), labels, cv=3).mean() - 0.5) < 0.12


def test_a_validation_set_passes_through_a_search():
    held_out = {"X_val": IDS[100:], "y_val": Y[100:]}
    search = GridSearchCV(quick(), {"n_layers": [1, 2]}, cv=2)
    assert search.fit(IDS[:100], Y[:100], **held_out).best_estimator_.best_epoch_
    with config_context(enable_metadata_routing=True):
        search.set_params(estimator=quick().set_fit_request(X_val=True, y_val=True))
        assert search.fit(IDS[:100], Y[:100], **held_out).best_estimator_.best_epoch_


def test_a_frame_behind_ordinary_steps():
    entries = GRAPH.adjacency.tocoo()
    edges = pd.DataFrame({"source": NAMES[entries.row], "target": NAMES[entries.col]})
    customers = pd.DataFrame(GRAPH.features, NAMES).add_prefix("x")
    model = quick(graph=Graph.from_edges(edges, nodes=NAMES))
    pipe = make_pipeline(StandardScaler(), model).set_output(transform="pandas")
    assert cross_val_score(pipe, customers, pd.Series(Y, NAMES)).mean() > 0.85


def test_the_semi_supervised_habit():
    pipe = make_pipeline(Normalizer(), quick(graph=GRAPH.adjacency))
    pipe.fit(GRAPH.features, np.where(np.arange(150) < 30, CODES, -1))
    assert np.mean(pipe.predict(GRAPH.features) == CODES) > 0.85


def test_the_number_of_neighbours_is_tunable():
    grid = {"graph__n_neighbors": [5, 140]}
    search = GridSearchCV(quick(graph=NeighborsGraph(), self_term=False), grid, cv=2)
    assert search.fit(GRAPH.features, Y).best_params_ == {"graph__n_neighbors": 5}


def test_global_pandas_output_changes_no_result():
    graph = Graph(GRAPH.adjacency, features=GRAPH.features > 0, nodes=NAMES)
    expected = quick(graph=graph).fit(IDS, Y).transform(IDS)
    with config_context(transform_output="pandas"):
        assert_array_equal(quick(graph=graph).fit_transform(IDS, Y), expected)


def test_a_parallel_search_on_cora(data_dir):
    cora = load("cora")
    graph = Graph(cora.adjacency, features=cora.features)
    search = GridSearchCV(
        ChebNetClassifier(graph=graph, random_state=0),
        {"order": [0, 2]},
        cv=2,
        n_jobs=2,
    ).fit(graph.ids(cora.train), cora.y[cora.train])
    assert search.best_params_ == {"order": 2}  # order 0 ignores the graph
    assert search.score(graph.ids(cora.test), cora.y[cora.test]) > 0.79
