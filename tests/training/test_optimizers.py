"""Networks train with any of torch's optimizers."""

import pickle
from functools import partial

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from skorch.callbacks import Callback

from skgraph import GCNClassifier, SGCClassifier
from tests.graphs import communities
from tests.registry import each, ring

GRAPH, Y = communities()
IDS = GRAPH.ids()
OPTIMIZERS = [
    "muon",
    partial(torch.optim.SGD, momentum=0.9),
    torch.optim.AdamW,
    torch.optim.Rprop,
    partial(torch.optim.LBFGS, max_iter=3),
]
STOP = []


class Stopper(Callback):
    def on_epoch_begin(self, net, **kwargs):
        if STOP and len(net.history) == 4:
            raise KeyboardInterrupt


def gcn(**params):
    return GCNClassifier(graph=GRAPH, random_state=0, **{"max_epochs": 6} | params)


@each(lambda entry: entry.has("optimizer"))
def test_torchs_adam_equals_ours(entry):
    # Batch normalisation makes Adam follow the round-off in gradients that are 0.
    params = {"norm": None} if entry.has("norm") else {}
    ours, theirs = (
        entry.result(ring(), optimizer=kind, **params)
        for kind in ("adam", torch.optim.Adam)
    )
    assert_allclose(ours, theirs, atol=1e-3)


def test_lbfgs_finds_the_optimum_of_logistic_regression():
    optimizer = partial(torch.optim.LBFGS, line_search_fn="strong_wolfe")
    model = SGCClassifier(graph=GRAPH, order=0, scale_features=False, weight_decay=0.05)
    model.set_params(optimizer=optimizer, lr=1, max_epochs=5).fit(IDS, Y)
    reference = LogisticRegression(tol=1e-8)
    reference.fit(GRAPH.features, Y, sample_weight=[1 / (0.05 * len(Y))] * len(Y))
    expected = reference.predict_proba(GRAPH.features)
    assert_allclose(model.predict_proba(IDS), expected, atol=2e-3)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_warm_starts_and_checkpoints_keep_the_optimizers_state(optimizer, tmp_path):
    expected = gcn(optimizer=optimizer).fit(IDS, Y).predict_proba(IDS)
    warm = gcn(optimizer=optimizer, max_epochs=3, warm_start=True).fit(IDS, Y)
    assert_array_equal(warm.fit(IDS, Y).predict_proba(IDS), expected)

    model = gcn(optimizer=optimizer, checkpoint=tmp_path, callbacks=[Stopper()])
    STOP.append(True)
    with pytest.raises(KeyboardInterrupt):
        model.fit(IDS, Y)
    STOP.clear()
    loaded = pickle.loads(pickle.dumps(model.fit(IDS, Y)))
    assert_array_equal(loaded.predict_proba(IDS), expected)
