"""Named columns that describe nodes and pairs, for any estimator."""

from skgraph.features._neighborhood import NeighborhoodFeatures
from skgraph.features._pairs.transformer import PairFeatures

__all__ = ["NeighborhoodFeatures", "PairFeatures"]
