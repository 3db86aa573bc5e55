"""What ``X`` and ``y`` mean, and the classes that every estimator derives from."""

from skgraph._base.estimator import GraphEstimator, with_graph

__all__ = ["GraphEstimator", "with_graph"]
