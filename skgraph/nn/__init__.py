"""Graph layers and the propagation primitive, for those who write torch."""

from skgraph.nn._block import Block
from skgraph.nn._cheb import ChebConv
from skgraph.nn._conv import Conv
from skgraph.nn._gcn import GCNConv
from skgraph.nn._sage import SAGEConv
from skgraph.nn._sparse import SparseMatrix, propagate

__all__ = [
    "Block",
    "ChebConv",
    "Conv",
    "GCNConv",
    "SAGEConv",
    "SparseMatrix",
    "propagate",
]
