"""scikit-learn's checks for filters, wavelets and domain adaptation."""

import pytest
from sklearn.utils import estimator_checks as checks

from skgraph import (
    GraphFilter,
    GraphWaveletTransform,
    NeighborsGraph,
    WaveletDomainAdapter,
)

TRANSFORMERS = [
    kind(graph=NeighborsGraph(3), samples=samples)
    for kind in (GraphFilter, GraphWaveletTransform)
    for samples in ("signals", "nodes")
]
# The checks bring classes of their own, so this source has none.
ADAPTER = WaveletDomainAdapter(
    graph=NeighborsGraph(3),
    source_graph=[[0, 1], [1, 0]],
    source_labels=[None, None],
    pairs=[(0, 0)],
)
ESTIMATORS = [*TRANSFORMERS, ADAPTER]


def expected_failures(estimator):
    if not isinstance(estimator, WaveletDomainAdapter):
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


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "check",
    [checks.check_param_validation, checks.check_dataframe_column_names_consistency],
)
def test_further_checks(estimator, check):
    check(type(estimator).__name__, estimator)


# These mix frames and arrays on purpose, which scikit-learn itself warns of.
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", TRANSFORMERS)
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
