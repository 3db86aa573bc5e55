"""scikit-learn estimators for data on graphs."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from skgraph._base import with_graph
from skgraph._cluster import dask_backend
from skgraph._versions import show_versions
from skgraph.graph import Graph, NeighborsGraph

if TYPE_CHECKING:
    from skgraph.dictionary import GraphDictionaryLearner, GraphImputer
    from skgraph.features import NeighborhoodFeatures, PairFeatures
    from skgraph.link import EdgeEmbedder, LinkPredictor, ranking_scores, split_edges
    from skgraph.neural import (
        AutoNodeClassifier,
        AutoNodeRegressor,
        ChebNetClassifier,
        ChebNetSignalClassifier,
        GATClassifier,
        GCNClassifier,
        GNNClassifier,
        GNNRegressor,
        GraphClassifier,
        GraphRegressor,
        SAGEClassifier,
        SAGEEmbedder,
        SGCClassifier,
    )
    from skgraph.shallow import FactorizationEmbedding, Node2Vec
    from skgraph.spectral import (
        GraphFilter,
        GraphFourierTransform,
        GraphWaveletTransform,
        LabelSpreading,
        SpectralClustering,
        SpectralEmbedding,
        WaveletDomainAdapter,
    )

__version__ = "0.6.0"

__all__ = [
    "AutoNodeClassifier",
    "AutoNodeRegressor",
    "ChebNetClassifier",
    "ChebNetSignalClassifier",
    "EdgeEmbedder",
    "FactorizationEmbedding",
    "GATClassifier",
    "GCNClassifier",
    "GNNClassifier",
    "GNNRegressor",
    "Graph",
    "GraphClassifier",
    "GraphDictionaryLearner",
    "GraphFilter",
    "GraphFourierTransform",
    "GraphImputer",
    "GraphRegressor",
    "GraphWaveletTransform",
    "LabelSpreading",
    "LinkPredictor",
    "NeighborhoodFeatures",
    "NeighborsGraph",
    "Node2Vec",
    "PairFeatures",
    "SAGEClassifier",
    "SAGEEmbedder",
    "SGCClassifier",
    "SpectralClustering",
    "SpectralEmbedding",
    "WaveletDomainAdapter",
    "dask_backend",
    "ranking_scores",
    "show_versions",
    "split_edges",
    "with_graph",
]

# These load on first use, since torch and numba take seconds to import.
_LAZY_NAMES = {
    "dictionary": ["GraphDictionaryLearner", "GraphImputer"],
    "features": ["NeighborhoodFeatures", "PairFeatures"],
    "link": ["EdgeEmbedder", "LinkPredictor", "ranking_scores", "split_edges"],
    "neural": [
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
    ],
    "shallow": ["FactorizationEmbedding", "Node2Vec"],
    "spectral": [
        "GraphFilter",
        "GraphFourierTransform",
        "GraphWaveletTransform",
        "LabelSpreading",
        "SpectralClustering",
        "SpectralEmbedding",
        "WaveletDomainAdapter",
    ],
}
_LAZY_MODULES = ["datasets", "kernels", "nn", "plot"]


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"skgraph.{name}")
    for module, names in _LAZY_NAMES.items():
        if name in names:
            return getattr(import_module(f"skgraph.{module}"), name)
    raise AttributeError(f"module 'skgraph' has no attribute {name!r}")


def __dir__() -> list[str]:
    # help() and editors load all that is listed.
    modules = [m for m in _LAZY_MODULES if m != "plot" or find_spec("matplotlib")]
    return sorted([*__all__, *modules, "__version__"])
