"""Which nodes and columns moved the predictions of a node estimator."""

from skgraph.neural._explanation.method import explain
from skgraph.neural._explanation.results import Explanation, Explanations

__all__ = ["Explanation", "Explanations", "explain"]
