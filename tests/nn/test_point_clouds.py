"""PyG's layers that search their own neighbours. docs/layers.md has their set-up."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose

from skgraph import GNNClassifier

try:
    pyg.fps(torch.zeros(2, 3))
except (ImportError, AttributeError):
    pytest.skip("PyG has no compiled fps and knn here", allow_module_level=True)

PAGE = (Path(__file__).parents[2] / "docs" / "layers.md").read_text("utf-8")
MANUAL = {}
exec(re.search(r"### Point clouds.*?```python\n(.*?)```", PAGE, re.S)[1], MANUAL)
XCONV = partial(pyg.XConv, dim=3, kernel_size=6, hidden_channels=8)
RNG = np.random.default_rng(0)


def points(is_flat, size):
    """Return points on a sphere, or on a disc."""
    found = RNG.normal(size=(size, 3))
    return found / np.linalg.norm(found, axis=1)[:, None] * [1, 1, 1 - is_flat]


@pytest.mark.parametrize("conv", [MANUAL["SetAbstraction"], XCONV])
def test_whole_clouds_are_classified_each_by_itself(conv):
    y = np.arange(48) % 2
    clouds = [
        MANUAL["cloud"](points(flat, 24 + 4 * (i % 3))) for i, flat in enumerate(y)
    ]
    model = MANUAL["classifier"].set_params(conv=conv, n_layers=2, hidden_units=16)
    model.set_params(max_epochs=30, batch_size=16, random_state=0).fit(
        clouds[:32], y[:32]
    )
    assert model.score(clouds[32:], y[32:]) > 0.9
    together = model.predict_proba(clouds)
    assert_allclose(model.predict_proba(clouds[5:6]), together[5:6], atol=1e-4)


def test_xconv_classifies_the_points_of_one_cloud():
    y = np.arange(200) % 2
    places = np.where(y[:, None], points(1, 200) + 3, points(0, 200))
    model = GNNClassifier(graph=MANUAL["cloud"](places), conv=XCONV, hidden_units=16)
    model.set_params(max_epochs=60, random_state=0).fit(range(100), y[:100])
    assert model.score(range(100, 200), y[100:]) > 0.9
