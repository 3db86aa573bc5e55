"""Predicting links: estimators whose samples are pairs of nodes."""

from typing import TYPE_CHECKING, Any

from skgraph.link._embedder import EdgeEmbedder
from skgraph.link._metrics import ranking_scores
from skgraph.link._split import split_edges

if TYPE_CHECKING:
    from skgraph.link._predictor import LinkPredictor

__all__ = ["EdgeEmbedder", "LinkPredictor", "ranking_scores", "split_edges"]


def __getattr__(name: str) -> Any:
    if name != "LinkPredictor":
        raise AttributeError(f"module 'skgraph.link' has no attribute {name!r}")
    from skgraph.link._predictor import LinkPredictor  # torch is slow to import

    return LinkPredictor
