"""Graph layers and the propagation primitive, for those who write torch."""

from skgraph.nn._agnn import AGNNConv
from skgraph.nn._appnp import APPNPConv
from skgraph.nn._arma import ARMAConv
from skgraph.nn._block import Block
from skgraph.nn._cheb import ChebConv
from skgraph.nn._conv import Conv
from skgraph.nn._dense import LinearConv
from skgraph.nn._gat import GATConv
from skgraph.nn._gcn import GCNConv
from skgraph.nn._gcnii import GCNIIConv
from skgraph.nn._gin import GINConv
from skgraph.nn._graphconv import GraphConv
from skgraph.nn._sage import SAGEConv
from skgraph.nn._sgc import SGCConv
from skgraph.nn._sparse import SparseMatrix, propagate

__all__ = [
    "AGNNConv",
    "APPNPConv",
    "ARMAConv",
    "Block",
    "ChebConv",
    "Conv",
    "GATConv",
    "GCNConv",
    "GCNIIConv",
    "GINConv",
    "GraphConv",
    "LinearConv",
    "SAGEConv",
    "SGCConv",
    "SparseMatrix",
    "propagate",
]
