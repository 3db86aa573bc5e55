"""Estimators built on the Laplacian: filters, wavelets, embedding, clusters, labels."""

from skgraph.spectral._classifiers.adapter import WaveletDomainAdapter
from skgraph.spectral._classifiers.spreading import LabelSpreading
from skgraph.spectral._clustering.estimator import SpectralClustering
from skgraph.spectral._embedding import SpectralEmbedding
from skgraph.spectral._filters.filter import GraphFilter
from skgraph.spectral._filters.fourier import GraphFourierTransform
from skgraph.spectral._wavelets.transform import GraphWaveletTransform

__all__ = [
    "GraphFilter",
    "GraphFourierTransform",
    "GraphWaveletTransform",
    "LabelSpreading",
    "SpectralClustering",
    "SpectralEmbedding",
    "WaveletDomainAdapter",
]
