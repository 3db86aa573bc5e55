"""An earlier name of the module below."""

from skgraph.spectral._filters.design import gains_of as gains_of
