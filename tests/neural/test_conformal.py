"""MAPIE's conformal methods work on node ids."""

import numpy as np
import pytest

from skgraph import GCNClassifier, GNNRegressor, Graph
from skgraph.datasets import make_block_model

pytest.importorskip("mapie")

DATA = make_block_model(900, mean_degree=4, random_state=0)
TRAIN, CALIBRATION, TEST = np.split(np.random.default_rng(0).permutation(900), 3)
OPTIONS = {"max_epochs": 20, "random_state": 0}


@pytest.fixture(params=[range(1, 901), [f"n{i}" for i in range(900)]])
def graph(request):
    return Graph(
        DATA.graph.adjacency, features=DATA.graph.features, nodes=request.param
    )


def test_prediction_sets_cover(graph):
    from mapie.classification import SplitConformalClassifier

    ids, y = graph.ids(), DATA.target
    model = GCNClassifier(graph=graph, **OPTIONS).fit(ids[TRAIN], y[TRAIN])
    sets = SplitConformalClassifier(model).conformalize(
        ids[CALIBRATION], y[CALIBRATION]
    )
    is_in_set = sets.predict_set(ids[TEST])[1][np.arange(300), y[TEST], 0]
    assert is_in_set.mean() == pytest.approx(0.9, abs=0.07)


def test_prediction_intervals_cover(graph):
    from mapie.regression import SplitConformalRegressor

    ids, y = graph.ids(), DATA.target + np.random.default_rng(0).normal(size=900)
    model = GNNRegressor(graph=graph, **OPTIONS).fit(ids[TRAIN], y[TRAIN])
    bands = SplitConformalRegressor(model).conformalize(
        ids[CALIBRATION], y[CALIBRATION]
    )
    low, high = bands.predict_interval(ids[TEST])[1][:, :, 0].T
    assert ((low <= y[TEST]) & (y[TEST] <= high)).mean() == pytest.approx(0.9, abs=0.07)
