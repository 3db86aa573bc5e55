"""scikit-learn's own checks, for every estimator."""

import pickle

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.utils import estimator_checks as checks
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import skgraph
from skgraph import NeighborsGraph
from tests.registry import REGISTRY
from tests.stored.read import load

NETWORK = {"graph": NeighborsGraph(), "max_epochs": 20}
ESTIMATORS = [
    skgraph.GCNClassifier(**NETWORK),
    skgraph.ChebNetClassifier(**NETWORK),
    skgraph.GNNClassifier(**NETWORK, norm="batch", self_term=True),
    skgraph.SAGEClassifier(**NETWORK, batch_size=100, fanout=3),
    skgraph.GATClassifier(**NETWORK, consistency=1),
    skgraph.SGCClassifier(**NETWORK, correct_and_smooth=True),
    skgraph.GNNRegressor(**NETWORK, correct_and_smooth=True),
    skgraph.AutoNodeClassifier(graph=NeighborsGraph(), max_trials=2, max_epochs=12),
    skgraph.AutoNodeRegressor(graph=NeighborsGraph(), max_trials=2, max_epochs=30),
    skgraph.ChebNetSignalClassifier(
        graph=NeighborsGraph(3),
        order=2,
        n_filters=8,
        hidden_units=32,
        lr=0.02,
        max_epochs=10,
    ),
    skgraph.SAGEEmbedder(graph=NeighborsGraph(), n_components=8, max_epochs=3),
    skgraph.Node2Vec(
        graph=NeighborsGraph(3), n_components=8, n_walks=2, walk_length=10
    ),
    skgraph.FactorizationEmbedding(graph=NeighborsGraph(3), n_components=8),
    skgraph.NeighborhoodFeatures(graph=NeighborsGraph(3), n_components=2),
    skgraph.SpectralEmbedding(graph=NeighborsGraph(3)),
    skgraph.SpectralClustering(graph=NeighborsGraph(5), n_clusters=2),
    skgraph.GraphFourierTransform(graph=NeighborsGraph(3)),
    skgraph.LabelSpreading(graph=NeighborsGraph(3)),
    *(
        kind(graph=NeighborsGraph(3), samples=samples)
        for kind in (skgraph.GraphFilter, skgraph.GraphWaveletTransform)
        for samples in ("signals", "nodes")
    ),
    *(
        skgraph.GraphDictionaryLearner(
            graph=NeighborsGraph(3), kernel=kernel, max_iter=3
        )
        for kernel in ("polynomial", "gaussian", "nonparametric", "spline")
    ),
    *(
        skgraph.GraphImputer(graph=NeighborsGraph(3), method=m)
        for m in ("auto", "sparse")
    ),
    # The checks bring classes of their own, so this source has none.
    skgraph.WaveletDomainAdapter(
        graph=NeighborsGraph(3),
        source_graph=[[0, 1], [1, 0]],
        source_labels=[None, None],
        pairs=[(0, 0)],
    ),
]
TRANSFORMERS = [e for e in ESTIMATORS if hasattr(e, "transform")]


def name(estimator):
    return type(estimator).__name__


def expected_failures(estimator):
    reason = "repeating or removing a row changes the graph, and a weight does not"
    kinds = ["dense", "sparse"] if has_fit_parameter(estimator, "sample_weight") else []
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


def test_every_estimator_that_takes_a_table_is_checked():
    takes_tables = {e.name for e in REGISTRY if e.samples in ("nodes", "signals")}
    assert takes_tables == set(map(name, ESTIMATORS))


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name)
@pytest.mark.parametrize(
    "check",
    [checks.check_param_validation, checks.check_dataframe_column_names_consistency],
)
def test_further_checks(estimator, check):
    check(name(estimator), estimator)


# These mix frames and arrays on purpose, which scikit-learn itself warns of.
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=name)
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
    check(name(estimator), estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name)
def test_no_tag_switches_checks_off(estimator):
    tags = get_tags(estimator)
    assert tags.input_tags.two_d_array
    assert not any([tags._skip_test, tags.non_deterministic, tags.no_validation])
    assert not (tags.classifier_tags and tags.classifier_tags.poor_score)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name)
def test_pickles_name_only_public_classes_and_numpy(estimator):
    X, y = make_blobs(30, n_features=6, random_state=0)
    fitted = clone(estimator).fit(X, y)
    loaded = load(pickle.dumps(fitted))
    methods = "transform", "predict_proba", "predict"
    method = next(method for method in methods if hasattr(fitted, method))
    assert_array_equal(getattr(loaded, method)(X), getattr(fitted, method)(X))
