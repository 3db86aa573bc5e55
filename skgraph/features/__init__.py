"""Named columns that describe a node's surroundings, for any estimator."""

from skgraph.features._neighborhood import NeighborhoodFeatures

__all__ = ["NeighborhoodFeatures"]
