"""An earlier name of the module below."""

from skgraph.dictionary._codes.spaces import Series as Series
