"""A loss that diverges is an error, and never a model that predicts NaN."""

from contextlib import suppress

import numpy as np
import pytest

from tests.registry import each, ring

RING = ring()
every_network = each(lambda entry: entry.has("callbacks"))


@every_network
@pytest.mark.parametrize("max_epochs", [1, 3])  # with one, no loss ever shows it
def test_a_huge_rate_is_an_error(entry, max_epochs):
    model, X, y = entry.task(RING, lr=1e38, max_epochs=max_epochs)
    with pytest.raises(FloatingPointError, match="diverged.*Lower lr"):
        model.fit(X, y)
    assert not hasattr(model, "net_")


@every_network
def test_any_rate_gives_that_error_or_finite_outputs(entry):
    settings = [{}, {"batch_size": 5}][: 1 + entry.has("batch_size")]
    for lr in 20, 1e4, 1e8, 1e12, 1e20:
        for params in settings:
            with suppress(FloatingPointError):
                found = entry.result(RING, lr=lr, max_epochs=1, **params)
                assert np.isfinite(found).all()


@each(lambda entry: entry.name == "GNNClassifier")
def test_large_weights_alone_are_no_error(entry):
    assert np.isfinite(entry.result(RING, lr=20, consistency=1)).all()
