"""Estimators that train graph neural networks."""

from skgraph.neural._classifier import GNNClassifier
from skgraph.neural._named import ChebNetClassifier, GCNClassifier

__all__ = ["ChebNetClassifier", "GCNClassifier", "GNNClassifier"]
