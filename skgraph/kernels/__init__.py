"""Functions of a Laplacian's eigenvalues, for filters and wavelets.

A kernel says what to do to each frequency, and an estimator applies it. Kernels
can be pickled, and tuned in a search as ``kernel__scale`` and the like.
"""

from skgraph.kernels._banks import (
    HalfCosine,
    Itersine,
    MexicanHat,
    Meyer,
    SpectrumAdapted,
    Spline,
)
from skgraph.kernels._base import Bank, Kernel
from skgraph.kernels._learned import Band, Chebyshev, Tabulated
from skgraph.kernels._single import (
    BandPass,
    Gaussian,
    Heat,
    HighPass,
    LowPass,
    Polynomial,
    Tikhonov,
)

__all__ = [
    "Band",
    "BandPass",
    "Bank",
    "Chebyshev",
    "Gaussian",
    "HalfCosine",
    "Heat",
    "HighPass",
    "Itersine",
    "Kernel",
    "LowPass",
    "MexicanHat",
    "Meyer",
    "Polynomial",
    "SpectrumAdapted",
    "Spline",
    "Tabulated",
    "Tikhonov",
]
