"""Estimators that train graph neural networks."""

from skgraph.neural._auto.estimators import AutoNodeClassifier, AutoNodeRegressor
from skgraph.neural._graphs import GraphClassifier, GraphRegressor
from skgraph.neural._nodes.classifier import GNNClassifier
from skgraph.neural._nodes.embedder import SAGEEmbedder
from skgraph.neural._nodes.named import (
    ChebNetClassifier,
    GATClassifier,
    GCNClassifier,
    SAGEClassifier,
    SGCClassifier,
)
from skgraph.neural._nodes.regressor import GNNRegressor
from skgraph.neural._signals import ChebNetSignalClassifier

__all__ = [
    "AutoNodeClassifier",
    "AutoNodeRegressor",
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
