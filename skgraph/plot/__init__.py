"""Pictures of signals, labels, spectra, embeddings, searches and explanations.

Each function draws on the axes it is given, or on a new figure, and returns them.
They need matplotlib, which is the extra ``skgraph[plot]``.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError(
        "skgraph.plot needs the extra skgraph[plot]. Run: pip install matplotlib"
    )

from skgraph.plot._curves import response, training_curves
from skgraph.plot._effects import explanation, importance
from skgraph.plot._nodes import embedding, fourier_modes, labels, signal
from skgraph.plot._search import search

__all__ = [
    "embedding",
    "explanation",
    "fourier_modes",
    "importance",
    "labels",
    "response",
    "search",
    "signal",
    "training_curves",
]
