"""The banks that ``kernel=`` can name, and fitting one to a graph."""

from typing import Any

from skgraph import kernels
from skgraph.graph import Graph
from skgraph.spectral._filters.design import own_copy
from skgraph.spectral._filters.estimates import eigenvalue_distribution

BANKS = {
    "spline": kernels.Spline,
    "mexican_hat": kernels.MexicanHat,
    "meyer": kernels.Meyer,
    "itersine": kernels.Itersine,
    "half_cosine": kernels.HalfCosine,
    "spectrum_adapted": kernels.SpectrumAdapted,
}


def own_bank(kernel: Any, graph: Graph, kind: str, top: float) -> Any:
    """Return a bank or a list of kernels for a spectrum that ends below ``top``."""
    bank = own_copy(kernel, BANKS)
    if isinstance(bank, kernels.SpectrumAdapted) and bank.distribution is None:
        bank.distribution = eigenvalue_distribution(graph, kind, top)
    if bank == []:
        raise ValueError("kernel is an empty list. Give a kernel for each band.")
    return bank
