"""An earlier name of the module below."""

from skgraph.dictionary._kernels.family import atoms_of as atoms_of
