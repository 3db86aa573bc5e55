import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from skgraph import plot


def results(params, scores, **more):
    return {"params": params, "mean_test_score": scores, **more}


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.filterwarnings("ignore")
def test_a_grid_under_a_pipeline_with_failed_fits_and_two_scorers():
    grid = {"tree__max_depth": [2, -1, 1, None], "tree__min_samples_leaf": [1, 40]}
    model = Pipeline([("tree", DecisionTreeClassifier(random_state=0))])
    search = GridSearchCV(
        model, grid, scoring=["f1_macro", "accuracy"], refit="accuracy"
    )
    scores = search.fit(*load_iris(return_X_y=True)).cv_results_["mean_test_accuracy"]
    ax = plot.search(search)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("max_depth", "min_samples_leaf")
    assert ticks(ax.xaxis) == ["-1", "1", "2", "None"]
    drawn = ax.images[0].get_array().filled(np.nan)
    assert_allclose(drawn, scores.reshape(4, 2)[[1, 2, 0, 3]].T)
    assert [text.get_text() for text in ax.texts].count("failed") == 2
    x, y = np.add(ax.patches[0].get_xy(), 0.5).astype(int)
    assert drawn[y, x] == search.best_score_

    ax = plot.search(
        pd.DataFrame(search.cv_results_), "min_samples_leaf", metric="accuracy"
    )
    assert_allclose(ax.lines[0].get_ydata().astype(float), np.nanmax(drawn, axis=1))


def test_order_and_layers_come_first_and_show_their_best_candidate():
    params = [
        {"lr": lr, "n_layers": n, "order": order}
        for lr in (1, 2, 3)
        for n in (1, 2)
        for order in (1, 2)
    ]
    ax = plot.search(results(params, np.arange(12.0)))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("order", "n_layers")
    assert ax.images[0].get_array().tolist() == [[8, 9], [10, 11]]


def test_the_last_round_of_halving_decides():
    params = [{"order": 1}, {"order": 2}, {"order": 2}]
    ax = plot.search(results(params, [0.8, 0.9, 0.7], iter=[0, 0, 1]))
    assert ax.lines[-1].get_xydata().tolist() == [[1, 0.7]]


def test_values_of_any_kind_stay_text():
    params = [{"$^$": "$^$"}, {"$^$": [5, 5]}, {}]
    ax = plot.search(results(params, [0.1, np.nan, 0.3]), title="$^$")
    assert ticks(ax.xaxis) == ["$^$", "[5, 5]", "not set"]


def test_a_random_search_gets_a_continuous_axis():
    params = [
        {"lr": lr, "order": i % 2} for i, lr in enumerate(np.geomspace(1e-4, 1, 20))
    ]
    ax = plot.search(results(params, [np.nan, *range(19)]), ["lr", "order"])
    assert ax.get_xscale() == "log"
    assert ax.get_legend().texts[0].get_text() == "failed"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"params": "k"}, r"params=\['a__k', 'b__k'\]"), ({"metric": "r2"}, "'score'")],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        plot.search(results([{"a__k": 1, "b__k": 2}], [0.5]), **options)
    with pytest.raises(ValueError, match="after its fit"):
        plot.search(GridSearchCV(DecisionTreeClassifier(), {}))
