"""Estimators that train graph neural networks."""

from skgraph.neural._classifier import GNNClassifier
from skgraph.neural._embedder import SAGEEmbedder
from skgraph.neural._named import ChebNetClassifier, GCNClassifier, SAGEClassifier

__all__ = [
    "ChebNetClassifier",
    "GCNClassifier",
    "GNNClassifier",
    "SAGEClassifier",
    "SAGEEmbedder",
]
