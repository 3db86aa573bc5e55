"""Estimators that train graph neural networks."""

from skgraph.neural._auto import AutoNodeClassifier
from skgraph.neural._classifier import GNNClassifier
from skgraph.neural._embedder import SAGEEmbedder
from skgraph.neural._named import (
    ChebNetClassifier,
    GATClassifier,
    GCNClassifier,
    SAGEClassifier,
    SGCClassifier,
)
from skgraph.neural._regressor import GNNRegressor
from skgraph.neural._signal_classifier import ChebNetSignalClassifier
from skgraph.neural._whole_models import GraphClassifier, GraphRegressor

__all__ = [
    "AutoNodeClassifier",
    "ChebNetClassifier",
    "ChebNetSignalClassifier",
    "GATClassifier",
    "GCNClassifier",
    "GNNClassifier",
    "GNNRegressor",
    "GraphClassifier",
    "GraphRegressor",
    "SAGEClassifier",
    "SAGEEmbedder",
    "SGCClassifier",
]
