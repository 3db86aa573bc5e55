"""scikit-learn's checks for the embedding, the Fourier transform and spreading."""

import io
import pickle

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.utils import estimator_checks as checks

from skgraph import (
    GraphFourierTransform,
    LabelSpreading,
    NeighborsGraph,
    SpectralEmbedding,
)

TRANSFORMERS = [
    SpectralEmbedding(graph=NeighborsGraph(3)),
    GraphFourierTransform(graph=NeighborsGraph(3)),
]
ESTIMATORS = [*TRANSFORMERS, LabelSpreading(graph=NeighborsGraph(3))]


def expected_failures(estimator):
    if not isinstance(estimator, LabelSpreading):
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": (
            "repeating or dropping a row changes the graph"
        )
        for kind in ("dense", "sparse")
    }


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
@pytest.mark.parametrize(
    "check",
    [checks.check_param_validation, checks.check_dataframe_column_names_consistency],
)
def test_further_checks(estimator, check):
    check(type(estimator).__name__, estimator)


# These mix frames and arrays on purpose, which scikit-learn itself warns of.
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=lambda e: type(e).__name__)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
    ],
)
def test_output_checks(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_pickles_name_only_public_classes_and_numpy(estimator):
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert module == "skgraph" or module.startswith("numpy")
            return super().find_class(module, name)

    X, y = make_blobs(30, n_features=6, random_state=0)
    fitted = clone(estimator).fit(X, y)
    loaded = Strict(io.BytesIO(pickle.dumps(fitted))).load()
    method = "transform" if hasattr(fitted, "transform") else "predict_proba"
    assert_array_equal(getattr(loaded, method)(X), getattr(fitted, method)(X))
