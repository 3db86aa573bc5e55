"""The eigensolver, kernels, the Chebyshev engine and their estimators."""

from skgraph.spectral._adapter import WaveletDomainAdapter
from skgraph.spectral._clustering import SpectralClustering
from skgraph.spectral._embedding import SpectralEmbedding
from skgraph.spectral._filter import GraphFilter
from skgraph.spectral._fourier import GraphFourierTransform
from skgraph.spectral._spreading import LabelSpreading
from skgraph.spectral._wavelets import GraphWaveletTransform

__all__ = [
    "GraphFilter",
    "GraphFourierTransform",
    "GraphWaveletTransform",
    "LabelSpreading",
    "SpectralClustering",
    "SpectralEmbedding",
    "WaveletDomainAdapter",
]
